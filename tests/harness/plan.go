package harness

import (
	"slices"
	"strings"
	"testing"
)

// UnknownValue stands in a plan for a string that the preview does not know.
const UnknownValue = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

// Plan is the steps of a preview, unchanged resources included.
type Plan []Step

// Step is one planned operation.
type Step struct {
	// Op is "same", "create", "update", "replace", "delete" and so on.
	Op       string
	URN      string
	OldState Resource
	NewState Resource
}

// Preview requires `pulumi preview` to succeed and returns its plan.
func (s *Stack) Preview(t testing.TB, flags ...string) Plan {
	t.Helper()
	output := s.Start(t, slices.Concat([]string{"preview", "--json", "--show-sames"}, flags)...).Succeeds(t)
	return fromJSON[struct{ Steps Plan }](t, output).Steps
}

// PreviewFails requires `pulumi preview` to fail and returns its output.
func (s *Stack) PreviewFails(t testing.TB, flags ...string) string {
	t.Helper()
	return s.Start(t, slices.Concat([]string{"preview"}, flags)...).Fails(t)
}

// Changes describes each step that does something, or with ops given, each such step.
func (p Plan) Changes(ops ...string) []string {
	var changes []string
	for _, step := range p {
		if slices.Contains(ops, step.Op) || len(ops) == 0 && step.Op != "same" {
			changes = append(changes, step.Op+" "+step.URN)
		}
	}
	return changes
}

// Removals describes each step that deletes or replaces a resource.
func (p Plan) Removals() []string {
	return p.Changes("delete", "replace", "create-replacement", "delete-replaced")
}

// OfType returns the steps for a type, named by its last part, such as "Addon" or "kubernetes".
func (p Plan) OfType(typeName string) Plan {
	return slices.DeleteFunc(slices.Clone(p), func(step Step) bool { return !hasType(step.URN, typeName) })
}

func hasType(urn, typeName string) bool {
	// urn:pulumi:STACK::PROJECT::TYPES::NAME
	parts := strings.SplitN(urn, "::", 4)
	return len(parts) == 4 && strings.HasSuffix(parts[2], ":"+typeName)
}

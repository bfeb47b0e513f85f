package lifecycle

import (
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
)

// impactNotes are what the resources of a preview pass on for its summaries, beside the plans.
type impactNotes struct {
	// reporters are by Op.reporter, replacements by URN, and templateChanges by the launch template's id.
	reporters       runstate.Map[string, reporter]
	replacements    runstate.Map[string, Replacement]
	templateChanges runstate.Map[string, impact.TemplateChange]
	groupEdits      runstate.Map[groupKey, []impact.Cause]
}

// reporter is what a component, or a resource outside one, needs for its summary.
type reporter struct {
	// clusters names those that its resources have noted something of.
	clusters  []string
	secrets   []string
	adoptions impact.Adoptions
}

type groupKey struct{ reporter, key string }

// Replacement is what the Diff of a resource found.
type Replacement struct {
	// Causes are the changes that need a new object. Forced is for one that must be made again with no change.
	Causes []impact.Cause
	Forced bool
	// state points to the resource's own type of state.
	state any
}

// noteReplacement keeps what a Diff knows for the Create that may follow, which is given no state.
func (op *Op) noteReplacement(state any, diff *Diff) {
	replacement := Replacement{state: state, Forced: diff.forcedReplace}
	for _, change := range diff.changes {
		if replaces(change) {
			cause := impact.Cause{Input: change.Field.Path(), Unknown: change.Unknown}
			replacement.Causes = append(replacement.Causes, cause)
		}
	}
	op.run.notes.replacements.Set(string(op.URN), replacement)
}

// Replacement is what the resource's Diff found.
func (op *Op) Replacement() Replacement { return op.run.notes.replacements.Get(string(op.URN)) }

// NoteTemplateChange tells the groups that use a launch template why it gets another version.
func (op *Op) NoteTemplateChange(id string, change impact.TemplateChange) {
	op.run.notes.templateChanges.Set(id, change)
}

// TemplateChange is empty for a launch template that this run leaves as it is.
func (op *Op) TemplateChange(id string) impact.TemplateChange {
	return op.run.notes.templateChanges.Get(id)
}

// NoteGroupEdits tells a group of the resource's component which of its inputs the program has edited.
func (op *Op) NoteGroupEdits(key string, edits []impact.Cause) {
	op.run.notes.groupEdits.Set(groupKey{op.reporter(), op.KeyOf(op.Component() + "-group-" + key)}, edits)
}

// GroupEdits are those of the resource itself. A group outside a component has none.
func (op *Op) GroupEdits() []impact.Cause {
	return op.run.notes.groupEdits.Get(groupKey{op.reporter(), op.KeyOf(op.URN.Name())})
}

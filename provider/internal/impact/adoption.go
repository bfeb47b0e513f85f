package impact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// AdoptedKind is a kind of object that a program can take over, in the singular.
type AdoptedKind string

// The kinds.
const (
	AdoptedCluster          AdoptedKind = "cluster"
	AdoptedNodeGroup        AdoptedKind = "node group"
	AdoptedSelfManagedGroup AdoptedKind = "self-managed group"
	AdoptedProfile          AdoptedKind = "Fargate profile"
	AdoptedAddon            AdoptedKind = "add-on"
	AdoptedAccessEntry      AdoptedKind = "access entry"
	AdoptedAssociation      AdoptedKind = "Pod Identity association"
	AdoptedCapability       AdoptedKind = "capability"
	AdoptedIdentityProvider AdoptedKind = "identity provider"
	AdoptedOidcProvider     AdoptedKind = "OIDC provider"
	AdoptedLogGroup         AdoptedKind = "log group"
)

// adoptedKinds is the order of the summary.
func adoptedKinds() []AdoptedKind {
	return []AdoptedKind{
		AdoptedCluster, AdoptedNodeGroup, AdoptedSelfManagedGroup, AdoptedProfile, AdoptedAddon, AdoptedAccessEntry,
		AdoptedAssociation, AdoptedCapability, AdoptedIdentityProvider, AdoptedOidcProvider, AdoptedLogGroup,
	}
}

func (k AdoptedKind) plural() string {
	if stem, found := strings.CutSuffix(string(k), "y"); found {
		return stem + "ies"
	}
	return string(k) + "s"
}

// Adoption is an object that the update takes over from another tool.
type Adoption struct {
	Kind AdoptedKind
	// Name is the object's in AWS.
	Name string
	// Changes are what the update writes to it beyond tags, such as "scalingConfig.maxSize 3 to 5". What moves a
	// version, a node or a pod is an entry of the Plan instead.
	Changes []string
}

// Adoptions are what one summary takes over, and what else its component does in the same update.
type Adoptions struct {
	Objects []Adoption
	// Made and Updated name the component's other children that write to AWS or Kubernetes.
	Made, Updated []string
}

func (a Adoptions) lines() (lines []string) {
	if len(a.Objects) == 0 {
		return nil
	}
	var changes []string
	for _, kind := range adoptedKinds() {
		var names []string
		for _, object := range a.Objects {
			if object.Kind != kind {
				continue
			}
			if names = append(names, object.Name); len(object.Changes) > 0 {
				changes = append(changes,
					fmt.Sprintf("Changes %s %s: %s", kind, object.Name, strings.Join(object.Changes, ", ")))
			}
		}
		if names = sortedSet(names); len(names) == 1 {
			lines = append(lines, fmt.Sprintf("Adopts %s %s", kind, names[0]))
		} else if len(names) > 1 {
			lines = append(lines, fmt.Sprintf("Adopts %s %s", kind.plural(), report.JoinFew(names)))
		}
	}
	lines = append(lines, sortedSet(changes)...)
	if len(a.Made) > 0 {
		lines = append(lines, "Also makes "+report.JoinFew(sortedSet(a.Made)))
	}
	if len(a.Updated) > 0 {
		lines = append(lines, "Also updates "+report.JoinFew(sortedSet(a.Updated)))
	}
	return lines
}

// heldFromThenOn keeps the revert of an adoption from being a surprise.
const heldFromThenOn = "Once this has succeeded, what is adopted is deleted by a destroy, or when the program drops it"

// heldLines passes over a log group and an OIDC provider, which are kept when the program drops them.
func (a Adoptions) heldLines() []string {
	isHeld := func(o Adoption) bool { return o.Kind != AdoptedLogGroup && o.Kind != AdoptedOidcProvider }
	if slices.ContainsFunc(a.Objects, isHeld) {
		return []string{heldFromThenOn}
	}
	return nil
}

// summary is for an update that moves no version, node or pod.
func (a Adoptions) summary() Summary {
	if len(a.Objects) == 0 {
		return Summary{}
	}
	last := "No node is replaced, and no pod restarts"
	changed := slices.ContainsFunc(a.Objects, func(object Adoption) bool { return len(object.Changes) > 0 })
	if !changed && len(a.Made)+len(a.Updated) == 0 {
		last = "Only tags change: no node is replaced, and no pod restarts"
	}
	lines := slices.Concat([]string{heading}, a.lines(), []string{last}, a.heldLines())
	return Summary{Text: strings.Join(lines, "\n  ")}
}

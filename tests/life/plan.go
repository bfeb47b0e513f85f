package life

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// DeletesCluster reports whether a plan takes the control plane.
func DeletesCluster(plan harness.Plan) bool {
	return slices.ContainsFunc(plan.OfType(ControlPlane), deletes)
}

// LostAliases names the children that a plan deletes under an earlier name of their Cluster and creates under its
// current one, although the Cluster has that alias.
func LostAliases(plan harness.Plan, draft Draft) (lost []string) {
	current := draft.Names[len(draft.Names)-1]
	for _, gone := range plan {
		for _, earlier := range draft.Names[:len(draft.Names)-1] {
			suffix, named := strings.CutPrefix(nameOf(gone), earlier+"-")
			if gone.Op == "delete" && named && slices.ContainsFunc(plan, func(made harness.Step) bool {
				return made.Op == "create" && nameOf(made) == current+"-"+suffix
			}) {
				lost = append(lost, nameOf(gone))
			}
		}
	}
	return lost
}

func nameOf(step harness.Step) string { return step.URN[strings.LastIndex(step.URN, "::")+2:] }

// LikelyWrites guesses how many mutating calls a plan takes, so that a fault at one of them is seldom missed.
func LikelyWrites(plan harness.Plan) int {
	count := 0
	for _, step := range plan {
		if !slices.ContainsFunc(callKinds, func(kind callKind) bool { return kind.objectType == step.Type() }) {
			continue
		}
		if creates(step) {
			count += 2
		} else if updates(step) || deletes(step) {
			count++
		}
	}
	return max(count, 1)
}

// Summary is a plan's changes on one line.
func Summary(plan harness.Plan) string {
	var changes []string
	for _, step := range plan {
		if name := nameOf(step); updates(step) || creates(step) {
			changes = append(changes, fmt.Sprintf("%s %s %v", step.Op, name, step.Diff()))
		} else if deletes(step) {
			changes = append(changes, step.Op+" "+name)
		}
	}
	return strings.Join(changes, "; ")
}

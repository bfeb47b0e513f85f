package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// BudgetsRule is the id of the preflight rule that the summary of an upgrade speaks for.
const BudgetsRule = "upgrade-budgets"

const heading = "What this update does:"

// Cluster is the one that a plan is for.
type Cluster struct {
	AWS  *awsapi.Session
	Name string
	// OnlyAWS leaves the API server alone.
	OnlyAWS bool
}

// Summary is the message for a plan.
type Summary struct {
	// Text is empty if nothing is disturbed.
	Text string
	// Warns is true if the update would stop, would end pods past their budgets, or could not be checked.
	Warns bool
}

// Summarize never fails: it says what it could not count. For an empty plan it makes no call.
func (c Cluster) Summarize(ctx context.Context, plan Plan) Summary {
	return summarize(plan, c.observe(ctx, plan))
}

func summarize(plan Plan, seen observation) Summary {
	moves := movesOf(plan, seen)
	lines := slices.Concat(versionLines(plan.Versions), stepLines(plan.Steps), moveLines(moves, seen.failure == nil),
		addonLines(plan))
	if len(lines) == 0 {
		return plan.Adoptions.summary()
	}
	lines = append(lines, plan.Adoptions.heldLines()...)
	risks := riskLines(plan, moves, seen)
	lines = slices.Concat([]string{heading}, plan.Adoptions.lines(), lines, risks,
		[]string{totalLine(plan, moves, seen)})
	evicts := slices.ContainsFunc(moves, func(m move) bool { return m.Action == Evict })
	return Summary{Text: strings.Join(lines, "\n  "), Warns: len(risks) > 0 || evicts}
}

func versionLines(versions []VersionChange) (lines []string) {
	var addons []string
	for _, v := range versions {
		text := v.From + " to " + cmp.Or(v.To, "a version that is not known yet")
		if v.Addon == "" {
			lines = append(lines, "Kubernetes "+text)
		} else {
			addons = append(addons, v.Addon+" "+text)
		}
	}
	if lines = sortedSet(lines); len(addons) > 0 {
		lines = append(lines, "Add-ons: "+strings.Join(sortedSet(addons), ", "))
	}
	return lines
}

func stepLines(steps []Step) (lines []string) {
	for _, step := range steps {
		if step.Text != "" {
			lines = append(lines, strings.ToUpper(step.Text[:1])+step.Text[1:])
		}
	}
	return sortedSet(lines)
}

func addonLines(plan Plan) (lines []string) {
	byVerb := map[string][]string{}
	for _, change := range plan.Addons {
		verb, text := "Restarts the pods of", change.Addon+" ("+strings.Join(change.Reasons, ", ")+")"
		switch {
		case change.Removed && change.Maybe:
			verb, text = "May uninstall", change.Addon
		case change.Removed:
			verb, text = "Uninstalls", change.Addon
		case change.Maybe:
			verb = "May restart the pods of"
		}
		byVerb[verb] = append(byVerb[verb], text)
	}
	for verb, addons := range byVerb {
		lines = append(lines, verb+" "+strings.Join(sortedSet(addons), ", "))
	}
	return sortedSet(lines)
}

// riskLines say what would stop the update, or do harm.
func riskLines(plan Plan, moves []move, seen observation) (lines []string) {
	if seen.failure != nil {
		return []string{uncountedLine(plan, moves, seen.failure)}
	}
	for _, driver := range plan.removedDrivers() {
		if claims := sortedSet(seen.claims[driver]); len(claims) > 0 {
			lines = append(lines, fmt.Sprintf("Leaves %s without the driver %s, so no new pod can mount them: %s",
				report.Counted(len(claims), "bound claim"), driver, report.JoinFew(claims)))
		}
	}
	blocking, overridden := refusingBudgets(moves, seen.budgets)
	if len(blocking) > 0 {
		line := "Blocked by PodDisruptionBudgets that allow no eviction now: " + report.JoinFew(blocking)
		if plan.movesControlPlane() {
			line += " [" + BudgetsRule + "]"
		}
		lines = append(lines, line)
	}
	if len(overridden) > 0 {
		lines = append(lines, "Ends pods by force, past the PodDisruptionBudgets "+report.JoinFew(overridden))
	}
	return lines
}

func uncountedLine(plan Plan, moves []move, failure error) string {
	var missing []string
	if len(moves) > 0 {
		missing = append(missing, "count the pods or check their PodDisruptionBudgets")
	}
	if len(plan.removedDrivers()) > 0 {
		missing = append(missing, "look for bound volumes that lose their driver")
	}
	line := "Could not " + strings.Join(missing, ", or ")
	if slices.ContainsFunc(moves, func(m move) bool { return m.Ref.Kind == compute.SelfManagedNodeGroup{} }) {
		line += ". The update needs the API server"
	}
	return line + ": " + strings.Join(strings.Fields(failure.Error()), " ")
}

func totalLine(plan Plan, moves []move, seen observation) string {
	time := "about " + roughly(estimate(plan, moves)) + " (an estimate)"
	if amount := amountOf(moves, seen.failure == nil); amount != "" {
		return "In all: " + amount + ", " + time
	}
	return "In all: " + time
}

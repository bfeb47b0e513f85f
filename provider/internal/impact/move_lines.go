package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// linesPerVerb keeps the summary of many groups short. The last line takes all that are left.
const linesPerVerb = 3

// moveLines has a line for the groups that do the same, for the same reasons and after the same others.
func moveLines(moves []move, podsCounted bool) (lines []string) {
	for _, action := range []Action{Roll, Replace, Remove, ScaleIn, Evict} {
		for _, maybe := range []bool{false, true} {
			var batches [][]move
			for _, m := range moves {
				if m.Action != action || m.Maybe != maybe {
					continue
				}
				i := slices.IndexFunc(batches, func(batch []move) bool {
					return slices.Equal(batch[0].Reasons, m.Reasons) &&
						slices.Equal(earlierNames(batch[:1], moves), earlierNames([]move{m}, moves))
				})
				if i < 0 {
					i, batches = len(batches), append(batches, nil)
				}
				batches[i] = append(batches[i], m)
			}
			slices.SortStableFunc(batches, func(a, b []move) int {
				return len(earlierNames(a, moves)) - len(earlierNames(b, moves))
			})
			for i, batch := range batches {
				if rest := batches[i:]; i == linesPerVerb-1 && len(rest) > 1 {
					lines = append(lines, moveLine(slices.Concat(rest...), moves, podsCounted, true))
					break
				}
				lines = append(lines, moveLine(batch, moves, podsCounted, false))
			}
		}
	}
	return lines
}

// earlierNames are those of the groups that the batch waits for, and that this update rolls or replaces.
func earlierNames(batch, all []move) (names []string) {
	for _, earlier := range all {
		waits := func(m move) bool { return slices.Contains(m.After, earlier.Ref.Name) }
		newNodes := earlier.Ref.HasNodes() && (earlier.Action == Roll || earlier.Action == Replace)
		if newNodes && slices.ContainsFunc(batch, waits) {
			names = append(names, earlier.name())
		}
	}
	return sortedSet(names)
}

// moveLine is for moves of one action. If they are mixed, each has only some of the reasons.
func moveLine(batch, all []move, podsCounted, mixed bool) string {
	var names, reasons []string
	for _, m := range batch {
		names, reasons = append(names, m.name()), append(reasons, m.Reasons...)
	}
	line := verbOf(batch[0]) + " " + strings.Join(sortedSet(names), ", ")
	if earlier := earlierNames(batch, all); len(earlier) > 0 && mixed {
		line += " in the order of rollAfter"
	} else if len(earlier) > 0 {
		line += " after " + strings.Join(earlier, ", ")
	}
	if amount := amountOf(batch, podsCounted); amount != "" {
		line += " (" + amount + ")"
	}
	if reasons = sortedSet(reasons); mixed {
		line += ", each for some of: " + report.JoinFew(reasons)
	} else if len(reasons) > 0 {
		line += ": " + strings.Join(reasons, ", ")
	}
	if batch[0].Action == Evict {
		line += ". No PodDisruptionBudget holds them back"
	}
	return line
}

func verbOf(m move) string {
	verbs := map[Action][2]string{
		Roll:    {"Rolls", "May roll"},
		Replace: {"Replaces", "May replace"},
		Remove:  {"Removes", "May remove"},
		ScaleIn: {"Scales in", "May scale in"},
		Evict:   {"Evicts pods from", "May evict pods from"},
	}[m.Action]
	if m.Maybe {
		return verbs[1]
	}
	return verbs[0]
}

// amountOf counts each node and pod once, whatever number of moves take it.
func amountOf(moves []move, podsCounted bool) string {
	nodes, pods := map[string]int{}, map[*corev1.Pod]bool{}
	var daemons int
	var maybe, worstPick bool
	for _, m := range moves {
		if m.sized && m.Action != Evict {
			nodes[m.Ref.String()] = max(nodes[m.Ref.String()], m.size)
		}
		for _, pod := range m.pods {
			pods[pod] = true
		}
		daemons += m.daemons
		maybe, worstPick = maybe || m.Maybe, worstPick || m.picksAnyNodes()
	}
	var parts []string
	if len(nodes) > 0 {
		var total int
		for _, size := range nodes {
			total += size
		}
		parts = append(parts, upTo(maybe && total > 0)+report.Counted(total, "node"))
	}
	if podsCounted && len(moves) > 0 {
		parts = append(parts, upTo((maybe || worstPick) && len(pods) > 0)+report.Counted(len(pods), "pod"))
	}
	if daemons > 0 {
		parts = append(parts, upTo(maybe)+report.Counted(daemons, "DaemonSet pod"))
	}
	return strings.Join(parts, ", ")
}

func upTo(uncertain bool) string {
	if uncertain {
		return "up to "
	}
	return ""
}

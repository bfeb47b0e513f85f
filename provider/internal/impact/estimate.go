package impact

import (
	"fmt"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Assumed: these are typical times. AWS promises none but the pause, and docs/previews.md lists them.
const (
	controlPlaneTime = 10 * time.Minute
	addonPhaseTime   = time.Minute
	launchTime       = 3 * time.Minute
	drainTime        = time.Minute
	// https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html
	pauseTime    = time.Minute
	deletionTime = 3 * time.Minute
	profileTime  = 3 * time.Minute
)

// estimate follows the order of an update: the control plane, early add-ons, compute, late add-ons, and deletions.
func estimate(plan Plan, moves []move) (total time.Duration) {
	for _, step := range plan.Steps {
		total += step.Duration
	}
	early := map[bool]bool{} // Each phase counts once.
	if plan.movesControlPlane() {
		total += controlPlaneTime
	}
	for _, version := range plan.Versions {
		if version.Addon != "" {
			early[spec.DaemonSetAddon(version.Addon)] = true
		}
	}
	for _, change := range plan.Addons {
		early[spec.DaemonSetAddon(change.Addon)] = true
	}
	total += time.Duration(len(early)) * addonPhaseTime

	// Groups go side by side, and profiles one at a time.
	var groups, newProfiles, groupDeletions, profileDeletions time.Duration
	finished := map[string]time.Duration{}
	for _, m := range moves {
		switch goes := m.Action >= Replace; {
		case m.Ref.HasNodes() && goes:
			groupDeletions = drainTime + deletionTime
		case goes:
			profileDeletions += profileTime
		}
		if m.Ref.HasNodes() {
			groups = max(groups, finishOf(m.Ref.Name, moves, finished))
		} else if m.Action == Replace {
			newProfiles += profileTime
		}
	}
	return total + max(groups, newProfiles) + max(groupDeletions, profileDeletions)
}

// finishOf is when a group is done, counted from the start of the first. finished has the answers so far.
func finishOf(group string, moves []move, finished map[string]time.Duration) time.Duration {
	if known, found := finished[group]; found {
		return known
	}
	finished[group] = 0 // A cycle ends here.
	var start, own time.Duration
	for _, m := range moves {
		if m.Ref.Name != group || !m.Ref.HasNodes() {
			continue
		}
		own += m.duration()
		for _, earlier := range m.After {
			start = max(start, finishOf(earlier, moves, finished))
		}
	}
	finished[group] = start + own
	return start + own
}

func (m *move) duration() time.Duration {
	switch {
	case m.Action == Roll && !isOfAutoMode(m.Ref): // Auto Mode goes on by itself after the update.
		limits := m.UpdateConfig
		atOnce := max(int(limits.MaxUnavailable), m.size*int(limits.MaxUnavailablePercentage)/100, 1)
		size := m.size
		if !m.sized {
			size = 1
		}
		return time.Duration((size+atOnce-1)/atOnce) * (launchTime + drainTime + pauseTime)
	case m.Action == Replace:
		return launchTime
	case m.Action == ScaleIn:
		return drainTime + pauseTime
	}
	return 0
}

// roughly rounds up, to no more precision than an estimate has.
func roughly(d time.Duration) string {
	minutes := int((d + time.Minute - 1) / time.Minute)
	switch {
	case minutes > 120:
		return fmt.Sprintf("%g hours", float64((minutes+29)/30)/2)
	case minutes > 10:
		minutes = (minutes + 4) / 5 * 5
	}
	return report.Counted(max(minutes, 1), "minute")
}

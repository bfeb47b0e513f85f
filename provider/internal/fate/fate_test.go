package fate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecide(t *testing.T) {
	var (
		owned       = ClusterFacts{OwnedByStack: true, Retention: NotRetained}
		begun       = ClusterFacts{OwnedByStack: true, Retention: NotRetained, TeardownBegun: true}
		retained    = ClusterFacts{OwnedByStack: true, Retention: Retained}
		composed    = ClusterFacts{OwnedByStack: true}
		protected   = ClusterFacts{OwnedByStack: true, Retention: NotRetained, Protected: true}
		adopting    = ClusterFacts{OwnedByStack: true, Retention: NotRetained, BeingAdopted: true}
		shared      = ClusterFacts{OwnedByStack: true, Retention: NotRetained, HasForeignCompute: true}
		unknown     = ClusterFacts{}
		absent      = ClusterFacts{Absent: true}
		deleting    = ClusterFacts{Deleting: true}
		foreign     = ClusterFacts{Retention: NotRetained}
		sharedBegun = ClusterFacts{OwnedByStack: true, HasForeignCompute: true, TeardownBegun: true}

		silent    = EngineCalls{}
		inProgram = EngineCalls{ControlPlaneInProgram: true}
		guardOnly = EngineCalls{GuardDeleted: true}
		readyOnly = EngineCalls{ReadyBarrierDeleted: true}
		skipped   = EngineCalls{GuardDeleted: true, ReadyBarrierDeleted: true}
		signalled = EngineCalls{GuardDeleted: true, ReadyBarrierDeleted: true, StaySignalDeleted: true}

		up         = Command{Verb: Up}
		destroy    = Command{Verb: Destroy}
		targeted   = Command{Verb: Destroy, Targeted: true}
		targetedUp = Command{Verb: Up, Targeted: true}
	)
	for name, c := range map[string]struct {
		facts                       ClusterFacts
		engine                      EngineCalls
		command                     Command
		workload, standalone, child Fate
	}{
		"a destroy after an adoption that failed": {adopting, skipped, destroy, Stays, Stays, Stays},

		"no evidence":                           {unknown, silent, Command{}, Stays, Stays, Stays},
		"deleted by hand":                       {absent, inProgram, up, Gone, Gone, Gone},
		"being deleted by hand":                 {deleting, inProgram, up, Going, Going, Going},
		"an edit":                               {owned, inProgram, up, Stays, Stays, Stays},
		"a destroy, before the guard":           {owned, silent, destroy, Going, Going, Going},
		"a destroy, after it":                   {begun, skipped, destroy, Going, Going, Going},
		"a destroy that is resumed":             {begun, silent, destroy, Going, Going, Going},
		"a destroy by an unknown command":       {begun, skipped, Command{}, Going, Going, Going},
		"the same, resumed":                     {begun, silent, Command{}, Stays, Stays, Stays},
		"another stack's destroy":               {foreign, silent, destroy, Stays, Stays, Stays},
		"a destroy with retainOnDelete":         {retained, silent, destroy, Stays, Stays, Going},
		"a destroy of a composed cluster":       {composed, silent, destroy, Stays, Going, Going},
		"an edit of a composed cluster":         {composed, silent, up, Stays, Stays, Stays},
		"a destroy under deletion protection":   {protected, skipped, destroy, Stays, Stays, Stays},
		"a destroy that the guard will refuse":  {shared, silent, destroy, Stays, Stays, Going},
		"one that the guard has let through":    {sharedBegun, silent, destroy, Stays, Going, Going},
		"--target-dependents on a group":        {begun, signalled, targeted, Stays, Stays, Stays},
		"and that, resumed":                     {begun, silent, targeted, Stays, Stays, Stays},
		"--target-dependents on the sweep":      {begun, skipped, targeted, Going, Going, Going},
		"--target on the guard":                 {begun, guardOnly, targeted, Stays, Stays, Stays},
		"a guard that an earlier run deleted":   {begun, readyOnly, targeted, Stays, Stays, Stays},
		"a signal outweighs the command line":   {begun, signalled, destroy, Stays, Stays, Stays},
		"the Cluster is dropped":                {begun, skipped, up, Going, Going, Going},
		"it is dropped, before the guard":       {owned, silent, up, Stays, Stays, Stays},
		"it is dropped, and the run is resumed": {begun, silent, up, Stays, Stays, Going},
		"an up after an abandoned destroy":      {begun, inProgram, up, Stays, Stays, Stays},
		"a targeted up after one":               {begun, silent, targetedUp, Stays, Stays, Stays},
	} {
		wants := map[CallerKind]Fate{UserWorkload: c.workload, StandaloneResource: c.standalone, ClusterChild: c.child}
		for caller, want := range wants {
			got := Decide(Evidence{ClusterFacts: c.facts, Engine: c.engine, Command: c.command, CallerKind: caller})
			assert.Equal(t, want.String(), got.String(), "%s, for caller %d", name, caller)
		}
	}
}

// Over all evidence: a reason to stay never makes a cluster go, and it goes only on a reason to.
func TestDoubtMeansStays(t *testing.T) {
	const switches = 9
	for n := range (1 << switches) * 27 {
		bit := func(i int) bool { return n>>i&1 == 1 }
		rest := n >> switches
		e := Evidence{
			ClusterFacts: ClusterFacts{
				Protected: bit(0), OwnedByStack: bit(1), TeardownBegun: bit(2), HasForeignCompute: bit(3),
				Retention: Retention(rest % 3),
			},
			Engine: EngineCalls{
				ControlPlaneInProgram: bit(4), GuardDeleted: bit(5),
				StaySignalDeleted: bit(6), ReadyBarrierDeleted: bit(7),
			},
			Command: Command{Targeted: bit(8), Verb: Verb(rest / 3 % 3)}, CallerKind: CallerKind(rest / 9),
		}
		if Decide(e) == Stays {
			continue
		}
		assert.False(t, e.Protected || e.Engine.ControlPlaneInProgram || e.Engine.StaySignalDeleted, "%+v", e)
		byEngine := e.Engine.GuardDeleted && e.Engine.ReadyBarrierDeleted
		assert.True(t, byEngine || e.OwnedByStack && e.Command.Verb != Other && !e.Command.Targeted, "%+v", e)
	}
}

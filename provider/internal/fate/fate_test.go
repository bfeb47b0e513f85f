package fate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecide(t *testing.T) {
	var (
		held      = AWS{Held: true, Retention: NotRetained}
		begun     = AWS{Held: true, Retention: NotRetained, TeardownBegun: true}
		retained  = AWS{Held: true, Retention: Retained}
		composed  = AWS{Held: true}
		protected = AWS{Held: true, Retention: NotRetained, Protected: true}
		shared    = AWS{Held: true, Retention: NotRetained, OthersCompute: true}

		skipped   = Engine{GuardDeleted: true, ReadyBarrierDeleted: true}
		signalled = Engine{GuardDeleted: true, ReadyBarrierDeleted: true, StaySignalled: true}

		up       = Command{Verb: Up}
		destroy  = Command{Verb: Destroy}
		targeted = Command{Verb: Destroy, Narrowed: true}
	)
	for name, c := range map[string]struct {
		aws                   AWS
		engine                Engine
		command               Command
		workload, part, child Fate
	}{
		"no evidence":                           {AWS{}, Engine{}, Command{}, Stays, Stays, Stays},
		"deleted by hand":                       {AWS{Absent: true}, Engine{Declared: true}, up, Gone, Gone, Gone},
		"being deleted by hand":                 {AWS{Deleting: true}, Engine{Declared: true}, up, Going, Going, Going},
		"an edit":                               {held, Engine{Declared: true}, up, Stays, Stays, Stays},
		"a destroy, before the guard":           {held, Engine{}, destroy, Going, Going, Going},
		"a destroy, after it":                   {begun, skipped, destroy, Going, Going, Going},
		"a destroy that is resumed":             {begun, Engine{}, destroy, Going, Going, Going},
		"a destroy by an unknown command":       {begun, skipped, Command{}, Going, Going, Going},
		"the same, resumed":                     {begun, Engine{}, Command{}, Stays, Stays, Stays},
		"another stack's destroy":               {AWS{Retention: NotRetained}, Engine{}, destroy, Stays, Stays, Stays},
		"a destroy with retainOnDelete":         {retained, Engine{}, destroy, Stays, Stays, Going},
		"a destroy of a composed cluster":       {composed, Engine{}, destroy, Stays, Going, Going},
		"an edit of a composed cluster":         {composed, Engine{}, up, Stays, Stays, Stays},
		"a destroy under deletion protection":   {protected, skipped, destroy, Stays, Stays, Stays},
		"a destroy that the guard will refuse":  {shared, Engine{}, destroy, Stays, Stays, Going},
		"--target-dependents on a group":        {begun, signalled, targeted, Stays, Stays, Stays},
		"and that, resumed":                     {begun, Engine{}, targeted, Stays, Stays, Stays},
		"--target-dependents on the sweep":      {begun, skipped, targeted, Going, Going, Going},
		"--target on the guard":                 {begun, Engine{GuardDeleted: true}, targeted, Stays, Stays, Stays},
		"a guard that an earlier run deleted":   {begun, Engine{ReadyBarrierDeleted: true}, targeted, Stays, Stays, Stays},
		"a signal outweighs the command line":   {begun, signalled, destroy, Stays, Stays, Stays},
		"the Cluster is dropped":                {begun, skipped, up, Going, Going, Going},
		"it is dropped, before the guard":       {held, Engine{}, up, Stays, Stays, Stays},
		"it is dropped, and the run is resumed": {begun, Engine{}, up, Stays, Stays, Going},
		"an up after an abandoned destroy":      {begun, Engine{Declared: true}, up, Stays, Stays, Stays},
		"a targeted up after one":               {begun, Engine{}, Command{Verb: Up, Narrowed: true}, Stays, Stays, Stays},
	} {
		for asker, want := range map[Asker]Fate{Workload: c.workload, Part: c.part, Child: c.child} {
			got := Decide(Evidence{AWS: c.aws, Engine: c.engine, Command: c.command, Asker: asker})
			assert.Equal(t, want.String(), got.String(), "%s, for asker %d", name, asker)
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
			AWS: AWS{
				Protected: bit(0), Held: bit(1), TeardownBegun: bit(2), OthersCompute: bit(3), Retention: Retention(rest % 3),
			},
			Engine:  Engine{Declared: bit(4), GuardDeleted: bit(5), StaySignalled: bit(6), ReadyBarrierDeleted: bit(7)},
			Command: Command{Narrowed: bit(8), Verb: Verb(rest / 3 % 3)}, Asker: Asker(rest / 9),
		}
		if Decide(e) == Stays {
			continue
		}
		assert.False(t, e.Protected || e.Engine.Declared || e.Engine.StaySignalled, "%+v", e)
		byEngine := e.Engine.GuardDeleted && e.Engine.ReadyBarrierDeleted
		assert.True(t, byEngine || e.Held && e.Command.Verb != Other && !e.Command.Narrowed, "%+v", e)
	}
}

func TestParseCommand(t *testing.T) {
	narrowed := Command{Verb: Destroy, Narrowed: true}
	for line, want := range map[string]Command{
		"pulumi destroy":                            {Verb: Destroy},
		"pulumi -C infra dn -yf -s prod":            {Verb: Destroy},
		"pulumi destroy --yes --exec-kind=auto.cli": {Verb: Destroy},
		"pulumi destroy --run-program":              {Verb: Destroy},
		"pulumi up":                                 {Verb: Up},
		"pulumi up --replace urn":                   {Verb: Up, Replaced: []string{"urn"}},
		"pulumi up --target-replace=urn":            {Verb: Up, Replaced: []string{"urn"}, Narrowed: true},
		"pulumi preview --replace=urn":              {Replaced: []string{"urn"}},
		"pulumi up --continue-on-error":             {Verb: Up, ContinuesOnError: true},
		"pulumi -s destroy up":                      {},
		"pulumi refresh":                            {},
		"pulumi destroy --target=urn":               narrowed,
		"pulumi destroy -yt urn":                    narrowed,
		"pulumi destroy -x urn":                     narrowed,
		"pulumi destroy --exclude-protected":        narrowed,
		"":                                          {},
	} {
		assert.Equal(t, want, ParseCommand(strings.Fields(line), []string{"PULUMI_OPTION_YES=1"}), line)
	}
	assert.Equal(t, narrowed, ParseCommand([]string{"pulumi", "destroy"}, []string{"PULUMI_OPTION_EXCLUDE_PROTECTED=1"}))
}

func TestOnlyWhatIsNamedIsReplaced(t *testing.T) {
	const urn = "urn:pulumi:dev::shop::eksready:index:Cluster$eksready:index:Role::prod-role"
	for glob, want := range map[string]bool{
		urn: true, "**::prod-role": true, "**::prod-*": true, "**": true,
		"*::prod-role": false, "**::prod": false, "**::prod.role": false, "": false,
	} {
		assert.Equal(t, want, ParseCommand([]string{"pulumi", "up", "--replace", glob}, nil).Replaces(urn), glob)
		assert.Equal(t, want, ParseCommand(nil, []string{"PULUMI_OPTION_REPLACE=x," + glob}).Replaces(urn), glob)
	}
}

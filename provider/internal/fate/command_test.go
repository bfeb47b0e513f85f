package fate

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestParseCommand(t *testing.T) {
	targeted := Command{Verb: Destroy, Targeted: true}
	for line, want := range map[string]Command{
		"pulumi destroy":                            {Verb: Destroy},
		"pulumi -C infra dn -yf -s prod":            {Verb: Destroy},
		"pulumi destroy --yes --exec-kind=auto.cli": {Verb: Destroy},
		"pulumi destroy --run-program":              {Verb: Destroy},
		"pulumi up":                                 {Verb: Up},
		"pulumi up --replace urn":                   {Verb: Up, ReplaceURNs: []string{"urn"}},
		"pulumi up --target-replace=urn":            {Verb: Up, ReplaceURNs: []string{"urn"}, Targeted: true},
		"pulumi preview --replace=urn":              {OnlyReads: true, ReplaceURNs: []string{"urn"}},
		"pulumi up --continue-on-error":             {Verb: Up, ContinuesOnError: true},
		"pulumi -s destroy up":                      {},
		"pulumi refresh":                            {OnlyReads: true},
		"pulumi destroy --target=urn":               targeted,
		"pulumi destroy -yt urn":                    targeted,
		"pulumi destroy -x urn":                     targeted,
		"pulumi destroy --exclude-protected":        targeted,
		"":                                          {},
	} {
		assert.Equal(t, want, ParseCommand(strings.Fields(line), []string{"PULUMI_OPTION_YES=1"}), line)
	}
	environment := []string{"PULUMI_OPTION_EXCLUDE_PROTECTED=1"}
	assert.Equal(t, targeted, ParseCommand([]string{"pulumi", "destroy"}, environment))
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

func TestOnlyAWholeDestroyDestroysTheStack(t *testing.T) {
	assert.True(t, Command{Verb: Destroy}.DestroysStack())
	assert.False(t, Command{Verb: Destroy, Targeted: true}.DestroysStack())
	assert.False(t, Command{Verb: Up}.DestroysStack())
}

// No other argument or variable can make a command look like the destroy of a whole stack.
func FuzzParseCommand(f *testing.F) {
	f.Add("pulumi destroy --yes", "HOME=/home/me")
	f.Add("pulumi -s destroy up --replace", "destroy")
	f.Add("pulumi dn -yt urn", "PULUMI_OPTION_REPLACE=a,b")
	f.Add("pulumi refresh", "PULUMI_OPTION_TARGET=urn")
	f.Fuzz(func(t *testing.T, line, variable string) {
		args := strings.Fields(line)
		parse := func(more ...string) Command { return ParseCommand(slices.Concat(args, more), []string{variable}) }
		if parse().DestroysStack() {
			assert.True(t, sets.New(args...).HasAny("destroy", "down", "dn"))
			assert.True(t, ParseCommand(args, nil).DestroysStack(), "a variable widened the command")
		}
		assert.NotEqual(t, Destroy, parse("up").Verb)
		assert.NotEqual(t, Up, parse("destroy").Verb)
		assert.False(t, parse("destroy", "--target", "urn").DestroysStack())
		assert.False(t, parse("destroy", "--exclude-protected").DestroysStack())
	})
}

// Nothing in a URN but * has a meaning, and * stops at a colon.
func FuzzReplaces(f *testing.F) {
	f.Add("urn:pulumi:dev::shop::a$b::", "web[0].x")
	f.Add("", "a=b,c")
	f.Fuzz(func(t *testing.T, start, end string) {
		if !utf8.ValidString(start) || !utf8.ValidString(end) || strings.ContainsAny(start+end, "*\n") {
			t.Skip("not the literal parts of a URN")
		}
		replaces := func(glob string) bool {
			return ParseCommand([]string{"pulumi", "up", "--replace=" + glob}, nil).Replaces(start + end)
		}
		assert.True(t, replaces(start+end))
		assert.True(t, replaces(start+"**"))
		assert.Equal(t, !strings.Contains(end, ":"), replaces(start+"*"))
		assert.Equal(t, end == "", replaces(start))
	})
}

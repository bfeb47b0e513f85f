package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// terminal is a folder in which a reader pastes commands.
type terminal interface {
	Script(t testing.TB, script string) *harness.Process
}

// guide is a part of a page of docs that a test follows. The test fails unless it runs each shell block, in order.
type guide struct {
	text   string
	blocks []string
	// variables is the file that keeps what one block has set for the next.
	variables string
}

// readGuide reads from one heading to another, or with "" to the end.
func readGuide(t *testing.T, page, from, to string) *guide {
	t.Helper()
	_, text, found := strings.Cut(string(must(os.ReadFile(harness.RepoPath("docs", page)))(t)), from+"\n")
	require.True(t, found, "%s has no heading %s", page, from)
	if to != "" {
		text, _, found = strings.Cut(text, to+"\n")
		require.True(t, found, "%s has no heading %s", page, to)
	}
	g := &guide{text: text, variables: filepath.Join(t.TempDir(), "variables")}
	g.blocks = g.code("sh")
	t.Cleanup(func() {
		if !t.Failed() {
			assert.Empty(t, g.blocks, "the blocks of %s that were not run", page)
		}
	})
	return g
}

func (g *guide) code(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(g.text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// start starts the next block without moving on, after lines of the reader's own.
func (g *guide) start(t *testing.T, in terminal, before ...string) *harness.Process {
	t.Helper()
	require.NotEmpty(t, g.blocks, "the guide has no further block")
	return in.Script(t, fmt.Sprintf(`export PULUMI_SKIP_CONFIRMATIONS=true; eksready() { %q "$@"; }
		touch %[2]q && . %[2]q
		%s
		%s
		declare -p CLUSTER OLD NEW > %[2]q 2> /dev/null || true`,
		harness.RepoPath("bin", "eksready"), g.variables, strings.Join(before, "\n"), g.blocks[0]))
}

// run requires the next block to succeed, and returns its output.
func (g *guide) run(t *testing.T, in terminal, before ...string) string {
	t.Helper()
	output := g.start(t, in, before...).Succeeds(t)
	g.blocks = g.blocks[1:]
	return output
}

// administrator is a terminal with the observer's credentials, which may do more than the deployer's.
type administrator struct{ account *harness.Account }

func (a administrator) Script(t testing.TB, script string) *harness.Process {
	t.Helper()
	return a.account.Script(t, t.TempDir(), a.account.ObserverEnv(t), script)
}

// handoverCommands takes from the end of a printed program its list of ids, and the commands under a tool's name.
func handoverCommands(t *testing.T, source, tool string) string {
	t.Helper()
	_, end, found := strings.Cut(source, "make the tool that made this cluster forget it")
	require.True(t, found, "the program has no handover:\n%s", source)
	paragraphs := strings.Split(regexp.MustCompile(`(?m)^(//|#) ?`).ReplaceAllString(end, ""), "\n\n")
	at := slices.IndexFunc(paragraphs, func(paragraph string) bool { return strings.HasPrefix(paragraph, tool) })
	require.Positive(t, at, "no commands for %s in:\n%s", tool, end)
	commands := regexp.MustCompile(`(?m)^    .*$`).FindAllString(paragraphs[0]+"\n"+paragraphs[at], -1)
	return strings.Join(commands, "\n")
}

// leftovers has the guide's two lists of what a destroy leaves, as patterns of the sandbox's leaks.
func (g *guide) leftovers(t *testing.T) (always, ofOldNodes []string) {
	t.Helper()
	leaks := tags{
		"KMS key": "kms:key %s", "Log group": "logs:log-group %s",
		"Role": "iam:role %s", "Policy": "iam:policy %s", "Instance profile": "iam:instance-profile %s",
		"Security group": `ec2:security-group \S+ \(%s\)`, "Launch template": `ec2:launch-template \S+ \(%s\)`,
	}
	patterns := func(list string) (all []string) {
		for _, item := range regexp.MustCompile("(?m)^- ([^`]+) `([^`]+)`").FindAllStringSubmatch(list, -1) {
			require.Contains(t, leaks, item[1])
			name := strings.ReplaceAll(regexp.QuoteMeta(item[2]), "…", "[0-9a-f]+")
			all = append(all, "^"+fmt.Sprintf(leaks[item[1]], name)+"$")
		}
		require.NotEmpty(t, all)
		return all
	}
	first, second, _ := strings.Cut(g.text, "Unless you have moved the nodes")
	return patterns(first), patterns(second)
}

// assertLeft checks that the account holds one thing for each pattern, and no more.
func assertLeft(t *testing.T, account *harness.Account, patterns ...string) {
	t.Helper()
	left := must(account.Leaks(t.Context()))(t)
	keys := administrator{account}.Script(t, `
		for key in $(aws kms list-keys --query 'Keys[].KeyId' --output text); do
			[ "$(aws kms describe-key --key-id "$key" --query KeyMetadata.KeyState --output text)" != Enabled ] ||
			aws kms list-aliases --key-id "$key" --query 'Aliases[0].AliasName' --output text
		done`).Succeeds(t)
	for alias := range strings.FieldsSeq(keys) {
		left = append(left, "kms:key "+alias)
	}
	for _, pattern := range patterns {
		at := slices.IndexFunc(left, regexp.MustCompile(pattern).MatchString)
		if assert.GreaterOrEqual(t, at, 0, "nothing is left that matches %s", pattern) {
			left = slices.Delete(left, at, at+1)
		}
	}
	assert.Empty(t, left, "left, and not listed")
}

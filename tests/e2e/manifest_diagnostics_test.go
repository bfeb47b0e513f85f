package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// diagnosed is the outcome of a command, with its diagnostics of every severity.
type diagnosed struct {
	harness.Outcome
	Diagnostics []string
}

// diagnoseWithin runs a command, which may fail, but has to end within a limit.
func diagnoseWithin(t *testing.T, limit time.Duration, stack *harness.Stack, args ...string) diagnosed {
	t.Helper()
	process := stack.StartWithEvents(t, args...)
	deadline := time.AfterFunc(limit, process.Kill)
	result := diagnosed{Outcome: process.Outcome(t)}
	require.True(t, deadline.Stop(), "%s did not end within %s. Its last status: %s", args[0], limit, result.LastStatus)
	for line := range strings.Lines(process.Output()) {
		var event struct{ DiagnosticEvent struct{ Message string } }
		if json.Unmarshal([]byte(line), &event) == nil && event.DiagnosticEvent.Message != "" {
			result.Diagnostics = append(result.Diagnostics, event.DiagnosticEvent.Message)
		}
	}
	return result
}

func diagnosePreview(t *testing.T, stack *harness.Stack) diagnosed {
	t.Helper()
	return diagnoseWithin(t, time.Minute, stack, "preview")
}

func diagnoseUp(t *testing.T, stack *harness.Stack) diagnosed {
	t.Helper()
	return diagnoseWithin(t, time.Minute, stack, "up", "--yes", "--skip-preview")
}

// succeeded requires that the command did.
func (d diagnosed) succeeded(t *testing.T) diagnosed {
	t.Helper()
	require.False(t, d.Failed, "the command failed: %s", strings.Join(d.Errors, "\n"))
	return d
}

// refusal asserts that the command failed, and gives its errors.
func (d diagnosed) refusal(t *testing.T) []string {
	t.Helper()
	assert.True(t, d.Failed, "the command should fail")
	return d.Errors
}

// linesWith gives the lines of the messages that hold all of the texts.
func linesWith(messages []string, texts ...string) []string {
	return slices.DeleteFunc(strings.Split(strings.Join(messages, "\n"), "\n"), func(line string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) })
	})
}

// assertLine asserts that one line of the messages holds all of the texts.
func assertLine(t *testing.T, messages []string, texts ...string) {
	t.Helper()
	if len(linesWith(messages, texts...)) == 0 {
		t.Errorf("no line holds %q in %q", texts, messages)
	}
}

func assertNoDrift(t *testing.T, stack *harness.Stack) {
	t.Helper()
	assert.NoError(t, stack.StartUp(t, "--refresh", "--expect-no-changes").Wait(t), "a refresh shows a diff")
}

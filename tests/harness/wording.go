package harness

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	// staleRow is a row that is done, and still shows a status.
	staleRow = regexp.MustCompile(
		`eksready:index:\S+ .* (created|updated|deleted) \([\d.]+s\) (\[diff: [^\]]*\]; )?(waiting for |\d+/\d+ nodes)`)
	// dumpedValue is how the engine prints a property that a failure of Check names.
	dumpedValue = regexp.MustCompile(`eksready\S* resource '[^']*': property \S+ value `)
)

// badlyWorded gives the lines of a command's output that no user should get from the provider.
func badlyWorded(output string) (lines []string) {
	// Several deletes of one resource share a row, so one may be done while another waits.
	sharesRows := strings.Contains(output, "deleting original")
	for line := range strings.Lines(output) {
		stale := staleRow.FindStringSubmatch(line)
		if stale != nil && (stale[1] != "deleted" || !sharesRows) || dumpedValue.MatchString(line) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func (p *Process) assertWellWorded(t testing.TB) {
	assert.Empty(t, badlyWorded(p.Output()), "lines of %s", p)
}

package harness

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadlyWordedLinesAreFound(t *testing.T) {
	const row = "eksready:index:Addon prod-addon "
	for output, bad := range map[string]bool{
		row + "created (0.43s) waiting for add-on":                                 true,
		row + "updated (3s) [diff: ~a,b]; 1/2 nodes; pod x is stopping":            true,
		row + "deleted (3s) waiting for it":                                        true,
		row + "deleting original (0s)\n" + row + "deleted (3s) waiting for it":     false,
		row + "creating (0s) waiting for add-on":                                   false,
		row + "updated (3s) warning: going on: timed out after 1m waiting for it":  false,
		"pulumi:providers:eksready resource 'p': property defaultTags.a value {<n": true,
	} {
		assert.Equal(t, bad, len(badlyWorded(output)) > 0, output)
	}
}

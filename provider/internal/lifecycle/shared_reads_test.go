package lifecycle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/fate"
)

func TestOnlyACommandThatWritesNothingSharesReadsAmongResources(t *testing.T) {
	for line, want := range map[string]bool{
		"pulumi preview --refresh": true, "pulumi refresh": true,
		"pulumi up --refresh": false, "pulumi up -s preview": false, "pulumi destroy -s refresh": false, "": false,
	} {
		r := newRun()
		r.command = func() fate.Command { return fate.ParseCommand(strings.Fields(line), nil) }
		assert.Equal(t, want, r.onlyReads(), line)
		r.updated.Store(true)
		assert.False(t, r.onlyReads(), line)
	}
}

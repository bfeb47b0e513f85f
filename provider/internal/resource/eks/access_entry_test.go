package eks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

func TestEntryIsForDeletedRole(t *testing.T) {
	for name, c := range map[string]struct {
		tagged, current string
		stale           bool
	}{
		"the role has another id": {"old", "new", true},
		"the role is the same":    {"old", "old", false},
		"the entry does not say":  {"", "new", false},
		"the role cannot be read": {"old", "", false},
	} {
		live := awsapi.ObjectStatus{Tags: ownership.Tags{ownership.RoleIDTag: c.tagged}}
		assert.Equal(t, c.stale, entryIsForDeletedRole(live, c.current), name)
	}
}

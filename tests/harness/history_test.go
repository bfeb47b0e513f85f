package harness

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// verdict stands in for a test and notes whether it failed.
type verdict struct {
	testing.TB
	failed bool
}

func (v *verdict) Errorf(string, ...any) { v.failed = true }

func TestAssertBeforeWantsEveryEventInOrder(t *testing.T) {
	history := History{
		{Index: 0, Event: sandbox.Event{Name: "early"}},
		{Index: 1, Event: sandbox.Event{Name: "early twice"}},
		{Index: 2, Event: sandbox.Event{Name: "middle"}},
		{Index: 3, Event: sandbox.Event{Name: "late twice"}},
	}
	fails := func(earlier, later string) bool {
		v := &verdict{TB: t}
		AssertBefore(v, history.Named(earlier), history.Named(later))
		return v.failed
	}
	assert.False(t, fails("early", "middle"))
	assert.True(t, fails("middle", "early"))
	assert.True(t, fails("twice", "middle"))
	assert.True(t, fails("middle", "twice"))
}

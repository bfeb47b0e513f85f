package lifecycle

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func TestTheOperationsOfOneRunShareItsStateAndNoOthers(t *testing.T) {
	var seen []string
	for range 2 {
		b := newBench(t, nil)
		b.widget.inCreate = func(_ context.Context, op *Op) {
			seen = append(seen, op.Run.Claims.Get("object"))
			op.Run.Claims.Set("object", "claimed")
		}
		b.created(object{"name": "a"})
		b.created(object{"name": "b"})
	}
	assert.Equal(t, []string{"", "claimed", "", "claimed"}, seen)
}

func TestTheWaitsOfOneRunShareOnePace(t *testing.T) {
	b := newBench(t, nil)
	var operations []context.Context
	b.widget.inCreate = func(ctx context.Context, _ *Op) { operations = append(operations, context.WithoutCancel(ctx)) }
	for range 4 {
		b.created(object{"name": "w"})
	}
	synctest.Test(t, func(t *testing.T) {
		var all sync.WaitGroup
		var calls atomic.Int64
		probe := func(context.Context) error {
			calls.Add(1)
			return wait.NotYet("no")
		}
		for _, ctx := range operations {
			all.Go(func() { _ = wait.For{Timeout: time.Hour}.Until(ctx, probe) })
		}
		all.Wait()
		assert.InDelta(t, 3, float64(calls.Load())/3600, 0.2, "calls a second; each at a pace of its own would make 6")
	})
}

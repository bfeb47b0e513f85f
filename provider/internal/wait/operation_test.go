package wait_test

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

// run is the waits of one command.
type run struct {
	t      *testing.T
	ctx    context.Context
	probes atomic.Int64
}

func newRun(t *testing.T) *run { return &run{t: t, ctx: wait.WithPacer(t.Context(), &wait.Pacer{})} }

// await waits for an operation of this length, and says how late its end was seen.
func (r *run) await(operation wait.Operation, length time.Duration) time.Duration {
	probes, late := awaitMoment(r.ctx, r.t, wait.For{}, operation.NotYet("running"), time.Now().Add(length))
	r.probes.Add(int64(probes))
	return late
}

func TestTheOperationsOfAClusterShareOneClosePoll(t *testing.T) {
	for _, count := range []int{1, 3, 6} {
		for _, longestFirst := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				r, start := newRun(t), time.Now()
				var all sync.WaitGroup
				for i := range count {
					if longestFirst {
						i = count - 1 - i
					}
					all.Go(func() {
						length := 10*time.Minute - time.Duration(count-1-i)*time.Minute
						late := r.await(wait.Operation{Cluster: "a", RarelyUnder: time.Minute}, length)
						assert.LessOrEqual(t, late, 15*time.Second)
					})
					synctest.Wait()
				}
				all.Wait()
				assert.InDelta(t, 601, time.Since(start).Seconds(), 1, "the last end is seen soon")
				assert.Less(t, int(r.probes.Load()), 300+count*85, "%d operations", count)
			})
		}
	}
}

func TestASerialOperationLeadsAndEachClusterHasALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(t)
		var group sync.WaitGroup
		group.Go(func() { r.await(wait.Operation{Cluster: "a"}, 2*time.Hour) })
		synctest.Wait()
		for range 10 {
			assert.LessOrEqual(t, r.await(wait.Operation{Cluster: "a", Serial: true}, 3*time.Minute), 2*time.Second)
			assert.LessOrEqual(t, r.await(wait.Operation{Cluster: "b"}, 3*time.Minute), 2*time.Second)
		}
		group.Wait()
	})
}

func TestWhatRarelyEndsEarlyIsSeldomAskedForOnlyInASlowRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, operation := newRun(t), wait.Operation{Cluster: "a", RarelyUnder: time.Minute}
		for _, length := range []time.Duration{time.Second, 3 * time.Second, time.Second} {
			assert.LessOrEqual(t, r.await(operation, length), max(length/10, 200*time.Millisecond))
		}
		r.await(operation, 2*time.Minute)
		r.probes.Store(0)
		assert.LessOrEqual(t, r.await(operation, 62*time.Second), 2*time.Second)
		assert.Less(t, int(r.probes.Load()), 15)
		assert.LessOrEqual(t, r.await(operation, time.Second), 10*time.Second, "a quick one is still seen")
	})
}

func TestWhenTheLeaderEndsTheNextLooksAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(t)
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				assert.LessOrEqual(t, r.await(wait.Operation{Cluster: "a"}, 5*time.Minute), 2*time.Second)
			})
		}
		all.Wait()
	})
}

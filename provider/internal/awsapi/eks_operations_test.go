package awsapi

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// step is an operation, and how many seconds it usually takes.
type step struct {
	operation wait.Operation
	seconds   float64
}

// A stage's chains run side by side, and the next stage waits for them all.
type (
	chain []step
	stage []chain
)

// pollThrough draws each step's length from 0.7 to 1.5 times the usual. It gives the seconds of the longest path, the
// seconds that polling added to it, and the number of polls.
func pollThrough(t *testing.T, random *rand.Rand, stages []stage) (floor, added, polls float64) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start := wait.WithPacer(t.Context(), &wait.Pacer{}), time.Now()
		var calls atomic.Int64
		await := func(s step) {
			end := time.Now().Add(time.Duration(s.seconds * float64(time.Second)))
			assert.NoError(t, wait.For{}.Until(ctx, func(context.Context) error {
				if calls.Add(1); time.Now().Before(end) {
					return s.operation.NotYet("running")
				}
				return nil
			}))
		}
		for _, chains := range stages {
			var all sync.WaitGroup
			longest := 0.0
			for _, usual := range chains {
				drawn, length := chain{}, 0.0
				for _, s := range usual {
					s.seconds *= 0.7 + 0.8*random.Float64()
					drawn, length = append(drawn, s), length+s.seconds
				}
				longest = max(longest, length)
				all.Go(func() {
					for _, s := range drawn {
						await(s)
					}
				})
			}
			all.Wait()
			floor += longest
		}
		added, polls = time.Since(start).Seconds()-floor, float64(calls.Load())
	})
	return floor, added, polls
}

func TestPollingAClustersLifeCostsFewCallsAndLittleTime(t *testing.T) {
	cluster, addon := ClusterOperations("a"), OperationsIn("a")
	group, profile := NodeGroupOperations("a"), FargateProfileOperations("a")
	for name, test := range map[string]struct {
		stages []stage
		// The means of many runs, of which the destroy's includes time that the sweep would wait anyway.
		maxAdded, maxRate float64
	}{
		"create": {[]stage{
			{{{cluster.Create, 540}}},
			{{{addon.Create, 24}}, {{addon.Create, 35}}, {{addon.Create, 24}}},
			{{{group.Create, 110}}, {{group.Create, 110}}, {{profile.Create, 135}, {profile.Create, 135}}},
			{{{addon.Create, 44}}},
		}, 5, 0.46},
		"destroy": {[]stage{
			{{{group.Delete, 160}}, {{group.Delete, 160}}, {{profile.Delete, 95}, {profile.Delete, 95}}},
			{{{cluster.Delete, 200}}},
		}, 4.5, 0.51},
	} {
		const runs = 40
		random := rand.New(rand.NewPCG(1, 2))
		var floors, added, polls float64
		for range runs {
			floor, late, calls := pollThrough(t, random, test.stages)
			floors, added, polls = floors+floor, added+late, polls+calls
		}
		t.Logf("%s: %.1f s added, %.2f polls a second", name, added/runs, polls/floors)
		assert.Less(t, added/runs, test.maxAdded, name)
		assert.Less(t, polls/floors, test.maxRate, name)
	}
}

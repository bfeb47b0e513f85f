package wait

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shortestPause = 200 * time.Millisecond
	// usualPause is that of a long wait that is alone, and is for no Operation.
	usualPause   = 750 * time.Millisecond
	longestPause = 10 * time.Second
	// maxStreakPause is the widest spacing of a steady streak.
	maxStreakPause = 2 * time.Second
)

// Pacer has the waits of one run share their calls. Its zero value is ready to use.
type Pacer struct {
	// longWaits counts the waits that poll at usualPause or slower, and are for no Operation.
	longWaits atomic.Int64
	// slow is set once an Operation has taken as long as they do on AWS.
	slow atomic.Bool

	mu sync.Mutex
	// operations are in the order in which their waits began.
	operations []*pace
}

type pacerKey struct{}

// WithPacer returns a context whose waits share the pacer. Without one, each wait keeps a pace of its own.
func WithPacer(ctx context.Context, pacer *Pacer) context.Context {
	return context.WithValue(ctx, pacerKey{}, pacer)
}

func pacerOf(ctx context.Context) *Pacer {
	if pacer, ok := ctx.Value(pacerKey{}).(*Pacer); ok {
		return pacer
	}
	return &Pacer{}
}

// pace spaces the probes of one wait.
type pace struct {
	For
	pacer *Pacer
	start time.Time
	// counted says whether the wait is among the pacer's longWaits.
	counted  bool
	watchers *watchers
	// operation is what the wait last found running. Others read it under the pacer's lock.
	operation Operation
	// promoted gets a token when the wait comes to lead the operations of its cluster. It is nil until the wait is
	// among them.
	promoted chan struct{}
}

// tenthOfElapsed keeps a young wait from adding much to what it waits for.
func (p *pace) tenthOfElapsed(limit time.Duration) time.Duration {
	return min(max(time.Since(p.start)/10, shortestPause), limit)
}

// pollPause grows with the root of the number of long waits, and so does the rate of all their calls.
func (p *pace) pollPause() time.Duration {
	notAWS := p.SpaceOutStreak != nil || len(p.Watches) > 0
	if notAWS || p.tenthOfElapsed(usualPause) < usualPause {
		return p.tenthOfElapsed(usualPause)
	}
	if !p.counted {
		p.counted = true
		p.pacer.longWaits.Add(1)
	}
	crowding := math.Sqrt(float64(p.pacer.longWaits.Load()))
	return p.tenthOfElapsed(min(time.Duration(float64(usualPause)*crowding), longestPause))
}

// afterFailure pauses after a probe that has not passed. The watches that it starts end with the context.
func (p *pace) afterFailure(ctx context.Context, failure error) {
	if running, ok := errors.AsType[runningError](failure); ok && running.operation.Cluster != "" {
		p.pacer.join(p, running.operation)
		sleep(ctx, jitter(max(p.operationPause(), p.MinPause)), p.promoted)
		return
	}
	if p.watchers == nil {
		p.watchers = startWatches(ctx, p.Watches)
	}
	sleep(ctx, jitter(max(p.pollPause(), p.MinPause)), nil)
	if _, answered := errors.AsType[NotYetError](failure); answered { // A call that failed may work with no change.
		p.watchers.awaitChange(ctx, min(time.Since(p.start)/2, longestWatchedPause))
	}
}

// withinStreak pauses after a probe that has passed, and must be repeated.
func (p *pace) withinStreak(ctx context.Context) {
	switch {
	case p.SkipStreakPause != nil && p.SkipStreakPause():
	case p.SpaceOutStreak != nil && p.SpaceOutStreak(ctx):
		sleep(ctx, jitter(p.tenthOfElapsed(maxStreakPause)), nil)
	default:
		sleep(ctx, jitter(shortestPause), nil)
	}
}

// jitter keeps many waiters from calling in step.
func jitter(pause time.Duration) time.Duration { return pause - rand.N(pause/5) }

func (p *pace) end() {
	if p.counted {
		p.pacer.longWaits.Add(-1)
	}
	if p.promoted != nil {
		p.pacer.leave(p)
	}
}

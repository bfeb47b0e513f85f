package wait

import (
	"context"
	"sync/atomic"
	"time"
)

// Watch follows what a probe reads. It calls changed once it is listening, and then after each change. It returns
// when it breaks or the context ends, and is started again if its error is transient.
//
// A watch carries no data. It only says when to probe, so a probe still decides by a fresh read.
type Watch func(ctx context.Context, changed func()) error

const (
	// longestWatchedPause bounds the pause of a watched wait, since a watch can fall silent without breaking.
	longestWatchedPause = 10 * time.Second
	// rewatchPause is how long a broken watch rests.
	rewatchPause = 5 * time.Second
)

// watchers are the running watches of one wait.
type watchers struct {
	count     int64
	listening atomic.Int64
	// changed holds a token if there has been a change, or a watch has broken, since the last probe began.
	changed chan struct{}
}

// startWatches runs the watches until the context ends.
func startWatches(ctx context.Context, watches []Watch) *watchers {
	w := &watchers{count: int64(len(watches)), changed: make(chan struct{}, 1)}
	for _, watch := range watches {
		go func() {
			for Transient(w.run(ctx, watch)) && sleep(ctx, rewatchPause, nil) {
			}
		}()
	}
	return w
}

func (w *watchers) run(ctx context.Context, watch Watch) error {
	listening := false
	err := watch(ctx, func() {
		if !listening {
			listening = true
			w.listening.Add(1)
		}
		signal(w.changed)
	})
	if listening {
		w.listening.Add(-1)
		signal(w.changed)
	}
	return err
}

// awaitChange follows a wait's usual pause, so that a watched wait never probes more often than one that polls. It
// returns at once unless every watch is listening.
func (w *watchers) awaitChange(ctx context.Context, limit time.Duration) {
	if w.count > 0 && w.listening.Load() == w.count {
		sleep(ctx, limit, w.changed)
	}
	select {
	case <-w.changed: // The next probe sees that change too.
	default:
	}
}

// signal leaves a token in a channel that has room for one.
func signal(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}

// sleep ends early on a token from wake, and reports false if the context has ended.
func sleep(ctx context.Context, pause time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}

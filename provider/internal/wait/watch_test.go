package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// awaitMoment waits until a moment has come, and says how many probes that took and how late it was seen.
func awaitMoment(
	ctx context.Context, t *testing.T, f wait.For, notYet error, moment time.Time,
) (probes int, late time.Duration) {
	assert.NoError(t, f.Until(ctx, func(context.Context) error {
		if probes++; time.Now().Before(moment) {
			return notYet
		}
		return nil
	}))
	return probes, time.Since(moment)
}

// watchFor reports a change after each interval, and then ends with the error if there is one.
func watchFor(err error, intervals ...time.Duration) wait.Watch {
	return func(ctx context.Context, changed func()) error {
		changed()
		for _, interval := range intervals {
			select {
			case <-time.After(interval):
				changed()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err == nil {
			<-ctx.Done()
		}
		return err
	}
}

func TestAWatchedWaitProbesAfterChangesAndElsePolls(t *testing.T) {
	const length, polls = 303 * time.Second, 480
	denied := func(context.Context, func()) error { return errors.New("forbidden") }
	breaks, resets := watchFor(errors.New("no"), length-time.Second), watchFor(wait.NotYet("reset"), time.Minute)
	restless := make([]time.Duration, 10_000)
	for i := range restless {
		restless[i] = 50 * time.Millisecond
	}
	for name, test := range map[string]struct {
		watches   []wait.Watch
		maxProbes int
		maxLate   time.Duration
	}{
		"a change is seen at once":      {[]wait.Watch{watchFor(nil, length)}, 45, 750 * time.Millisecond},
		"a silent watch is not trusted": {[]wait.Watch{watchFor(nil)}, 45, 11 * time.Second},
		"many changes cost no more":     {[]wait.Watch{watchFor(nil, restless...)}, polls, time.Second},
		"a denied watch":                {[]wait.Watch{denied}, polls, time.Second},
		"one of two is denied":          {[]wait.Watch{watchFor(nil), denied}, polls, time.Second},
		"it breaks for good":            {[]wait.Watch{breaks}, 50, time.Second},
		"it breaks and is mended":       {[]wait.Watch{resets}, 90, 11 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				watched := wait.For{Watches: test.watches}
				probes, late := awaitMoment(t.Context(), t, watched, wait.NotYet("no"), time.Now().Add(length))
				assert.LessOrEqual(t, probes, test.maxProbes)
				assert.LessOrEqual(t, late, test.maxLate)
			})
		})
	}
}

func TestWhatIsAlreadyTrueIsNotWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watch := func(context.Context, func()) error {
			t.Error("watched")
			return nil
		}
		passing := &script{answers: []error{nil}}
		require.NoError(t, wait.For{Watches: []wait.Watch{watch}}.Until(t.Context(), passing.probe))
		synctest.Wait()
	})
}

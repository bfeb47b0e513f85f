package wait_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// script gives its answers in turn, and then repeats the last.
type script struct {
	answers []error
	calls   int
}

func (s *script) probe(context.Context) error {
	s.calls++
	return s.answers[min(s.calls, len(s.answers))-1]
}

type statusLines struct {
	report.Sink
	lines []string
}

func (s *statusLines) InfoStatus(line string) { s.lines = append(s.lines, line) }

func TestHowAWaitEnds(t *testing.T) {
	later, final := wait.NotYet("later"), errors.New("final")
	for name, test := range map[string]struct {
		streak, calls int
		answers       []error
		want          error
	}{
		"at the first success":         {0, 3, []error{later, later, nil}, nil},
		"a flap restarts the streak":   {3, 6, []error{nil, nil, later, nil}, nil},
		"a wrapped reason still heals": {0, 2, []error{fmt.Errorf("x: %w", later), nil}, nil},
		"at once on a final error":     {3, 3, []error{later, nil, final, nil}, final},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script{answers: test.answers}
				err := wait.For{Streak: test.streak, Timeout: time.Hour}.Until(t.Context(), s.probe)
				assert.Equal(t, test.want, err)
				assert.Equal(t, test.calls, s.calls)
			})
		})
	}
}

func TestWhatIsAlreadyTrueCostsNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.NoError(t, wait.For{}.Until(t.Context(), (&script{answers: []error{nil}}).probe))
		assert.Zero(t, time.Since(start))
	})
}

func TestTimeoutNamesTheObjectTheCauseAndTheAdvice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script{answers: []error{wait.NotYet("0 of 2 Ready"), wait.NotYet("1 of 2 Ready")}}
		err := wait.For{What: "nodes", Timeout: 10 * time.Minute, Advice: "Look at them"}.Until(t.Context(), s.probe)
		assert.EqualError(t, err, "timed out after 10m0s waiting for nodes: 1 of 2 Ready. Look at them")
		assert.True(t, wait.TimedOut(err))
		assert.False(t, wait.Transient(err), "an outer wait would start it again")
	})
}

func TestTimeoutInAStreakSaysHowFarItGot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passing := &script{answers: []error{nil}}
		err := wait.For{What: "it", Streak: 10, Timeout: 250 * time.Millisecond}.Until(t.Context(), passing.probe)
		assert.ErrorContains(t, err, "only 2 of 10 checks in a row")
	})
}

func TestAProbeCutShortKeepsTheReasonBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		calls := 0
		err := wait.For{What: "it", Timeout: time.Hour}.Until(ctx, func(ctx context.Context) error {
			if calls++; calls == 1 {
				return wait.NotYet("CREATING")
			}
			<-ctx.Done()
			return ctx.Err()
		})
		assert.EqualError(t, err, "timed out after 1m0s waiting for it: CREATING")
	})
}

// A client's rate limiter refuses a call that would miss the deadline, before the context is done.
func TestAProbeRefusedForTheDeadlineKeepsTheReasonBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		err := wait.For{What: "it", Timeout: time.Minute}.Until(t.Context(), func(ctx context.Context) error {
			if calls++; calls == 1 {
				return wait.NotYet("the budget refuses")
			}
			deadline, _ := ctx.Deadline()
			<-time.After(time.Until(deadline) - time.Millisecond)
			return wait.NotYet("would exceed the deadline")
		})
		assert.EqualError(t, err, "timed out after 1m0s waiting for it: the budget refuses")
	})
}

func TestCancellationEndsAWaitAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		start := time.Now()
		err := wait.For{What: "it"}.Until(ctx, (&script{answers: []error{wait.NotYet("CREATING")}}).probe)
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorContains(t, err, "CREATING")
		assert.False(t, wait.TimedOut(err))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestASteadyStreakSpansLongerAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		span := func(steady bool) time.Duration {
			recovery := time.Now().Add(time.Minute)
			streak := wait.For{Streak: 10, SpaceOutStreak: func(context.Context) bool { return steady }}
			require.NoError(t, streak.Until(t.Context(), func(context.Context) error {
				if time.Now().Before(recovery) {
					return wait.NotYet("down")
				}
				return nil
			}))
			return time.Since(recovery)
		}
		assert.Greater(t, span(true), 14*time.Second)
		assert.Less(t, span(false), 4*time.Second)
	})
}

func TestEachNewReasonIsShownOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown statusLines
		s := script{answers: []error{wait.NotYet("a"), wait.NotYet("a"), wait.NotYet("b"), nil}}
		require.NoError(t, wait.For{What: "it"}.Until(report.WithSink(t.Context(), &shown, nil), s.probe))
		assert.Equal(t, []string{"waiting for it: a", "waiting for it: b"}, shown.lines)
	})
}

func TestLongWaitsCallWithTheRootOfTheirNumber(t *testing.T) {
	for _, waits := range []int{1, 3, 12} {
		synctest.Test(t, func(t *testing.T) {
			var all sync.WaitGroup
			var calls atomic.Int64
			ctx := wait.WithPacer(t.Context(), &wait.Pacer{})
			for range waits {
				all.Go(func() {
					err := wait.For{Timeout: 10 * time.Minute}.Until(ctx, func(context.Context) error {
						calls.Add(1)
						return wait.NotYet("no")
					})
					assert.True(t, wait.TimedOut(err))
				})
			}
			<-time.After(2 * time.Minute) // Young waits look more often.
			calls.Store(0)
			all.Wait()
			want := 1.5 * math.Sqrt(float64(waits))
			assert.InEpsilon(t, want, float64(calls.Load())/480, 0.05, "calls a second of %d waits", waits)
		})
	}
}

type refused struct{ wait.NotYetError }

func (refused) RetryLimit() time.Duration { return 20 * time.Second }

func TestAnErrorThatHealsSoonOrNeverEndsTheWaitEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for limit, want := range map[time.Duration]time.Duration{0: 20 * time.Second, time.Minute: time.Minute} {
			start := time.Now()
			refuse := func(context.Context) error { return refused{"401"} }
			err := wait.For{Timeout: time.Hour, MinErrorRetryLimit: limit}.Until(t.Context(), refuse)
			assert.ErrorContains(t, err, "401")
			assert.InDelta(t, want.Seconds(), time.Since(start).Seconds(), 2)
		}
	})
}

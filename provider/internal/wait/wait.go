// Package wait holds the provider's one wait loop.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// NotYetError is the error by which a probe says "not yet", and why.
type NotYetError string

func (p NotYetError) Error() string { return string(p) }

// Transient says that NotYetError is worth another look. Throttling and AWS's own faults say the same.
func (NotYetError) Transient() bool { return true }

// NotYet makes a NotYetError.
func NotYet(format string, args ...any) error { return NotYetError(fmt.Sprintf(format, args...)) }

// Transient reports whether an error may go away by itself.
func Transient(err error) bool {
	var cause interface{ Transient() bool }
	return errors.As(err, &cause) && cause.Transient()
}

// retryLimitOf is how long an error may last before it is taken never to heal, or zero for no limit.
func retryLimitOf(err error) time.Duration {
	var cause interface{ RetryLimit() time.Duration }
	if errors.As(err, &cause) {
		return cause.RetryLimit()
	}
	return 0
}

// For describes a wait.
type For struct {
	// What completes "waiting for ...".
	What string
	// Timeout bounds the wait, as does the context's deadline.
	Timeout time.Duration
	// Advice says what to do after a timeout.
	Advice string
	// IfStopped says, after Ctrl-C, what goes on without the provider and what the next run does.
	IfStopped string
	// MinErrorRetryLimit, if it is longer, replaces the RetryLimit of errors which heal soon or never.
	MinErrorRetryLimit time.Duration
	// MinPause is for a probe of many calls.
	MinPause time.Duration
	// Streak is how many successes in a row end the wait. Zero means one.
	Streak int
	// SpaceOutStreak makes it a wait for the API server, with a pace of its own. While it reports true, the streak is
	// spaced more widely after a long outage.
	SpaceOutStreak func(context.Context) bool
	// SkipStreakPause, while it reports true, has the probes of a streak follow one another at once.
	SkipStreakPause func() bool
	// Watches follow all that the probe waits for. While they work, it runs only after a change, and every few seconds.
	// They start once a probe has said "not yet".
	Watches []Watch
}

// Timeout is the error of a wait that ran out of time.
type Timeout struct {
	For
	After  time.Duration
	Reason string
	// Last is the last failure of a probe. It is not wrapped, since a timeout is not transient.
	Last error
}

func (t *Timeout) Error() string {
	text := fmt.Sprintf("timed out after %s waiting for %s: %s", t.After.Round(time.Second), t.What, t.Reason)
	if t.Advice != "" {
		text += ". " + t.Advice
	}
	return text
}

// TimedOut reports whether a wait ran out of time.
func TimedOut(err error) bool {
	_, ok := errors.AsType[*Timeout](err)
	return ok
}

// outOfTime reports whether a call may have failed for the deadline alone. A rate limiter gives up just before it.
func outOfTime(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return bounded && time.Until(deadline) < 20*time.Millisecond
}

func (f For) stopped(reason string, cause error) error {
	err := fmt.Errorf("stopped waiting for %s (%s): %w", f.What, reason, cause)
	if f.IfStopped == "" {
		return err
	}
	return fmt.Errorf("%w. %s", err, f.IfStopped)
}

// Until probes until the probe returns nil. A transient error becomes the status line; any other ends the wait at once.
func (f For) Until(ctx context.Context, probe func(context.Context) error) error {
	if f.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.Timeout)
		defer cancel()
	}
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	start, reason, shown, successes := time.Now(), "no answer", "", 0
	var last error
	var failingSince time.Time
	pace := &pace{For: f, pacer: pacerOf(ctx), start: start}
	defer pace.end()
	for {
		err := probe(ctx)
		ctx = lookingAgain(ctx)
		if limit := retryLimitOf(err); limit == 0 {
			failingSince = time.Time{}
		} else {
			failingSince = cmp.Or(failingSince, time.Now())
			if time.Since(failingSince) > max(limit, f.MinErrorRetryLimit) {
				return &Timeout{For: f, After: time.Since(start), Reason: err.Error(), Last: err}
			}
		}
		switch {
		case err == nil:
			if successes++; successes >= f.Streak {
				return nil
			}
			reason = fmt.Sprintf("only %d of %d checks in a row have passed", successes, f.Streak)
		case ctx.Err() != nil, Transient(err) && outOfTime(ctx):
			// The probe was cut short, so the reason before it says more.
		case Transient(err):
			successes, last, reason = 0, err, err.Error()
			if line := f.statusLine(ctx, reason); line != shown {
				shown = line
				report.Status(ctx, "%s", line)
			}
		default:
			return err
		}
		if err == nil {
			pace.withinStreak(ctx)
		} else {
			pace.afterFailure(ctx, err)
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return &Timeout{For: f, After: time.Since(start), Reason: reason, Last: last}
		} else if ctx.Err() != nil {
			return f.stopped(reason, ctx.Err())
		}
	}
}

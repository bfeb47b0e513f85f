package awsapi

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

const (
	// leastSpacing is where the spacing of calls starts, and below which it ends.
	leastSpacing = 10 * time.Millisecond
	mostSpacing  = time.Second
	// With these factors the spacing grows once more than a third of the calls are throttled. Fewer can be the work of
	// others in the account, and the SDK's adaptive mode would then slow to a call in two seconds.
	spacingAfterThrottle = 1.5
	spacingAfterAnswer   = 0.8
)

// limiter spaces all of a session's calls to one service while AWS throttles them. AWS's limit is the account's, so a
// call that only backed off by itself would lose its turn to the others, and at last run out of tries.
// https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html
type limiter struct {
	// queue is held by the call that is next.
	queue chan struct{}

	mu                  sync.Mutex
	spacing             time.Duration
	lastSent, widenedAt time.Time
}

// newLimiters gives an API option that has a limiter for each service.
func newLimiters() func(*middleware.Stack) error {
	var byService sync.Map
	limit := middleware.DeserializeMiddlewareFunc("LimitWhileThrottled", // This step runs once for each try.
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
			out middleware.DeserializeOutput, metadata middleware.Metadata, err error,
		) {
			entry, _ := byService.LoadOrStore(middleware.GetServiceID(ctx), newLimiter())
			err = entry.(*limiter).send(ctx, func() error {
				out, metadata, err = next.HandleDeserialize(ctx, in)
				return err
			})
			return out, metadata, err
		})
	return func(stack *middleware.Stack) error { return stack.Deserialize.Add(limit, middleware.Before) }
}

func newLimiter() *limiter { return &limiter{queue: make(chan struct{}, 1)} }

func (l *limiter) send(ctx context.Context, call func() error) error {
	if err := l.awaitTurn(ctx); err != nil {
		return err
	}
	sentAt := time.Now()
	err := call()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool():
		if l.spacing = time.Duration(float64(l.spacing) * spacingAfterAnswer); l.spacing < leastSpacing {
			l.spacing = 0
		}
	case !sentAt.Before(l.widenedAt): // Calls that were under way together count once.
		l.spacing = min(max(time.Duration(float64(l.spacing)*spacingAfterThrottle), leastSpacing), mostSpacing)
		l.widenedAt = time.Now()
	}
	return err
}

func (l *limiter) awaitTurn(ctx context.Context) error {
	select {
	case l.queue <- struct{}{}:
		defer func() { <-l.queue }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l.mu.Lock()
	pause := max(time.Until(l.lastSent.Add(l.spacing)), 0)
	l.lastSent = time.Now().Add(pause)
	l.mu.Unlock()
	if pause == 0 {
		return nil
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

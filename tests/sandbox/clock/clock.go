// Package clock is simulated time: real time multiplied by a speed, plus jumps.
package clock

import (
	"context"
	"sync"
	"time"
)

// Clock tells how much simulated time has passed since it was made.
type Clock struct {
	speed float64
	start time.Time

	mu     sync.Mutex
	jumped time.Duration
	jump   chan struct{} // closed by each jump, to wake sleepers
}

// New starts a clock. Speed 1 is real time.
func New(speed float64) *Clock {
	return &Clock{speed: speed, start: time.Now(), jump: make(chan struct{})}
}

// Now is the simulated time since the start.
func (c *Clock) Now() time.Duration {
	return time.Duration(float64(time.Since(c.start))*c.speed) + c.Jumped()
}

// Jumped is the sum of all jumps.
func (c *Clock) Jumped() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jumped
}

// Advance jumps forward.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jumped += max(d, 0)
	close(c.jump)
	c.jump = make(chan struct{})
}

// Sleep waits for d of simulated time. It returns false if ctx ended first.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) bool {
	return c.SleepUntil(ctx, c.Now()+d)
}

// SleepUntil waits for the simulated time t. It returns false if ctx ended first.
func (c *Clock) SleepUntil(ctx context.Context, t time.Duration) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		jump := c.jump
		c.mu.Unlock()
		left := t - c.Now()
		if left <= 0 {
			return true
		}
		select {
		case <-ctx.Done():
		case <-jump:
		case <-time.After(time.Duration(float64(left) / c.speed)):
		}
	}
	return false
}

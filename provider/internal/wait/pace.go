package wait

import (
	"sync/atomic"
	"time"
)

const (
	shortestPause = 200 * time.Millisecond
	// share is the pause that each long wait adds to all of them, so that together they look about 1.5 times a second.
	share        = 750 * time.Millisecond
	longestPause = 10 * time.Second
	// steadyPause is the widest spacing of a steady streak.
	steadyPause = 2 * time.Second
)

// longWaits counts the waits that have reached their share.
var longWaits atomic.Int64

// pace spaces one wait's probes: closely at first, and then by its share of the process's calls.
type pace struct {
	start time.Time
	// apart is for a wait whose probes do not go to AWS.
	apart, counted bool
}

func (p *pace) grown(limit time.Duration) time.Duration {
	return min(max(time.Since(p.start)/10, shortestPause), limit)
}

func (p *pace) pause() time.Duration {
	if p.apart || p.grown(share) < share {
		return p.grown(share)
	}
	if !p.counted {
		p.counted = true
		longWaits.Add(1)
	}
	return p.grown(min(share*time.Duration(longWaits.Load()), longestPause))
}

func (p *pace) end() {
	if p.counted {
		longWaits.Add(-1)
	}
}

// Package world is what every part of one sandbox shares: time, faults, the journal and a lifetime.
package world

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/eksready/pulumi-eksready/tests/sandbox/clock"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
)

// The seeded account.
const (
	AccountID = "123456789012"
	Region    = "us-west-2"
)

// pollInterval is real time. Polls look at memory, so they are cheap.
const pollInterval = 40 * time.Millisecond

// World is one sandbox's shared state.
type World struct {
	Clock   *clock.Clock
	Faults  *fault.Set
	Journal *journal.Journal
	// Log takes the errors of background work, which has no caller to tell.
	Log *log.Logger
	// Dir is the throw-away folder.
	Dir string
	// BinDir holds the plugin, and the tools below tools/.
	BinDir string

	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	work   sync.WaitGroup
}

// New starts a world's clock.
func New(speed float64, seed int64, dir, binDir string, logTo io.Writer) *World {
	w := &World{Clock: clock.New(speed), Faults: fault.NewSet(seed), Dir: dir, BinDir: binDir, Log: log.New(logTo, "eks-sandbox: ", log.Lmicroseconds)}
	w.Journal = journal.New(func() float64 { return w.Clock.Now().Seconds() })
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// Context ends when the world stops.
func (w *World) Context() context.Context { return w.ctx }

// Go runs background work that Stop waits for. The work must end with Context.
func (w *World) Go(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() == nil {
		w.work.Go(work)
	}
}

// Stop ends all background work.
func (w *World) Stop() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.work.Wait()
}

// Tool is the path of an external program.
func (w *World) Tool(name string) string { return filepath.Join(w.BinDir, "tools", name) }

// Wait sleeps for a latency. It returns false if ctx ended first.
func (w *World) Wait(ctx context.Context, l fault.Latency) bool {
	return w.Clock.Sleep(ctx, w.Faults.Duration(l))
}

// After is the simulated time at which a latency that starts now ends.
func (w *World) After(l fault.Latency) time.Duration { return w.Clock.Now() + w.Faults.Duration(l) }

// Report logs an error of background work, unless that work was being stopped.
func (w *World) Report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		w.Log.Printf("%s: %v", what, err)
	}
}

// Until polls for a condition. It returns false if ctx ended first.
func Until(ctx context.Context, met func() bool) bool {
	for ctx.Err() == nil {
		if met() {
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
	return false
}

// Hex returns n random hexadecimal digits.
func Hex(n int) string {
	raw := make([]byte, (n+1)/2)
	_, _ = rand.Read(raw) // It never fails.
	return hex.EncodeToString(raw)[:n]
}

// UUID returns a random id in the form that AWS uses.
func UUID() string { return fmt.Sprintf("%s-%s-%s-%s-%s", Hex(8), Hex(4), Hex(4), Hex(4), Hex(12)) }

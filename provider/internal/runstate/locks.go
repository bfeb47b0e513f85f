package runstate

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// Locks has a lock for each key.
type Locks struct{ byKey Map[string, *Lock] }

// Lock is held by one operation at a time.
type Lock struct {
	held chan struct{}
	// Unfinished is the rest of an operation that the holder leaves for the next one to see through.
	Unfinished func(context.Context) error
}

// Lock waits for the lock of a key, until the context ends.
func (l *Locks) Lock(ctx context.Context, key string) (*Lock, error) {
	return l.LockWithStatus(ctx, key, "")
}

// LockWithStatus shows a status line if it has to wait.
func (l *Locks) LockWithStatus(ctx context.Context, key, status string) (*Lock, error) {
	lock := l.byKey.Update(key, func(lock **Lock) {
		if *lock == nil {
			*lock = &Lock{held: make(chan struct{}, 1)}
		}
	})
	if status != "" && len(lock.held) > 0 {
		report.Status(ctx, "%s", status)
	}
	select {
	case lock.held <- struct{}{}:
		return lock, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Unlock lets the next operation in.
func (l *Lock) Unlock() { <-l.held }

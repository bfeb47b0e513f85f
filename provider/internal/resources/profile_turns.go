package resources

import (
	"context"
	"fmt"
	"sync"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// profileTurns holds a turn for each cluster. dependsOn cannot keep all deletes apart: in an update, profiles that
// were never neighbours in the chain go in the same wave.
var profileTurns sync.Map

// turn is the right to start an operation on one of a cluster's Fargate profiles.
type turn struct {
	taken chan struct{}
	// unfinished is the rest of the last holder's operation, which the next one sees through before its own.
	unfinished func(context.Context) error
}

func takeTurn(ctx context.Context, cluster string) (*turn, error) {
	entry, _ := profileTurns.LoadOrStore(cluster, &turn{taken: make(chan struct{}, 1)})
	t := entry.(*turn)
	report.Status(ctx, "waiting for the cluster's other Fargate profiles")
	select {
	case t.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the other Fargate profiles of cluster %s: %w", cluster, ctx.Err())
	}
	if finish := t.unfinished; finish != nil {
		t.unfinished = nil
		if err := finish(ctx); err != nil {
			t.release()
			return nil, err
		}
	}
	return t, nil
}

func (t *turn) release() { <-t.taken }

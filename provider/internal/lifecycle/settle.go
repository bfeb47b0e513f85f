package lifecycle

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// settlement is work that must wait until a resource is in state. Clearing a pending mark any sooner would leave a
// moment in which a kill orphans the object: no longer adoptable, and not yet recorded.
type settlement struct {
	witnesses []string
	run       func(context.Context) error
}

type settlements struct {
	mu      sync.Mutex
	waiting []*settlement
}

func (s *settlements) add(next *settlement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, next)
}

// witnessedBy settles the resources whose outputs are among the inputs: the engine hands those on only after saving.
func (s *settlements) witnessedBy(ctx context.Context, inputs property.Map) {
	text, _ := json.Marshal(shape.Reveal(property.New(inputs))) // Plain values always encode.
	s.settle(ctx, func(candidate *settlement) bool {
		return slices.ContainsFunc(candidate.witnesses, func(w string) bool { return w != "" && strings.Contains(string(text), w) })
	})
}

func (s *settlements) all(ctx context.Context) { s.settle(ctx, func(*settlement) bool { return true }) }

func (s *settlements) settle(ctx context.Context, due func(*settlement) bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	var running sync.WaitGroup
	s.mu.Lock()
	s.waiting = slices.DeleteFunc(s.waiting, func(candidate *settlement) bool {
		if !due(candidate) {
			return false
		}
		// A mark that stays does no harm: the claim keeps an adopted object from being deleted by its old record.
		running.Go(func() { _ = candidate.run(ctx) })
		return true
	})
	s.mu.Unlock()
	running.Wait()
}

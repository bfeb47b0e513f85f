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

// afterSaveTask is work that must wait until a resource is in state. Clearing a pending tag any sooner would leave a
// moment in which a kill orphans the object: no longer reclaimable, and not yet recorded.
type afterSaveTask struct {
	triggerOutputs []string
	run            func(context.Context) error
}

type afterSaveQueue struct {
	mu      sync.Mutex
	waiting []*afterSaveTask
}

func (s *afterSaveQueue) add(next *afterSaveTask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, next)
}

// runTriggeredBy runs the tasks of the resources whose outputs are among the inputs: the engine hands those on only
// after saving.
func (s *afterSaveQueue) runTriggeredBy(ctx context.Context, inputs property.Map) {
	text := sync.OnceValue(func() string {
		encoded, _ := json.Marshal(shape.ToPlainValue(property.New(inputs))) // Plain values always encode.
		return string(encoded)
	})
	amongInputs := func(output string) bool { return output != "" && strings.Contains(text(), output) }
	s.runMatching(ctx, func(task *afterSaveTask) bool { return slices.ContainsFunc(task.triggerOutputs, amongInputs) })
}

func (s *afterSaveQueue) runAll(ctx context.Context) {
	s.runMatching(ctx, func(*afterSaveTask) bool { return true })
}

func (s *afterSaveQueue) runMatching(ctx context.Context, due func(*afterSaveTask) bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	var running sync.WaitGroup
	s.mu.Lock()
	s.waiting = slices.DeleteFunc(s.waiting, func(candidate *afterSaveTask) bool {
		if !due(candidate) {
			return false
		}
		// A tag that stays does no harm: the claim keeps a reclaimed object from being deleted by its old record.
		running.Go(func() { _ = candidate.run(ctx) })
		return true
	})
	s.mu.Unlock()
	running.Wait()
}

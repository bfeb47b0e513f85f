// Package apply brings a cluster's objects in line with a manifest, one object at a time: it plans by dry runs, writes
// what changed server-side, and deletes what no one else wants.
package apply

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Applier acts for one manifest, in one operation.
type Applier struct {
	// Kube is nil in a preview that has no API server to ask.
	Kube *kube.Client
	// Owner may lack a claim in a preview, and then stands for every manifest.
	manifest.Owner
	spec.ManifestPolicy
	// Secret keeps what the server quotes of any object out of messages. That always holds for a Secret.
	Secret bool
	// Upgrading says that a preview asks an older API server than the run will.
	Upgrading bool
	// Listings is what the program lists in this cluster.
	Listings *manifest.Listings
	// Locks keep two manifests that list one object from overwriting each other's annotations.
	Locks *runstate.Locks

	autoscalers    autoscalerCache
	silentWebhooks silentWebhooks
}

func (a *Applier) find(ctx context.Context, r manifest.ObjectReference) (kube.Object, error) {
	return a.Kube.Find(ctx, r.GroupVersionKind(), r.NamespaceOrDefault(), r.Name)
}

// lock is held for a few calls only, so the wait for it outlasts a cancellation.
func (a *Applier) lock(ctx context.Context, r manifest.ObjectReference) *runstate.Lock {
	lock, _ := a.Locks.Lock(context.WithoutCancel(ctx), r.Kind+"/"+r.Name)
	return lock
}

// concurrency hides the way to the API server and back, and stays far below what its flow control admits.
const concurrency = 8

// sideBySide acts on the items in order, a few at a time. The first failure cancels the others.
func sideBySide[T any](ctx context.Context, items []T, act func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return act(ctx, item)
		})
	}
	return group.Wait()
}

package ordering

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Prune deletes what a Cluster's manifests have dropped. The engine deletes a replaced resource after everything else
// in the program is up, which is the only time at which it is known that nothing else wants those objects.
var Prune = lifecycle.Custom[pruneArgs, pruneState](lifecycle.Info{
	Name: "Prune", Timeout: 10 * time.Minute,
	Description: "Deletes the objects that a Cluster's manifests have dropped, once the rest of the program is up, " +
		"so that another manifest, an add-on or a chart can take them over first. It is replaced in each run that " +
		"drops an object. It holds nothing itself.",
}, prune{})

type prune struct{}

type pruneArgs struct{ incluster.ClusterRef }

type pruneState struct {
	pruneArgs
	lifecycle.CommonState
}

func (prune) AdjustDiff(
	_ context.Context, op *lifecycle.Op, s *pruneState, _ pruneArgs, diff *lifecycle.Diff,
) error {
	if len(s.Listings(op).Dropped()) > 0 {
		diff.ForceReplace()
	}
	return nil
}

const unlessListedElsewhere = ", unless something outside the Cluster takes it over"

func (prune) Preview(ctx context.Context, op *lifecycle.Op, _ *pruneState, want pruneArgs) error {
	dropped := want.Listings(op).Dropped()
	if len(dropped) == 0 {
		return nil
	}
	client, _ := want.PreviewClient(ctx, op) // The manifests have warned of it.
	for owner, objects := range dropped {
		removal := apply.Removal{Applier: want.Applier(op, client, owner)}
		removal.Preview(ctx, objects, unlessListedElsewhere)
	}
	return nil
}

// Create does the work itself where there is no predecessor to delete, as in a stack of an earlier release.
func (p prune) Create(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil || op.InState() || op.ReplacedOnRequest() {
		return err
	}
	return p.Delete(ctx, op, s)
}

func (prune) Update(context.Context, *lifecycle.Op, *pruneState, pruneArgs) error { return nil }

func (prune) Read(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	_, err := s.ReadCluster(ctx, op)
	return err
}

func (prune) Delete(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	dropped := s.Listings(op).Dropped()
	settings, err := op.TeardownSettings(spec.ClusterTeardown{})
	if err != nil || len(dropped) == 0 || settings.SkipKubernetes {
		return err
	}
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		client, err := kube.Connect(op.AWS, cluster)
		if err != nil {
			return err
		}
		// Side by side, since the Namespace of one may wait for the objects of another.
		removals, ctx := errgroup.WithContext(ctx)
		for owner, objects := range dropped {
			removal := apply.Removal{Applier: s.Applier(op, client, owner), CountContents: true}
			removals.Go(func() error { return removal.Run(ctx, objects) })
		}
		return removals.Wait()
	})
}

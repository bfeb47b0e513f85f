package ordering

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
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

type droppedObjects = map[manifest.Owner][]manifest.ObjectReference

// hasPredecessor is false in the first run of a stack that had no Prune. Create must then do the work, in mid-run.
func hasPredecessor(op *lifecycle.Op) bool { return op.InState() || op.ReplacedOnRequest() }

// withoutDataHolders is what is safe to delete in mid-run. The manifests remember the rest.
func withoutDataHolders(ctx context.Context, dropped droppedObjects) droppedObjects {
	for owner, objects := range dropped {
		dropped[owner] = slices.DeleteFunc(slices.Clone(objects), func(r manifest.ObjectReference) bool {
			if r.HoldsData() {
				report.Warn(ctx, "%s holds data, so it is deleted only by the next `pulumi up`", r)
			}
			return r.HoldsData()
		})
	}
	return dropped
}

// inRemovalOrder goes through all manifests at once, since one may have the controller for another's objects.
func inRemovalOrder(dropped droppedObjects) iter.Seq2[manifest.Owner, []manifest.ObjectReference] {
	return func(yield func(manifest.Owner, []manifest.ObjectReference) bool) {
		for batch := range manifest.RemovalBatches(slices.Concat(slices.Collect(maps.Values(dropped))...)) {
			inBatch := sets.New(batch...)
			isLater := func(r manifest.ObjectReference) bool { return !inBatch.Has(r) }
			for owner, objects := range dropped {
				if !yield(owner, slices.DeleteFunc(slices.Clone(objects), isLater)) {
					return
				}
			}
		}
	}
}

func (prune) Preview(ctx context.Context, op *lifecycle.Op, _ *pruneState, want pruneArgs) error {
	listings := want.Listings(op)
	dropped := listings.Dropped()
	if len(dropped) == 0 {
		return nil
	} else if !hasPredecessor(op) {
		dropped = withoutDataHolders(ctx, dropped)
	}
	client, _ := want.PreviewClient(ctx, op) // The manifests have warned of it.
	for owner, objects := range inRemovalOrder(dropped) {
		removal := apply.Removal{Applier: want.Applier(op, client, owner)}
		if hasPredecessor(op) {
			removal.Preview(ctx, objects, unlessListedElsewhere)
		} else {
			listings.NoteDeleted(removal.Preview(ctx, objects, ""))
		}
	}
	return nil
}

func (prune) Create(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil || hasPredecessor(op) {
		return err
	}
	return s.remove(ctx, op, withoutDataHolders(ctx, s.Listings(op).Dropped()))
}

func (prune) Update(context.Context, *lifecycle.Op, *pruneState, pruneArgs) error { return nil }

func (prune) Read(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	_, err := s.ReadCluster(ctx, op)
	return err
}

func (prune) Delete(ctx context.Context, op *lifecycle.Op, s *pruneState) error {
	return s.remove(ctx, op, s.Listings(op).Dropped())
}

func (s *pruneState) remove(ctx context.Context, op *lifecycle.Op, dropped droppedObjects) error {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{})
	if err != nil || len(dropped) == 0 || settings.SkipKubernetes {
		return err
	}
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		client, err := kube.Connect(op.AWS, cluster)
		if err != nil {
			return err
		}
		for owner, objects := range inRemovalOrder(dropped) {
			removal := apply.Removal{Applier: s.Applier(op, client, owner)}
			if err := removal.Run(ctx, objects); err != nil {
				return err
			}
		}
		return nil
	})
}

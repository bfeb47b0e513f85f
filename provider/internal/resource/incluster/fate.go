package incluster

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

var retentions = map[string]fate.Retention{"true": fate.Retained, "false": fate.NotRetained}

// FateOf gathers the evidence on a cluster, which is nil if it is absent. caller is what the resource is outside a
// Cluster.
func FateOf(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, caller fate.CallerKind) fate.Fate {
	evidence := fate.Evidence{ClusterFacts: fate.ClusterFacts{Absent: true}, Command: op.Command(), CallerKind: caller}
	if op.ChildOf("Cluster") {
		evidence.CallerKind = fate.ClusterChild
	}
	if cluster != nil {
		evidence.ClusterFacts = clusterFacts(cluster, op.Stack())
		evidence.Engine = op.Run.EngineCalls.Get(awsapi.ClusterIdentifier(cluster))
	}
	withForeignCompute := evidence
	withForeignCompute.HasForeignCompute = true
	if fate.Decide(withForeignCompute) != fate.Decide(evidence) { // It takes calls, so ask only if it counts.
		evidence.HasForeignCompute = mayHaveForeignCompute(ctx, op, *cluster.Name) ||
			mayHaveForeignCapability(ctx, op, *cluster.Name)
	}
	return fate.Decide(evidence)
}

func clusterFacts(cluster *types.Cluster, stack ownership.Stack) fate.ClusterFacts {
	teardownBegun := stack.MatchesNameAtID(cluster.Tags[ownership.TeardownTag])
	imported := ownership.StackIDOf(cluster.Tags) == "" && teardownBegun
	return fate.ClusterFacts{
		Deleting:      cluster.Status == awsapi.Deleting,
		Protected:     aws.ToBool(cluster.DeletionProtection),
		OwnedByStack:  stack.Owns(cluster.Tags) || imported,
		BeingAdopted:  ownership.IsBeingAdopted(cluster.Tags),
		TeardownBegun: teardownBegun,
		Retention:     retentions[cluster.Tags[ownership.RetainedTag]],
	}
}

// mayHaveForeignCompute passes over what this run is deleting, since imported compute has no tags.
func mayHaveForeignCompute(ctx context.Context, op *lifecycle.Op, cluster string) bool {
	change := op.Run.ComputeChanges.Get(cluster)
	others, err := sweep.ForeignCompute(ctx, op.AWS, cluster, op.Stack(), change.RemovedNames())
	return err != nil || len(others) > 0
}

// ReadFate reads the cluster too, and gives nil for one that is gone.
func (r *ClusterRef) ReadFate(
	ctx context.Context, op *lifecycle.Op, caller fate.CallerKind,
) (fate.Fate, *types.Cluster, error) {
	cluster, err := r.ReadCluster(ctx, op)
	if awsapi.IgnoreGone(err) != nil {
		return fate.Stays, nil, err
	}
	return FateOf(ctx, op, cluster, caller), cluster, nil
}

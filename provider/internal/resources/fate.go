package resources

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
)

// engineCalls is what the engine has asked for in this run, by cluster identifier.
type engineCalls struct {
	sync.Mutex
	byCluster map[string]fate.Engine
}

// noteEngine records a call, and returns all so far.
func noteEngine(op *lifecycle.Op, clusterIdentifier string, note func(*fate.Engine)) fate.Engine {
	calls := lifecycle.Shared[engineCalls](op)
	calls.Lock()
	defer calls.Unlock()
	if calls.byCluster == nil {
		calls.byCluster = map[string]fate.Engine{}
	}
	seen := calls.byCluster[clusterIdentifier]
	note(&seen)
	calls.byCluster[clusterIdentifier] = seen
	return seen
}

var retentions = map[string]fate.Retention{"true": fate.Retained, "false": fate.NotRetained}

// fateOf gathers the evidence on a cluster, which is nil if it is absent. asker is what the resource is outside a Cluster.
func fateOf(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, asker fate.Asker) fate.Fate {
	evidence := fate.Evidence{AWS: fate.AWS{Absent: true}, Command: op.Command(), Asker: asker}
	if op.ChildOf("Cluster") {
		evidence.Asker = fate.Child
	}
	if cluster != nil {
		stack := op.Stack()
		begun := stack.Signed(cluster.Tags[ownership.TeardownMark])
		imported := ownership.IDOf(cluster.Tags) == "" && begun
		evidence.AWS = fate.AWS{
			Deleting: cluster.Status == awsapi.Deleting, Protected: aws.ToBool(cluster.DeletionProtection),
			Held: stack.Holds(cluster.Tags) || imported, TeardownBegun: begun,
			Retention: retentions[cluster.Tags[ownership.RetainedMark]],
		}
		evidence.Engine = noteEngine(op, awsapi.Identifier(cluster), func(*fate.Engine) {})
	}
	worst := evidence
	if worst.OthersCompute = true; fate.Decide(worst) != fate.Decide(evidence) { // It takes calls, so ask only if it counts.
		evidence.OthersCompute = mayHaveOthersCompute(ctx, op, *cluster.Name)
	}
	return fate.Decide(evidence)
}

// mayHaveOthersCompute passes over what this run is deleting, since imported compute has no marks.
func mayHaveOthersCompute(ctx context.Context, op *lifecycle.Op, cluster string) bool {
	leaving := changeCompute(op, cluster, func(*teardown.ComputeChange) {})
	others, err := teardown.OthersCompute(ctx, op.AWS, cluster, op.Stack(), slices.Concat(leaving.Groups, leaving.Profiles))
	return err != nil || len(others) > 0
}

// fate reads the cluster too, and gives nil for one that is gone.
func (r *ClusterRef) fate(ctx context.Context, op *lifecycle.Op, asker fate.Asker) (fate.Fate, *types.Cluster, error) {
	cluster, err := r.cluster(ctx, op)
	if awsapi.IgnoreGone(err) != nil {
		return fate.Stays, nil, err
	}
	return fateOf(ctx, op, cluster, asker), cluster, nil
}

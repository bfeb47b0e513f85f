package drain

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const undoTimeout = 30 * time.Second

// UndoDrain undoes DrainAndStopCNI, unless AWS has begun to delete the group.
func (g *Group) UndoDrain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	live, err := g.cluster().Describe(ctx, g.Target)
	going := awsapi.Gone(err) || err == nil && live.Health.DeletionBegun()
	if g.kube == nil || going {
		return
	}
	isTarget := func(group compute.Ref) bool { return group == g.Target }
	if err := restoreNodes(ctx, g.cluster(), g.kube, g.Stack, isTarget); err != nil {
		report.Warn(ctx, "the nodes of %s are still cordoned: %v", g.Target.Name, err)
	}
}

// UndoAbandonedDrains undoes what an abandoned teardown by this stack did to the nodes of groups that are not going.
// With no client, it looks only if a destroy has begun, and goes on if it cannot.
func UndoAbandonedDrains(
	ctx context.Context, session *awsapi.Session, cluster *types.Cluster, client *kube.Client, stack ownership.Stack,
) (err error) {
	if client == nil {
		if !stack.MatchesNameAtID(cluster.Tags[ownership.TeardownTag]) {
			return nil
		}
		client, err = kube.Connect(session, cluster)
		if err == nil {
			err = client.TryAPI(ctx)
		}
		if err != nil {
			report.Warn(ctx, "nodes that the abandoned destroy cordoned, if any, are still so: %v", err)
			return ctx.Err()
		}
	}
	computeAPI := compute.Cluster{AWS: session, Name: *cluster.Name}
	return restoreNodes(ctx, computeAPI, client, stack, notBeingDeleted(ctx, computeAPI))
}

// restoreNodes undoes what this stack's drains did to the nodes of the wanted groups.
func restoreNodes(
	ctx context.Context, cluster compute.Cluster, client *kube.Client, stack ownership.Stack,
	wanted func(compute.Ref) bool,
) error {
	restored := wait.For{What: "nodes to be put back in service", Timeout: time.Minute}
	return restored.Until(ctx, func(ctx context.Context) error {
		nodes, err := client.Nodes(ctx, "")
		for i := range nodes {
			node := &nodes[i]
			record, drained := drainUndoRecordOf(node)
			if !drained || !stack.MatchesNameAtID(record.Stack) {
				continue
			}
			group, found, err := cluster.GroupOf(ctx, node)
			if err == nil && found && wanted(group) {
				if err = patchNode(ctx, client, node, record.undoPatch(node)); err == nil {
					report.Info(ctx, "put node %s back in service", node.Name)
				}
			}
			if err != nil {
				return err
			}
		}
		return err
	})
}

package nodes

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// computeDeleter drains and deletes compute of any kind, for its resource's Delete or as an orphan.
type computeDeleter struct {
	cluster      *incluster.ClusterRef
	target       compute.Ref
	state        *lifecycle.CommonState
	drainTimeout string
	forceDelete  bool
	// adopted is also true for the successor of an adopted group.
	adopted bool
}

func (d computeDeleter) object(op *lifecycle.Op) owned.Object {
	tag, operations := op.AWS.TagEKS, awsapi.NodeGroupOperations(d.cluster.ClusterName)
	if !d.target.Kind.ManagedByEKS() {
		tag, operations = op.AWS.TagAutoScalingGroup, awsapi.Operations{}
	} else if !d.target.HasNodes() {
		operations = awsapi.FargateProfileOperations(d.cluster.ClusterName)
	}
	return owned.Object{
		Op: op, State: d.state, What: d.target.String(), Tag: tag, Operations: operations,
		Describe: d.cluster.ComputeAPI(op).HealthReader(d.target),
	}
}

// begin tells the run's other deletes that this compute goes, and decides whether PodDisruptionBudgets count.
func (d computeDeleter) begin(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) (drain.Removal, error) {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{Timeout: d.drainTimeout})
	forced := d.forceDelete || op.Run.ForceDelete.Get(string(op.URN))
	op.Run.ComputeChanges.Update(*cluster.Name, func(change *compute.Change) {
		change.Removed = append(change.Removed, d.target)
		if forced {
			change.ForceDeleted = append(change.ForceDeleted, d.target.Name)
		}
	})
	ignorePDBs := forced || incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) != fate.Stays
	if !ignorePDBs {
		drain.WarnOfPodsVariable(ctx, settings)
	}
	return drain.Removal{
		AWS: op.AWS, Cluster: cluster, Target: d.target, Settings: settings, IgnorePDBs: ignorePDBs,
		Change: func() compute.Change { return changeOf(op, *cluster.Name) },
	}, err
}

// removeGroup is the Delete of a node group. In a cluster that stays, its successor must work first.
func (d computeDeleter) removeGroup(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, orphans OrphanSearch,
) (err error) {
	d.countUnderWay(op, 1)
	defer func() { err = d.endDelete(ctx, op, err) }()
	stays := incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) == fate.Stays
	switch {
	case !stays:
	case op.Command().Verb == fate.Destroy: // It takes a successor too, and no later run would find an orphan.
		err = orphans.Remove(ctx, op, d.drainTimeout)
	default:
		err = d.awaitSuccessor(ctx, op, cluster, false)
	}
	if err == nil && stays {
		err = d.awaitMappingUnused(ctx, op, cluster)
	}
	if err != nil {
		return err
	}
	return d.removeNodes(ctx, op)
}

// removeNodes drains a group, deletes it, and deletes the ENIs that its instances leave.
func (d computeDeleter) removeNodes(ctx context.Context, op *lifecycle.Op) error {
	return d.cluster.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		o := d.object(op)
		live, err := awsapi.RetryNotFound(ctx, o.ReadIfStillOwned)
		ofNewerResource := err != nil && live.TaggingID != ""
		if ofNewerResource || awsapi.IgnoreGone(err) != nil {
			return awsapi.IgnoreGone(err)
		}
		resumed := err != nil || live.DeletionBegun()
		group := drain.Group{Stack: op.Stack()}
		if group.Removal, err = d.begin(ctx, op, cluster); err != nil {
			return err
		}
		if err := d.actForOtherGroups(ctx, op, &group); err != nil {
			return err
		}
		if err := group.DrainAndStopCNI(ctx, resumed); err != nil {
			return err
		}
		return d.removeDrained(ctx, op, &group, resumed)
	})
}

// removeDrained puts the nodes back in service if AWS will not delete the group.
func (d computeDeleter) removeDrained(ctx context.Context, op *lifecycle.Op, group *drain.Group, resumed bool) error {
	o := d.object(op)
	request := func(ctx context.Context, live awsapi.ObjectStatus) error {
		if live.DeletionBegun() { // An ENI may be what made the last try fail.
			if err := group.ENIs.DeleteLeaked(ctx); err != nil {
				return err
			}
		}
		return d.cluster.ComputeAPI(op).Delete(ctx, d.target)
	}
	undoneOnFailure := func(ctx context.Context, err error) error {
		if err != nil {
			group.UndoDrain(ctx)
		}
		return err
	}
	start := func(ctx context.Context) error { return undoneOnFailure(ctx, o.StartRemoval(ctx, request)) }
	return d.shareWait(ctx, op, start, func(ctx context.Context) error {
		if err := undoneOnFailure(ctx, o.Remove(ctx, request)); err != nil {
			return err
		}
		if resumed {
			if err := group.ENIs.InferInstances(ctx); err != nil {
				return err
			}
		}
		return group.ENIs.DeleteLeaked(ctx)
	})
}

// removeOrphan deletes compute that is in no state, as its Delete would.
func (d computeDeleter) removeOrphan(ctx context.Context, op *lifecycle.Op) error {
	if !d.target.HasNodes() {
		return d.removeProfile(ctx, op)
	}
	return d.cluster.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		if op.Command().Verb != fate.Destroy { // It may be doing the work of a later group.
			if err := d.awaitSuccessor(ctx, op, cluster, true); err != nil {
				return err
			}
		}
		return d.removeNodes(ctx, op)
	})
}

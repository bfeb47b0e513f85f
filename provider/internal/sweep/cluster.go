package sweep

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// DeleteCluster takes one step towards deleting a cluster, and is meant to be repeated. It first removes compute that
// the stack made and never got into state, or began to delete: EKS deletes no cluster that has any of its own, and
// would leave a self-managed group running.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_DeleteCluster.html
func DeleteCluster(
	ctx context.Context, session *awsapi.Session, name string, stack ownership.Stack, settings spec.TeardownSettings,
) error {
	cluster := compute.Cluster{AWS: session, Name: name}
	children, err := cluster.List(ctx, compute.Kinds()...)
	if err != nil {
		return err
	}
	for _, child := range children {
		if !goesWithCluster(child.Health, stack) {
			return fmt.Errorf("%s is still there, and this stack does not hold it. "+
				"Delete it, and run the command again", child.Ref)
		}
	}
	var left []string
	for _, child := range children {
		left = append(left, fmt.Sprintf("%s is %s", child.Ref, child.Health))
		status := child.Health.Status
		mustFinishCreating := status == awsapi.Creating && !child.DeletableWhileCreating
		if status == awsapi.Deleting || mustFinishCreating {
			continue
		}
		if child.Health.DeletionBegun() && child.Ref.HasNodes() {
			if err := deleteENIsOfFailedGroup(ctx, cluster, child.Ref, settings); err != nil {
				return err
			}
		}
		if err := awsapi.IgnoreGone(cluster.Delete(ctx, child.Ref)); err != nil {
			return err
		}
		report.Info(ctx, "deleting %s, which an interrupted run left", child.Ref)
	}
	if len(left) > 0 {
		return wait.NotYet("%s", report.JoinFew(left))
	}
	_, err = session.EKS.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &name})
	if awsapi.HeldByCapabilities(err) {
		return removeCapabilities(ctx, session, name, stack, err)
	}
	return err
}

// deleteENIsOfFailedGroup comes before another try at a deletion that has failed, since they may be the cause. The
// group may have left the state before that, and then has no Delete of its own to do this.
func deleteENIsOfFailedGroup(
	ctx context.Context, cluster compute.Cluster, group compute.Ref, settings spec.TeardownSettings,
) (err error) {
	enis := NodeENIs{AWS: cluster.AWS, Group: group, Settings: settings}
	if enis.Cluster, err = cluster.AWS.Cluster(ctx, cluster.Name, ""); err != nil {
		return err
	}
	if enis.Instances, err = cluster.Instances(ctx, group); awsapi.IgnoreGone(err) != nil {
		return err
	}
	if err := enis.InferInstances(ctx); err != nil {
		return err
	}
	return enis.DeleteLeaked(ctx)
}

// goesWithCluster reports whether compute is going already, or is what an interrupted run of the stack left.
func goesWithCluster(live awsapi.ObjectStatus, stack ownership.Stack) bool {
	deleteFailed := live.DeletionBegun() && stack.Owns(live.Tags)
	return live.Status == awsapi.Deleting || deleteFailed || stack.OwnsPending(live.Tags)
}

// IsEmptyOrphanCluster reports whether a killed run of this stack made the cluster, and nothing ever came after it.
func IsEmptyOrphanCluster(
	ctx context.Context, session *awsapi.Session, cluster *types.Cluster, stack ownership.Stack,
) (bool, error) {
	if !stack.OwnsPending(cluster.Tags) || cluster.Tags[ownership.GuardTag] != "" {
		return false, nil
	}
	children, err := compute.Cluster{AWS: session, Name: *cluster.Name}.List(ctx, compute.Kinds()...)
	if err != nil || len(children) > 0 {
		return false, err
	}
	addons, err := session.EKS.ListAddons(ctx, &eks.ListAddonsInput{ClusterName: cluster.Name})
	return err == nil && len(addons.Addons) == 0, err
}

package nodes

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// lockFargateProfiles waits for the right to start an operation on one of a cluster's profiles, and first sees through
// what the last operation left unfinished. EKS deletes one profile at a time, and creates none meanwhile.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_DeleteFargateProfile.html
// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateFargateProfile.html
func lockFargateProfiles(ctx context.Context, op *lifecycle.Op, cluster string) (*runstate.Lock, error) {
	lock, err := op.Run.FargateLocks.LockWithStatus(ctx, cluster, "waiting for the cluster's other Fargate profiles")
	if err != nil {
		return nil, fmt.Errorf("waiting for the other Fargate profiles of cluster %s: %w", cluster, err)
	}
	if finish := lock.Unfinished; finish != nil {
		lock.Unfinished = nil
		if err := finish(ctx); err != nil {
			lock.Unlock()
			return nil, err
		}
	}
	return lock, nil
}

// removeProfile evicts the pods that another profile takes over, and deletes the profile.
func (d computeDeleter) removeProfile(ctx context.Context, op *lifecycle.Op) error {
	return d.cluster.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		o := d.object(op)
		live, err := awsapi.RetryNotFound(ctx, o.ReadIfStillOwned)
		if awsapi.IgnoreGone(err) != nil {
			return err
		}
		serving := err == nil && live.Status == awsapi.Active
		podDrain, err := d.begin(ctx, op, cluster)
		if err != nil {
			return err
		}
		lock, err := lockFargateProfiles(ctx, op, d.cluster.ClusterIdentifier)
		if err != nil {
			return err
		}
		defer lock.Unlock()
		if serving {
			if err := podDrain.EvictToOtherProfiles(ctx); err != nil {
				return err
			}
		}
		request := func(ctx context.Context, live awsapi.ObjectStatus) error {
			if live.Status == awsapi.Creating {
				return wait.NotYet("it cannot be deleted while it is CREATING")
			}
			return d.cluster.ComputeAPI(op).Delete(ctx, d.target)
		}
		clusterStays := incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) == fate.Stays
		if clusterStays || !d.clusterHasOtherProfiles(ctx, op) {
			return o.Remove(ctx, request)
		}
		// Deletes run in waves, and node groups are in the last profile's. The next profile waits in this one's place.
		lock.Unfinished = func(ctx context.Context) error { return o.Remove(ctx, request) }
		return o.StartRemoval(ctx, request)
	})
}

// clusterHasOtherProfiles reports whether a destroy has another profile to delete next.
func (d computeDeleter) clusterHasOtherProfiles(ctx context.Context, op *lifecycle.Op) bool {
	names, _ := op.AWS.FargateProfileNames(ctx, d.cluster.ClusterName) // Without an answer, it waits itself.
	return len(names) > 1
}

package nodes

import (
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// nodeGroupServiceRole is made by EKS with an account's first node group. A group that is made while IAM spreads the
// role can fail for good. Not documented; reported in
// https://github.com/aws-samples/aws-fault-injection-simulator-workshop-v2/pull/188
const nodeGroupServiceRole = "AWSServiceRoleForAmazonEKSNodegroup"

// createAloneIfFirst calls create. In an account that lacks nodeGroupServiceRole, it holds the run's other groups
// back until EKS has used the role for this one.
func (s *nodeGroupState) createAloneIfFirst(ctx context.Context, op *lifecycle.Op, create func() error) error {
	lock, err := op.Run.ServiceLinkedRoleLocks.LockWithStatus(ctx, nodeGroupServiceRole,
		"waiting for another node group to start")
	if err != nil {
		return fmt.Errorf("waiting for EKS to make the role %s: %w", nodeGroupServiceRole, err)
	}
	unlock := sync.OnceFunc(lock.Unlock)
	defer unlock()
	if _, err := op.AWS.Role(ctx, nodeGroupServiceRole, ""); !awsapi.Gone(err) {
		unlock()
		return create()
	}
	if err := create(); err != nil {
		return err
	}
	// Assumed: EKS makes the Auto Scaling group as that role, and shows it while the group is still CREATING.
	used := wait.For{What: "EKS to use its new role " + nodeGroupServiceRole, Timeout: awsapi.PropagationLimit}
	_ = used.Until(ctx, func(ctx context.Context) error { // The wait for the group meets any failure again.
		live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
		if awsapi.Gone(err) || err == nil && awaitsAutoScalingGroup(live) {
			return wait.NotYet("node group %s has no Auto Scaling group yet", s.Name)
		}
		return err
	})
	return nil
}

func awaitsAutoScalingGroup(live *types.Nodegroup) bool {
	return live.Status == types.NodegroupStatusCreating && len(awsapi.OrZero(live.Resources).AutoScalingGroups) == 0
}

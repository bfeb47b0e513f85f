package nodes

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (nodeGroup) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs, diff *lifecycle.Diff,
) error {
	if err := s.adjustAdoptionDiff(ctx, op, want, diff); err != nil {
		return err
	}
	if err := s.adjustReleaseDiff(ctx, op, want, diff); err != nil {
		return err
	}
	s.adjustAuthorityDiff(op, want, diff)
	op.Run.ForceDelete.Set(string(op.URN), want.ForceDelete)
	if diff.Replaces() {
		noteReplaced(op, append(s.stillReplacing(), s.Name)...)
		return owned.RefuseCollision(s.GeneratedName, want.GeneratedName, diff)
	}
	if err := s.forceUpdateForEntries(ctx, op, want, diff); err != nil {
		return err
	}
	return forceUpdateForRepairs(ctx, op, diff, s.access(), s.orphans(op))
}

func (nodeGroup) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	return owned.CheckNameAvailableIfGiven(ctx, s.Name, s.object(op))
}

func (nodeGroup) Preview(ctx context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs) error {
	if op.Adopts() {
		return nil
	}
	if err := checkWithoutPreflight(ctx, op, s, want); err != nil {
		return err
	}
	if s == nil {
		return previewNewGroup(ctx, op, want)
	}
	s.noteAuthorityRoll(op, want)
	if err := s.previewRelease(ctx, op, want); err != nil {
		return err
	}
	if op.Changes(prop.ScalingConfig) {
		if err := s.previewScaling(ctx, op, want); err != nil {
			return err
		}
	}
	return announceRepairs(ctx, op, s.access(), s.orphans(op))
}

// previewScaling refuses a smaller size as the update would, and notes the nodes that a larger one adds.
func (s *nodeGroupState) previewScaling(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) error {
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err != nil {
		return nil //nolint:nilerr // A group that cannot be read is left for the update to meet.
	}
	if op.Known(prop.ScalingConfig) && op.Known(prop.ForceDelete) {
		if err := s.checkScalingIn(ctx, op, s.updateTarget(op, want, live), live); err != nil {
			return err
		}
	}
	size := live.ScalingConfig.DesiredSize
	added := want.withLiveSettings(live).ScalingConfig.Size(size) - aws.ToInt32(size)
	notePlannedNodes(ctx, op, s.ClusterName, compute.ManagedNodeGroup{}.NextNode(live), added)
	return nil
}

// previewNewGroup notes the nodes to come, and warns of pods that they leave with no place. In a Cluster the guard
// warns, once all compute is known.
func previewNewGroup(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) error {
	if !op.Known(prop.ClusterName) || !op.Known(prop.ClusterIdentifier) || !op.Known(prop.Adopt) {
		return nil
	}
	cluster, err := op.AWS.Cluster(ctx, want.ClusterName, want.ClusterIdentifier)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	op.Run.NewGroupRoles.Update(want.ClusterName, func(roles *[]string) { *roles = append(*roles, want.NodeRoleArn) })
	next := nodeGroupState{nodeGroupArgs: want}
	if err := want.checkMappingIsNotShared(ctx, op, cluster); err != nil {
		return err
	}
	inheritance, err := next.inherit(ctx, op, aws.ToString(cluster.Version))
	if err != nil {
		return err
	}
	want = next.nodeGroupArgs
	inheritance.warnOfLosses(ctx, op, want)
	predecessors, size, err := next.succession(op).predecessors(ctx)
	if err != nil {
		return err
	}
	if err := want.previewFirstRelease(ctx, op, cluster, predecessors); err != nil {
		return err
	}
	if len(want.SubnetIDs) == 0 || !op.Known(prop.SubnetIDs) {
		want.SubnetIDs = want.likelySubnets(op, cluster)
	}
	input := inheritance.createInput(want, size, nil)
	notePlannedNodes(ctx, op, want.ClusterName, compute.ManagedNodeGroup{}.NextNode(&types.Nodegroup{
		Subnets:       input.Subnets,
		InstanceTypes: slices.DeleteFunc(input.InstanceTypes, isEmpty),
		Labels:        input.Labels,
		Taints:        input.Taints,
		CapacityType:  input.CapacityType,
		AmiType:       types.AMITypes(want.OS().Image(spec.Hardware{})),
	}), *input.ScalingConfig.DesiredSize)
	if !op.ChildOf("Cluster") {
		WarnOfUnschedulablePods(ctx, op, cluster, compute.Change{Removed: predecessors})
	}
	return nil
}

func isEmpty(text string) bool { return text == "" }

func notePlannedNodes(ctx context.Context, op *lifecycle.Op, cluster string, next compute.NodeTemplate, count int32) {
	if count <= 0 {
		return
	}
	planned, err := drain.PlannedNodesOf(ctx, op.AWS, next, count)
	if err != nil {
		report.Warn(ctx, "could not check which pods its nodes will take: %v", err)
	}
	op.Run.ComputeChanges.Update(cluster, func(change *compute.Change) {
		change.NewNodes = append(change.NewNodes, planned)
	})
}

package resources

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// replacedGroups holds, by URN, the group that Diff said must be replaced. The engine does not tell Create, and the
// name of an imported group does not show it.
var replacedGroups sync.Map

func (nodeGroup) Review(_ context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs, diff *lifecycle.Diff) error {
	if ahead(s.KubernetesVersion, want.KubernetesVersion) {
		diff.Ignore("kubernetesVersion")
	}
	if diff.Replaces() {
		replacedGroups.Store(op.URN, s.Name)
	}
	return refuseCollision(s.GeneratedName, want.GeneratedName, diff)
}

func (nodeGroup) Update(ctx context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs) error {
	return excuse(ctx, op, want, s.converge(ctx, op, want), false)
}

func (s *nodeGroupState) converge(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) error {
	s.ReadyTimeout = want.ReadyTimeout
	o := s.object(op)
	if _, err := o.ready(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := awsapi.Confirmed(ctx, func(ctx context.Context) (*types.Nodegroup, error) {
		return op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	})
	if err != nil {
		return err
	}
	s.observe(live)
	where := eks.DescribeUpdateInput{Name: &s.ClusterName, NodegroupName: &s.Name}
	for _, input := range groupConfigChanges(live, want) {
		input.ClusterName, input.NodegroupName = &s.ClusterName, &s.Name
		err := update(ctx, op, "change "+o.what, where, func(ctx context.Context) (*types.Update, error) {
			out, err := op.AWS.EKS.UpdateNodegroupConfig(ctx, new(input))
			return orZero(out).Update, err
		})
		if err != nil {
			return err
		}
	}
	if roll := groupRoll(live, want); roll != nil {
		err := update(ctx, op, "roll "+o.what, where, func(ctx context.Context) (*types.Update, error) {
			out, err := op.AWS.EKS.UpdateNodegroupVersion(ctx, new(*roll))
			return orZero(out).Update, err
		})
		if err != nil {
			return s.withBudgets(ctx, op, err)
		}
		s.KubernetesVersion = aws.ToString(roll.Version)
		if roll.LaunchTemplate != nil {
			s.LaunchTemplateVersion = aws.ToString(roll.LaunchTemplate.Version)
		}
	}
	return s.mature(ctx, o)
}

// withBudgets adds the cause to a failed eviction, which EKS does not name.
func (s *nodeGroupState) withBudgets(ctx context.Context, op *lifecycle.Op, failure error) error {
	if !strings.Contains(failure.Error(), string(types.ErrorCodePodEvictionFailure)) {
		return failure
	}
	var budgets []string
	if client, err := s.kube(ctx, op); err == nil {
		budgets, _ = client.BlockingBudgets(ctx) // They only sharpen the reason.
	}
	if len(budgets) == 0 {
		return fmt.Errorf("%w. The group keeps its old version. Look for tight or overlapping disruption budgets, and run `pulumi up` again", failure)
	}
	return fmt.Errorf("%w. The group keeps its old version. These disruption budgets allow no eviction: %s. Relax them and run `pulumi up` again",
		failure, report.Few(budgets))
}

// groupConfigChanges are the updates that roll no node; none if the group is as wanted.
func groupConfigChanges(live *types.Nodegroup, want nodeGroupArgs) []eks.UpdateNodegroupConfigInput {
	var input eks.UpdateNodegroupConfigInput
	scaling := orZero(live.ScalingConfig)
	least, most := want.ScalingConfig.Bounds()
	size := want.ScalingConfig.Size(scaling.DesiredSize)
	if resized := size != aws.ToInt32(scaling.DesiredSize); resized || least != aws.ToInt32(scaling.MinSize) || most != aws.ToInt32(scaling.MaxSize) {
		input.ScalingConfig = &types.NodegroupScalingConfig{MinSize: &least, MaxSize: &most}
		if resized { // Otherwise an autoscaler may move it while the call is on its way.
			input.ScalingConfig.DesiredSize = &size
		}
	}
	if set, remove := delta(live.Labels, want.Labels); len(set)+len(remove) > 0 {
		input.Labels = &types.UpdateLabelsPayload{RemoveLabels: remove}
		if len(set) > 0 {
			input.Labels.AddOrUpdateLabels = set
		}
	}
	have := specTaints(live.Taints)
	add := slices.DeleteFunc(slices.Clone(want.Taints), func(t spec.Taint) bool { return slices.Contains(have, t) })
	remove := slices.DeleteFunc(have, func(old spec.Taint) bool {
		return slices.ContainsFunc(want.Taints, func(t spec.Taint) bool { return t.Key == old.Key && t.Effect == old.Effect })
	})
	if len(add)+len(remove) > 0 {
		input.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: eksTaints(add), RemoveTaints: eksTaints(remove)}
	}
	if input.ScalingConfig == nil && input.Labels == nil && input.Taints == nil {
		return nil
	}
	return []eks.UpdateNodegroupConfigInput{input}
}

// groupRoll is the update that replaces the nodes, or nil. The AMI moves only with the Kubernetes version.
func groupRoll(live *types.Nodegroup, want nodeGroupArgs) *eks.UpdateNodegroupVersionInput {
	template := orZero(live.LaunchTemplate)
	upgraded := spec.Minor(want.KubernetesVersion) > spec.Minor(aws.ToString(live.Version))
	retemplated := want.LaunchTemplateVersion != "" && want.LaunchTemplateVersion != aws.ToString(template.Version)
	if !upgraded && !retemplated {
		return nil
	}
	input := &eks.UpdateNodegroupVersionInput{
		ClusterName: live.ClusterName, NodegroupName: live.NodegroupName, Version: live.Version, ReleaseVersion: live.ReleaseVersion,
	}
	if upgraded {
		input.Version, input.ReleaseVersion = &want.KubernetesVersion, nil
	}
	if retemplated {
		input.LaunchTemplate = &types.LaunchTemplateSpecification{Id: template.Id, Version: &want.LaunchTemplateVersion}
	}
	return input
}

func eksTaints(taints []spec.Taint) []types.Taint {
	var converted []types.Taint
	for _, taint := range taints {
		converted = append(converted, types.Taint{Key: &taint.Key, Value: awsapi.Optional(taint.Value), Effect: types.TaintEffect(taint.Effect)})
	}
	return converted
}

func specTaints(taints []types.Taint) []spec.Taint {
	var converted []spec.Taint
	for _, taint := range taints {
		converted = append(converted, spec.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: spec.TaintEffect(taint.Effect)})
	}
	return converted
}

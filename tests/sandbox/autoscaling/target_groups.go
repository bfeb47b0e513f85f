package autoscaling

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// An attachment is only a setting: no instance is registered with the target group.

func (c call) attachTargetGroups(
	in *autoscaling.AttachLoadBalancerTargetGroupsInput,
) (*autoscaling.AttachLoadBalancerTargetGroupsOutput, error) {
	g, err := c.livingGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(g.TargetGroupARNs, in.TargetGroupARNs)
	g.TargetGroupARNs = slices.Compact(slices.Sorted(slices.Values(all)))
	return &autoscaling.AttachLoadBalancerTargetGroupsOutput{}, nil
}

func (c call) detachTargetGroups(
	in *autoscaling.DetachLoadBalancerTargetGroupsInput,
) (*autoscaling.DetachLoadBalancerTargetGroupsOutput, error) {
	g, err := c.livingGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	g.TargetGroupARNs = slices.DeleteFunc(slices.Clone(g.TargetGroupARNs),
		func(arn string) bool { return slices.Contains(in.TargetGroupARNs, arn) })
	return &autoscaling.DetachLoadBalancerTargetGroupsOutput{}, nil
}

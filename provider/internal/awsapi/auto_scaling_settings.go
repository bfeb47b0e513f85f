package awsapi

import (
	"cmp"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// SpotMix is how the group is divided, and nil if its mixed instances policy asks for no Spot instance.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_InstancesDistribution.html
func (g AutoScalingGroup) SpotMix() *spec.MixedInstances {
	shares := OrZero(OrZero(g.MixedInstancesPolicy).InstancesDistribution)
	percentage := aws.ToInt32(cmp.Or(shares.OnDemandPercentageAboveBaseCapacity, new(int32(100))))
	if percentage == 100 {
		return nil
	}
	return &spec.MixedInstances{
		OnDemandBase:           aws.ToInt32(shares.OnDemandBaseCapacity),
		OnDemandPercentage:     percentage,
		SpotAllocationStrategy: spec.SpotStrategy(cmp.Or(aws.ToString(shares.SpotAllocationStrategy), "lowest-price")),
	}
}

// ZonalShift reports whether the group heeds one.
func (g AutoScalingGroup) ZonalShift() bool {
	return aws.ToBool(OrZero(g.AvailabilityZoneImpairmentPolicy).ZonalShiftEnabled)
}

// PropagatedTags are the group's tags that its new instances get too.
func (g AutoScalingGroup) PropagatedTags() map[string]string {
	tags := map[string]string{}
	for _, tag := range g.Tags {
		if aws.ToBool(tag.PropagateAtLaunch) {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
	}
	return tags
}

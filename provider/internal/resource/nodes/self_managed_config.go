package nodes

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// clusterTagKey is the tag by which Kubernetes's controllers know an instance of the cluster.
// https://docs.aws.amazon.com/eks/latest/userguide/worker.html
func clusterTagKey(cluster string) string { return "kubernetes.io/cluster/" + cluster }

// launchChoice is what a self-managed group launches, with the defaults filled in.
type launchChoice struct {
	template      ec2types.ResponseLaunchTemplateData
	version       string
	instanceTypes []string
}

// resolveLaunch refuses a template from which no node could join.
func (a selfManagedArgs) resolveLaunch(ctx context.Context, op *lifecycle.Op) (launch launchChoice, err error) {
	version, err := op.AWS.LaunchTemplateVersion(ctx, a.LaunchTemplateID, cmp.Or(a.LaunchTemplateVersion, "$Default"))
	if err != nil {
		return launch, prop.LaunchTemplateID.Errorf("reading %s: %w", a.LaunchTemplateID, err)
	}
	launch.template = awsapi.OrZero(version.LaunchTemplateData)
	launch.version = strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)
	if launch.instanceTypes = a.InstanceTypes; len(a.InstanceTypes) == 0 {
		launch.instanceTypes = defaultInstanceTypes(launch.template)
	}
	if problem := preflight.SelfManagedTemplateProblem(launch.template, a.CapacityType); problem != "" {
		return launch, prop.LaunchTemplateID.Errorf("version %s of %s %s", launch.version, a.LaunchTemplateID, problem)
	}
	profile := awsapi.InstanceProfileOf(launch.template)
	roles, err := op.AWS.InstanceProfileRoles(ctx, profile)
	if len(roles) > 0 && !strings.EqualFold(aws.ToString(roles[0].RoleName), awsapi.LastSegment(a.NodeRoleArn)) {
		return launch, prop.NodeRoleArn.Errorf("the template's instance profile %s holds another role, %s. Give that",
			profile, aws.ToString(roles[0].Arn))
	}
	return launch, awsapi.IgnoreDeniedOrGone(err) // Auto Scaling judges a profile that IAM does not show yet.
}

func defaultInstanceTypes(template ec2types.ResponseLaunchTemplateData) []string {
	if template.InstanceType != "" {
		return []string{string(template.InstanceType)}
	}
	return spec.NodeSettings{}.Types()
}

// templateOf reads the version that a group launches from.
func templateOf(
	ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup,
) (ec2types.ResponseLaunchTemplateData, error) {
	named := live.Template()
	number := cmp.Or(aws.ToString(named.Version), "$Default")
	version, err := op.AWS.LaunchTemplateVersion(ctx, aws.ToString(named.LaunchTemplateId), number)
	return awsapi.OrZero(version.LaunchTemplateData), err
}

// launchSettings gives one of the two ways to say what a group launches. The template alone serves where it can, since
// a Capacity Block takes no mixed instances policy.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/launch-template-capacity-blocks.html
func (a selfManagedArgs) launchSettings(
	launch launchChoice,
) (*types.LaunchTemplateSpecification, *types.MixedInstancesPolicy) {
	template := &types.LaunchTemplateSpecification{LaunchTemplateId: &a.LaunchTemplateID, Version: &launch.version}
	typeInTemplate := slices.Equal(launch.instanceTypes, []string{string(launch.template.InstanceType)})
	if a.CapacityType != spec.Spot && typeInTemplate {
		return template, nil
	}
	policy := &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{LaunchTemplateSpecification: template}}
	for _, name := range launch.instanceTypes {
		override := types.LaunchTemplateOverrides{InstanceType: &name}
		policy.LaunchTemplate.Overrides = append(policy.LaunchTemplate.Overrides, override)
	}
	if mix := a.MixedInstances.Effective(); a.CapacityType == spec.Spot {
		policy.InstancesDistribution = &types.InstancesDistribution{
			OnDemandBaseCapacity:                &mix.OnDemandBase,
			OnDemandPercentageAboveBaseCapacity: &mix.OnDemandPercentage,
			SpotAllocationStrategy:              new(string(mix.SpotAllocationStrategy)),
		}
	}
	return nil, policy
}

// createInput leaves Capacity Rebalancing off, since that terminates Spot instances undrained.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ec2-auto-scaling-capacity-rebalancing.html
func (a selfManagedArgs) createInput(
	launch launchChoice, inheritedSize *int32, tags map[string]string,
) *autoscaling.CreateAutoScalingGroupInput {
	least, most := a.ScalingConfig.Bounds()
	input := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &a.Name,
		MinSize:              &least,
		MaxSize:              &most,
		DesiredCapacity:      new(a.ScalingConfig.Size(inheritedSize)),
		VPCZoneIdentifier:    new(strings.Join(a.SubnetIDs, ",")),
		Tags: awsapi.TagList(tags, func(key, value *string) types.Tag {
			return types.Tag{Key: key, Value: value, PropagateAtLaunch: new(false)}
		}),
	}
	ofCluster := types.Tag{Key: new(clusterTagKey(a.ClusterName)), Value: new("owned"), PropagateAtLaunch: new(true)}
	input.Tags = append(input.Tags, ofCluster)
	input.LaunchTemplate, input.MixedInstancesPolicy = a.launchSettings(launch)
	if a.ZonalShift {
		input.AvailabilityZoneImpairmentPolicy = zonalShiftPolicy(true)
	}
	return input
}

// zonalShiftPolicy keeps the instances of an impaired zone, which nothing could drain.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ec2-auto-scaling-zonal-shift.html
func zonalShiftPolicy(on bool) *types.AvailabilityZoneImpairmentPolicy {
	return &types.AvailabilityZoneImpairmentPolicy{
		ZonalShiftEnabled:               &on,
		ImpairedZoneHealthCheckBehavior: types.ImpairedZoneHealthCheckBehaviorIgnoreUnhealthy,
	}
}

// scalingOf gives a group's sizes as EKS would, so that both kinds follow the same rules.
func scalingOf(live awsapi.AutoScalingGroup) ekstypes.NodegroupScalingConfig {
	return ekstypes.NodegroupScalingConfig{
		MinSize: live.MinSize, MaxSize: live.MaxSize, DesiredSize: live.DesiredCapacity,
	}
}

// warmPoolOf does the same for its warm pool. One that is being deleted counts as none.
func warmPoolOf(live awsapi.AutoScalingGroup) *ekstypes.Nodegroup {
	pool := live.WarmPoolConfiguration
	if pool == nil || pool.Status == types.WarmPoolStatusPendingDelete {
		return &ekstypes.Nodegroup{}
	}
	return &ekstypes.Nodegroup{WarmPoolConfig: &ekstypes.WarmPoolConfig{
		Enabled:                  new(true),
		MinSize:                  pool.MinSize,
		MaxGroupPreparedCapacity: pool.MaxGroupPreparedCapacity,
		PoolState:                ekstypes.WarmPoolState(strings.ToUpper(string(pool.PoolState))),
		ReuseOnScaleIn:           awsapi.OrZero(pool.InstanceReusePolicy).ReuseOnScaleIn,
	}}
}

func putWarmPoolInput(group string, want spec.WarmPool) *autoscaling.PutWarmPoolInput {
	states := map[spec.WarmPoolState]types.WarmPoolState{
		spec.PoolStopped:    types.WarmPoolStateStopped,
		spec.PoolRunning:    types.WarmPoolStateRunning,
		spec.PoolHibernated: types.WarmPoolStateHibernated,
	}
	return &autoscaling.PutWarmPoolInput{
		AutoScalingGroupName:     &group,
		MinSize:                  &want.MinSize,
		MaxGroupPreparedCapacity: cmp.Or(want.MaxGroupPreparedCapacity, new(int32(noPreparedCapacity))),
		PoolState:                states[want.PoolState],
		InstanceReusePolicy:      &types.InstanceReusePolicy{ReuseOnScaleIn: &want.ReuseOnScaleIn},
	}
}

// observePurchase takes over a drift between On-Demand and Spot. What a template asks for, such as a Capacity Block,
// does not show in the group.
func (s *selfManagedState) observePurchase(live awsapi.AutoScalingGroup) {
	switch have := live.SpotMix(); {
	case have != nil:
		if s.CapacityType = spec.Spot; *have != s.MixedInstances.Effective() {
			s.MixedInstances = have
		}
	case s.CapacityType != spec.CapacityBlock:
		s.CapacityType, s.MixedInstances = spec.OnDemand, nil
	}
}

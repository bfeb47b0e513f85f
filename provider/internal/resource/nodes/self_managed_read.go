package nodes

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
)

// Read does not ask for the cluster, unless it imports: a group outlives a cluster that is deleted by hand.
func (selfManagedGroup) Read(ctx context.Context, op *lifecycle.Op, s *selfManagedState) error {
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	if op.Importing {
		if err := s.readForImport(ctx, op, live); err != nil {
			return err
		}
	}
	recorded := s.selfManagedArgs
	s.observe(live)
	s.Rebalances = !live.Suspends(roll.RebalanceProcess)
	s.LaunchTemplateID = aws.ToString(live.Template().LaunchTemplateId)
	s.SubnetIDs = live.SubnetIDs()
	s.ScalingConfig = observedScaling(s.ScalingConfig, scalingOf(live))
	s.ZonalShift = live.ZonalShift()
	s.observePurchase(live)
	s.WarmPool = observedWarmPool(op, s.WarmPool, warmPoolOf(live))
	tags := live.TagMap()
	maps.DeleteFunc(tags, func(key, _ string) bool { return key == clusterTagKey(s.ClusterName) })
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, tags, s.Tags)
	if err := s.observeInstanceTypes(ctx, op, live); err != nil {
		return err
	}
	return s.forgetUnlisted(ctx, op, recorded, live)
}

// observe records no version for a group that follows $Latest or $Default, so that giving one is a change.
func (s *selfManagedState) observe(live awsapi.AutoScalingGroup) {
	s.Arn = aws.ToString(live.AutoScalingGroupARN)
	s.LaunchTemplateVersion = aws.ToString(live.Template().Version)
	if _, err := strconv.Atoi(s.LaunchTemplateVersion); err != nil {
		s.LaunchTemplateVersion = ""
	}
}

// observeInstanceTypes takes over what has drifted. Types that the program left to their default are no drift.
func (s *selfManagedState) observeInstanceTypes(
	ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup,
) error {
	have := live.InstanceTypes()
	template, err := templateOf(ctx, op, live)
	if err != nil { // A template that is gone is its own resource's to report.
		return awsapi.IgnoreGone(err)
	}
	byDefault := defaultInstanceTypes(template)
	if len(have) == 0 {
		have = byDefault
	}
	isDefault := len(s.InstanceTypes) == 0 && !op.Importing && slices.Equal(have, byDefault)
	if !isDefault && !ownership.SameSet(have, s.InstanceTypes) {
		s.InstanceTypes = have
	}
	return nil
}

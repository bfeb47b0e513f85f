package nodes

import (
	"cmp"
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// In an adopted group, and in those that replace it, an input that the program leaves out has no default. State lacks
// it too, and whoever needs its value takes the live one.

func (s *selfManagedState) keepsLiveValues() bool { return s.AdoptedFrom != "" }

// withLiveValues fills in what the inputs leave out. Types that the group leaves to its template stay out.
func (s *selfManagedState) withLiveValues(a selfManagedArgs, live awsapi.AutoScalingGroup) selfManagedArgs {
	if !s.keepsLiveValues() {
		return a
	}
	a.ScalingConfig = a.ScalingConfig.Over(live.MinSize, live.MaxSize)
	if len(a.InstanceTypes) == 0 {
		a.InstanceTypes = live.InstanceTypes()
	}
	if a.CapacityType = cmp.Or(a.CapacityType, s.CapacityType); a.CapacityType == spec.Spot {
		a.MixedInstances = cmp.Or(a.MixedInstances, live.SpotMix())
	}
	return a
}

// forgetUnlisted ends a Read: what was not in state before is no drift. A group that follows $Latest or $Default keeps
// the version in state while that is the one it launches. After that it has none, so that any version is a change.
func (s *selfManagedState) forgetUnlisted(
	ctx context.Context, op *lifecycle.Op, recorded selfManagedArgs, live awsapi.AutoScalingGroup,
) error {
	if !s.keepsLiveValues() {
		return nil
	}
	s.ScalingConfig = observedScaling(recorded.ScalingConfig.Over(live.MinSize, live.MaxSize), scalingOf(live))
	if recorded.ScalingConfig.MinSize == nil {
		s.ScalingConfig.MinSize = nil
	}
	if recorded.ScalingConfig.MaxSize == nil {
		s.ScalingConfig.MaxSize = nil
	}
	if len(recorded.InstanceTypes) == 0 {
		s.InstanceTypes = nil
	}
	if recorded.MixedInstances == nil {
		s.MixedInstances = nil
	}
	s.ZonalShift = s.ZonalShift && recorded.ZonalShift
	if recorded.LaunchTemplateVersion == "" || s.LaunchTemplateVersion != "" {
		return nil
	}
	followed := cmp.Or(aws.ToString(live.Template().Version), "$Default")
	version, err := op.AWS.LaunchTemplateVersion(ctx, s.LaunchTemplateID, followed)
	if strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10) == recorded.LaunchTemplateVersion {
		s.LaunchTemplateVersion = recorded.LaunchTemplateVersion
	}
	return awsapi.IgnoreGone(err)
}

// adjustDiffForLiveValues keeps the group where the program only spells out a live value, or stops doing so.
func (s *selfManagedState) adjustDiffForLiveValues(
	ctx context.Context, op *lifecycle.Op, want selfManagedArgs, diff *lifecycle.Diff,
) error {
	if err := s.checkAdoptedName(op, want); err != nil || !s.keepsLiveValues() {
		return err
	}
	dropped := diff.Dropped(prop.Adopt) || diff.Dropped(prop.KeepLiveValues)
	if dropped && !(selfManagedGroup{}).AdoptsExisting(want) && op.Component() != "" && op.Known(prop.Adopt) &&
		op.Known(prop.KeepLiveValues) {
		return lostRecordError(s.ref())
	}
	defaulted := dropped && !(selfManagedGroup{}).AdoptsExisting(want) && want.CapacityType == spec.OnDemand
	if defaulted && diff.OldText(prop.CapacityType) == "" && diff.Changed(prop.CapacityType) {
		return prop.CapacityType.Errorf("without adopt it defaults to %s, which would replace %s. "+
			"Set keepLiveValues to true, or this to %s", spec.OnDemand, s.ref(), s.CapacityType)
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	if op.Known(prop.MixedInstances) && (s.MixedInstances == nil) != (want.MixedInstances == nil) {
		if want.MixedInstances == nil || want.MixedInstances.Effective() == live.SpotMix().Effective() {
			diff.Ignore(prop.MixedInstances)
			diff.ForceUpdate(prop.Revision) // For state to follow the program.
		}
	}
	return nil
}

// passOverSameTypes keeps such an edit of instanceTypes from rolling the nodes that run an older template version.
func (s *selfManagedState) passOverSameTypes(
	ctx context.Context, op *lifecycle.Op, want selfManagedArgs, live awsapi.AutoScalingGroup,
) error {
	given := len(want.InstanceTypes) > 0
	if !s.keepsLiveValues() || !op.Known(prop.InstanceTypes) || op.MayBeUnwritten(prop.InstanceTypes) ||
		given == (len(s.InstanceTypes) > 0) {
		return nil
	}
	have, err := launchedTypes(ctx, op, live)
	if !given || ownership.SameSet(have, want.InstanceTypes) {
		op.PassOver(prop.InstanceTypes)
	}
	return awsapi.IgnoreGone(err)
}

// launchedTypes are those of the group's mixed instances policy, or else its template's.
func launchedTypes(ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup) ([]string, error) {
	if listed := live.InstanceTypes(); len(listed) > 0 {
		return listed, nil
	}
	template, err := templateOf(ctx, op, live)
	if err != nil {
		return nil, err
	}
	return defaultInstanceTypes(template), nil
}

// warnOfUnappliedLabels is for the edits that a template of the user's keeps from reaching any node.
func (s *selfManagedState) warnOfUnappliedLabels(ctx context.Context, op *lifecycle.Op) {
	edited := op.Changes(prop.Labels) || op.Changes(prop.Taints)
	if s.isAdopted() && edited && !op.Changes(prop.LaunchTemplateVersion) {
		report.Warn(ctx, "labels and taints only describe the nodes of %s, which get theirs from your launch "+
			"template. This edit changes no node", s.ref())
	}
}

// tagKeepingPropagation is the group's TagFunc. A tag that its maker has instances get goes on reaching them.
func (s *selfManagedState) tagKeepingPropagation(op *lifecycle.Op) awsapi.TagFunc {
	return func(ctx context.Context, name string, set map[string]string, remove []string) error {
		if !s.keepsLiveValues() || len(ownership.UserTags(set)) == 0 {
			return op.AWS.TagAutoScalingGroup(ctx, name, set, remove)
		}
		live, err := op.AWS.AutoScalingGroup(ctx, name)
		if err != nil {
			return err
		}
		return op.AWS.AutoScalingTagger(live.PropagatedTags())(ctx, name, set, remove)
	}
}

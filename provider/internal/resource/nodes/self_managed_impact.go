package nodes

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (selfManagedGroup) NoteImpact(ctx context.Context, op *lifecycle.Op, s *selfManagedState, want selfManagedArgs) {
	owner := impact.Owner{
		UpdateConfig: want.UpdateConfig.Effective(),
		ForceUpdate:  want.ForceUpdateVersion,
		ForceDelete:  want.ForceDelete,
	}
	switch {
	case s == nil:
		next := selfManagedState{selfManagedArgs: want}
		noteReplacement(op, want.ClusterName, owner, next.succession(op).replacedWithoutDiff(ctx)...)
	case op.Creating:
		owner.ForceDelete = owner.ForceDelete || s.ForceDelete // The old group is deleted from its own state.
		noteReplacement(op, s.ClusterName, owner, s.ref())
	default:
		ownCompute(op, s.ClusterName, s.ref(), owner)
	}
}

// previewRoll notes the nodes that the update takes. It leaves what cannot be read for the update to meet.
func (s *selfManagedState) previewRoll(ctx context.Context, op *lifecycle.Op, want selfManagedArgs) {
	live, err := s.describe(ctx, op)
	if err != nil || s.passOverSameTypes(ctx, op, want, live) != nil || !hasNodeChanges(op, live) {
		return
	}
	want = s.withLiveValues(want, live)
	group, err := s.rollGroup(ctx, op, want)
	if err != nil {
		return
	}
	group.ReadyTimeout = time.Minute
	to := rollTarget(op, s.updateTarget(op, want, live))
	if !op.Known(prop.ScalingConfig) {
		to.Sizes = spec.ScalingConfig{}
	}
	from := aws.ToString(live.Template().Version)
	version, causes := nextTemplateVersion(op, s.LaunchTemplateID, from, want.LaunchTemplateVersion)
	if !op.Changes(prop.LaunchTemplateVersion) || version == from {
		causes = nil
	}
	causes = append(causes, op.Causes(prop.InstanceTypes)...)
	unknown := version == "" || !op.Known(prop.InstanceTypes)
	want.LaunchTemplateVersion = version
	if !unknown && replacesNodes(op, live) && want.setLaunch(ctx, op, live, &to) != nil {
		return
	}
	s.noteForecast(op, group.Preview(ctx, to, unknown), causes)
}

func (s *selfManagedState) noteForecast(op *lifecycle.Op, forecast roll.Forecast, rollCauses []impact.Cause) {
	sizeCauses := op.Causes(prop.ScalingConfig)
	if unfinished := (impact.Cause{Text: "what an earlier run left"}); forecast.Resumes {
		rollCauses, sizeCauses = append(rollCauses, unfinished), append(sizeCauses, unfinished)
	}
	if len(rollCauses) == 0 {
		rollCauses = []impact.Cause{{Text: "its nodes differ from the launch template"}}
	}
	if len(forecast.Replaced) > 0 {
		change := impact.ComputeChange{Ref: s.ref(), Action: impact.Roll, Instances: forecast.Replaced}
		noteCauses(op, s.ClusterName, change, rollCauses...)
	}
	change := impact.ComputeChange{Ref: s.ref(), Action: impact.ScaleIn, Instances: forecast.Surplus}
	if op.Changes(prop.ScalingConfig) && !knowsSizes(op) {
		change.Instances = forecast.Instances
	}
	if len(change.Instances) > 0 {
		noteCauses(op, s.ClusterName, change, sizeCauses...)
	}
}

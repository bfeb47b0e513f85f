package nodes

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (selfManagedGroup) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *selfManagedState, want selfManagedArgs, diff *lifecycle.Diff,
) error {
	if op.Known(prop.MixedInstances) && s.MixedInstances.Effective() == want.MixedInstances.Effective() &&
		diff.Changed(prop.MixedInstances) { // Spelling out a default replaces nothing.
		diff.Ignore(prop.MixedInstances)
	}
	if err := s.adjustDiffForLiveValues(ctx, op, want, diff); err != nil {
		return err
	}
	op.Run.ForceDelete.Set(string(op.URN), want.ForceDelete)
	if diff.Replaces() {
		noteReplaced(op, append(stillReplacing(s.Predecessor, s.ActiveHistory), s.Name)...)
		return owned.RefuseCollision(s.GeneratedName, want.GeneratedName, diff)
	}
	if s.isBeingAdopted() {
		diff.ForceUpdate(prop.Revision)
	}
	if s.mustSuspendRebalance() {
		diff.ForceUpdate(prop.Rebalances)
	}
	if err := s.forceUpdateForRoll(ctx, op, diff); err != nil {
		return err
	}
	return forceUpdateForRepairs(ctx, op, diff, s.access(), s.orphans(op))
}

func (selfManagedGroup) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *selfManagedState) error {
	return owned.CheckNameAvailableIfGiven(ctx, s.Name, s.object(op))
}

func (selfManagedGroup) Preview(
	ctx context.Context, op *lifecycle.Op, s *selfManagedState, want selfManagedArgs,
) error {
	if s != nil && s.isBeingAdopted() {
		return s.previewAdoption(ctx, op, want)
	} else if s == nil {
		next := selfManagedState{selfManagedArgs: want}
		if adopts, err := next.adopts(ctx, op); err != nil {
			return err
		} else if adopts {
			return next.previewAdoption(ctx, op, want)
		}
	}
	ofLaunch := []prop.Path{prop.LaunchTemplateID, prop.LaunchTemplateVersion, prop.NodeRoleArn, prop.CapacityType}
	if !slices.ContainsFunc(ofLaunch, func(input prop.Path) bool { return !op.Known(input) }) &&
		op.Changes(prop.LaunchTemplateVersion) {
		if _, err := want.resolveLaunch(ctx, op); err != nil {
			return err
		}
	}
	if s == nil {
		return want.previewNewGroup(ctx, op)
	}
	if s.mustSuspendRebalance() {
		report.Warn(ctx, "AZRebalance is on, and may terminate nodes undrained. This update suspends it")
	}
	if live, err := s.describe(ctx, op); err == nil && op.Changes(prop.ScalingConfig) {
		all := s.withLiveValues(want, live)
		notePlannedNodes(ctx, op, s.ClusterName, all.nextNode(live.SubnetIDs()), addedNodes(live, all))
	}
	s.warnOfUnappliedLabels(ctx, op)
	s.previewRoll(ctx, op, want)
	return announceRepairs(ctx, op, s.access(), s.orphans(op))
}

func (a selfManagedArgs) previewNewGroup(ctx context.Context, op *lifecycle.Op) error {
	if !op.Known(prop.ClusterName) || !op.Known(prop.ClusterIdentifier) {
		return nil
	}
	cluster, err := op.AWS.Cluster(ctx, a.ClusterName, a.ClusterIdentifier)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	next := selfManagedState{selfManagedArgs: a}
	if op.Known(prop.NodeRoleArn) && op.Known(prop.Windows) {
		if _, err := next.access().hasFittingEntry(ctx, op, cluster); err != nil {
			return err
		}
	}
	predecessors, size, err := next.succession(op).predecessors(ctx)
	if err != nil {
		return err
	}
	if a, err = next.previewSuccession(ctx, op, cluster); err != nil {
		return err
	}
	if len(a.SubnetIDs) == 0 || !op.Known(prop.SubnetIDs) {
		a.SubnetIDs = a.likelySubnets(op, cluster)
	}
	notePlannedNodes(ctx, op, a.ClusterName, a.nextNode(a.SubnetIDs), a.ScalingConfig.Size(size))
	if !op.ChildOf("Cluster") { // There the guard warns, once all compute is known.
		WarnOfUnschedulablePods(ctx, op, cluster, compute.Change{Removed: predecessors})
	}
	return nil
}

func (a selfManagedArgs) nextNode(subnetIDs []string) compute.NodeTemplate {
	known := slices.DeleteFunc(slices.Clone(a.InstanceTypes), isEmpty)
	next := compute.NodeTemplate{
		InstanceType: spec.NodeSettings{InstanceTypes: known}.Types()[0],
		SubnetIDs:    subnetIDs,
		Labels:       map[string]string{corev1.LabelOSStable: string(corev1.Linux)},
	}
	if a.Windows {
		next.Labels[corev1.LabelOSStable] = string(corev1.Windows)
	}
	maps.Copy(next.Labels, a.Labels)
	for _, taint := range a.Taints {
		converted := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect.InKubernetes()}
		next.Taints = append(next.Taints, converted)
	}
	return next
}

package nodes

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (nodeGroup) Update(ctx context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs) error {
	if err := checkWithoutPreflight(ctx, op, s, want); err != nil {
		return err
	}
	err := s.converge(ctx, op, want)
	return warnIfNotGating(ctx, op, want.GatesReadiness, err, s.stillReplacing() != nil)
}

func (s *nodeGroupState) read(ctx context.Context, op *lifecycle.Op) (*types.Nodegroup, error) {
	live, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (*types.Nodegroup, error) {
		return op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	})
	if err == nil {
		s.observe(live)
	}
	return live, err
}

func (s *nodeGroupState) converge(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) error {
	s.ReadyTimeout = want.ReadyTimeout
	s.MadeFor = want.MadeFor
	if err := s.access().repair(ctx, op); err != nil { // First, since a roll needs new nodes to join.
		return err
	}
	o := s.object(op)
	if _, err := o.AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := s.read(ctx, op)
	if err != nil {
		return err
	}
	tags, err := s.autoScalingTags(ctx, op, want, live)
	if err != nil {
		return err
	}
	added := s.nodeEntries(op, want, live).added()
	s.recoverKilledPatch(live)
	plan, err := s.planRoll(ctx, op, live, want)
	if err != nil {
		return err
	}
	want = s.updateTarget(op, want, live)
	if err := s.checkScalingIn(ctx, op, want, live); err != nil {
		return err
	}
	added = append(added, addedSettings(live, want, tags.Added(op))...)
	err = o.WithGrantingTag(ctx, s.Arn, ownership.GrantsOf(live.Tags), added, func() error {
		if err := tags.Write(ctx, op); err != nil {
			return err
		}
		return s.updateConfig(ctx, op, live, want)
	})
	if err != nil {
		return err
	}
	if err := s.roll(ctx, op, live, plan); err != nil {
		return err
	}
	if err := s.replaceMixedNodes(ctx, op, live, want); err != nil {
		return err
	}
	s.CertificateAuthorityID = cmp.Or(want.CertificateAuthorityID, s.CertificateAuthorityID)
	if err := s.AwaitFirstActive(ctx, o); err != nil {
		return err
	}
	return s.orphans(op).Remove(ctx, op, want.DrainTimeout)
}

func (s *nodeGroupState) updateConfig(
	ctx context.Context, op *lifecycle.Op, live *types.Nodegroup, want nodeGroupArgs,
) error {
	what := "change " + s.object(op).What
	where := eks.DescribeUpdateInput{Name: &s.ClusterName, NodegroupName: &s.Name}
	for _, input := range groupConfigChanges(live, want) {
		input.ClusterName, input.NodegroupName = &s.ClusterName, &s.Name
		err := op.AWS.RunEKSUpdate(ctx, what, where, func(ctx context.Context) (*types.Update, error) {
			out, err := op.AWS.EKS.UpdateNodegroupConfig(ctx, new(input))
			return awsapi.OrZero(out).Update, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// updateTarget gives the live group with the edits that the diff showed.
func (s *nodeGroupState) updateTarget(op *lifecycle.Op, want nodeGroupArgs, live *types.Nodegroup) nodeGroupArgs {
	want = want.withLiveSettings(live)
	have := want
	have.UpdateConfig = new(specUpdateConfig(live))
	if !wasBeingSet(live, prop.NodeRepairConfig) {
		have.NodeRepairConfig = new(specRepairConfig(live))
	}
	if !wasBeingSet(live, prop.WarmPool) {
		have.WarmPool = new(specWarmPool(live))
	}
	target := lifecycle.LiveWithDiffedInputs(op, want, have)
	entries := s.nodeEntries(op, want, live)
	target.Labels = entries.labels.Result()
	target.Taints = taintList(entries.taints.Result())
	if !op.MayBeUnwritten(prop.ScalingConfig) {
		recorded := s.withLiveSettings(live).ScalingConfig
		target.ScalingConfig = editedScaling(recorded, want.ScalingConfig, awsapi.OrZero(live.ScalingConfig))
	}
	return target
}

// checkScalingIn refuses a smaller size that could break a PodDisruptionBudget.
func (s *nodeGroupState) checkScalingIn(
	ctx context.Context, op *lifecycle.Op, target nodeGroupArgs, live *types.Nodegroup,
) error {
	size := awsapi.OrZero(live.ScalingConfig).DesiredSize
	fewer := aws.ToInt32(size) - target.ScalingConfig.Size(size)
	if fewer <= 0 || target.ForceDelete {
		return nil
	}
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	settings, err := op.TeardownSettings(spec.ClusterTeardown{})
	if err != nil || settings.SkipKubernetes {
		return err
	}
	return drain.CheckScalingIn(ctx, op.AWS, cluster, s.ref(), int(fewer))
}

// editedScaling keeps each live size that the program has not changed, as long as the bounds then make sense.
func editedScaling(recorded, want spec.ScalingConfig, live types.NodegroupScalingConfig) spec.ScalingConfig {
	wasLeast, wasMost := recorded.Bounds()
	least, most := want.Bounds()
	edited := spec.ScalingConfig{MinSize: &least, MaxSize: &most}
	if recorded.DesiredSize == nil || aws.ToInt32(want.DesiredSize) != *recorded.DesiredSize {
		edited.DesiredSize = want.DesiredSize
	}
	if least == wasLeast {
		edited.MinSize = live.MinSize
	}
	if most == wasMost {
		edited.MaxSize = live.MaxSize
	}
	low, high := edited.Bounds()
	if size := edited.DesiredSize; low > high || size != nil && (*size < low || *size > high) {
		return want
	}
	return edited
}

func (s *nodeGroupState) roll(ctx context.Context, op *lifecycle.Op, live *types.Nodegroup, plan rollPlan) error {
	group := roll.NodeGroup{
		AWS: op.AWS, ClusterName: s.ClusterName, Name: s.Name,
		Read: func(ctx context.Context) (*types.Nodegroup, error) { return s.read(ctx, op) },
		Kube: func(ctx context.Context) (*kube.Client, error) { return s.KubeClient(ctx, op) },
	}
	if err := s.tagPatch(ctx, op, live, plan); err != nil {
		return err
	}
	return s.recordRoll(live, plan, func() error { return s.runRoll(ctx, op, group, live, plan.target) })
}

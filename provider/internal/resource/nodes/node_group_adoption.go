package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (nodeGroup) InputsWithoutDefault(op *lifecycle.Op, args nodeGroupArgs) []prop.Path {
	if args.keepsLiveValues() || !op.Known(prop.Adopt) {
		return []prop.Path{prop.CapacityType}
	}
	return nil
}

// differences are the inputs that only a replacement of the live group could carry out.
func (a nodeGroupArgs) differences(op *lifecycle.Op, live *types.Nodegroup) prop.Problems {
	want := spec.NodeGroup{NodeSettings: a.NodeSettings, NodeRoleArn: a.NodeRoleArn}
	problems := preflight.GroupDifferences(want, live, op.Known)
	has := aws.ToString(awsapi.OrZero(live.LaunchTemplate).Id)
	if a.LaunchTemplateID != has && op.Known(prop.LaunchTemplateID) {
		problems.Add(prop.LaunchTemplateID, "node group %s has %s, and the program says %s, which would replace it. "+
			"To adopt it, give the live value", *live.NodegroupName,
			cmp.Or(has, "none"), cmp.Or(a.LaunchTemplateID, "none"))
	}
	if a.CustomImage || a.SingleSubnet {
		problems.Add(prop.Adopt, "customImage and singleSubnet are for a new group. Leave them out")
	}
	return problems
}

// groupToAdopt is nil where Create is to make a group.
func (s *nodeGroupState) groupToAdopt(ctx context.Context, op *lifecycle.Op) (live *types.Nodegroup, _ error) {
	adopts, err := s.takesOver(ctx, op, s.ComputeAPI(op), s.ref().Kind, func() (_ prop.Problems, err error) {
		if live, err = op.AWS.NodeGroup(ctx, s.ClusterName, s.Adopt.Name); err != nil {
			return nil, err
		}
		return s.differences(op, live), nil
	})
	if !adopts {
		return nil, err
	}
	return live, nil
}

// adopt is the Create of a group that exists.
func (s *nodeGroupState) adopt(ctx context.Context, op *lifecycle.Op, live *types.Nodegroup) error {
	want := s.nodeGroupArgs
	s.Name, s.SubnetIDs = *live.NodegroupName, live.Subnets
	if err := claim(ctx, s.object(op)); err != nil {
		return err
	}
	s.observe(live)
	return warnIfNotGating(ctx, op, want.GatesReadiness, s.converge(ctx, op, want), false)
}

// PreviewAdoption previews the update that Create ends with.
func (nodeGroup) PreviewAdoption(ctx context.Context, op *lifecycle.Op, given *nodeGroupState) error {
	if !given.canPreviewAdoption(op) {
		return nil
	}
	live, err := given.groupToAdopt(ctx, op)
	if live == nil {
		return err
	}
	s, want := new(*given), given.nodeGroupArgs
	s.Name = *live.NodegroupName
	s.observe(live)
	op.PredictOutput(prop.Name, s.Name)
	changes, err := s.changesOnAdoption(ctx, op, want, live)
	if err != nil {
		return err
	}
	op.NoteAdoption(s.ClusterName, impact.Adoption{Kind: impact.AdoptedNodeGroup, Name: s.Name, Changes: changes})
	s.noteUpdate(ctx, op, want)
	if err := s.previewRelease(ctx, op, want); err != nil {
		return err
	}
	return s.previewScaling(ctx, op, want)
}

// changesOnAdoption are the writes that move no node.
func (s *nodeGroupState) changesOnAdoption(
	ctx context.Context, op *lifecycle.Op, want nodeGroupArgs, live *types.Nodegroup,
) (changes []string, err error) {
	target := s.updateTarget(op, want, live)
	sizes, entries := awsapi.OrZero(live.ScalingConfig), s.nodeEntries(op, want, live)
	least, most := target.ScalingConfig.Bounds()
	for _, size := range []struct {
		input    prop.Path
		from, to int32
	}{
		{prop.MinSize, aws.ToInt32(sizes.MinSize), least},
		{prop.MaxSize, aws.ToInt32(sizes.MaxSize), most},
		{prop.DesiredSize, aws.ToInt32(sizes.DesiredSize), target.ScalingConfig.Size(sizes.DesiredSize)},
	} {
		if input := prop.ScalingConfig.Field(size.input); size.from != size.to || !op.Known(input) {
			changes = append(changes, op.Edit(input, size.from, size.to))
		}
	}
	tags, err := s.autoScalingTags(ctx, op, want, live)
	setTags, _ := tags.Changes(op)
	repair := target.NodeRepairConfig.Effective()
	for _, setting := range []struct {
		input   prop.Path
		keys    []string
		differs bool
	}{
		{input: prop.Labels, keys: slices.Sorted(maps.Keys(entries.labels.ToSet()))},
		{input: prop.Taints, keys: slices.Sorted(maps.Keys(entries.taints.ToSet()))},
		{input: prop.AutoscalingGroupTags, keys: slices.Sorted(maps.Keys(setTags))},
		{input: prop.UpdateConfig, differs: target.UpdateConfig.Effective() != specUpdateConfig(live)},
		{input: prop.NodeRepairConfig, differs: !shape.Same(repair, specRepairConfig(live))},
		{input: prop.WarmPool, differs: !shape.Same(target.WarmPool.Effective(), specWarmPool(live))},
	} {
		switch {
		case !op.Known(setting.input):
			changes = append(changes, op.Edit(setting.input, nil, nil))
		case len(setting.keys) > 0 && !op.MarkedSecret(setting.input):
			changes = append(changes, fmt.Sprintf("%s %v", setting.input, setting.keys))
		case len(setting.keys) > 0 || setting.differs:
			changes = append(changes, setting.input.String())
		}
	}
	return changes, err
}

// withLiveSettings fills in those that change in place, and that an adopted group's program leaves out.
func (a nodeGroupArgs) withLiveSettings(live *types.Nodegroup) nodeGroupArgs {
	if !a.keepsLiveValues() {
		return a
	}
	sizes := awsapi.OrZero(live.ScalingConfig)
	a.ScalingConfig = a.ScalingConfig.Over(sizes.MinSize, sizes.MaxSize)
	a.UpdateConfig = new(a.UpdateConfig.Over(specUpdateConfig(live)))
	repair := specRepairConfig(live)
	if a.NodeRepairConfig == nil || !a.NodeRepairConfig.IsTuned() && a.NodeRepairConfig.Enabled == repair.Enabled {
		a.NodeRepairConfig = &repair
	}
	a.WarmPool = cmp.Or(a.WarmPool, new(specWarmPool(live)))
	return a
}

// forgetUnlisted follows a refresh: what an adopted group's program leaves out is no drift.
func (s *nodeGroupState) forgetUnlisted(listed spec.NodeSettings) {
	if !s.keepsLiveValues() {
		return
	}
	if listed.CapacityType == "" {
		s.CapacityType = ""
	}
	if listed.ScalingConfig.MinSize == nil {
		s.ScalingConfig.MinSize = nil
	}
	if listed.ScalingConfig.MaxSize == nil {
		s.ScalingConfig.MaxSize = nil
	}
	if listed.NodeRepairConfig == nil {
		s.NodeRepairConfig = nil
	}
	if live := s.UpdateConfig.Effective(); listed.UpdateConfig.Over(live) == live {
		s.UpdateConfig = listed.UpdateConfig
	}
}

// adjustAdoptionDiff replaces an adopted group only for an input that is given, and differs from what it has.
func (s *nodeGroupState) adjustAdoptionDiff(
	ctx context.Context, op *lifecycle.Op, want nodeGroupArgs, diff *lifecycle.Diff,
) error {
	if err := s.adjustDiff(ctx, op, s.ref(), want.adoptionArgs, diff); err != nil {
		return err
	}
	inputs := []prop.Path{prop.InstanceTypes, prop.CapacityType, prop.OperatingSystem, prop.NodeRoleArn}
	if !want.keepsLiveValues() || !diff.Changed(inputs...) {
		return nil
	}
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err == nil {
		ignoreUnlessDifferent(op, diff, want.differences(op, live), inputs...)
	}
	return err
}

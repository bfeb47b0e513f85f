package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// The group that replaces an adopted one takes from it whatever the program leaves out.

// LiveValues are for making an adopted group again once it is gone.
type LiveValues struct {
	// The instance types, unless the launch template names one.
	InstanceTypes []string `json:"instanceTypes,omitempty"`
	// How the instances are bought.
	CapacityType spec.CapacityType `json:"capacityType,omitempty"`
	// The fewest nodes.
	MinSize *int32 `json:"minSize,omitempty"`
	// The most nodes.
	MaxSize *int32 `json:"maxSize,omitempty"`
	// The size of the disk in GiB, for a group without a launch template.
	DiskSize *int32 `json:"diskSize,omitempty"`
}

// Description is for the schema.
func (LiveValues) Description() string {
	return "What an adopted node group had when it was last read."
}

func (s *nodeGroupState) recordLiveValues(live *types.Nodegroup) {
	if sizes := awsapi.OrZero(live.ScalingConfig); s.keepsLiveValues() {
		s.LiveValues = &LiveValues{
			InstanceTypes: live.InstanceTypes, CapacityType: spec.CapacityType(live.CapacityType),
			MinSize: sizes.MinSize, MaxSize: sizes.MaxSize, DiskSize: live.DiskSize,
		}
	}
}

// lastSeen is the group as state has it.
func (s *nodeGroupState) lastSeen() *types.Nodegroup {
	had := awsapi.OrZero(s.LiveValues)
	group := &types.Nodegroup{
		NodegroupName: &s.Name, AmiType: types.AMITypes(s.AmiType), Subnets: s.SubnetIDs, DiskSize: had.DiskSize,
		InstanceTypes: had.InstanceTypes, CapacityType: types.CapacityTypes(had.CapacityType),
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: had.MinSize, MaxSize: had.MaxSize},
	}
	if s.LaunchTemplateID != "" {
		group.LaunchTemplate = &types.LaunchTemplateSpecification{
			Id: &s.LaunchTemplateID, Version: &s.LaunchTemplateVersion,
		}
	}
	return group
}

// inheritance is its zero value for a group that takes nothing from another.
type inheritance struct {
	from *types.Nodegroup
	// listed is what the program gave the old group. What it has dropped since is not passed on.
	listed nodeGroupArgs
}

// inherit fills in the inputs that no update can change.
func (s *nodeGroupState) inherit(ctx context.Context, op *lifecycle.Op, version string) (in inheritance, _ error) {
	if !s.keepsLiveValues() {
		return in, nil
	}
	if old, inState := op.ReplacedState().(*nodeGroupState); inState && old.ClusterName == s.ClusterName {
		in = inheritance{from: old.lastSeen(), listed: old.nodeGroupArgs}
	}
	refs, _, err := s.succession(op).predecessors(ctx)
	if err == nil && len(refs) > 0 && refs[0].Kind == s.ref().Kind {
		in.from, err = op.AWS.NodeGroup(ctx, s.ClusterName, refs[0].Name)
	}
	if err != nil || in.from == nil {
		return inheritance{}, err
	}
	from, template := in.from, awsapi.OrZero(in.from.LaunchTemplate)
	if s.LaunchTemplateID == aws.ToString(template.Id) {
		s.LaunchTemplateVersion = cmp.Or(s.LaunchTemplateVersion, aws.ToString(template.Version))
	}
	instanceTypes, err := s.inheritInstanceTypes(ctx, op, from)
	if len(s.SubnetIDs) == 0 && !s.SingleSubnet {
		s.SubnetIDs = from.Subnets
	}
	s.CapacityType = cmp.Or(s.CapacityType, spec.CapacityType(from.CapacityType))
	if image := spec.AmiType(from.AmiType); s.AmiType == "" && !s.CustomImage {
		if s.KeepsImage(image, instanceTypes, version) {
			s.AmiType = image
		}
		s.OperatingSystem = cmp.Or(s.OperatingSystem, image.OS())
	}
	return in, err
}

// inheritInstanceTypes gives the old group's. EKS takes them in the group or in its template, and not in both.
// https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html
func (s *nodeGroupState) inheritInstanceTypes(
	ctx context.Context, op *lifecycle.Op, from *types.Nodegroup,
) ([]string, error) {
	typeOf := func(id, version string) ([]string, error) {
		if id == "" {
			return nil, nil
		}
		found, err := op.AWS.LaunchTemplateVersion(ctx, id, cmp.Or(version, "$Default"))
		if name := awsapi.OrZero(found.LaunchTemplateData).InstanceType; name != "" {
			return []string{string(name)}, nil
		}
		return nil, err
	}
	had, template := from.InstanceTypes, awsapi.OrZero(from.LaunchTemplate)
	var err error
	if len(had) == 0 {
		had, err = typeOf(aws.ToString(template.Id), aws.ToString(template.Version))
	}
	if len(s.InstanceTypes) > 0 || !op.Known(prop.InstanceTypes) {
		return had, nil // They only decide whether the image stays.
	} else if err != nil {
		return nil, prop.InstanceTypes.Errorf("is required, since the old group's template cannot be read: %w", err)
	}
	inTemplate, err := typeOf(s.LaunchTemplateID, s.LaunchTemplateVersion)
	if len(inTemplate) == 0 {
		s.InstanceTypes = had
	}
	return had, awsapi.IgnoreGone(err)
}

// createInput passes on labels and taints that the program does not list. They stay somebody else's.
func (in inheritance) createInput(want nodeGroupArgs, size *int32, tags map[string]string) *eks.CreateNodegroupInput {
	if in.from == nil {
		return createGroupInput(want, size, tags)
	}
	want = want.withLiveSettings(in.from)
	labels := map[string]string{}
	maps.Copy(labels, ownership.Without(in.from.Labels, in.listed.Labels))
	maps.Copy(labels, want.Labels)
	taints := ownership.Without(taintEntries(specTaints(in.from.Taints)), taintEntries(in.listed.Taints))
	maps.Copy(taints, taintEntries(want.Taints))
	want.Labels, want.Taints = labels, taintList(taints)
	input := createGroupInput(want, size, tags)
	if want.LaunchTemplateID != "" || in.from.LaunchTemplate != nil {
		return input
	}
	input.DiskSize = in.from.DiskSize
	if ssh := awsapi.OrZero(in.from.RemoteAccess); ssh.Ec2SshKey != nil {
		input.RemoteAccess = &types.RemoteAccessConfig{
			Ec2SshKey: ssh.Ec2SshKey, SourceSecurityGroups: ssh.SourceSecurityGroups,
		}
	}
	return input
}

// warnOfLosses says what is not passed on. Preflight says what goes with a role or a template.
func (in inheritance) warnOfLosses(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) {
	if in.from == nil {
		return
	}
	name, image := *in.from.NodegroupName, spec.AmiType(in.from.AmiType)
	if next := likelyAmiType(ctx, op, want); image.AL2() && next != "" && next != image {
		report.Warn(ctx, "%s: node group %s runs %s, and its replacement will run %s", prop.AmiType, name, image, next)
	}
	warn := func(input prop.Path, live, listed, wanted map[string]string) {
		lost := ownership.Without(ownership.Without(ownership.UserTags(live), listed), wanted)
		if len(lost) > 0 && op.Known(input) {
			report.Warn(ctx, "%s: the replacement of node group %s will lack %s. List here those that it needs",
				input, name, report.JoinFew(slices.Sorted(maps.Keys(lost))))
		}
	}
	warn(prop.Tags, in.from.Tags, in.listed.Tags, want.Tags)
	old := nodeGroupState{nodeGroupArgs: want}
	old.Name = name
	if tags, err := old.readAutoScalingTags(ctx, op, in.from); err == nil { // Not every deployer may read them.
		warn(prop.AutoscalingGroupTags, ownership.Without(tags.Live, tags.Base), in.listed.AutoscalingGroupTags,
			want.AutoscalingGroupTags)
	}
}

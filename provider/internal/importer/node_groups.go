package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (g ManagedGroup) name() string { return aws.ToString(g.NodegroupName) }

func (g SelfManagedGroup) name() string { return g.Group.Name() }

func (a *author) addNodeGroups() {
	managed := slices.DeleteFunc(sortedBy(a.live.NodeGroups, ManagedGroup.name), func(g ManagedGroup) bool {
		return !a.canAdopt(prop.NodeGroups, "The node group "+g.name(), awsapi.NodeGroupStatus(g.Nodegroup))
	})
	selfManaged := slices.DeleteFunc(sortedBy(a.live.SelfManaged, SelfManagedGroup.name),
		func(g SelfManagedGroup) bool { return !a.canAdoptSelfManaged(g) })
	// The two kinds can share a name, and no managed group's has a colon.
	const ofAutoScaling = "asg:"
	var names []string
	for _, g := range managed {
		names = append(names, g.name())
	}
	for _, g := range selfManaged {
		names = append(names, ofAutoScaling+g.name())
	}
	keys := keysFor(names, func(name string) string { return strings.TrimPrefix(name, ofAutoScaling) })
	a.cluster.NodeGroups = map[string]spec.ClusterNodeGroup{}
	for _, g := range managed {
		key := keys[g.name()]
		a.cluster.NodeGroups[key] = spec.ClusterNodeGroup{NodeGroup: a.managedGroup(prop.NodeGroups.Key(key), g)}
	}
	for _, g := range selfManaged {
		key := keys[ofAutoScaling+g.name()]
		a.cluster.NodeGroups[key] = spec.ClusterNodeGroup{NodeGroup: a.selfManagedGroup(prop.NodeGroups.Key(key), g)}
	}
}

// managedGroup names no release: adoption keeps the live one, and an upgrade of the cluster can then move it.
func (a *author) managedGroup(path prop.Path, live ManagedGroup) spec.NodeGroup {
	g := spec.NodeGroup{Adopt: &spec.AdoptByName{Name: live.name()}, NodeRoleArn: aws.ToString(live.NodeRole)}
	g.InstanceTypes, g.SubnetIDs = live.InstanceTypes, sorted(live.Subnets)
	if live.CapacityType != types.CapacityTypesOnDemand {
		g.CapacityType = spec.CapacityType(live.CapacityType)
	}
	size := awsapi.OrZero(live.ScalingConfig)
	g.ScalingConfig = spec.ScalingConfig{MinSize: size.MinSize, MaxSize: size.MaxSize}
	g.Labels, g.Taints = a.labelsOf(path, live.Labels), sortedTaints(asInput[[]spec.Taint](live.Taints))
	g.Tags = a.tagsOf(path, live.Tags)
	// With the type in the template, the program alone does not tell the hardware.
	derived := spec.AL2023.Image(spec.HardwareByName(g.InstanceTypes))
	if image := spec.AmiType(live.AmiType); image.PublishedByEKS() && image != derived {
		g.AmiType = image
	}
	if update := asInput[spec.UpdateConfig](live.UpdateConfig); update.Effective() != g.UpdateConfig.Effective() {
		if g.UpdateConfig = &update; update.UpdateStrategy == "DEFAULT" {
			update.UpdateStrategy = ""
		}
	}
	if repair := asInput[spec.NodeRepairConfig](live.NodeRepairConfig); repair.Enabled {
		g.NodeRepairConfig = &repair
	}
	if pool := asInput[spec.WarmPool](live.WarmPoolConfig); pool.Enabled {
		if g.WarmPool = &pool; aws.ToInt32(pool.MaxGroupPreparedCapacity) < 0 { // It stands for no limit.
			pool.MaxGroupPreparedCapacity = nil
		}
	}
	if template := live.LaunchTemplate; template != nil {
		g.LaunchTemplate = &spec.LaunchTemplateReference{ID: aws.ToString(template.Id)}
		if version := aws.ToString(template.Version); !strings.HasPrefix(version, "$") {
			g.LaunchTemplate.Version = version
		}
	}
	switch version := aws.ToString(live.Version); {
	case spec.AmiType(live.AmiType) == spec.CustomImage:
		a.note(path, imageInTemplate)
	case version != a.cluster.Version:
		g.Version = version
		a.note(path, "The group is behind the cluster. Remove its version to roll it, before the next upgrade.")
	}
	g.AutoscalingGroupTags = a.tagsOf(path, groupTags(live.AutoScalingGroup, false))
	maps.DeleteFunc(g.AutoscalingGroupTags, func(key, _ string) bool { return a.isAutoscalerTagOfEKS(key) })
	a.noteEditsToAutoScalingGroup(path, live.AutoScalingGroup)
	a.noteManagedLaunchSettings(path, live, g)
	a.handOver(handover.NodeGroup, live.NodegroupName, live.Tags)
	a.usesRole(g.NodeRoleArn)
	return g
}

const imageInTemplate = "Its launch template names the image, so an upgrade of the cluster leaves these nodes behind " +
	"until the template has a newer one."

func sortedTaints(taints []spec.Taint) []spec.Taint {
	return sortedBy(taints, func(t spec.Taint) string { return t.Key + " " + string(t.Effect) })
}

// labelsOf leaves out those that a program is refused for, and that new nodes could not have.
func (a *author) labelsOf(path prop.Path, live map[string]string) map[string]string {
	labels := maps.Clone(live)
	for _, key := range slices.Sorted(maps.Keys(live)) {
		one := spec.NodeSettings{Labels: map[string]string{key: live[key]}}
		if live[key] == "" || len(key) > 63 || len(one.Problems())+len(one.KubeletLabelProblems()) > 0 {
			delete(labels, key)
			a.note(path, "It keeps the label %q, which a program cannot give, and a replacement would lack.",
				key+"="+live[key])
		}
	}
	return labels
}

package spec

import "cmp"

// ClusterNodeGroup is an entry of a Cluster's node groups.
type ClusterNodeGroup struct {
	NodeGroup
	// The group's earlier key, which keeps the group and its nodes. It can go after one up. Defaults to none. A change
	// replaces nothing.
	RenamedFrom string `json:"renamedFrom,omitempty" is:"plain" form:"name"`
	// The keys of groups that go first, as canaries. This one changes only once they have rolled or been replaced, and
	// their pods are Ready again within readiness.timeouts.compute. Defaults to none. A change replaces nothing.
	RollAfter []string `json:"rollAfter,omitempty" is:"plain,set"`
}

// NodeGroup is what a Cluster's entry and the NodeGroup component have in common.
type NodeGroup struct {
	// Who runs the instances. In a self-managed group, a change of the instance types, the image, labels or taints
	// rolls the nodes, whatever is said of those inputs. A change replaces the group.
	Type NodeGroupType `json:"type,omitempty" is:"plain" default:"managed"`
	// A group that exists already, to take over as it is. Inputs that are left out then keep their live values, and it
	// keeps its role and launch template until you remove them from the program. Defaults to none. Dropping it changes
	// nothing, and another name is refused.
	Adopt *AdoptByName `json:"adopt,omitempty" is:"plain"`
	SelfManagedSettings
	NodeSettings
	LaunchTemplateSettings
	// The start of the group's name in AWS, before a generated suffix. Defaults to its key, or to a NodeGroup's name.
	// A change renames nothing: it names the group's next replacement.
	NamePrefix string `json:"namePrefix,omitempty" form:"name" max:"54"`
	// Set it to true to add to autoscalingGroupTags what cluster-autoscaler needs to find the group and to scale it
	// from zero: its labels, taints and resources. Defaults to false. It changes in place.
	ClusterAutoscalerTags bool `json:"clusterAutoscalerTags,omitempty"`
	// A Kubernetes version to hold the nodes at while the cluster moves one minor ahead. Defaults to the cluster's.
	// A managed group that is behind cannot be replaced. A change rolls the nodes; a managed group goes down only with
	// allowRollback.
	Version string `json:"version,omitempty" form:"version"`
	// Any text, such as 2027-01. A change rolls the nodes to AWS's newest image, unless theirs is pinned. Its previous
	// value takes them back. Defaults to the cluster's.
	PatchLevel string `json:"patchLevel,omitempty" max:"200"`
	// A launch template of your own, in place of the settings that make one. Defaults to none. Another template
	// replaces the group; another version rolls it.
	LaunchTemplate *LaunchTemplateReference `json:"launchTemplate,omitempty" is:"plain"`
	// Tags for the group, and for its instances, volumes and ENIs. Defaults to none. A change rolls the nodes.
	Tags map[string]string `json:"tags,omitempty" keys:"tag" form:"tagValue" max:"45"`
	// A role of your own for the nodes. Defaults to one made for the group.
	NodeRoleArn string `json:"nodeRoleArn,omitempty" is:"replaces" form:"role"`
	// More permissions for the role that is made for the group. Defaults to none. They change in place.
	Role RolePolicies `json:"role,omitzero"`
}

// Description is for the schema.
func (ClusterNodeGroup) Description() string {
	return "A node group. A replacement starts at the old group's size and is Ready before the old one drains."
}

// NodeSettings is what a component passes on to a ManagedNodeGroup.
type NodeSettings struct {
	// EC2 instance types of one architecture and kind of accelerator. Defaults to t3.medium.
	InstanceTypes []string `json:"instanceTypes,omitempty" is:"set,replaces" max:"20"`
	// How the instances are bought.
	CapacityType CapacityType `json:"capacityType,omitempty" is:"replaces" default:"ON_DEMAND"`
	// Subnets for the nodes. Defaults to the cluster's private subnets at creation, or all of them if none is private.
	SubnetIDs []string `json:"subnetIds,omitempty" is:"set,replaces,computed" form:"subnet" min:"1" max:"64"`
	// The group's size. It changes in place. Defaults to one node, and at most two.
	ScalingConfig ScalingConfig `json:"scalingConfig,omitzero"`
	// Kubernetes labels for the nodes. No value is empty. Defaults to none. They change in place; with amiId, removing
	// one rolls the nodes.
	Labels map[string]string `json:"labels,omitempty" is:"shared" keys:"nodeLabel" form:"nodeLabelValue" max:"100"`
	// Kubernetes taints for the nodes. Defaults to none. They change in place; with amiId, removing one rolls the
	// nodes.
	Taints []Taint `json:"taints,omitempty" is:"set,shared" max:"50"`
	// The nodes' operating system. Defaults to that of amiType, or else AL2023.
	OperatingSystem OperatingSystem `json:"operatingSystem,omitempty" is:"replaces"`
	// The image. Defaults to the one that fits the operating system and the instance types: x86 or ARM, with or without
	// NVIDIA or Neuron.
	AmiType AmiType `json:"amiType,omitempty" is:"replaces,computed"`
	// The image's release, such as 1.34.3-20260120, 1.52.0-b7ac6e1a for Bottlerocket or 1.34-2026.01.22 for Windows, or
	// latest to follow AWS on every run. Defaults to the newest, and then moves only with patchLevel or the Kubernetes
	// version. A change rolls the nodes.
	ReleaseVersion string `json:"releaseVersion,omitempty" is:"computed,volatile" max:"100"`
	// How many nodes a roll takes at once. Defaults to one. It changes in place.
	UpdateConfig *UpdateConfig `json:"updateConfig,omitempty"`
	// Whether EKS replaces unhealthy nodes, which it does for a managed group only. Defaults to off. It changes in
	// place.
	NodeRepairConfig *NodeRepairConfig `json:"nodeRepairConfig,omitempty"`
	// Instances that have booted ahead, for the group to scale out with. Defaults to none. It changes in place.
	WarmPool *WarmPool `json:"warmPool,omitempty"`
	// Tags for the group's Auto Scaling group, which do not reach its instances. Defaults to none. They change in
	// place.
	AutoscalingGroupTags map[string]string `json:"autoscalingGroupTags,omitempty" is:"shared" keys:"tag" form:"tagValue" max:"45"`
	// Set it to true to let a roll break PodDisruptionBudgets. Defaults to false. A change rolls no node.
	ForceUpdateVersion bool `json:"forceUpdateVersion,omitempty"`
	// Set it to true to delete the pods when the group goes or scales in, past their PodDisruptionBudgets and with
	// nowhere to go. Deploy it before you drop the group. Defaults to false. A change replaces nothing.
	ForceDelete bool `json:"forceDelete,omitempty"`
	// Set it to false to have a sick group give a warning, and not fail the run. A change replaces nothing.
	GatesReadiness *bool `json:"gatesReadiness,omitempty" default:"true"`
}

// OS fills in the default.
func (n NodeSettings) OS() OperatingSystem { return cmp.Or(n.OperatingSystem, n.AmiType.OS(), AL2023) }

// LaunchTemplateReference names a version of a launch template.
type LaunchTemplateReference struct {
	// The template's id. A change replaces the group.
	ID string `json:"id" form:"template"`
	// The version's number. Defaults to the template's default version at creation. A change rolls the nodes.
	Version string `json:"version,omitempty" form:"number"`
}

// Description is for the schema.
func (LaunchTemplateReference) Description() string {
	return "A version of a launch template of your own."
}

// UpdateConfig limits a roll.
type UpdateConfig struct {
	// How many nodes at once. Defaults to 1, unless a percentage is given. It changes in place.
	MaxUnavailable int32 `json:"maxUnavailable,omitempty" min:"1" max:"100"`
	// What share of the nodes at once. Defaults to none. It changes in place.
	MaxUnavailablePercentage int32 `json:"maxUnavailablePercentage,omitempty" min:"1" max:"100"`
	// Whether new nodes start before old ones go. It changes in place.
	UpdateStrategy UpdateStrategy `json:"updateStrategy,omitempty" default:"DEFAULT"`
}

// Description is for the schema.
func (UpdateConfig) Description() string { return "How a roll replaces a group's nodes." }

// Effective fills in the defaults, also for nil.
func (u *UpdateConfig) Effective() UpdateConfig {
	all := *cmp.Or(u, &UpdateConfig{})
	all.UpdateStrategy = cmp.Or(all.UpdateStrategy, "DEFAULT")
	if all.MaxUnavailablePercentage == 0 {
		all.MaxUnavailable = max(all.MaxUnavailable, 1)
	}
	return all
}

// UpdateStrategy is the order of a roll.
type UpdateStrategy string

// Values is for the schema.
func (UpdateStrategy) Values() []string { return []string{"DEFAULT", "MINIMAL"} }

// Description is for the schema.
func (UpdateStrategy) Description() string {
	return "DEFAULT launches new nodes first. MINIMAL ends old ones first, for scarce instance types."
}

// ScalingConfig is a node group's size.
type ScalingConfig struct {
	// The fewest nodes. This many must be Ready for the group to count as ready. Defaults to 1, or less if desiredSize
	// is. It changes in place.
	MinSize *int32 `json:"minSize,omitempty" min:"0" max:"5000"`
	// The most nodes. Defaults to 2, or more if minSize or desiredSize is. It changes in place.
	MaxSize *int32 `json:"maxSize,omitempty" min:"1" max:"5000"`
	// How many nodes to start with; after that the size is the autoscaler's. Defaults to minSize.
	InitialSize *int32 `json:"initialSize,omitempty" is:"initial" min:"0" max:"5000"`
	// A size to enforce, for a group with no autoscaler. By default the live size is kept, within the bounds. It
	// changes in place.
	DesiredSize *int32 `json:"desiredSize,omitempty" min:"0" max:"5000"`
}

// Description is for the schema.
func (ScalingConfig) Description() string { return "The size of a node group." }

// Bounds fills in the defaults of minSize and maxSize.
func (s ScalingConfig) Bounds() (least, most int32) {
	least, most = 1, 2
	for _, size := range []*int32{s.MinSize, s.DesiredSize} {
		if size != nil {
			least = min(least, *size)
			most = max(most, *size)
		}
	}
	if s.MinSize != nil {
		least = *s.MinSize
	}
	if s.MaxSize != nil {
		most = *s.MaxSize
	}
	return least, most
}

// Size is how many nodes the group should have, given how many it has or its predecessor had. live is nil for neither.
func (s ScalingConfig) Size(live *int32) int32 {
	least, most := s.Bounds()
	for _, size := range []*int32{s.DesiredSize, live, s.InitialSize} {
		if size != nil {
			return min(max(*size, least), most)
		}
	}
	return least
}

// Taint is a Kubernetes taint.
type Taint struct {
	// The taint's key. It changes in place.
	Key string `json:"key" form:"label" max:"63"`
	// The taint's value. Defaults to none. It changes in place.
	Value string `json:"value,omitempty" form:"labelValue"`
	// What the taint does to pods that do not tolerate it. It changes in place.
	Effect TaintEffect `json:"effect"`
}

// Description is for the schema.
func (Taint) Description() string { return "A Kubernetes taint on a group's nodes." }

// TaintEffect is spelt as EKS spells it.
type TaintEffect string

// Values is for the schema.
func (TaintEffect) Values() []string {
	return []string{"NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"}
}

// Description is for the schema.
func (TaintEffect) Description() string { return "What a taint does to pods that do not tolerate it." }

// CapacityType is how instances are bought.
type CapacityType string

// Values is for the schema.
func (CapacityType) Values() []string { return []string{"ON_DEMAND", "SPOT", "CAPACITY_BLOCK"} }

// Description is for the schema.
func (CapacityType) Description() string { return "How a node group's instances are bought." }

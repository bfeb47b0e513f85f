package spec

import (
	"cmp"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// NodeGroupType says who runs a group's instances.
type NodeGroupType string

// SelfManaged groups are Auto Scaling groups that EKS knows nothing of.
const SelfManaged NodeGroupType = "selfManaged"

// Values is for the schema.
func (NodeGroupType) Values() []string { return []string{"managed", "selfManaged"} }

// Description is for the schema.
func (NodeGroupType) Description() string {
	return "`managed` is an EKS managed node group. " +
		"`selfManaged` is an Auto Scaling group, which this provider rolls and drains."
}

// OnDemand is the default.
const OnDemand CapacityType = "ON_DEMAND"

// Spot instances are spare capacity that EC2 may take back.
const Spot CapacityType = "SPOT"

// SelfManagedSettings is what only a self-managed group has.
type SelfManagedSettings struct {
	// For a self-managed group with capacityType SPOT: how many of its instances are On-Demand, and where the others
	// come from. By default all are Spot. A change replaces the group.
	MixedInstances *MixedInstances `json:"mixedInstances,omitempty" is:"replaces"`
	// Set it to true to let a zonal shift keep a self-managed group from launching, and from replacing instances, in an
	// impaired zone. Defaults to false. It changes in place.
	ZonalShift bool `json:"zonalShift,omitempty"`
}

// MixedInstances divides a group between On-Demand and Spot. A change replaces the group, since Auto Scaling would
// otherwise terminate instances undrained to reach the new shares.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_UpdateAutoScalingGroup.html
type MixedInstances struct {
	// How many instances are On-Demand before any is Spot. Defaults to 0. A change replaces the group.
	OnDemandBase int32 `json:"onDemandBase,omitempty" min:"0" max:"5000"`
	// What share of the instances beyond onDemandBase is On-Demand. Defaults to 0. A change replaces the group.
	OnDemandPercentage int32 `json:"onDemandPercentage,omitempty" min:"0" max:"99"`
	// How Spot pools are chosen. A change replaces the group.
	SpotAllocationStrategy SpotStrategy `json:"spotAllocationStrategy,omitempty" default:"price-capacity-optimized"`
}

// Description is for the schema.
func (MixedInstances) Description() string {
	return "How a self-managed group is divided between On-Demand and Spot instances."
}

// Effective fills in the defaults, also for nil.
func (m *MixedInstances) Effective() MixedInstances {
	all := *cmp.Or(m, &MixedInstances{})
	all.SpotAllocationStrategy = cmp.Or(all.SpotAllocationStrategy, "price-capacity-optimized")
	return all
}

// SpotStrategy is spelt as Auto Scaling spells it.
type SpotStrategy string

// Values is for the schema.
func (SpotStrategy) Values() []string {
	return []string{"price-capacity-optimized", "capacity-optimized", "capacity-optimized-prioritized", "lowest-price"}
}

// Description is for the schema.
func (SpotStrategy) Description() string {
	return "How Auto Scaling chooses among Spot pools. `capacity-optimized-prioritized` goes by the order that " +
		"instanceTypes had when it last gained or lost a type."
}

// ProblemsWith are the settings that do not fit the rest of a self-managed group's.
func (s SelfManagedSettings) ProblemsWith(n NodeSettings) (problems prop.Problems) {
	if s.MixedInstances != nil && n.CapacityType != Spot {
		problems.Add(prop.MixedInstances, "says how much of a Spot group is On-Demand. Set capacityType to SPOT")
	}
	if n.WarmPool.Effective().ReuseOnScaleIn {
		problems.Add(prop.WarmPool.Field(prop.ReuseOnScaleIn), "a self-managed node would come back from the pool "+
			"as it was drained, cordoned and on its old image. Remove it")
	}
	return problems
}

// NodeEntryType is the type of access entry that lets in nodes of this system.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func (os OperatingSystem) NodeEntryType() AccessEntryType {
	if os == Windows {
		return "EC2_WINDOWS"
	}
	return "EC2_LINUX"
}

// IsSelfManaged fills in the default of type.
func (g NodeGroup) IsSelfManaged() bool { return g.Type == SelfManaged }

// TypeProblems are the inputs that only a group of the other type takes.
func (g NodeGroup) TypeProblems() (problems prop.Problems) {
	only := func(takes NodeGroupType, path prop.Path, given bool) {
		if given && takes != cmp.Or(g.Type, "managed") {
			problems.Add(path, "applies only to a group of type %s. Remove it, or change type", takes)
		}
	}
	only(SelfManaged, prop.MixedInstances, g.MixedInstances != nil)
	only(SelfManaged, prop.ZonalShift, g.ZonalShift)
	only("managed", prop.NodeRepairConfig, g.NodeRepairConfig.IsEnabled())
	return problems
}

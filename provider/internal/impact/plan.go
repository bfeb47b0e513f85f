// Package impact says, in a few lines for a whole cluster, what an update will do to its nodes and pods. Resources note
// causes in a Plan. Report then looks at the cluster once, and pure functions count, estimate and word the result.
package impact

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
)

// Plan is what the resources of one cluster have noted in a preview.
type Plan struct {
	Versions []VersionChange
	Compute  []ComputeChange
	Addons   []AddonChange
	Steps    []Step
	// Adoptions are filled in for one summary.
	Adoptions Adoptions
	// Owners says whose summary an entry belongs in.
	Owners map[Subject]Owner
}

// VersionChange is a move of the control plane or an add-on. To is empty while it is not known.
type VersionChange struct {
	// Addon is empty for the control plane.
	Addon, From, To string
}

// Action is what happens to the nodes of a group, or the pods of a profile.
type Action int

// The actions, from the mildest.
const (
	ScaleIn Action = iota + 1
	Evict
	Roll
	Replace
	Remove
)

// ComputeChange is one cause for which pods leave a group or a profile. One group can have several.
type ComputeChange struct {
	Ref    compute.Ref
	Action Action
	// Reasons are short, such as "image 1.33.5-20260107 to 1.33.5-20260120".
	Reasons []string
	// After has the names in AWS of the groups that roll first, beyond those of its Owner's RollAfter.
	After []string
	// Maybe is for a cause that depends on a value which is not known yet.
	Maybe bool
	// Instances are the only ones that go, where they are known. Otherwise ScaleIn takes any Count nodes, and the other
	// actions take all.
	Instances []string
	Count     int
	// Taints are those that Evict adds.
	Taints []corev1.Taint
}

// AddonChange restarts the pods of an add-on, or removes them.
type AddonChange struct {
	Addon   string
	Removed bool
	Reasons []string
	Maybe   bool
}

// Step is any other work that a reviewer should know of, in one short line.
type Step struct {
	Text     string
	Duration time.Duration
}

// WithoutRemovals is the plan of a component whose children are retained when the program drops them.
func (p Plan) WithoutRemovals() Plan {
	p.Addons = slices.DeleteFunc(slices.Clone(p.Addons), func(change AddonChange) bool { return change.Removed })
	p.Compute = slices.DeleteFunc(slices.Clone(p.Compute), func(change ComputeChange) bool {
		return change.Action == Remove && !isOfAutoMode(change.Ref)
	})
	return p
}

func (p Plan) movesControlPlane() bool {
	return slices.ContainsFunc(p.Versions, func(version VersionChange) bool { return version.Addon == "" })
}

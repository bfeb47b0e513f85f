// Package fate answers one question: is this cluster going? A Delete is not told why it was called, so everything that
// would harm a living cluster asks here first. No other code guesses.
package fate

// Fate is what becomes of a cluster in this run.
type Fate int

// The fates. Doubt means Stays.
const (
	Stays Fate = iota
	Going
	Gone
)

func (f Fate) String() string { return [...]string{"stays", "going", "gone"}[f] }

// Evidence is all that is known. Its zero value is a cluster that stays.
type Evidence struct {
	AWS
	Engine  Engine
	Command Command
	Asker   Asker
}

// AWS is what the cluster's status and marks say.
type AWS struct {
	// Absent is true once several reads have found no such cluster, or a later one of the same name.
	Absent bool
	// Deleting is true once EKS has accepted its deletion.
	Deleting bool
	// Protected is its deletion protection.
	Protected bool
	// Held says that this stack made or adopted it.
	Held bool
	// TeardownBegun says that this stack's TeardownGuard was deleted, and that no `up` has finished since.
	TeardownBegun bool
	// OthersCompute says that it may have a node group or a Fargate profile that the stack does not hold. Its guard,
	// which is deleted later than a Workload or a Part, would then refuse the destroy.
	OthersCompute bool
	Retention     Retention
}

// Retention is whether a destroy of its stack leaves the cluster, as its last `up` recorded it.
type Retention int

// The retentions.
const (
	// RetentionUnknown is for a ControlPlane outside a Cluster: Pulumi does not tell a resource its own options.
	RetentionUnknown Retention = iota
	Retained
	NotRetained
)

// Engine is what the engine has asked of this provider in this run, about this cluster. A Cluster's last three
// children are deleted in the order TeardownGuard, StaySignal, Barrier ready. The engine skips the Delete of the
// StaySignal if, and only if, it is deleting the control plane too.
type Engine struct {
	// Declared says that the program still has the control plane.
	Declared bool
	// GuardDeleted says that a TeardownGuard which came after a StaySignal was deleted, and not replaced.
	GuardDeleted bool
	// StaySignalled says that the Delete of the StaySignal was called.
	StaySignalled bool
	// ReadyBarrierDeleted shows that the StaySignal has had its turn.
	ReadyBarrierDeleted bool
}

// Asker is the resource whose Delete asks.
type Asker int

// The askers, from the least to the most that their deletion shows.
const (
	// Workload resources, such as a Namespace, are deleted before the cluster, whether or not it follows.
	Workload Asker = iota
	// Part resources, such as a node group or a Manifest, make up a cluster, and are declared outside a Cluster.
	Part
	// Child resources are a Cluster's own. Its retainOnDelete and protect would have reached them.
	Child
)

// Decide is the one answer.
func Decide(e Evidence) Fate {
	switch {
	case e.Absent:
		return Gone
	case e.Deleting:
		return Going
	case e.Protected, e.Engine.StaySignalled, e.Engine.Declared:
		return Stays
	case e.Engine.GuardDeleted && e.Engine.ReadyBarrierDeleted:
		return Going
	case !e.Held || e.Command.Narrowed:
		return Stays
	case e.Command.Verb == Destroy && e.goesWithStack():
		return Going
	case e.Command.Verb == Up && e.Asker == Child && e.TeardownBegun:
		return Going // An earlier run dropped the Cluster from the program, and did not finish.
	}
	return Stays
}

func (e Evidence) goesWithStack() bool {
	switch {
	case e.Asker == Child:
		return true
	case e.OthersCompute && !e.TeardownBegun:
		return false
	case e.Asker == Part:
		return e.Retention != Retained
	}
	return e.Retention == NotRetained
}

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
	ClusterFacts
	Engine     EngineCalls
	Command    Command
	CallerKind CallerKind
}

// ClusterFacts is what the cluster's status and tags say.
type ClusterFacts struct {
	// Absent is true once several reads have found no such cluster, or a later one of the same name.
	Absent bool
	// Deleting is true once EKS has accepted its deletion.
	Deleting bool
	// Protected is its deletion protection.
	Protected bool
	// OwnedByStack says that this stack owns it: it made the cluster, or adopted it.
	OwnedByStack bool
	// BeingAdopted says that the update which began to adopt it has never succeeded. The stack then lets go of it.
	BeingAdopted bool
	// TeardownBegun says that this stack's TeardownGuard was deleted, and that no `up` has finished since.
	TeardownBegun bool
	// HasForeignCompute says that it may have a node group or a Fargate profile that the stack does not have. Its
	// TeardownGuard, which is deleted later than a UserWorkload or a StandaloneResource, would then refuse the destroy.
	HasForeignCompute bool
	Retention         Retention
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

// EngineCalls is what the engine has asked of this provider in this run, about this cluster. A Cluster's last three
// children are deleted in the order TeardownGuard, StaySignal, Barrier ready. The engine skips the Delete of the
// StaySignal if, and only if, it is deleting the control plane too.
type EngineCalls struct {
	// ControlPlaneInProgram says that the program still has the control plane.
	ControlPlaneInProgram bool
	// GuardDeleted says that a TeardownGuard which came after a StaySignal was deleted, and not replaced.
	GuardDeleted bool
	// StaySignalDeleted says that the Delete of the StaySignal was called.
	StaySignalDeleted bool
	// ReadyBarrierDeleted shows that the StaySignal has had its turn.
	ReadyBarrierDeleted bool
}

// CallerKind is the resource whose Delete asks.
type CallerKind int

// The kinds of caller, from the least to the most that their deletion shows.
const (
	// UserWorkload, such as a Namespace, is deleted before the cluster, whether or not it follows.
	UserWorkload CallerKind = iota
	// StandaloneResource is part of a cluster, such as a node group or a Manifest, that is declared outside a Cluster.
	StandaloneResource
	// ClusterChild is a Cluster's own. The Cluster's retainOnDelete and protect would have reached it.
	ClusterChild
)

// Decide says what becomes of the cluster. The cases run from the strongest evidence to the weakest.
func Decide(e Evidence) Fate {
	switch {
	case e.Absent:
		return Gone
	case e.Deleting:
		return Going
	case e.Protected, e.BeingAdopted, e.Engine.StaySignalDeleted, e.Engine.ControlPlaneInProgram:
		return Stays
	case e.Engine.GuardDeleted && e.Engine.ReadyBarrierDeleted:
		return Going
	case !e.OwnedByStack || e.Command.Targeted:
		return Stays
	case e.Command.Verb == Destroy && e.goesWithStack():
		return Going
	case e.Command.Verb == Up && e.CallerKind == ClusterChild && e.TeardownBegun:
		return Going // An earlier run dropped the Cluster from the program, and did not finish.
	}
	return Stays
}

func (e Evidence) goesWithStack() bool {
	switch {
	case e.CallerKind == ClusterChild:
		return true
	case e.HasForeignCompute && !e.TeardownBegun:
		return false
	case e.CallerKind == StandaloneResource:
		return e.Retention != Retained
	}
	return e.Retention == NotRetained
}

// Package runstate holds what resources tell each other during one preview, update, refresh or destroy. The engine
// tells no resource of another.
package runstate

import (
	"context"
	"sync"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Adoptable names an object that only one resource can adopt. Cluster is empty for one that is named within the region.
type Adoptable struct{ Cluster, Kind, Name string }

// State is made once for a run, and reaches every resource as Op.Run. Its zero value is ready to use.
type State struct {
	// Claims has the claim that the run has put on an object, by the object's TaggingID. AWS may not show the tag yet
	// when the entry of state that had the object before is deleted.
	Claims Map[string, string]
	// GuardClaims has the same for TeardownGuards, by cluster identifier.
	GuardClaims Map[string, string]
	// FinishedAdoptions has, likewise, the objects from which the run has taken the AdoptingTag.
	FinishedAdoptions Map[string, bool]
	// Adopters has the URN of the first resource that is to adopt an object.
	Adopters Map[Adoptable, string]
	// Adopted has, by a resource's id, whether it holds an object that this run or an earlier one adopted.
	Adopted Map[string, bool]

	// RolePolicies and AccessPolicies have the inputs of the roles and access entries that the run has created, by id.
	// A replacement that keeps the object is not told what its predecessor granted, so the predecessor's Delete revokes
	// what these lack.
	RolePolicies   Map[string, spec.RolePolicies]
	AccessPolicies Map[string, map[string]spec.AccessPolicy]

	// Associations has the Pod Identity associations that the program asks for.
	Associations Map[ServiceAccount, Association]
	// CNIRevocations has, by cluster name, what takes the CNI's permissions from the nodes' roles once it has its own.
	CNIRevocations Map[string, []func(context.Context) error]
	// ClusterConstructs has, by the name that a Cluster component is given, what closes when its Construct ends.
	ClusterConstructs Map[string, <-chan struct{}]
	// WithoutVpcCni has, by name, the Cluster components whose pod network is another.
	WithoutVpcCni Map[string, bool]

	// KarpenterNodeSecurityGroup has that output as it will be, by the URN of a Preflight that is in state.
	KarpenterNodeSecurityGroup Map[string, bool]
	// GoneClusters has the clusters that a destroy has found gone in several reads, by name and identifier.
	GoneClusters Map[[2]string, bool]
	// EngineCalls has what the engine has asked for, by cluster identifier. It is evidence for package fate.
	EngineCalls Map[string, fate.EngineCalls]

	// NewGroupRoles has, by cluster name, the roles of the managed groups that a preview has seen to be made.
	NewGroupRoles Map[string, []string]
	// ComputeChanges are by cluster name.
	ComputeChanges Map[string, compute.Change]
	// Departures are by cluster identifier. DepartureLocks, likewise, are held while one Delete acts for others.
	Departures     Map[string, Departure]
	DepartureLocks Locks
	// PredecessorNames has, by URN, the names of the compute that a new resource would replace. An imported
	// object's name does not show that.
	PredecessorNames Map[string, []string]
	// PredecessorImages has, by URN, the image of the managed group in state, for the one that replaces it.
	PredecessorImages Map[string, GroupImage]
	// NodeImages has the image that each group is to have, by the group's name in Pulumi.
	NodeImages Map[string, spec.ImageRecord]
	// VersionEdits has, by the name of a component in state, whether its program has edited a Kubernetes version.
	VersionEdits Map[string, bool]
	// PatchLevels has, likewise, the patches that it has had, this run's included.
	PatchLevels Map[string, spec.PatchLevelHistory]
	// NextClusterVersions has, by cluster name, the Kubernetes version that a preview has seen the program ask for.
	NextClusterVersions Map[string, string]
	// ForceDelete has that input by URN. It holds for what the resource replaces too, whose state can no longer change.
	ForceDelete Map[string, bool]
	// RollOrders are by a group's name in Pulumi, for a Cluster that has rollAfter and is past its first create.
	RollOrders Map[string, RollOrder]
	// KeptProfiles has the ARNs of the Fargate profiles that the program is known to keep.
	KeptProfiles Map[string, bool]

	// Impacts has, by cluster name, what a preview has found to move versions, nodes or pods.
	Impacts Map[string, impact.Plan]
	// Upgrades has, by name, the clusters whose Kubernetes version a preview has seen to change.
	Upgrades Map[string, bool]
	// Rollbacks has, by cluster name, the version that the program asks to go back to. ClustersAhead has the clusters
	// that run a higher version than a program which does not ask that. A ControlPlane's Diff fills in both.
	Rollbacks     Map[string, string]
	ClustersAhead Map[string, bool]
	// Manifests has what the program's manifests list, and what they have dropped.
	Manifests manifest.Program

	// FargateLocks are by cluster identifier. dependsOn cannot keep all deletes apart: in an update, profiles that were
	// never neighbours in the chain go in the same wave.
	FargateLocks Locks
	// AddonLocks are by the add-on's id, for changes of its associations by other resources.
	AddonLocks Locks
	// ServiceLinkedRoleLocks are by the name of a role that EKS makes on first use.
	ServiceLinkedRoleLocks Locks
	// ManifestLocks are by the kind and name of a Kubernetes object.
	ManifestLocks Locks
	// AccessRepair keeps node groups that share a role from repairing its access entry at once.
	AccessRepair sync.Mutex
}

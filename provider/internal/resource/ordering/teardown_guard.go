package ordering

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// TeardownGuard is the first of a cluster's resources to be deleted.
var TeardownGuard = lifecycle.Custom[guardArgs, guardState](lifecycle.Info{
	Name: "TeardownGuard", Timeout: 2 * time.Hour,
	Description: "A delete-ordering hook, to be made last. Its Delete refuses a destroy that could not finish, " +
		"before anything of the cluster is removed, and then tags the cluster as being torn down. " +
		"Its Create clears the tag.",
}, guard{})

type guard struct{}

type guardArgs struct {
	incluster.ClusterRef
	// The names of node groups and Fargate profiles that the destroy will delete, beyond those that this stack made.
	// Defaults to none. A change replaces nothing.
	Compute []string `json:"compute,omitempty" is:"set,relayed"`
	// Those of compute that have forceDelete, for what a preview says of their pods. Defaults to none. A change
	// replaces nothing.
	ForceDeleted []string `json:"forceDeleted,omitempty" is:"set,relayed"`
	// The names of capabilities that the destroy will delete, beyond those that this stack made. Defaults to none. A
	// change replaces nothing.
	Capabilities []string `json:"capabilities,omitempty" is:"set,relayed"`
	// Set it to true if the guard depends on a StaySignal. Defaults to false. A change replaces nothing.
	AfterStaySignal bool `json:"afterStaySignal,omitempty"`
	// The settings that the Sweep has, by which the guard judges what it would meet. Each setting has a default. A
	// change replaces nothing.
	Teardown spec.ClusterTeardown `json:"teardown,omitzero" is:"relayed"`
}

type guardState struct {
	guardArgs
	lifecycle.CommonState
	// Whether the cluster was adopted.
	ClusterAdopted bool `json:"clusterAdopted,omitempty"`
	// Those of compute that were adopted.
	AdoptedCompute []string `json:"adoptedCompute,omitempty" is:"volatile" holds:"compute"`
}

func (g guard) Create(ctx context.Context, op *lifecycle.Op, s *guardState) error {
	op.SetID(s.ClusterName)
	err := g.Update(ctx, op, s, s.guardArgs)
	op.Run.GuardClaims.Set(s.ClusterIdentifier, s.Claim) // The update has filled in which cluster it is.
	return err
}

func (guard) Update(ctx context.Context, op *lifecycle.Op, s *guardState, want guardArgs) error {
	s.recordAdoptions(op, want)
	cluster, err := s.ReadCluster(ctx, op)
	if err == nil && (cluster.Tags[ownership.GuardTag] != s.Claim || cluster.Tags[ownership.TeardownTag] != "") {
		set := ownership.Tags{ownership.GuardTag: s.Claim}
		err = op.AWS.TagEKS(ctx, *cluster.Arn, set, []string{ownership.TeardownTag})
	}
	if err != nil || !op.ChildOf("Cluster") {
		return err
	}
	if err := op.FinishAdoptions(ctx); err != nil {
		return err
	}
	if err := s.removeOrphanCapabilities(ctx, op, want); err != nil {
		return err
	}
	return s.removeOrphansAndNoteDropped(ctx, op, want)
}

func (guard) Read(ctx context.Context, op *lifecycle.Op, s *guardState) error {
	_, err := s.ReadCluster(ctx, op)
	return err
}

// NeedsRecreate is true after a Delete that tagged the cluster and was then killed.
func (guard) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *guardState) (bool, error) {
	cluster, err := s.ReadCluster(ctx, op)
	return err == nil && cluster.Tags[ownership.TeardownTag] != "", awsapi.IgnoreGone(err)
}

func (guard) Delete(ctx context.Context, op *lifecycle.Op, s *guardState) error {
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		taggedClaim := cluster.Tags[ownership.GuardTag]
		// If a replacement has taken over, this is no destroy.
		replaced := owned.OwnedByNewerResource(&op.Run.GuardClaims, s.ClusterIdentifier, s.Claim, taggedClaim)
		letGo := s.ClusterAdopted && ownership.HolderOf(cluster.Tags).Claim == "" // Then nothing is torn down.
		if replaced || letGo || awsapi.ClusterStatus(cluster).DeletionBegun() {
			return nil
		}
		if taggedClaim == s.Claim && op.ChildOf("Cluster") {
			op.AddFormatOneStackID(cluster.Tags)
		}
		settings, err := op.TeardownSettings(s.Teardown)
		if err != nil {
			return err
		}
		if err := s.checkAdoptedComputeIsClaimed(ctx, op); err != nil {
			return err
		}
		blockers, err := sweep.CapabilityBlockers(ctx, op.AWS, s.ClusterName, op.Stack(), s.Capabilities)
		if err == nil {
			err = sweep.CheckDestroyable(ctx, op.AWS, cluster, op.Stack(), s.Compute, settings, blockers...)
		}
		if err != nil {
			return err
		}
		warnOfHybridNodes(ctx, op, cluster, settings)
		op.Run.Departures.Update(s.ClusterIdentifier, func(d *runstate.Departure) { d.InState = s.Compute })
		op.Run.EngineCalls.Update(s.ClusterIdentifier, func(e *fate.EngineCalls) { e.GuardDeleted = s.AfterStaySignal })
		return op.AWS.TagEKS(ctx, *cluster.Arn, map[string]string{ownership.TeardownTag: op.Stack().NameAtID()}, nil)
	})
}

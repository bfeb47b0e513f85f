// Package ordering holds the resources that make nothing, and act by their place in the order: preflight, the barriers
// and the hooks of a destroy.
package ordering

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Barrier holds back what depends on it until a stage is reached.
var Barrier = lifecycle.Custom[barrierArgs, barrierState](lifecycle.Info{
	Name: "Barrier", DeleteIsHarmless: true, Timeout: 24 * time.Hour,
	Description: "Holds back what depends on it until a cluster has reached a stage. It checks again when an input " +
		"changes, and one that failed is checked on every `up` until it is met. Deleting it does nothing.",
}, barrier{})

type barrier struct{}

// BarrierStage is what a barrier waits for.
type BarrierStage string

// The stages, in order.
const (
	StageAPI           BarrierStage = "api"
	StageBeforeCompute BarrierStage = "before-compute"
	StageCompute       BarrierStage = "compute"
	StageReady         BarrierStage = "ready"
)

// Values is for the schema.
func (BarrierStage) Values() []string { return []string{"api", "before-compute", "compute", "ready"} }

// Description is for the schema.
func (BarrierStage) Description() string {
	return "`api`: the API server answers authenticated calls steadily. " +
		"`before-compute`: the add-ons are ACTIVE. " +
		"`compute`: the profiles are ACTIVE, the API server answers again, " +
		"and each group has its minimum of Ready nodes. " +
		"`ready`: the add-ons are ACTIVE and, if coredns is among them, it has a ready endpoint. " +
		"At every stage, the objects are ready."
}

type barrierArgs struct {
	incluster.ClusterRef
	// What to wait for. A change makes the barrier check again.
	Stage BarrierStage `json:"stage"`
	// The names of the managed node groups to wait for. Defaults to none. A change makes the barrier check again.
	NodeGroups []string `json:"nodeGroups,omitempty" is:"set,relayed"`
	// The names of the self-managed node groups to wait for. Defaults to none. A change makes the barrier check again.
	SelfManagedNodeGroups []string `json:"selfManagedNodeGroups,omitempty" is:"set,relayed"`
	// The names of the Fargate profiles to wait for. Defaults to none. A change makes the barrier check again.
	FargateProfiles []string `json:"fargateProfiles,omitempty" is:"set,relayed"`
	// The names of the add-ons to wait for. Defaults to none. A change makes the barrier check again.
	Addons []string `json:"addons,omitempty" is:"set,relayed"`
	// The Kubernetes objects to wait for, such as a Manifest's applied output. Defaults to none. A change makes the
	// barrier check again.
	Objects []manifest.ObjectReference `json:"objects,omitempty" is:"set,documents,relayed"`
	// Values, such as other resources' revision outputs, whose change makes the barrier check again. Defaults to none.
	Guards []string `json:"guards,omitempty" is:"set,relayed"`
	spec.ReadinessPolicy
	// How long each check may take. A change makes the barrier check again.
	Timeout string `json:"timeout,omitempty" form:"duration" default:"10m"`
}

type barrierState struct {
	barrierArgs
	lifecycle.CommonState
	// Whether the barrier has ever been met.
	Met bool `json:"met"`
}

// A barrier that only warns should not hold an update up for long either.
const warnOnlyTimeout = time.Minute

func (b barrier) Create(ctx context.Context, op *lifecycle.Op, s *barrierState) error {
	op.SetID(string(s.Stage))
	return b.Update(ctx, op, s, s.barrierArgs)
}

func (barrier) Update(ctx context.Context, op *lifecycle.Op, s *barrierState, want barrierArgs) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	checker := &readiness.Checker{AWS: op.AWS, Cluster: cluster, Evidence: want.Evidence}
	checker.Timeout, _ = time.ParseDuration(want.Timeout) // Check has seen to it.
	warnOnly := s.Met && want.OnUpdate == spec.OnUpdateWarn
	if warnOnly {
		checker.Timeout = min(checker.Timeout, warnOnlyTimeout)
	}
	if err = s.check(ctx, op, checker, want); err != nil && (!warnOnly || errors.Is(err, context.Canceled)) {
		return err
	} else if err != nil {
		report.Warn(ctx, "going on, since readiness.onUpdate is warn: %v", err)
	}
	if s.Met = true; op.ChildOf("NodeGroup") {
		return op.FinishAdoptions(ctx)
	}
	return nil
}

func (s *barrierState) check(
	ctx context.Context, op *lifecycle.Op, checker *readiness.Checker, want barrierArgs,
) error {
	if err := checker.AwaitCompute(ctx, compute.FargateProfile{}, want.FargateProfiles); err != nil {
		return err
	}
	var err error
	switch {
	case want.Stage == StageAPI && !s.Met:
		starting := wait.WithProgress(ctx, func(context.Context) string {
			return "waiting for the API server, which may take a minute or two to answer"
		})
		err = checker.AwaitAPI(starting, readiness.InitialProbeStreak,
			"that the API server answers and knows this caller")
	case want.Stage == StageReady:
		err = checker.AwaitAPI(ctx, 1, "that the API server answers, and that CoreDNS has a ready endpoint")
	case want.Stage != StageBeforeCompute || len(want.Objects) > 0:
		err = checker.AwaitAPI(ctx, readiness.RecheckProbeStreak,
			"that the API server answers, and that nodes are Ready")
	}
	if err == nil && want.Stage == StageCompute {
		err = drain.UndoAbandonedDrains(ctx, op.AWS, checker.Cluster, checker.Kube, op.Stack())
	}
	if err == nil {
		err = checker.AwaitCompute(ctx, compute.ManagedNodeGroup{}, want.NodeGroups)
	}
	if err == nil {
		err = checker.AwaitCompute(ctx, compute.SelfManagedNodeGroup{}, want.SelfManagedNodeGroups)
	}
	if err == nil {
		err = checker.AwaitAddons(ctx, want.Addons)
	}
	if err == nil && want.Stage == StageReady && slices.Contains(want.Addons, spec.CoreDNS) {
		err = checker.AwaitDNS(ctx)
	}
	if err == nil {
		err = checker.AwaitObjects(ctx, want.Objects)
	}
	return err
}

func (barrier) Read(ctx context.Context, op *lifecycle.Op, s *barrierState) error {
	_, err := s.ReadCluster(ctx, op)
	return err
}

func (barrier) Delete(_ context.Context, op *lifecycle.Op, s *barrierState) error {
	if s.Stage == StageReady {
		op.Run.EngineCalls.Update(s.ClusterIdentifier, func(e *fate.EngineCalls) { e.ReadyBarrierDeleted = true })
	}
	return nil
}

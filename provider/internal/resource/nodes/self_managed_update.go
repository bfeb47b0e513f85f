package nodes

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

func (selfManagedGroup) Update(ctx context.Context, op *lifecycle.Op, s *selfManagedState, want selfManagedArgs) error {
	if s.isBeingAdopted() {
		cluster, err := s.ReadCluster(ctx, op)
		if err != nil {
			return err
		}
		return s.adopt(ctx, op, cluster, want)
	}
	err := s.converge(ctx, op, want)
	return warnIfNotGating(ctx, op, want.GatesReadiness, err, stillReplacing(s.Predecessor, s.ActiveHistory) != nil)
}

// read also brings the template's version in state up to date.
func (s *selfManagedState) read(ctx context.Context, op *lifecycle.Op) (awsapi.AutoScalingGroup, error) {
	live, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (awsapi.AutoScalingGroup, error) {
		return s.describe(ctx, op)
	})
	if err == nil {
		s.observe(live)
	}
	return live, err
}

func (s *selfManagedState) converge(ctx context.Context, op *lifecycle.Op, want selfManagedArgs) error {
	s.MadeFor = want.MadeFor
	s.Rebalances = s.Rebalances || op.Creating
	// First, since a roll needs new nodes to join. For a new group too: another may have released the entry meanwhile.
	if err := s.access().repair(ctx, op); err != nil {
		return err
	}
	if _, err := s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := s.read(ctx, op)
	if err != nil {
		return err
	}
	if err := s.passOverSameTypes(ctx, op, want, live); err != nil {
		return err
	}
	want = s.withLiveValues(want, live)
	target := s.updateTarget(op, want, live)
	launches, err := s.watchLaunches(ctx, op, live, target)
	if err != nil {
		return err
	}
	if err := s.updateSettings(ctx, op, live, target); err != nil {
		return err
	}
	if err := s.roll(ctx, op, live, want, target); err != nil {
		return err
	}
	if err := s.putWarmPool(ctx, op, live, target); err != nil {
		return err
	}
	if launches != nil {
		if err := s.awaitNodes(ctx, op, launches, target); err != nil {
			return err
		}
	}
	return s.orphans(op).Remove(ctx, op, want.DrainTimeout)
}

// updateTarget gives the live group with the edits that the diff showed. What it launches is withLiveLaunch's.
func (s *selfManagedState) updateTarget(
	op *lifecycle.Op, want selfManagedArgs, live awsapi.AutoScalingGroup,
) selfManagedArgs {
	have := want
	have.ZonalShift = live.ZonalShift()
	have.WarmPool = new(specWarmPool(warmPoolOf(live)))
	target := lifecycle.LiveWithDiffedInputs(op, want, have)
	if !op.MayBeUnwritten(prop.ScalingConfig) {
		recorded := s.withLiveValues(s.selfManagedArgs, live).ScalingConfig
		target.ScalingConfig = editedScaling(recorded, want.ScalingConfig, scalingOf(live))
	}
	return target
}

// updateSettings writes what ends no node. The sizes are left to the roll, which drains.
func (s *selfManagedState) updateSettings(
	ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup, target selfManagedArgs,
) error {
	api := op.AWS.AutoScaling
	if s.mustSuspendRebalance() {
		input := &autoscaling.SuspendProcessesInput{
			AutoScalingGroupName: &s.Name, ScalingProcesses: []string{roll.RebalanceProcess},
		}
		if err := callAutoScaling(ctx, "suspend AZRebalance in", s.Name, api.SuspendProcesses, input); err != nil {
			return err
		}
		s.Rebalances = false
	}
	// Before the roll, since the next version of the template may join while it is being warmed.
	if specWarmPool(warmPoolOf(live)).Enabled && !target.WarmPool.IsEnabled() {
		input := &autoscaling.DeleteWarmPoolInput{AutoScalingGroupName: &s.Name, ForceDelete: new(true)}
		if err := callAutoScaling(ctx, "delete the warm pool of", s.Name, api.DeleteWarmPool, input); err != nil {
			return err
		}
	}
	if target.ZonalShift == live.ZonalShift() {
		return nil
	}
	input := &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &s.Name, AvailabilityZoneImpairmentPolicy: zonalShiftPolicy(target.ZonalShift),
	}
	return callAutoScaling(ctx, "change", s.Name, api.UpdateAutoScalingGroup, input)
}

// mustSuspendRebalance leaves an imported or adopted group as its maker set it up.
func (s *selfManagedState) mustSuspendRebalance() bool {
	return s.Rebalances && s.Claim != "" && !s.isAdopted()
}

// addedNodes is negative if the group is to lose some.
func addedNodes(live awsapi.AutoScalingGroup, target selfManagedArgs) int32 {
	return target.ScalingConfig.Size(live.DesiredCapacity) - aws.ToInt32(live.DesiredCapacity)
}

// putWarmPool comes after the roll, since the version of the template before it may join while it is being warmed.
func (s *selfManagedState) putWarmPool(
	ctx context.Context, op *lifecycle.Op, before awsapi.AutoScalingGroup, target selfManagedArgs,
) error {
	pool := target.WarmPool.Effective()
	if !pool.Enabled || shape.Same(pool, specWarmPool(warmPoolOf(before))) {
		return nil
	}
	input := putWarmPoolInput(s.Name, pool)
	return callAutoScaling(ctx, "set up the warm pool of", s.Name, op.AWS.AutoScaling.PutWarmPool, input)
}

// callAutoScaling repeats a call while the group is busy. The group's name completes the action.
func callAutoScaling[In, Out any](
	ctx context.Context, action, group string,
	call func(context.Context, *In, ...func(*autoscaling.Options)) (*Out, error), input *In,
) error {
	return awsapi.RetryWhileBusy(ctx, action+" Auto Scaling group "+group, func(ctx context.Context) error {
		_, err := call(ctx, input)
		return err
	})
}

// watchLaunches is nil if the update asks for no new node. A group that has worked is then the barrier's to judge.
func (s *selfManagedState) watchLaunches(
	ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup, target selfManagedArgs,
) (*readiness.Launches, error) {
	launches := &readiness.Launches{Group: s.Name}
	switch {
	case op.Creating:
		return launches, nil
	case s.HasBeenActive && addedNodes(live, target) <= 0 && !op.MayBeUnwritten(prop.ScalingConfig):
		return nil, nil
	}
	return launches, launches.PassOverEarlier(ctx, op.AWS)
}

func (s *selfManagedState) awaitNodes(
	ctx context.Context, op *lifecycle.Op, launches *readiness.Launches, target selfManagedArgs,
) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	checker := &readiness.Checker{AWS: op.AWS, Cluster: cluster, Evidence: target.Evidence}
	checker.Timeout, _ = time.ParseDuration(target.ReadyTimeout) // Check has seen to it.
	err = checker.AwaitLaunches(ctx, launches)
	s.HasBeenActive = s.HasBeenActive || err == nil
	return err
}

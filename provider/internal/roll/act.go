package roll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// protectionBatch is how many instances one call can protect.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_SetInstanceProtection.html
const protectionBatch = 50

// patchesAtOnce is how many nodes are patched at a time. A roll patches every node before its first launch.
const patchesAtOnce = 16

// once is for a call that changes the desired size. After a failure the group is read again: the SDK's own retry would
// write a size that has gone stale, or lower it twice.
func once(options *autoscaling.Options) { options.RetryMaxAttempts = 1 }

// call takes any step that is not a wait or a drain.
func (r *run) call(ctx context.Context, next step) (err error) {
	var action string
	switch next := next.(type) {
	case writeRecord:
		action, err = "tag it", r.writeRecord(ctx, next.record)
	case setLaunch:
		action, err = "set it to launch from version "+next.launch.version, r.setLaunch(ctx, next.launch)
	case resize:
		action, err = "resize it", r.resize(ctx, next)
	case resizeWarmPool:
		action, err = "resize its warm pool", r.resizeWarmPool(ctx, next.size)
	case setRebalancing:
		action, err = "suspend or resume "+RebalanceProcess, r.setRebalancing(ctx, next.on)
	case holdNodes:
		action, err = "annotate its nodes", r.holdNodes(ctx, next.instances)
	case releaseNodes:
		action, err = "put its nodes back as they were", r.releaseNodes(ctx, next.instances)
	case setProtection:
		action, err = "set the scale-in protection of its instances", r.setProtection(ctx, next)
	case terminate:
		action, err = "terminate "+next.id, r.terminate(ctx, next)
	}
	switch {
	case err == nil:
		return nil
	case awsapi.Busy(err):
		return wait.NotYet("could not %s yet: %v", action, err)
	case awsapi.HasErrorCode(err, "ValidationError") && r.refusals < refusalLimit:
		r.refusals++ // An autoscaler may have changed the group since it was read.
		return wait.NotYet("could not %s: %v", action, err)
	}
	return fmt.Errorf("could not %s: %w", action, err)
}

func (r *run) writeRecord(ctx context.Context, next record) (err error) {
	if next.open {
		err = r.AWS.TagAutoScalingGroup(ctx, r.Name, next.tags(), nil)
	} else {
		err = r.AWS.TagAutoScalingGroup(ctx, r.Name, nil, slices.Sorted(maps.Keys(r.record.tags())))
	}
	if err == nil {
		r.record = next
	}
	return err
}

func (r *run) setLaunch(ctx context.Context, next launch) error {
	template := &types.LaunchTemplateSpecification{
		LaunchTemplateId: r.live.Template().LaunchTemplateId, Version: &next.version,
	}
	input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &r.Name}
	if input.MixedInstancesPolicy = policyFor(r.live, next, template); input.MixedInstancesPolicy == nil {
		input.LaunchTemplate = template
	}
	// It may take a moment to see a version that has just been made.
	err := awsapi.RetryWhileBusy(ctx, "update the Auto Scaling group", func(ctx context.Context) error {
		_, err := r.AWS.AutoScaling.UpdateAutoScalingGroup(ctx, input)
		return err
	})
	return r.written.expect("what it launches", err, func(g group) bool { return g.launch == next })
}

// policyFor keeps all else of the group's mixed instances policy. It is nil where the template alone is to serve.
func policyFor(
	live awsapi.AutoScalingGroup, next launch, template *types.LaunchTemplateSpecification,
) *types.MixedInstancesPolicy {
	sameTypes := next.types == launchOf(live).types
	if next.types == "" && (!sameTypes || live.MixedInstancesPolicy == nil) {
		return nil
	}
	policy := awsapi.OrZero(live.MixedInstancesPolicy)
	had := awsapi.OrZero(policy.LaunchTemplate).Overrides
	policy.LaunchTemplate = &types.LaunchTemplate{LaunchTemplateSpecification: template}
	if sameTypes {
		policy.LaunchTemplate.Overrides = had
		return &policy
	}
	for name := range strings.FieldsSeq(next.types) {
		override := types.LaunchTemplateOverrides{InstanceType: &name}
		isIt := func(o types.LaunchTemplateOverrides) bool { return aws.ToString(o.InstanceType) == name }
		if n := slices.IndexFunc(had, isIt); n >= 0 {
			override = had[n]
		}
		policy.LaunchTemplate.Overrides = append(policy.LaunchTemplate.Overrides, override)
	}
	return &policy
}

func (r *run) resize(ctx context.Context, change resize) error {
	ifChanged := func(from, to int32) *int32 {
		if from == to {
			return nil
		}
		return &to
	}
	from, to := change.from, change.to
	_, err := r.AWS.AutoScaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &r.Name,
		MinSize:              ifChanged(from.Min, to.Min),
		DesiredCapacity:      ifChanged(from.Desired, to.Desired),
		MaxSize:              ifChanged(from.Max, to.Max),
	}, once)
	hasBounds := func(g group) bool { return g.size.Min == to.Min && g.size.Max == to.Max }
	return r.written.expect("its size", err, hasBounds)
}

func (r *run) resizeWarmPool(ctx context.Context, size warmPoolSize) error {
	pool := r.live.WarmPoolConfiguration
	_, err := r.AWS.AutoScaling.PutWarmPool(ctx, &autoscaling.PutWarmPoolInput{
		AutoScalingGroupName:     &r.Name,
		MinSize:                  &size.min,
		MaxGroupPreparedCapacity: &size.maxPrepared,
		PoolState:                pool.PoolState,
		InstanceReusePolicy:      pool.InstanceReusePolicy,
	})
	hasSize := func(g group) bool { return g.warmPool == nil || *g.warmPool == size }
	return r.written.expect("its warm pool", err, hasSize)
}

func (r *run) setRebalancing(ctx context.Context, on bool) (err error) {
	processes := []string{RebalanceProcess}
	if on {
		input := &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &r.Name, ScalingProcesses: processes}
		_, err = r.AWS.AutoScaling.ResumeProcesses(ctx, input)
	} else {
		input := &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &r.Name, ScalingProcesses: processes}
		_, err = r.AWS.AutoScaling.SuspendProcesses(ctx, input)
	}
	return r.written.expect("its processes", err, func(g group) bool { return g.rebalances == on })
}

func (r *run) holdNodes(ctx context.Context, instances []instance) error {
	return sideBySide(ctx, instances, func(ctx context.Context, i instance) error {
		return holdBefore(r.nodes[i.id], i.protected).place(ctx, r.kube, i.node)
	})
}

func (r *run) releaseNodes(ctx context.Context, instances []instance) error {
	return sideBySide(ctx, instances, func(ctx context.Context, i instance) error {
		if err := drain.Undo(ctx, r.kube, r.nodes[i.id]); err != nil || i.hold == nil {
			return err
		}
		return i.hold.lift(ctx, r.kube, i.node)
	})
}

// sideBySide begins no more calls after a failure, and lets those that are under way finish.
func sideBySide(ctx context.Context, instances []instance, act func(context.Context, instance) error) error {
	calls, untilFailure := errgroup.WithContext(ctx)
	calls.SetLimit(patchesAtOnce)
	for _, i := range instances {
		calls.Go(func() error {
			if err := untilFailure.Err(); err != nil {
				return err
			}
			return act(ctx, i)
		})
	}
	return calls.Wait()
}

func (r *run) setProtection(ctx context.Context, change setProtection) error {
	for ids := range slices.Chunk(idsOf(change.instances), protectionBatch) {
		_, err := r.AWS.AutoScaling.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
			AutoScalingGroupName: &r.Name, InstanceIds: ids, ProtectedFromScaleIn: &change.on,
		})
		for _, id := range ids {
			differs := func(i instance) bool { return i.id == id && i.protected != change.on }
			err = r.written.expect("the protection of "+id, err, func(g group) bool { return !g.has(differs) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// terminate works on a protected instance too.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ec2-auto-scaling-instance-protection.html
func (r *run) terminate(ctx context.Context, next terminate) error {
	if err := r.checkHasNoNode(ctx, next.id); err != nil {
		return err
	}
	if !slices.Contains(r.ended, next.id) { // Also if the call fails, since it may have been made.
		r.ended = append(r.ended, next.id)
	}
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &next.id, ShouldDecrementDesiredCapacity: &next.decrement,
	}
	_, err := r.AWS.AutoScaling.TerminateInstanceInAutoScalingGroup(ctx, input, once)
	gone := func(g group) bool { return !slices.Contains(idsOf(g.instances), next.id) }
	if err := r.written.expect("the end of "+next.id, err, gone); err != nil {
		return err
	}
	r.progress.moved()
	report.Info(ctx, "terminated %s", next.id)
	return nil
}

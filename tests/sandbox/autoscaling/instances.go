package autoscaling

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

const (
	healthy   = "Healthy"
	unhealthy = "Unhealthy"
)

type instance struct {
	types.Instance
	launched Launched
	spot     bool
	// node belongs to the worker.
	node Node

	// activity is the one that runs while the instance is changing, and advanceAt when that takes its next step.
	activity  *activity
	advanceAt time.Duration
	actions   lifecycleActions
	// ended is set once a terminating instance has been terminated in EC2.
	ended bool
	// noticedAt is when a health check finds that somebody has terminated the instance in EC2.
	noticedAt time.Duration
	// reclaimedAt is when EC2 takes a Spot instance back, once it has given notice.
	reclaimedAt time.Duration
}

func (i *instance) warm() bool { return strings.HasPrefix(string(i.LifecycleState), "Warmed:") }

func (i *instance) terminating() bool {
	return strings.Contains(string(i.LifecycleState), "Terminating")
}

func (i *instance) pending() bool { return strings.Contains(string(i.LifecycleState), "Pending") }

func (i *instance) changing() bool { return i.pending() || i.terminating() }

// counts reports whether the instance counts towards the desired capacity.
func (i *instance) counts() bool { return !i.warm() && !i.terminating() }

func (g *group) those(wanted func(*instance) bool) []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return !wanted(i) })
}

func (g *group) find(id string) *instance {
	if found := g.those(func(i *instance) bool { return *i.InstanceId == id }); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (g *group) setState(i *instance, state types.LifecycleState) {
	i.LifecycleState = state
	g.record("Instance", *i.InstanceId, string(state))
}

func (g *group) remove(i *instance, state types.LifecycleState) {
	i.activity.end(types.ScalingActivityStatusCodeSuccessful, "")
	g.instances = g.those(func(other *instance) bool { return other != i })
	g.setState(i, state)
}

// beginChange starts an activity, after one step of which the worker takes the instance further.
func (g *group) beginChange(i *instance, state types.LifecycleState, description, cause string) {
	i.activity.end(types.ScalingActivityStatusCodeCancelled, "Instance became unwanted while waiting to be in service")
	i.activity = g.beginActivity(description+": "+*i.InstanceId, cause)
	i.advanceAt = g.sim.Deadline(fault.AutoScalingStep)
	g.setState(i, state)
}

func (g *group) beginTermination(i *instance, cause string) {
	state := types.LifecycleStateTerminating
	if i.warm() {
		state = types.LifecycleStateWarmedTerminating
	}
	g.beginChange(i, state, "Terminating EC2 instance", cause)
}

func (c call) instance(id string) (*group, *instance, error) {
	for _, g := range c.groups {
		if i := g.find(id); i != nil {
			return g, i, nil
		}
	}
	return nil, nil, invalid("Instance Id not found - No managed instance found for instance ID: %s", id)
}

// members finds instances that must all be the group's own, and not on their way out.
func (c call) members(groupName *string, ids []string) (g *group, members []*instance, err error) {
	if g, err = c.livingGroup(groupName); err != nil {
		return nil, nil, err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		switch i := g.find(id); {
		case i == nil:
			return nil, nil, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.name)
		case i.LifecycleState != types.LifecycleStateInService:
			return nil, nil, invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		default:
			members = append(members, i)
		}
	}
	return g, members, nil
}

func (g *group) decrement(wanted *bool, by int) error {
	if !aws.ToBool(wanted) {
		return nil
	}
	if *g.DesiredCapacity-int32(by) < *g.MinSize {
		return invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will "+
			"violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower "+
			"group's min size.", *g.MinSize)
	}
	g.DesiredCapacity = new(*g.DesiredCapacity - int32(by))
	return nil
}

// terminateInstance pays no heed to scale-in protection. Assumed: it refuses an instance that is terminating.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_TerminateInstanceInAutoScalingGroup.html
func (c call) terminateInstance(
	in *autoscaling.TerminateInstanceInAutoScalingGroupInput,
) (*autoscaling.TerminateInstanceInAutoScalingGroupOutput, error) {
	g, i, err := c.instance(aws.ToString(in.InstanceId))
	switch {
	case err != nil:
		return nil, err
	case i.warm():
		return nil, invalid("The instance %s is in a warm pool, and cannot be terminated.", *i.InstanceId)
	case i.terminating():
		return nil, refusal("ScalingActivityInProgress", "Activity %s is in progress.", *i.activity.ActivityId)
	}
	if err := g.decrement(in.ShouldDecrementDesiredCapacity, 1); err != nil {
		return nil, err
	}
	g.beginTermination(i, causeUser)
	return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{Activity: &i.activity.Activity}, nil
}

// detachInstances leaves the instances running, and in their cluster.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_DetachInstances.html
func (c call) detachInstances(in *autoscaling.DetachInstancesInput) (*autoscaling.DetachInstancesOutput, error) {
	if len(in.InstanceIds) > 20 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 20")
	}
	g, members, err := c.members(in.AutoScalingGroupName, in.InstanceIds)
	if err != nil {
		return nil, err
	}
	if err := g.decrement(in.ShouldDecrementDesiredCapacity, len(members)); err != nil {
		return nil, err
	}
	out := &autoscaling.DetachInstancesOutput{}
	for _, i := range members {
		g.beginChange(i, types.LifecycleStateDetaching, "Detaching EC2 instance", causeUser)
		out.Activities = append(out.Activities, i.activity.Activity)
		g.remove(i, types.LifecycleStateDetached)
		if err := c.untagDetached(*i.InstanceId); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (c call) setInstanceProtection(in *autoscaling.SetInstanceProtectionInput) (*none, error) {
	if len(in.InstanceIds) > 50 {
		return nil, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	_, members, err := c.members(in.AutoScalingGroupName, in.InstanceIds)
	for _, i := range members {
		i.ProtectedFromScaleIn = in.ProtectedFromScaleIn
	}
	return nil, err
}

func (c call) setInstanceHealth(in *autoscaling.SetInstanceHealthInput) (*none, error) {
	_, i, err := c.instance(*in.InstanceId)
	if err != nil {
		return nil, err
	}
	if *in.HealthStatus != healthy && *in.HealthStatus != unhealthy {
		return nil, invalid("Valid instance health states are: [%s, %s]", healthy, unhealthy)
	}
	i.HealthStatus = in.HealthStatus
	return nil, nil
}

package autoscaling

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_PutLifecycleHook.html
const (
	onLaunch      = "autoscaling:EC2_INSTANCE_LAUNCHING"
	onTermination = "autoscaling:EC2_INSTANCE_TERMINATING"
	abandon       = "ABANDON"
	proceed       = "CONTINUE"
)

// lifecycleActions are those of an instance's last transition.
type lifecycleActions struct {
	transition string
	// timeouts has, by hook, when each outstanding action ends by itself.
	timeouts  map[string]time.Duration
	abandoned bool
}

func (a *lifecycleActions) complete(hook, result string) {
	delete(a.timeouts, hook)
	a.abandoned = a.abandoned || result == abandon
}

// heldByHooks starts the actions of a transition, and reports whether any is outstanding. Deleting the group ends them.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/lifecycle-hooks-overview.html
func (g *group) heldByHooks(i *instance, transition string, waiting types.LifecycleState) bool {
	now := g.sim.Clock.Now()
	if i.warm() || g.deleting() {
		return false
	}
	if i.actions.transition != transition {
		i.actions = lifecycleActions{transition: transition, timeouts: map[string]time.Duration{}}
		for name, hook := range g.hooks {
			if *hook.LifecycleTransition == transition {
				i.actions.timeouts[name] = now + time.Duration(*hook.HeartbeatTimeout)*time.Second
			}
		}
		if len(i.actions.timeouts) > 0 {
			g.setState(i, waiting)
		}
	}
	for name, timeout := range i.actions.timeouts {
		if hook, exists := g.hooks[name]; !exists {
			i.actions.complete(name, abandon)
		} else if now >= timeout {
			i.actions.complete(name, *hook.DefaultResult)
		}
	}
	return len(i.actions.timeouts) > 0 && !i.actions.abandoned
}

func (g *group) putHook(in types.LifecycleHookSpecification) error {
	old := g.hooks[aws.ToString(in.LifecycleHookName)]
	hook := types.LifecycleHook{
		AutoScalingGroupName:  &g.name,
		LifecycleHookName:     in.LifecycleHookName,
		LifecycleTransition:   cmp.Or(in.LifecycleTransition, old.LifecycleTransition, new("")),
		DefaultResult:         cmp.Or(in.DefaultResult, old.DefaultResult, new(abandon)),
		HeartbeatTimeout:      cmp.Or(in.HeartbeatTimeout, old.HeartbeatTimeout, new(int32(3600))),
		NotificationMetadata:  cmp.Or(in.NotificationMetadata, old.NotificationMetadata),
		NotificationTargetARN: cmp.Or(in.NotificationTargetARN, old.NotificationTargetARN),
		RoleARN:               cmp.Or(in.RoleARN, old.RoleARN),
	}
	switch {
	case *hook.LifecycleTransition != onLaunch && *hook.LifecycleTransition != onTermination:
		return invalid("LifecycleTransition must be one of: %s, %s", onLaunch, onTermination)
	case *hook.DefaultResult != abandon && *hook.DefaultResult != proceed:
		return invalid("DefaultResult must be one of: %s, %s", abandon, proceed)
	case *hook.HeartbeatTimeout < 30 || *hook.HeartbeatTimeout > 7200:
		return invalid("HeartbeatTimeout must be from 30 to 7200 seconds")
	}
	if g.hooks == nil {
		g.hooks = map[string]types.LifecycleHook{}
	}
	g.hooks[*in.LifecycleHookName] = hook
	return nil
}

func (c call) putLifecycleHook(in *autoscaling.PutLifecycleHookInput) (*autoscaling.PutLifecycleHookOutput, error) {
	g, err := c.livingGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	var hook types.LifecycleHookSpecification
	c.DecodeQuery(&hook) // It has the members of the request, but for the group's name.
	return &autoscaling.PutLifecycleHookOutput{}, g.putHook(hook)
}

func (c call) describeLifecycleHooks(
	in *autoscaling.DescribeLifecycleHooksInput,
) (*autoscaling.DescribeLifecycleHooksOutput, error) {
	g, err := c.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeLifecycleHooksOutput{}
	for _, name := range slices.Sorted(maps.Keys(g.hooks)) {
		if among(in.LifecycleHookNames, name) {
			out.LifecycleHooks = append(out.LifecycleHooks, g.hooks[name])
		}
	}
	return out, nil
}

func (c call) deleteLifecycleHook(
	in *autoscaling.DeleteLifecycleHookInput,
) (*autoscaling.DeleteLifecycleHookOutput, error) {
	g, err := c.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if _, exists := g.hooks[*in.LifecycleHookName]; !exists {
		return nil, invalid("No Lifecycle Hook found with name '%s' for group '%s'", *in.LifecycleHookName, g.name)
	}
	delete(g.hooks, *in.LifecycleHookName)
	return &autoscaling.DeleteLifecycleHookOutput{}, nil
}

// completeLifecycleAction goes by the instance's id, since the sandbox sends no notification with a token.
func (c call) completeLifecycleAction(
	in *autoscaling.CompleteLifecycleActionInput,
) (*autoscaling.CompleteLifecycleActionOutput, error) {
	g, err := c.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	i := cmp.Or(g.find(aws.ToString(in.InstanceId)), &instance{})
	if _, outstanding := i.actions.timeouts[*in.LifecycleHookName]; !outstanding {
		return nil, invalid("No active Lifecycle Action found with instance ID %s", aws.ToString(in.InstanceId))
	}
	i.actions.complete(*in.LifecycleHookName, *in.LifecycleActionResult)
	return &autoscaling.CompleteLifecycleActionOutput{}, nil
}

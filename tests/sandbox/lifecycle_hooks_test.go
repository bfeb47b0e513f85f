package sandbox_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
)

func TestLifecycleHooksHoldAnInstance(t *testing.T) {
	ctx, api := t.Context(), autoscaling.NewFromConfig(box.ObserverConfig())
	input := groupInput(1, plainTemplate(t))
	input.LifecycleHookSpecificationList = []types.LifecycleHookSpecification{{
		LifecycleHookName: new("boot"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_LAUNCHING"),
		HeartbeatTimeout: new(int32(7200)),
	}}
	g := addGroup(t, input)
	awaitState := func(state types.LifecycleState) (id *string) {
		eventually(t, "an instance is "+string(state), func() bool {
			for _, i := range g.describe(t).Instances {
				if i.LifecycleState == state {
					id = i.InstanceId
				}
			}
			return id != nil
		})
		return id
	}
	complete := func(hook string, id *string, result string) error {
		return errorOf(api.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
			AutoScalingGroupName: g.name, LifecycleHookName: &hook, InstanceId: id, LifecycleActionResult: &result,
		}))
	}

	abandoned := awaitState(types.LifecycleStatePendingWait)
	assert.NoError(t, complete("boot", abandoned, "ABANDON"))
	awaitStatus(t, "Instance", *abandoned, "Terminated")
	id := awaitState(types.LifecycleStatePendingWait)
	assert.NoError(t, complete("boot", id, "CONTINUE"))
	g.awaitSize(t, 1)
	requireRefused(t, complete("boot", id, "CONTINUE"), "ValidationError", "No active Lifecycle Action")

	must(api.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: g.name, LifecycleHookName: new("drain"), HeartbeatTimeout: new(int32(7200)),
		LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"),
	}))(t)
	g.resize(t, 0)
	awaitState(types.LifecycleStateTerminatingWait)
	assert.EqualValues(t, "running", describeInstance(t, id).State.Name)
	must(api.DeleteLifecycleHook(ctx,
		&autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: g.name, LifecycleHookName: new("drain")}))(t)
	g.awaitSize(t, 0)
}

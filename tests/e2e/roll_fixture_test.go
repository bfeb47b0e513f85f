package e2e

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

const (
	terminateInstance = "TerminateInstanceInAutoScalingGroup"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// rolledCluster has one self-managed group, web. Its calls to Auto Scaling are an observer's, as an autoscaler's are.
type rolledCluster struct {
	*sharedCluster
	autoScaling *autoscaling.Client
}

func startRolledCluster(t *testing.T, inputs object, group func(*harness.Account) object) rolledCluster {
	account := startQuickAccount(t)
	web := with(object{"type": "selfManaged", "instanceTypes": []string{"m6i.large"}}, group(account))
	c := startSharedCluster(t, account, with(object{"nodeGroups": object{"web": web}}, inputs))
	return rolledCluster{c, autoscaling.NewFromConfig(account.ObserverConfig())}
}

func sizes(least, most int) object { return object{"minSize": least, "maxSize": most} }

// edit changes the group for this subtest and the later ones.
func (c rolledCluster) edit(t *testing.T, changes object) *harness.Stack {
	c.inputs = with(c.inputs, c.editedGroup(changes))
	return c.declare(t, nil)
}

// newImage is an edit that rolls the nodes.
func (c rolledCluster) newImage() object { return object{"amiId": c.account.AddImage(sandbox.Image{})} }

func describeOnlyScalingGroup(t *testing.T, account *harness.Account) types.AutoScalingGroup {
	t.Helper()
	client := autoscaling.NewFromConfig(account.ObserverConfig())
	groups := must(client.DescribeAutoScalingGroups(context.Background(), nil))(t).AutoScalingGroups
	require.Len(t, groups, 1)
	return groups[0]
}

func isLeaving(instance types.Instance) bool {
	return strings.HasPrefix(string(instance.LifecycleState), "Terminating")
}

func (c rolledCluster) group(t *testing.T) types.AutoScalingGroup {
	t.Helper()
	return describeOnlyScalingGroup(t, c.account)
}

// members are the instances that are not leaving, sorted.
func members(group types.AutoScalingGroup) (ids []string) {
	for _, instance := range group.Instances {
		if !isLeaving(instance) {
			ids = append(ids, *instance.InstanceId)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func launchVersion(group types.AutoScalingGroup) string {
	if policy := group.MixedInstancesPolicy; policy != nil {
		return *policy.LaunchTemplate.LaunchTemplateSpecification.Version
	}
	return *group.LaunchTemplate.Version
}

// assertAtRest checks a group's sizes, given as "min desired max", and that no roll has left a mark on it.
func assertAtRest(t *testing.T, account *harness.Account, c kubeUser, wantSizes string) {
	t.Helper()
	group := describeOnlyScalingGroup(t, account)
	assert.Equal(t, wantSizes, fmt.Sprint(*group.MinSize, *group.DesiredCapacity, *group.MaxSize))
	assert.Len(t, members(group), int(*group.DesiredCapacity))
	for _, instance := range slices.DeleteFunc(group.Instances, isLeaving) {
		assert.False(t, aws.ToBool(instance.ProtectedFromScaleIn), "%s is protected", *instance.InstanceId)
	}
	for _, node := range must(c.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
		assert.NotContains(t, node.Annotations, "eksready.io/rolling", node.Name)
		assert.NotContains(t, node.Annotations, scaleDownDisabled, node.Name)
	}
	if *group.DesiredCapacity > 0 {
		c.assertNodesInService(t)
	}
}

func (c rolledCluster) assertAtRest(t *testing.T, wantSizes string) {
	t.Helper()
	assertAtRest(t, c.account, c.kubeUser, wantSizes)
}

// assertRolled checks that the old instances have all been replaced, by nodes that are Ready.
func (c rolledCluster) assertRolled(t *testing.T, old []string, wantSizes string) {
	t.Helper()
	c.assertAtRest(t, wantSizes)
	group := c.group(t)
	// Auto Scaling may still list an instance that EC2 has ended. The count of nodes below shows that none runs.
	group.Instances = slices.DeleteFunc(group.Instances, isLeaving)
	for _, instance := range group.Instances {
		assert.NotContains(t, old, *instance.InstanceId)
		assert.Equal(t, launchVersion(group), *instance.LaunchTemplate.Version)
	}
	for _, tag := range group.Tags {
		assert.NotContains(t, *tag.Key, "eksready.io/roll")
	}
	assert.Len(t, readyNodes(t, c.account, c.name), len(group.Instances))
}

func (c rolledCluster) setDesiredSize(t *testing.T, size int32) {
	input := &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: c.group(t).AutoScalingGroupName, DesiredCapacity: &size,
	}
	must(c.autoScaling.SetDesiredCapacity(context.Background(), input))(t)
}

// rollPeaks are the extremes of a roll, as seen before each of its terminations.
type rollPeaks struct{ instances, cordoned, fewestServing int }

// watchRoll runs an action, and calls each check with the nodes before an instance is terminated.
func (c rolledCluster) watchRoll(t *testing.T, action func(), checks ...func([]corev1.Node)) rollPeaks {
	var mu sync.Mutex
	peaks := rollPeaks{fewestServing: 1000}
	c.account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Action != terminateInstance || call.Handled {
			return sandbox.Verdict{}
		}
		mu.Lock()
		defer mu.Unlock()
		ids := members(c.group(t))
		nodes := slices.DeleteFunc(readyNodes(t, c.account, c.name), func(node corev1.Node) bool {
			return !slices.Contains(ids, path.Base(node.Spec.ProviderID))
		})
		isCordoned := func(node corev1.Node) bool { return node.Spec.Unschedulable }
		serving := len(slices.DeleteFunc(slices.Clone(nodes), isCordoned))
		peaks.instances, peaks.cordoned = max(peaks.instances, len(ids)), max(peaks.cordoned, len(nodes)-serving)
		peaks.fewestServing = min(peaks.fewestServing, serving)
		for _, check := range checks {
			check(nodes)
		}
		return sandbox.Verdict{}
	})
	defer c.account.Intercept(nil)
	action()
	return peaks
}

// selfManagedProgram has a group of two nodes that is at its maximum.
func selfManagedProgram(account *harness.Account, image string) program.Program {
	return program.New(program.Cluster("prod", object{
		"name": "prod", "subnetIds": account.Network().Private,
		"nodeGroups": object{"web": object{"type": "selfManaged", "amiId": image, "scalingConfig": sizes(2, 2)}},
	}))
}

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func selfManaged(size int) object { return with(nodeGroup(size), object{"type": "selfManaged"}) }

// ownScalingGroups are the Auto Scaling groups that the provider has made.
func ownScalingGroups(t *testing.T, account *harness.Account) (groups []types.AutoScalingGroup) {
	t.Helper()
	input := &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: new("tag-key"), Values: []string{"eksready.io/claim"}}},
	}
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(account.AutoScaling, input); pages.HasMorePages(); {
		groups = append(groups, must(pages.NextPage(t.Context()))(t).AutoScalingGroups...)
	}
	return groups
}

func onlyScalingGroup(t *testing.T, account *harness.Account) types.AutoScalingGroup {
	t.Helper()
	groups := ownScalingGroups(t, account)
	require.Len(t, groups, 1)
	return groups[0]
}

func tagsOfScalingGroup(group types.AutoScalingGroup) map[string]string {
	tags := map[string]string{}
	for _, tag := range group.Tags {
		tags[*tag.Key] = aws.ToString(tag.Value)
	}
	return tags
}

func suspendedIn(group types.AutoScalingGroup) (names []string) {
	for _, process := range group.SuspendedProcesses {
		names = append(names, *process.ProcessName)
	}
	return names
}

func (c *sharedCluster) hasEntryFor(t *testing.T, roleSuffix string) bool {
	t.Helper()
	pages := eks.NewListAccessEntriesPaginator(c.account.EKS, &eks.ListAccessEntriesInput{ClusterName: &c.name})
	for pages.HasMorePages() {
		ofRole := func(principal string) bool { return strings.Contains(principal, roleSuffix) }
		if slices.ContainsFunc(must(pages.NextPage(t.Context()))(t).AccessEntries, ofRole) {
			return true
		}
	}
	return false
}

func TestASelfManagedGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startSharedCluster(t, startQuickAccount(t), object{"nodeGroups": object{"web": selfManaged(2)}})
	c.run(t, "it works when up returns", func(t *testing.T) {
		assert.Len(t, readyNodes(t, c.account, c.name), 2)
		assertDNSWorks(t, c.account, c.name)
		assert.Empty(t, c.groupNames(t), "EKS knows nothing of it")
		group := onlyScalingGroup(t, c.account)
		assert.Equal(t, []string{"AZRebalance"}, suspendedIn(group))
		assert.NotContains(t, tagsOfScalingGroup(group), "eksready.io/pending")
	})
	c.run(t, "inputs of the other type are refused", c.testInputsOfTheOtherType)
	c.run(t, "a refresh shows drift, and up mends it", c.testSelfManagedDrift)
	c.run(t, "a failed launch says why, and the working group stays", c.testFailedSelfManagedLaunch)
	c.run(t, "a destroy leaves nothing but other people's groups", c.testDestroyBesideLookAlikes)
}

func (c *sharedCluster) testInputsOfTheOtherType(t *testing.T) {
	said := c.declare(t, object{"nodeGroups": object{
		"web":   with(selfManaged(2), object{"nodeRepairConfig": object{"enabled": true}, "mixedInstances": object{}}),
		"other": with(nodeGroup(1), object{"zonalShift": true}),
	}}).PreviewFails(t)
	assertSays(t, said,
		"nodeGroups.web.nodeRepairConfig", "nodeGroups.web.mixedInstances", "nodeGroups.other.zonalShift")
}

func (c *sharedCluster) testSelfManagedDrift(t *testing.T) {
	name := onlyScalingGroup(t, c.account).AutoScalingGroupName
	api := c.account.AutoScaling
	must(api.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: name, MaxSize: new(int32(9)), DesiredCapacity: new(int32(3)),
	}))(t)
	must(api.ResumeProcesses(t.Context(), &autoscaling.ResumeProcessesInput{AutoScalingGroupName: name}))(t)
	must(api.CreateOrUpdateTags(t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: []types.Tag{{
		ResourceId: name, ResourceType: new("auto-scaling-group"),
		Key: new("theirs"), Value: new("kept"), PropagateAtLaunch: new(false),
	}}}))(t)

	c.inputs = with(c.inputs, c.editedGroup(object{"zonalShift": true, "autoscalingGroupTags": object{"team": "web"}}))
	c.declare(t, nil).Up(t, "--refresh")
	group := onlyScalingGroup(t, c.account)
	assert.Equal(t, [2]int32{3, 4}, [2]int32{*group.DesiredCapacity, *group.MaxSize}, "the size is the autoscaler's")
	assert.Equal(t, []string{"AZRebalance"}, suspendedIn(group))
	assert.True(t, *group.AvailabilityZoneImpairmentPolicy.ZonalShiftEnabled)
	assert.Subset(t, tagsOfScalingGroup(group), map[string]string{"team": "web", "theirs": "kept"})
	c.assertHarmed(t, harm.ForeignChange, "MaxSize") // The refresh showed it, and the program asks for another.
	assert.Empty(t, c.stack.Preview(t, "--refresh").OfType("SelfManagedNodeGroup").Changes("update", "replace"))
}

func (c *sharedCluster) testFailedSelfManagedLaunch(t *testing.T) {
	old := onlyScalingGroup(t, c.account)
	c.runApp(t, "shop", 2, 1, "")
	setFault(t, c.account, "insufficient-capacity", "all")
	spot := object{"capacityType": "SPOT", "mixedInstances": object{"onDemandBase": 1}}
	c.inputs = with(c.inputs, c.editedGroup(spot))
	c.assertPodsUntouched(t, "shop", func() {
		assertSays(t, failsWithin(t, 2*time.Minute, c.declare(t, nil)), "do not have sufficient m6i.large capacity")
	})

	c.account.ClearFault("insufficient-capacity")
	c.assertEvictedWithinPDB(t, "shop", 1, func() { c.stack.Up(t) })
	group := onlyScalingGroup(t, c.account)
	assert.NotEqual(t, *old.AutoScalingGroupName, *group.AutoScalingGroupName)
	assert.Equal(t, *old.DesiredCapacity, *group.DesiredCapacity)
	assert.EqualValues(t, 1, *group.MixedInstancesPolicy.InstancesDistribution.OnDemandBaseCapacity)
	assert.True(t, c.hasEntryFor(t, "group-web"), "the entry that both groups used")
}

// testDestroyBesideLookAlikes has another tool's group with the cluster's tag, and one of ours for a longer name.
func (c *sharedCluster) testDestroyBesideLookAlikes(t *testing.T) {
	own := onlyScalingGroup(t, c.account)
	own.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName = nil
	lookAlikes := map[string][2]string{
		"of-another-tool":    {"kubernetes.io/cluster/" + c.name, "owned"},
		"of-another-cluster": {"eksready.io/cluster", c.name + "-2"},
	}
	for name, tag := range lookAlikes {
		must(c.account.AutoScaling.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: &name, MinSize: new(int32(0)), MaxSize: new(int32(1)),
			VPCZoneIdentifier: own.VPCZoneIdentifier, MixedInstancesPolicy: own.MixedInstancesPolicy,
			Tags: []types.Tag{{Key: &tag[0], Value: &tag[1]}},
		}))(t)
	}
	c.runApp(t, "strict", 2, 2, "")
	c.stack.WithEnv(boundedDrain).Destroy(t)
	leaks := leaksWith(t, c.account, "")
	assert.Len(t, leaks, len(lookAlikes))
	assertSays(t, strings.Join(leaks, " "), "of-another-tool", "of-another-cluster")
	history := c.account.History()
	harness.AssertBefore(t, history.States("AutoScalingGroup").WithStatus("DELETED"),
		history.Calls("DeleteCluster", "DeleteInstanceProfile"))
}

func TestASelfManagedGroupIsReplacedNewBeforeOld(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startSharedCluster(t, startQuickAccount(t), object{"nodeGroups": object{"web": nodeGroup(1)}})
	c.run(t, "a change of type keeps the size and the pods, both ways", c.testChangeOfType)
	c.run(t, "renamedFrom keeps the group", func(t *testing.T) {
		before := onlyScalingGroup(t, c.account)
		c.inputs["nodeGroups"] = object{"main": with(selfManaged(1), object{"renamedFrom": "web"})}
		assert.Empty(t, c.declare(t, nil).Preview(t).Removals())
		c.stack.Up(t)
		assert.ElementsMatch(t, before.Instances, onlyScalingGroup(t, c.account).Instances)
	})
	c.run(t, "a killed create is reclaimed, and its orphan removed", c.testKilledSelfManagedCreate)
	c.run(t, "without the API server a group stays", c.testUnreachableDrain)
	c.run(t, "a warm pool comes and goes", c.testSelfManagedWarmPool)
	c.run(t, "an import shows no diff", func(t *testing.T) { testImport(t, c.account, c.stack) })
	c.run(t, "another stack's group stops a destroy, and leaves no entry", c.testAnotherStacksGroup)
	c.run(t, "it is deleted after its cluster was, by hand", func(t *testing.T) {
		must(c.account.EKS.DeleteCluster(t.Context(), &eks.DeleteClusterInput{Name: &c.name}))(t)
		c.account.Await(t, "the cluster to go", func(h harness.History) harness.History {
			return h.States("Cluster").WithStatus("DELETED")
		})
		c.stack.Destroy(t, "--refresh")
		c.account.AssertNoLeaks(t)
	})
}

func (c *sharedCluster) testChangeOfType(t *testing.T) {
	autoscale(t, c.account, c.onlyGroup(t), 3)
	c.runApp(t, "shop", 2, 1, "")
	changeTo := func(group object) {
		c.inputs["nodeGroups"] = object{"web": group}
		c.assertEvictedWithinPDB(t, "shop", 1, func() { c.declare(t, nil).Up(t) })
	}
	changeTo(selfManaged(1))
	assert.Empty(t, c.groupNames(t))
	assert.EqualValues(t, 3, *onlyScalingGroup(t, c.account).DesiredCapacity)

	changeTo(nodeGroup(1))
	assert.Empty(t, ownScalingGroups(t, c.account))
	assert.Empty(t, leaksWith(t, c.account, "self-managed"))
	assert.EqualValues(t, 3, *c.onlyGroup(t).ScalingConfig.DesiredSize)
	assert.True(t, c.hasEntryFor(t, "group-web"), "the entry that EKS made")
	changeTo(selfManaged(1))
}

func (c *sharedCluster) withExtraGroup(extra object) object {
	return object{"nodeGroups": with(c.inputs["nodeGroups"].(object), object{"extra": extra})}
}

func (c *sharedCluster) testKilledSelfManagedCreate(t *testing.T) {
	kill := func() {
		require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
			func(call sandbox.Call) bool { return call.Action == "CreateAutoScalingGroup" && call.Accepted }))
		c.stack.Unlock(t)
	}
	c.declare(t, c.withExtraGroup(selfManaged(1)))
	kill()
	c.declare(t, nil).Up(t)
	assert.Len(t, ownScalingGroups(t, c.account), 1)
	assert.False(t, c.hasEntryFor(t, "group-extra"))

	c.declare(t, c.withExtraGroup(selfManaged(1)))
	kill()
	c.stack.Up(t)
	groups := ownScalingGroups(t, c.account)
	require.Len(t, groups, 2)
	for _, group := range groups {
		assert.Equal(t, []string{"AZRebalance"}, suspendedIn(group))
	}
}

func (c *sharedCluster) testUnreachableDrain(t *testing.T) {
	c.runApp(t, "shop", 2, 1, "")
	c.assertPodsUntouched(t, "shop", func() {
		said := c.declare(t, nil).WithEnv("EKSREADY_TEARDOWN_KUBERNETES=skip").UpFails(t)
		assertSays(t, said, "nothing else would drain its nodes", "forceDelete")
	})
	assert.Len(t, ownScalingGroups(t, c.account), 2)
	c.stack.Up(t)
	assert.Len(t, ownScalingGroups(t, c.account), 1)
	assert.False(t, c.hasEntryFor(t, "group-extra"))
}

func (c *sharedCluster) testSelfManagedWarmPool(t *testing.T) {
	pooled := with(selfManaged(1), object{"warmPool": object{"enabled": true, "maxGroupPreparedCapacity": 2}})
	c.declare(t, c.withExtraGroup(pooled)).Up(t)
	pools := func() (found []types.WarmPoolConfiguration) {
		for _, group := range ownScalingGroups(t, c.account) {
			if pool := group.WarmPoolConfiguration; pool != nil && pool.Status == "" {
				found = append(found, *pool)
			}
		}
		return found
	}
	require.Len(t, pools(), 1)
	assert.EqualValues(t, 2, *pools()[0].MaxGroupPreparedCapacity)
	assert.Empty(t, c.stack.Preview(t, "--refresh").OfType("SelfManagedNodeGroup").Changes("update", "replace"))
	c.declare(t, c.withExtraGroup(selfManaged(1))).Up(t)
	assert.Empty(t, pools())
	c.declare(t, nil).Up(t)
}

func (c *sharedCluster) testAnotherStacksGroup(t *testing.T) {
	attached := program.Component("NodeGroup", "attached", with(selfManaged(1), object{"clusterName": c.name}))
	other := c.account.NewStack(t, program.New(attached))
	other.Up(t)
	require.True(t, c.hasEntryFor(t, "attached"))
	assertSays(t, c.stack.DestroyFails(t), "self-managed node group attached", "is not this stack's")
	assert.Len(t, ownScalingGroups(t, c.account), 2)

	other.Destroy(t)
	assert.False(t, c.hasEntryFor(t, "attached"))
	assert.Empty(t, leaksWith(t, c.account, "attached"))
	c.stack.Up(t)
}

func TestSelfManagedSpotExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "self-managed-spot/python")
	name := deploy(t, stack)
	assertDNSWorks(t, account, name)

	group := onlyScalingGroup(t, account)
	assert.Equal(t, *group.AutoScalingGroupName, stack.Outputs(t).String(t, "autoScalingGroup"))
	shares := group.MixedInstancesPolicy.InstancesDistribution
	assert.Equal(t, [2]int32{1, 0}, [2]int32{*shares.OnDemandBaseCapacity, *shares.OnDemandPercentageAboveBaseCapacity})
	assert.Equal(t, "price-capacity-optimized", *shares.SpotAllocationStrategy)
	assert.Equal(t, "batch", tagsOfScalingGroup(group)["k8s.io/cluster-autoscaler/node-template/label/workload"])
	tainted := 0
	for _, node := range readyNodes(t, account, name) {
		if node.Labels["workload"] == "batch" && len(node.Spec.Taints) > 0 && node.Spec.Taints[0].Key == "spot" {
			tainted++
		}
	}
	assert.Equal(t, 3, tainted)

	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

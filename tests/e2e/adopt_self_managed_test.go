package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func TestAdoptingAnAutoScalingGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startHandMadeNodes(t)
	c.run(t, "what differs or is not there is refused before any write", c.testRefusedAdoptions)
	c.run(t, "the first up writes only tags, and leaves no diff", func(t *testing.T) {
		mappings := c.mapRoles(t)
		c.assertOnlyTags(t, func() {
			assertSays(t, c.declare(t, nil).Up(t, "--skip-preview=false"),
				"Adopts self-managed group "+theirGroup, "Only tags change")
		})
		assert.Equal(t, theirGroup, *onlyScalingGroup(t, c.account).AutoScalingGroupName)
		assert.Equal(t, mappings, c.mapRoles(t))
		c.assertNoDiff(t)
	})
	c.run(t, "an upgrade leaves the nodes and says how to move them, and the next is refused", func(t *testing.T) {
		c.account.AllowHarm(harm.ForeignChange, "legacy version$")
		group := c.theirs(t)
		c.inputs["version"] = "1.34"
		assertSays(t, c.declare(t, nil).Up(t), "nodeGroups.web.launchTemplate: an upgrade leaves these nodes")
		assert.Equal(t, "1.34", *c.describe(t).Version)
		assert.Equal(t, group, c.theirs(t))
		assertSays(t, c.declare(t, object{"version": "1.35"}).PreviewFails(t), theirGroup+" runs 1.33")
	})
	c.run(t, "without its role and template it is replaced, and keeps what the program leaves out", c.testMoveOn)
	c.run(t, "a destroy leaves what the user brought", func(t *testing.T) {
		c.stack.Destroy(t)
		c.assertOnlyTheirsIsLeft(t)
	})
}

func (c handMadeNodes) testRefusedAdoptions(t *testing.T) {
	c.makeGroup(t, "staging", 0, "staging")
	before := c.account.History()
	said := c.declare(t, object{"nodeGroups": object{
		"web": with(c.adopting(theirGroup), object{
			"launchTemplate": object{"id": c.template, "version": "1"},
			"instanceTypes":  []string{"m6i.large"},
			"scalingConfig":  object{"minSize": 1, "maxSize": 1},
			"labels":         object{"team": "bank"},
		}),
		"missing": c.adopting("nobody"),
		"other":   c.adopting("staging"),
	}}).UpFails(t)
	assertSays(t, said,
		"nodeGroups.web.launchTemplate.version: the program has 1, and "+theirGroup+" has 2",
		"nodeGroups.web.instanceTypes: the program has [m6i.large], and "+theirGroup+" has [m6i.large m5.large]",
		"nodeGroups.web.scalingConfig.maxSize: the program has 1, and "+theirGroup+" has 2 nodes",
		"nodeGroups.web.labels.team: the program has bank, and the nodes of "+theirGroup+" have shop",
		"nodeGroups.missing.adopt.name: there is no Auto Scaling group nobody",
		"nodeGroups.other.adopt.name: staging is tagged for cluster staging")
	assert.Empty(t, c.account.History().Since(before).OfProvider().Writes())
	must(c.account.AutoScaling.DeleteAutoScalingGroup(t.Context(),
		&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("staging")}))(t)
}

func (c handMadeNodes) testMoveOn(t *testing.T) {
	c.account.AllowHarm(harm.ForeignChange, theirGroup+"$")
	old := c.theirs(t)
	stack := c.edit(t, object{"nodeRoleArn": nil, "launchTemplate": nil})
	assertSays(t, previewSays(t, stack), "the group that replaces "+theirGroup+" will lack",
		"ScheduledActions", "scale-in protection", "k8s.io/cluster-autoscaler/enabled", "team=shop",
		"old=yes:PreferNoSchedule", "lifecycle hooks", c.securityGroup, "imdsHopLimit")
	c.assertEvictedWithinPDB(t, "web", 2, func() { stack.Up(t) })

	group := onlyScalingGroup(t, c.account)
	assert.Regexp(t, `^web-\w{8}$`, *group.AutoScalingGroupName)
	assert.Equal(t, []any{old.MinSize, old.DesiredCapacity, old.MaxSize, old.VPCZoneIdentifier, old.TargetGroupARNs},
		[]any{group.MinSize, group.DesiredCapacity, group.MaxSize, group.VPCZoneIdentifier, group.TargetGroupARNs})
	assert.Equal(t, old.MixedInstancesPolicy.LaunchTemplate.Overrides,
		group.MixedInstancesPolicy.LaunchTemplate.Overrides)
	assert.EqualValues(t, 1, *group.MixedInstancesPolicy.InstancesDistribution.OnDemandBaseCapacity)
	c.assertKubelets(t, "1.34")
	assert.Contains(t, c.groupsOf(t, c.role), "system:nodes", "the mapping is the user's")
	c.assertNoDiff(t)
}

func (c handMadeNodes) assertOnlyTheirsIsLeft(t *testing.T) {
	t.Helper()
	leaks := leaksWith(t, c.account, "")
	assertSays(t, strings.Join(leaks, " "), "their-cluster", "their-nodes", c.securityGroup, c.template)
	assert.Len(t, leaks, 5, "two roles, an instance profile, a template and a security group")
}

func TestEditingAnAdoptedAutoScalingGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startHandMadeNodes(t)
	c.account.AllowHarm(harm.ForeignChange, "legacy version$|"+theirGroup+" (MaxSize|MinSize|tag Name)$")
	c.run(t, "a killed first up resumes, and a failed one lets go", c.testInterruptedAdoption)
	c.run(t, "what the program sets is applied in place, as the preview says", func(t *testing.T) {
		old := members(c.theirs(t))
		stack := c.edit(t, object{
			"scalingConfig": object{"maxSize": 9}, "autoscalingGroupTags": object{"Name": "web"},
			"launchTemplate": object{"id": c.template, "version": "2"}, "labels": object{"team": "shop"},
		})
		assertSays(t, stack.PreviewMessages(t), "scalingConfig.maxSize 7 to 9", "tags.Name worker to web")
		undo := c.refuseCall("UpdateAutoScalingGroup", sandbox.Verdict{ErrorCode: "LimitExceeded"})
		assertSays(t, stack.UpFails(t), "LimitExceeded")
		undo()
		stack.Up(t)
		group := c.theirs(t)
		assert.Equal(t, old, members(group), "the run that resumes rolls no node that is behind")
		assert.Equal(t, []any{int32(2), int32(9), "$Latest"},
			[]any{*group.MinSize, *group.MaxSize, launchVersion(group)})
		assert.Equal(t, []any{"web", true}, []any{*group.Tags[0].Value, *group.Tags[0].PropagateAtLaunch})
		c.assertNoDiff(t)
	})
	c.run(t, "another stack and another key are refused", func(t *testing.T) {
		inputs := with(c.adopting(theirGroup), object{"clusterName": c.name})
		other := c.account.NewStack(t, program.New(program.Component("NodeGroup", "theirs", inputs)))
		assertSays(t, other.PreviewFails(t), "adopt.name: ", "holds "+theirGroup)
		renamed := c.declare(t, object{"nodeGroups": object{"main": c.adopting(theirGroup)}})
		assertSays(t, renamed.PreviewFails(t), "renamedFrom")
	})
	c.run(t, "spelling out live values, and leaving them out again, changes nothing", c.testSpellingOutLiveValues)
	c.run(t, "after an upgrade, a new version of the template rolls the nodes", func(t *testing.T) {
		c.inputs["version"] = "1.34"
		c.declare(t, nil).Up(t)
		c.assertKubelets(t, "1.33")
		old := c.theirs(t)
		version := c.addTemplateVersion(t, "1.34")
		stack := c.edit(t, object{"launchTemplate": object{"id": c.template, "version": version}})
		c.assertEvictedWithinPDB(t, "web", 2, func() { stack.Up(t, "--refresh") })
		c.assertKubelets(t, "1.34")
		group := c.theirs(t)
		old.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.Version = &version
		old.Instances = group.Instances
		assert.Equal(t, old, group)
		c.assertNoDiff(t)
	})
	c.run(t, "a destroy deletes it, and leaves what the user brought", func(t *testing.T) {
		c.stack.Destroy(t)
		c.assertOnlyTheirsIsLeft(t)
	})
}

func (c handMadeNodes) testInterruptedAdoption(t *testing.T) {
	c.assertOnlyTags(t, func() {
		require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
			func(call sandbox.Call) bool { return call.Action == "CreateOrUpdateTags" && call.Accepted }))
		c.stack.Unlock(t)
		tagged := false
		c.account.Intercept(func(call sandbox.Call) sandbox.Verdict {
			if call.Action != "CreateOrUpdateTags" || call.Handled {
				return sandbox.Verdict{}
			} else if tagged {
				return sandbox.Verdict{ErrorCode: "LimitExceeded"}
			}
			tagged = true
			return sandbox.Verdict{}
		})
		assertSays(t, c.stack.UpFails(t), "LimitExceeded")
		c.account.Intercept(nil)
		assertSays(t, c.stack.Destroy(t), "let go of self-managed node group "+theirGroup)
	})
	assert.Empty(t, ownScalingGroups(t, c.account))
}

func (c handMadeNodes) testSpellingOutLiveValues(t *testing.T) {
	c.assertOnlyTags(t, func() {
		c.edit(t, object{"adopt": nil}).Up(t)
		c.edit(t, object{
			"capacityType": "SPOT", "instanceTypes": []string{"m5.large", "m6i.large"},
			"mixedInstances": object{"onDemandBase": 1, "spotAllocationStrategy": "lowest-price"},
			"scalingConfig":  sizes(2, 9), "subnetIds": c.account.Network().Private[:2],
		}).Up(t)
		c.assertNoDiff(t)
		c.edit(t, object{"instanceTypes": nil, "mixedInstances": nil, "scalingConfig": nil, "subnetIds": nil}).Up(t)
	})
}

func TestANodeGroupAdoptsAnAutoScalingGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startHandMadeNodes(t, func(group *autoscaling.CreateAutoScalingGroupInput) {
		group.LaunchTemplate = group.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
		group.MixedInstancesPolicy = nil // A group with Spot instances can have no warm pool.
	})
	declare := func(names ...string) *harness.Stack {
		var groups []program.Resource
		for _, name := range names {
			inputs := object{"type": "selfManaged", "adopt": object{"name": theirGroup}, "clusterName": c.name}
			groups = append(groups, program.Component("NodeGroup", name, inputs))
		}
		c.stack.SetProgram(t, program.New(groups...))
		return c.stack
	}
	must(c.account.AutoScaling.PutWarmPool(t.Context(), &autoscaling.PutWarmPoolInput{
		AutoScalingGroupName: new(theirGroup), MaxGroupPreparedCapacity: new(int32(3)),
	}))(t)
	harness.Eventually(t, "the warm pool", func() bool { return *c.theirs(t).WarmPoolSize == 1 })
	assertSays(t, declare("a", "b").PreviewFails(t), "adopts "+theirGroup+" too")
	c.assertOnlyTags(t, func() { declare("a").Up(t) })
	c.assertNoDiff(t)

	c.account.AllowHarm(harm.ForeignChange, theirGroup+"$")
	urn := c.stack.State(t).Only(t, "SelfManagedNodeGroup").URN
	c.assertEvictedWithinPDB(t, "web", 2, func() {
		assertSays(t, c.stack.Up(t, "--replace", urn, "--skip-preview=false"), "its warm pool (give warmPool)")
	})
	group := onlyScalingGroup(t, c.account)
	assert.NotEqual(t, theirGroup, *group.AutoScalingGroupName)
	assert.EqualValues(t, 7, *group.MaxSize)
	template := group.LaunchTemplate
	assert.Equal(t, []string{c.template, "2"}, []string{*template.LaunchTemplateId, *template.Version})
	c.makeGroup(t, theirGroup, 0, c.name)
	c.assertNoDiff(t) // A namesake of the first group is not adopted.
}

func TestAdoptedGroupsThatShareAMapping(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	made, _ := madeByPulumiEKS(t, account)
	c := &sharedCluster{kubeUser: made.kubeUser, account: account, name: made.name}
	role, theirs := *c.onlyGroup(t).NodeRole, "prod"+pulumiEKSSuffix
	own := object{"type": "selfManaged", "adopt": object{"name": theirs}}
	system := object{"adopt": object{"name": "system" + pulumiEKSSuffix}, "nodeRoleArn": role}
	c.inputs = object{"adopt": object{"clusterArn": *c.describe(t).Arn}}
	c.stack = account.NewStack(t, c.program(nil)).WithEnv(briefLogWatch)
	declare := func(groups object) *harness.Stack { return c.declare(t, object{"nodeGroups": groups}) }

	pods := made.awaitPods(t)
	declare(object{"default": own, "system": system}).Up(t)
	assert.Equal(t, pods, made.awaitPods(t))

	const refusal = "EKS would take its role out of aws-auth"
	assertSays(t, declare(object{"default": own}).PreviewFails(t), refusal)
	assertSays(t, c.stack.UpFails(t), refusal)
	assert.Contains(t, c.groupsOf(t, role), "system:nodes")

	// Both go in one run. The mapping, which EKS then removes, was made by hand.
	account.AllowHarm(harm.ForeignChange, "aws-auth|"+pulumiEKSSuffix+"$")
	c.assertEvictedWithinPDB(t, "web", 2, func() { declare(object{"new": selfManaged(3)}).Up(t) })
	history := account.History()
	harness.AssertBefore(t, history.States("AutoScalingGroup").WithStatus("DELETED"), history.Calls("DeleteNodegroup"))
}

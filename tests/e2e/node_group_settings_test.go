package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

// groupSettings is a cluster whose groups web and batch share defaults.
type groupSettings struct {
	account              *harness.Account
	stack                *harness.Stack
	autoScaling          *autoscaling.Client
	defaults, web, batch object
	// own is a self-managed group, in the last test only.
	own object
}

const (
	settingsCluster = "settings"
	templateTag     = "k8s.io/cluster-autoscaler/node-template/"
)

func (c *groupSettings) declare(t *testing.T) *harness.Stack {
	groups := object{"web": c.web, "batch": c.batch}
	if c.own != nil {
		groups["own"] = c.own
	}
	c.stack.SetProgram(t, program.New(program.Cluster("prod", object{
		"name": settingsCluster, "subnetIds": c.account.Network().Private,
		"nodeGroupDefaults": c.defaults, "nodeGroups": groups,
	})))
	return c.stack
}

func (c *groupSettings) group(t *testing.T, prefix string) *types.Nodegroup {
	return describeGroup(t, c.account, settingsCluster, prefix)
}

func (c *groupSettings) autoScalingTags(t *testing.T, prefix string) tags {
	return c.tagsOf(t, *c.group(t, prefix).Resources.AutoScalingGroups[0].Name)
}

func (c *groupSettings) tagsOf(t *testing.T, name string) tags {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}
	found := tags{}
	for _, tag := range must(c.autoScaling.DescribeAutoScalingGroups(t.Context(), input))(t).AutoScalingGroups[0].Tags {
		found[*tag.Key] = aws.ToString(tag.Value)
	}
	return found
}

func (c *groupSettings) tagByHand(t *testing.T, prefix string, set tags) {
	input := &autoscaling.CreateOrUpdateTagsInput{}
	for key, value := range set {
		input.Tags = append(input.Tags, astypes.Tag{
			ResourceId: c.group(t, prefix).Resources.AutoScalingGroups[0].Name, ResourceType: new("auto-scaling-group"),
			Key: &key, Value: &value, PropagateAtLaunch: new(false),
		})
	}
	must(c.autoScaling.CreateOrUpdateTags(t.Context(), input))(t)
}

func (c *groupSettings) updateByHand(t *testing.T, prefix string, input eks.UpdateNodegroupConfigInput) {
	input.ClusterName, input.NodegroupName = new(settingsCluster), c.group(t, prefix).NodegroupName
	update := must(c.account.EKS.UpdateNodegroupConfig(t.Context(), &input))(t).Update
	where := eks.DescribeUpdateInput{Name: input.ClusterName, NodegroupName: input.NodegroupName}
	awaitUpdate(t, c.account, where, update)
}

func TestNodeGroupSettingsAndDefaults(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c := &groupSettings{
		account: account, autoScaling: autoscaling.NewFromConfig(account.ObserverConfig()),
		stack: account.NewStack(t, program.New()).WithEnv(briefLogWatch),
		defaults: object{
			"namePrefix": "shop", "clusterAutoscalerTags": true, "maxPods": 20,
			"labels":   object{"team": program.Unknown("shop")},
			"warmPool": object{"enabled": true, "maxGroupPreparedCapacity": 1, "reuseOnScaleIn": true},
		},
		web: object{
			"instanceTypes": []string{"m6i.large"}, "imdsHopLimit": 1,
			"autoscalingGroupTags": object{"owner": program.Secret("alice-and-bob")},
			"nodeRepairConfig": object{
				"enabled": true, "maxUnhealthyNodeThresholdCount": 3, "maxParallelNodesRepairedPercentage": 10,
				"nodeRepairConfigOverrides": []object{{
					"nodeMonitoringCondition": "AcceleratedHardwareReady", "nodeUnhealthyReason": "NvidiaXID64Error",
					"minRepairWaitTimeMins": 5, "repairAction": "Replace",
				}},
			},
		},
		batch: object{
			"instanceTypes": []string{"m6i.large"}, "imdsHopLimit": 1, "maxPods": 0,
			"capacityType": "SPOT", "scalingConfig": object{"minSize": 0},
			"taints": []object{{"key": "batch", "effect": "NO_SCHEDULE"}},
		},
	}
	t.Run("an error names the default", func(t *testing.T) {
		c.defaults["subnetIds"] = []string{"subnet-0gone"}
		assertSays(t, c.declare(t).PreviewFails(t), "nodeGroupDefaults.subnetIds[0]: for groups batch, web:")
		delete(c.defaults, "subnetIds")
	})
	c.declare(t).Up(t, "--skip-preview=false")
	c.defaults["labels"] = object{"team": "shop"}
	made := account.History()

	t.Run("the groups have them", c.testCreated)
	t.Run("EKS refuses what preview does", c.testRefusedByEKS)
	t.Run("moving values into the defaults writes nothing", c.testMoved)
	t.Run("drift is mended, and others' settings stay", c.testDrift)
	t.Run("an import takes them", func(t *testing.T) {
		harness.Long(t)
		testImport(t, account, c.stack)
	})
	t.Run("edits go in place", c.testEdits)
	t.Run("a revert takes back what a killed run set", c.testKilled)

	assert.Empty(t, account.History().Since(made).
		Calls("UpdateNodegroupVersion", "CreateNodegroup", "CreateLaunchTemplateVersion"))
	t.Run("a self-managed group takes the defaults that fit it", c.testSelfManaged)
	c.stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func (c *groupSettings) testCreated(t *testing.T) {
	web, batch := c.group(t, "shop-web"), c.group(t, "shop-batch")
	assert.Equal(t, &types.WarmPoolConfig{
		Enabled: new(true), MinSize: new(int32(0)), MaxGroupPreparedCapacity: new(int32(1)),
		PoolState: types.WarmPoolStateStopped, ReuseOnScaleIn: new(true),
	}, web.WarmPoolConfig)
	assert.Nil(t, batch.WarmPoolConfig)
	assert.Equal(t, &types.NodeRepairConfig{
		Enabled: new(true), MaxUnhealthyNodeThresholdCount: new(int32(3)),
		MaxParallelNodesRepairedPercentage: new(int32(10)),
		NodeRepairConfigOverrides: []types.NodeRepairConfigOverrides{{
			NodeMonitoringCondition: new("AcceleratedHardwareReady"), NodeUnhealthyReason: new("NvidiaXID64Error"),
			MinRepairWaitTimeMins: new(int32(5)), RepairAction: types.RepairActionReplace,
		}},
	}, web.NodeRepairConfig)
	assert.Contains(t, userData(t, templateOf(t, c.account, web)), "maxPods: 20")

	assert.Subset(t, c.autoScalingTags(t, "shop-web"), tags{
		"owner": "alice-and-bob", templateTag + "label/team": "shop", templateTag + "resources/pods": "20",
	})
	ofBatch := c.autoScalingTags(t, "shop-batch")
	assert.Equal(t, ":NoSchedule", ofBatch[templateTag+"taint/batch"])
	assert.NotContains(t, ofBatch, templateTag+"resources/pods")
	assert.NotContains(t, c.stack.State(t).JSON, "alice-and-bob")
}

func (c *groupSettings) testRefusedByEKS(t *testing.T) {
	one := new(int32(1))
	for reason, input := range map[string]eks.UpdateNodegroupConfigInput{
		"Spot": {WarmPoolConfig: &types.WarmPoolConfig{Enabled: new(true)}},
		"Only one of": {NodeRepairConfig: &types.NodeRepairConfig{
			Enabled: new(true), MaxParallelNodesRepairedCount: one, MaxParallelNodesRepairedPercentage: one,
		}},
		"all of its values": {NodeRepairConfig: &types.NodeRepairConfig{
			NodeRepairConfigOverrides: []types.NodeRepairConfigOverrides{{MinRepairWaitTimeMins: one}},
		}},
	} {
		input.ClusterName, input.NodegroupName = new(settingsCluster), c.group(t, "shop-batch").NodegroupName
		_, err := c.account.EKS.UpdateNodegroupConfig(t.Context(), &input)
		assert.ErrorContains(t, err, reason)
	}
}

func (c *groupSettings) testMoved(t *testing.T) {
	for _, shared := range []string{"instanceTypes", "imdsHopLimit"} {
		c.defaults[shared] = c.web[shared]
		delete(c.web, shared)
		delete(c.batch, shared)
	}
	c.web["namePrefix"] = "front"
	c.stack.Refresh(t)
	for _, change := range c.declare(t).Preview(t).Changes() {
		assert.True(t, strings.HasSuffix(change, "::prod-preflight"), change)
	}
}

func (c *groupSettings) testDrift(t *testing.T) {
	c.tagByHand(t, "shop-web", tags{"stray": "1", templateTag + "label/team": "drifted"})
	c.updateByHand(t, "shop-web", eks.UpdateNodegroupConfigInput{
		WarmPoolConfig:   &types.WarmPoolConfig{ReuseOnScaleIn: new(false)},
		NodeRepairConfig: &types.NodeRepairConfig{Enabled: new(true)},
	})
	c.account.AllowHarm(harm.ForeignChange, "label/team|[wW]armPool|[nN]odeRepair")
	c.declare(t).Up(t, "--refresh")
	c.testCreated(t)
	assert.Equal(t, "1", c.autoScalingTags(t, "shop-web")["stray"])
}

func (c *groupSettings) testEdits(t *testing.T) {
	c.web["clusterAutoscalerTags"], c.web["autoscalingGroupTags"] = false, object{"cost": "7"}
	c.web["nodeRepairConfig"] = object{"enabled": true, "maxUnhealthyNodeThresholdPercentage": 40}
	c.defaults["warmPool"], c.defaults["labels"] = object{"enabled": true}, object{"tier": "a"}
	c.declare(t).Up(t)

	web := c.group(t, "shop-web")
	assert.Equal(t, &types.NodeRepairConfig{Enabled: new(true), MaxUnhealthyNodeThresholdPercentage: new(int32(40))},
		web.NodeRepairConfig)
	assert.Nil(t, web.WarmPoolConfig.MaxGroupPreparedCapacity)
	assert.False(t, *web.WarmPoolConfig.ReuseOnScaleIn)
	assert.Equal(t, tags{
		"cost": "7", "stray": "1",
		"eks:cluster-name": settingsCluster, "eks:nodegroup-name": *web.NodegroupName,
		"kubernetes.io/cluster/" + settingsCluster: "owned", "k8s.io/cluster-autoscaler/" + settingsCluster: "owned",
		"k8s.io/cluster-autoscaler/enabled": "true",
	}, c.autoScalingTags(t, "shop-web"))
	ofBatch := c.autoScalingTags(t, "shop-batch")
	assert.Contains(t, ofBatch, templateTag+"label/tier")
	assert.NotContains(t, ofBatch, templateTag+"label/team")

	delete(c.defaults, "warmPool")
	c.declare(t).Up(t)
	assert.False(t, *c.group(t, "shop-web").WarmPoolConfig.Enabled)
}

func (c *groupSettings) testKilled(t *testing.T) {
	harness.Long(t)
	c.web["warmPool"], c.web["autoscalingGroupTags"] = object{"enabled": true}, object{"cost": "7", "trial": "1"}
	require.True(t, c.account.KillAt(t, func() *harness.Process { return c.declare(t).StartUp(t) },
		func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupConfig" && call.Handled }))
	c.stack.Unlock(t)
	harness.Eventually(t, "the pool", func() bool { return *c.group(t, "shop-web").WarmPoolConfig.Enabled })
	require.Contains(t, c.autoScalingTags(t, "shop-web"), "trial")

	delete(c.web, "warmPool")
	c.web["autoscalingGroupTags"] = object{"cost": "7"}
	c.declare(t).Up(t)
	assert.False(t, *c.group(t, "shop-web").WarmPoolConfig.Enabled)
	assert.NotContains(t, c.autoScalingTags(t, "shop-web"), "trial")

	// What the program does not mention is no drift.
	c.updateByHand(t, "shop-web",
		eks.UpdateNodegroupConfigInput{WarmPoolConfig: &types.WarmPoolConfig{Enabled: new(true)}})
	c.stack.Refresh(t)
	assert.Empty(t, c.stack.Preview(t).Changes())
}

func (c *groupSettings) testSelfManaged(t *testing.T) {
	harness.Long(t)
	repair := object{"enabled": true}
	c.own = object{"type": "selfManaged", "scalingConfig": object{"minSize": 0}, "nodeRepairConfig": repair}
	assertSays(t, c.declare(t).PreviewFails(t), "nodeGroups.own.nodeRepairConfig: applies only to")

	delete(c.own, "nodeRepairConfig")
	c.defaults["nodeRepairConfig"] = repair
	c.declare(t).Up(t)
	assert.True(t, *c.group(t, "shop-batch").NodeRepairConfig.Enabled)
	name, _ := c.stack.State(t).Only(t, "SelfManagedNodeGroup").Outputs["name"].(string)
	assert.Contains(t, name, "shop-own-")
	assert.Subset(t, c.tagsOf(t, name),
		tags{"k8s.io/cluster-autoscaler/" + settingsCluster: "owned", templateTag + "label/tier": "a"})
}

package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
)

// imageCluster has labelled groups of one node. A test edits the maps, and declares again.
type imageCluster struct {
	labelledGroups
	stack    *harness.Stack
	settings object
}

func newImageCluster(t *testing.T) imageCluster {
	account := startQuickAccount(t)
	groups := labelledGroups{account, "images", object{}}
	return imageCluster{groups, account.NewStack(t, program.New()), object{
		"name": groups.cluster, "version": "1.33", "subnetIds": account.Network().Private, "nodeGroups": groups.inputs,
		"teardown": object{"timeout": "3s"},
	}}
}

func (c imageCluster) declare(t *testing.T, beside ...program.Resource) *harness.Stack {
	c.stack.SetProgram(t, program.New(append([]program.Resource{program.Cluster("prod", c.settings)}, beside...)...))
	return c.stack
}

// linuxImages are newest first. AWS publishes the first only with the fault new-releases.
func linuxImages(version string) []eksversion.Image {
	return eksversion.Images("AL2023_x86_64_STANDARD", version, true)
}

func (c imageCluster) assertRun(t *testing.T, image eksversion.Image, keys ...string) {
	t.Helper()
	for _, key := range keys {
		_, instance := c.nodeOf(t, key)
		assert.Equal(t, image.ID(), *instance.ImageId, "%s should run %s", key, image.Name())
	}
}

func (c imageCluster) instances(t *testing.T, keys ...string) (ids []string) {
	t.Helper()
	for _, key := range keys {
		_, instance := c.nodeOf(t, key)
		ids = append(ids, *instance.InstanceId)
	}
	return ids
}

// upMovingNothing deploys, and checks that no node of any group is launched or replaced.
func (c imageCluster) upMovingNothing(t *testing.T, flags ...string) string {
	t.Helper()
	keys := slices.Sorted(maps.Keys(c.inputs))
	before, history := c.instances(t, keys...), c.account.History()
	output := c.declare(t).Up(t, flags...)
	assert.Equal(t, before, c.instances(t, keys...))
	since := c.account.History().Since(history)
	assert.Empty(t, since.Calls("UpdateNodegroupVersion", "CreateLaunchTemplateVersion"))
	assert.Empty(t, since.States("Node").WithStatus("Ready"))
	return output
}

// blockRolls gives each group a pod that may not be evicted.
func (c imageCluster) blockRolls(t *testing.T, keys ...string) kubeUser {
	setFault(t, c.account, "latency.nodegroup.eviction-timeout", "1")
	user := newKubeUser(t, c.account, c.cluster)
	for _, key := range keys {
		user.addDeployment(t, key, 1, "nodeSelector: {group: "+key+"}")
		user.setPDB(t, key, 1)
	}
	return user
}

func TestPatchLevelMovesImagesAndTakesThemBack(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, images := newImageCluster(t), linuxImages("1.33")
	web := c.add("web", "managed", nil)
	own := c.add("own", "selfManaged", nil)
	c.add("pinned", "managed", object{"releaseVersion": images[2].Release})
	c.declare(t).Up(t)
	pinned := c.instances(t, "pinned")

	setFault(t, c.account, "new-releases", "")
	c.settings["patchLevel"] = program.Secret("2027-01")
	web["tags"] = object{"team": "shop"}
	before := c.account.History()
	assertSays(t, c.declare(t).Start(t, "preview").Succeeds(t), "image "+images[1].Release+" to "+images[0].Release)
	c.stack.Up(t)
	c.assertRun(t, images[0], "web", "own")
	assert.Len(t, c.account.History().Since(before).Calls("UpdateNodegroupVersion"), 1, "one roll for both edits")

	delete(c.settings, "patchLevel")
	own["patchLevel"] = "2027-01"
	patched := c.instances(t, "own")
	c.declare(t).Up(t, "--refresh")
	c.assertRun(t, images[1], "web")
	assert.Equal(t, patched, c.instances(t, "own"), "its own level is the one that it has")

	delete(own, "patchLevel")
	web["instanceTypes"] = []string{"m6a.large"}
	c.declare(t).Up(t)
	c.assertRun(t, images[1], "web", "own")
	assert.Equal(t, pinned, c.instances(t, "pinned"))
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
}

func TestLatestImageFollowsAWS(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, images := newImageCluster(t), linuxImages("1.33")
	c.add("web", "managed", nil)
	c.add("own", "selfManaged", nil)
	c.settings["nodeGroupDefaults"] = object{"releaseVersion": "latest"}
	plan := filepath.Join(t.TempDir(), "plan.json")
	planned := c.declare(t).WithEnv("PULUMI_EXPERIMENTAL=true")
	c.stack.Up(t)
	c.assertRun(t, images[1], "web", "own")
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))

	c.settings["patchLevel"] = "2027-01"
	c.declare(t).Preview(t, "--save-plan", plan)
	setFault(t, c.account, "new-releases", "")
	assertSays(t, planned.UpFails(t, "--plan", plan), "violates plan")
	c.assertRun(t, images[1], "web", "own")

	delete(c.settings, "patchLevel")
	delete(c.settings, "nodeGroupDefaults")
	c.upMovingNothing(t)

	c.settings["nodeGroupDefaults"] = object{"releaseVersion": "latest"}
	c.declare(t).Up(t)
	c.assertRun(t, images[0], "web", "own")

	c.account.ClearFault("new-releases") // AWS recommends the earlier one again.
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))

	delete(c.settings, "nodeGroupDefaults")
	assert.Equal(t, 2, strings.Count(previewSays(t, c.declare(t)), "To go back, set it to "+images[1].Release))
}

func TestRevertingABlockedRollStartsNoOther(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newImageCluster(t)
	c.add("web", "managed", nil)
	c.add("own", "selfManaged", nil)
	c.declare(t).Up(t)
	c.blockRolls(t, "web", "own")
	setFault(t, c.account, "new-releases", "")
	for _, edit := range []object{
		{"tags": object{"team": "shop"}, "patchLevel": "2027-01"},
		{"releaseVersion": linuxImages("1.33")[2].Release},
	} {
		for _, flags := range [][]string{nil, {"--refresh"}} {
			c.settings["nodeGroupDefaults"] = edit
			assertSays(t, c.declare(t).UpFails(t), "web-budget", "own-budget")
			delete(c.settings, "nodeGroupDefaults")
			c.upMovingNothing(t, flags...)
		}
	}
	c.settings["version"] = "1.34"
	c.declare(t).UpFails(t)
	c.settings["nodeGroupDefaults"] = object{"version": "1.33"}
	c.upMovingNothing(t)
	c.assertRun(t, linuxImages("1.33")[1], "web", "own")
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
}

func TestRevertingARollThatStoppedHalfway(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newImageCluster(t)
	template := must(c.account.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("mine"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{EbsOptimized: new(true)},
	}))(t).LaunchTemplate.LaunchTemplateId
	for _, optimized := range []bool{false, true} {
		must(c.account.EC2.CreateLaunchTemplateVersion(t.Context(), &ec2.CreateLaunchTemplateVersionInput{
			LaunchTemplateId:   template,
			LaunchTemplateData: &ec2types.RequestLaunchTemplateData{EbsOptimized: &optimized},
		}))(t)
	}
	reference := object{"id": *template, "version": "1"}
	c.add("web", "managed", object{"launchTemplate": reference})
	c.declare(t).Up(t)
	first, _ := c.nodeOf(t, "web")
	autoscale(t, c.account, describeGroup(t, c.account, c.cluster, "web"), 2)
	harness.Eventually(t, "two nodes", func() bool { return len(readyNodes(t, c.account, c.cluster)) == 2 })
	user := c.blockRolls(t)
	for _, node := range readyNodes(t, c.account, c.cluster) {
		if node.Name != first.Name {
			user.addDeployment(t, "app", 1, "nodeName: "+node.Name)
		}
	}
	user.setPDB(t, "app", 1)

	reference["version"] = "2"
	c.declare(t).UpFails(t)
	reference["version"] = "3"
	before := c.account.History()
	said := previewSays(t, c.declare(t))
	assertSays(t, said, "had replaced 1 of the 2 nodes")
	assert.NotContains(t, said, "app-budget")
	c.stack.Up(t)
	assert.Empty(t, c.account.History().Since(before).Calls("UpdateNodegroupVersion"), "version 3 holds what 1 does")
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
}

func TestRevertingAPatchThatAKilledRunStarted(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, images := newImageCluster(t), linuxImages("1.33")
	c.add("web", "managed", nil)
	c.settings["patchLevel"] = "2027-01"
	c.declare(t).Up(t)

	setFault(t, c.account, "new-releases", "")
	c.settings["patchLevel"] = "2027-02"
	c.declare(t)
	require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
		func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupVersion" && call.Accepted }))
	c.stack.Unlock(t)
	harness.Eventually(t, "EKS to finish the roll", func() bool {
		return *describeGroup(t, c.account, c.cluster, "web").ReleaseVersion == images[0].Release
	})
	c.account.ClearFault("new-releases")
	c.add("added", "managed", nil)
	c.add("own", "selfManaged", nil)
	c.declare(t).Up(t, "--exclude", "**prod-group-web")

	setFault(t, c.account, "new-releases", "")
	c.settings["patchLevel"] = "2027-01"
	c.declare(t).Up(t)
	c.assertRun(t, images[1], "web", "added", "own")
	assert.NotContains(t, describeGroup(t, c.account, c.cluster, "web").Tags, "eksready.io/roll")
}

func TestLaterGroupsGetTheirCanarysImage(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, images := newImageCluster(t), linuxImages("1.33")
	c.add("canary", "managed", nil)
	c.add("web", "managed", object{"rollAfter": []string{"canary"}})
	c.add("own", "selfManaged", object{"rollAfter": []string{"canary"}})
	c.settings["nodeGroupDefaults"] = object{"releaseVersion": images[2].Release}
	c.declare(t).Up(t)
	user := c.blockRolls(t, "canary")

	delete(c.settings, "nodeGroupDefaults")
	c.settings["patchLevel"] = "2027-01"
	c.declare(t).UpFails(t)
	c.assertRun(t, images[2], "canary", "web", "own")

	setFault(t, c.account, "new-releases", "")
	user.setPDB(t, "canary", 0)
	c.stack.Up(t, "--refresh")
	c.assertRun(t, images[1], "canary", "web", "own")
}

func TestARevertThatEKSDoesNotAllowRollsNothing(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newImageCluster(t)
	c.add("web", "managed", nil)
	withdrawn := eksversion.Images("WINDOWS_CORE_2022_x86_64", "1.33", false)[2].Release
	windows := c.add("windows", "managed", object{"operatingSystem": "Windows", "releaseVersion": withdrawn})
	c.declare(t).Up(t)
	delete(windows, "releaseVersion")
	c.settings["patchLevel"] = "2027-01"
	c.declare(t).Up(t)

	setFault(t, c.account, "new-releases", "")
	delete(c.settings, "patchLevel")
	assertSays(t, previewSays(t, c.declare(t)), "cannot go back, since AWS no longer publishes "+withdrawn)
	c.upMovingNothing(t)

	c.settings["patchLevel"], c.settings["version"] = "2027-02", "1.34"
	before := c.account.History()
	c.declare(t).Up(t)
	assert.Len(t, c.account.History().Since(before).Calls("UpdateNodegroupVersion"), 2, "one roll for each group")

	delete(c.settings, "patchLevel")
	assertSays(t, previewSays(t, c.declare(t)), "cannot go back, since the group had another Kubernetes version")
	c.upMovingNothing(t)
}

func TestHeldAndLoweredVersions(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, old := newImageCluster(t), linuxImages("1.33")[1]
	held := c.add("held", "managed", object{"version": "1.33"})
	web := c.add("web", "managed", nil)
	own := c.add("own", "selfManaged", nil)
	c.declare(t).Up(t)
	const refusal = "version: the group is held at 1.33, but this needs a new group"

	t.Run("a group cannot go below the version that its cluster was made at", func(t *testing.T) {
		c.settings["allowRollback"], web["version"] = true, "1.32"
		assertSays(t, c.declare(t).PreviewFails(t), "cannot go back")
		delete(c.settings, "allowRollback")
		delete(web, "version")
	})

	t.Run("a replacement is refused, with the upgrade or after it", func(t *testing.T) {
		c.settings["version"] = "1.34"
		c.inputs["held"] = with(held, object{"instanceTypes": []string{"m6a.large"}})
		assertSays(t, c.declare(t).PreviewFails(t), refusal)
		c.inputs["held"] = held
		c.declare(t).Up(t)
		c.inputs["held"] = with(held, object{"capacityType": "SPOT"})
		assertSays(t, c.declare(t).UpFails(t), refusal)
		c.inputs["held"] = held
		assertSays(t, c.declare(t).PreviewFails(t, "--replace", "**prod-group-held"), refusal)
		c.assertRun(t, old, "held")
	})

	t.Run("a lower version needs allowRollback, and then gives the image of before", func(t *testing.T) {
		setFault(t, c.account, "new-releases", "")
		web["version"], own["version"] = "1.33", "1.33"
		assertSays(t, c.declare(t).PreviewFails(t, "--refresh"), "is not rolled back to 1.33 unless allowRollback")
		c.settings["allowRollback"] = true
		assertSays(t, c.declare(t).Start(t, "preview").Succeeds(t), "Kubernetes 1.34 to 1.33")
		c.stack.Up(t)
		c.assertRun(t, old, "held", "web", "own")
	})

	t.Run("a group that somebody else has upgraded gives a warning", func(t *testing.T) {
		delete(c.settings, "allowRollback")
		group := describeGroup(t, c.account, c.cluster, "held")
		update, err := c.account.EKS.UpdateNodegroupVersion(t.Context(), &eks.UpdateNodegroupVersionInput{
			ClusterName: group.ClusterName, NodegroupName: group.NodegroupName, Version: new("1.34"),
		})
		require.NoError(t, err)
		where := eks.DescribeUpdateInput{Name: group.ClusterName, NodegroupName: group.NodegroupName}
		awaitUpdate(t, c.account, where, update.Update)
		assertSays(t, c.upMovingNothing(t, "--refresh"), "runs 1.34, and the program says 1.33")
		assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
	})
}

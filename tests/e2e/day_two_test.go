package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
)

// servingCluster has four pods of shop, of which three must serve. One is on the managed group canary, and the others
// are on the self-managed group web, which rolls after it.
type servingCluster struct{ *sharedCluster }

const shopBudget = 3

// startServingCluster leaves the groups unpinned, and one release behind AWS.
func startServingCluster(t *testing.T) servingCluster {
	behind := object{"releaseVersion": eksversion.Images("AL2023_x86_64_STANDARD", "1.33", false)[1].Release}
	c := servingCluster{startSharedCluster(t, startQuickAccount(t), object{
		"name": "shop", "version": "1.33", "nodeGroupDefaults": behind,
		"nodeGroups": object{
			"canary": dedicatedGroup("canary", 1),
			"web": with(nodeGroup(2), object{
				"type": "selfManaged", "rollAfter": []string{"canary"}, "labels": object{"pool": "web"},
			}),
		},
	})}
	c.addDeployment(t, "shop", shopBudget, "")
	c.apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: shop-canary}, spec: {
		selector: {matchLabels: {track: canary}}, template: {metadata: {labels: {app: shop, track: canary}},
		spec: {containers: [{name: app, image: app}], nodeSelector: {pool: canary},
		tolerations: [{key: dedicated, operator: Exists}]}}}}`)
	c.awaitShop(t, shopBudget+1)
	delete(c.inputs, "nodeGroupDefaults")
	c.inputs["readiness"] = object{"timeouts": object{"compute": "30s"}}
	c.assertPodsUntouched(t, "shop", func() { c.declare(t, nil).Up(t) })
	return c
}

// awaitShop lets the cluster settle, so that a preview counts the same pods in every run.
func (c servingCluster) awaitShop(t *testing.T, serving int) {
	t.Helper()
	harness.Eventually(t, "the pods of shop", func() bool { return len(c.servingPods(t, "shop")) == serving })
	c.awaitBudget(t, "shop", shopBudget)
}

// edit changes the inputs for good, compares the preview with a golden file, and runs an update within the budget.
func (c servingCluster) edit(t *testing.T, golden string, changes object, update func()) {
	t.Helper()
	c.inputs = with(c.inputs, changes)
	c.stack.SetProgram(t, c.program(nil).Exporting(clusterExports("prod")))
	c.stack.AssertPreview(t, "day-two/"+golden)
	assert.GreaterOrEqual(t, c.fewestServing(t, "shop", update), shopBudget, "the fewest serving pods")
}

// deploy is an edit that succeeds.
func (c servingCluster) deploy(t *testing.T, golden string, changes object) {
	t.Helper()
	c.edit(t, golden, changes, func() { c.stack.Up(t) })
	assertDNSWorks(t, c.account, c.name)
	c.assertNodesInService(t)
	c.awaitShop(t, shopBudget+1)
}

// instancesOf gives the instances behind a group's Ready nodes.
func (c servingCluster) instancesOf(t *testing.T, group string) (ids []string) {
	for _, node := range readyNodes(t, c.account, c.name) {
		if node.Labels["pool"] == group {
			ids = append(ids, node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:])
		}
	}
	require.NotEmpty(t, ids, "the nodes of %s", group)
	return slices.Sorted(slices.Values(ids))
}

// assertRun checks the image of the groups' instances. newer is as in eksversion.Images.
func (c servingCluster) assertRun(t *testing.T, version string, newer bool, groups ...string) {
	t.Helper()
	want := eksversion.Images("AL2023_x86_64_STANDARD", version, newer)[0]
	for _, group := range groups {
		input := &ec2.DescribeInstancesInput{InstanceIds: c.instancesOf(t, group)}
		for _, reservation := range must(c.account.EC2.DescribeInstances(t.Context(), input))(t).Reservations {
			for _, instance := range reservation.Instances {
				assert.Equal(t, want.ID(), *instance.ImageId, "%s is to run %s", group, want.Release)
			}
		}
	}
}

func (c servingCluster) addonVersions(t *testing.T) map[string]string {
	versions := map[string]string{}
	for _, name := range []string{"coredns", "kube-proxy", "vpc-cni", "eks-pod-identity-agent"} {
		versions[name] = *describeAddon(t, c.account, c.name, name).AddonVersion
	}
	return versions
}

func (c servingCluster) assertNoDiff(t *testing.T) {
	t.Helper()
	preview := c.stack.StartWithEvents(t, "preview", "--refresh").Outcome(t)
	assert.Empty(t, preview.Errors)
	assert.Empty(t, preview.Plan.Changes())
}

// The steps build on each other, so the test stops at the first that fails.
func TestDayTwo(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startServingCluster(t)
	step := func(name string, test func(t *testing.T)) {
		if c.run(t, name, test); t.Failed() {
			t.FailNow()
		}
	}
	step("a one-line edit is shown once", c.testShortDiff)

	var patched map[string]string
	step("patch", func(t *testing.T) {
		installed := c.addonVersions(t)
		c.deploy(t, "patch", object{"patchLevel": "2027-01"})
		c.assertRun(t, "1.33", false, "canary", "web")
		patched = c.addonVersions(t)
		assert.NotEqual(t, installed, patched)

		require.NoError(t, c.account.SetFault("new-releases", ""))
		require.NoError(t, c.account.SetFault("addon-builds", "2"))
		c.assertNoDiff(t)
	})

	web := c.instancesOf(t, "web")
	step("a canary that fails", func(t *testing.T) {
		require.NoError(t, c.account.SetFault("bad-release", "app=shop"))
		c.edit(t, "bad-patch", object{"patchLevel": "2027-02"}, func() {
			assertSays(t, c.stack.UpFails(t), "default/shop-canary-", "CrashLoopBackOff", "untouched")
		})
		c.assertRun(t, "1.33", true, "canary")
		assert.NotEqual(t, patched, c.addonVersions(t))
		assert.Equal(t, web, c.instancesOf(t, "web"))
		c.awaitShop(t, shopBudget)
	})

	step("its revert", func(t *testing.T) {
		c.deploy(t, "revert", object{"patchLevel": "2027-01"})
		c.assertRun(t, "1.33", false, "canary", "web")
		assert.Equal(t, patched, c.addonVersions(t))
		assert.Equal(t, web, c.instancesOf(t, "web"))
		c.account.ClearFault("bad-release")
	})

	step("upgrade", func(t *testing.T) {
		c.deploy(t, "upgrade", object{"version": "1.34"})
		assert.Equal(t, "1.34", *c.describe(t).Version)
		c.assertRun(t, "1.34", true, "canary", "web")
		assert.Contains(t, c.addonVersions(t)["kube-proxy"], "v1.34.")
	})

	step("rollback", func(t *testing.T) {
		before := c.account.History()
		c.deploy(t, "rollback", object{"version": "1.33", "allowRollback": true})
		assert.Equal(t, "1.33", *c.describe(t).Version)
		c.assertRun(t, "1.33", false, "canary", "web")
		assert.Contains(t, c.addonVersions(t)["kube-proxy"], "v1.33.")
		since := c.account.History().Since(before).WithStatus("ok")
		for _, earlier := range []string{"UpdateAddon", "UpdateNodegroupVersion", terminateInstance} {
			harness.AssertBefore(t, since.Calls(earlier), since.Calls("UpdateClusterVersion"))
		}
	})

	step("rotation", func(t *testing.T) {
		old := c.stack.Outputs(t).String(t, "kubeconfig")
		for _, stage := range []string{"prepare", "activate", "complete"} {
			c.deploy(t, "rotation-"+stage, object{"certificateAuthorityRotation": stage})
			c.stack.Kubectl(t, c.stack.Outputs(t).String(t, "kubeconfig"), "get", "nodes").Succeeds(t)
		}
		assertSays(t, c.stack.Kubectl(t, old, "get", "nodes").Fails(t), "unknown authority")
		assert.Len(t, readyNodes(t, c.account, c.name), 3)
		c.assertRun(t, "1.33", false, "canary", "web")
	})

	c.assertNoDiff(t)
	c.stack.Destroy(t)
	c.account.AssertNoLeaks(t)
}

func (c servingCluster) testShortDiff(t *testing.T) {
	labelled := func(labels any) *harness.Stack {
		groups := c.inputs["nodeGroups"].(object)
		canary := with(groups["canary"].(object), object{"labels": labels})
		return c.declare(t, object{"nodeGroups": with(groups, object{"canary": canary})})
	}
	labels := object{"pool": "canary", "team": "payments"}
	shown := labelled(labels).Start(t, "preview", "--diff").Succeeds(t)
	assert.Equal(t, 1, strings.Count(shown, "payments"))
	for _, unchanged := range []string{"pool", "guards", harness.SummaryHeading} {
		assert.NotContains(t, shown, unchanged)
	}
	assert.LessOrEqual(t, strings.Count(shown, "\n"), 40)

	assert.NotContains(t, labelled(program.Secret(labels)).Start(t, "preview", "--diff").Succeeds(t), "payments")
}

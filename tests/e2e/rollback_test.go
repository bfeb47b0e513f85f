package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// versionedCluster is a stack whose one cluster begins at 1.33.
type versionedCluster struct {
	*harness.Stack
	account *harness.Account
	name    string
	inputs  object
}

func newVersionedCluster(t *testing.T, name string, more object) *versionedCluster {
	t.Helper()
	account := startQuickAccount(t)
	c := &versionedCluster{Stack: account.NewStack(t, program.New()), account: account, name: name}
	c.inputs = with(object{"name": name, "version": "1.33", "subnetIds": account.Network().Private}, more)
	c.waitForEvictions(t)
	c.declare(t, "1.33", nil)
	c.Up(t)
	return c
}

// waitForEvictions keeps EKS from giving up on a drain, which a busy machine would make it do at this speed.
func (c *versionedCluster) waitForEvictions(t *testing.T) {
	t.Helper()
	require.NoError(t, c.account.SetFault("latency.nodegroup.eviction-timeout", "1e6"))
}

func (c *versionedCluster) declare(t *testing.T, version string, changes object) {
	t.Helper()
	described := program.New(program.Cluster("prod", with(with(c.inputs, object{"version": version}), changes)))
	c.SetProgram(t, described.Exporting(object{
		"version": program.Ref("prod", "version"), "platformVersion": program.Ref("prod", "platformVersion"),
	}))
}

func (c *versionedCluster) live(t *testing.T) string {
	t.Helper()
	return *describeCluster(t, c.account, c.name).Version
}

// assertAllAt checks the control plane, the nodes and the stack's outputs.
func (c *versionedCluster) assertAllAt(t *testing.T, version string) {
	t.Helper()
	cluster := describeCluster(t, c.account, c.name)
	assert.Equal(t, version, *cluster.Version)
	assert.Equal(t, harness.Outputs{"version": version, "platformVersion": *cluster.PlatformVersion}, c.Outputs(t))
	for _, node := range readyNodes(t, c.account, c.name) {
		assert.Contains(t, node.Status.NodeInfo.KubeletVersion, "v"+version+".", node.Name)
	}
}

func (c *versionedCluster) startByHand(t *testing.T, version string) *types.Update {
	t.Helper()
	input := &eks.UpdateClusterVersionInput{Name: &c.name, Version: &version}
	return must(c.account.EKS.UpdateClusterVersion(t.Context(), input))(t).Update
}

// interruptUpdate presses Ctrl-C once `up` is waiting for the control plane's change of version.
func (c *versionedCluster) interruptUpdate(t *testing.T) string {
	t.Helper()
	before, up := c.account.History(), c.StartUp(t)
	started := c.account.Await(t, "the change of version", func(h harness.History) harness.History {
		return h.Since(before).Calls("UpdateClusterVersion").WithStatus("ok")
	})
	c.account.Await(t, "the wait for it", func(h harness.History) harness.History {
		return h[started.Index:].Calls("DescribeUpdate")
	})
	up.Interrupt()
	return up.Fails(t)
}

func TestRollback(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newVersionedCluster(t, "returning", object{
		"allowRollback": true, "nodeGroups": object{"system": nodeGroup(1)},
	})
	account := c.account
	user := newKubeUser(t, account, c.name)
	user.addDeployment(t, "app", 2, "")
	c.declare(t, "1.34", nil)
	c.Up(t)

	t.Run("preview refuses what would stop it, by insights that it has refreshed", func(t *testing.T) {
		before := account.History()
		setFault(t, account, "new-apis", "")
		pinned := with(nodeGroup(1), object{"version": "1.34"})
		c.declare(t, "1.33", object{"nodeGroups": object{"system": pinned}})
		output := c.PreviewFails(t)
		assertSays(t, output, `rollback insight "API usage compatibility" is ERROR`,
			"nodeGroups.system.version: nodes may not be ahead of the control plane")
		assert.NotContains(t, output, "version skew", "what the update itself moves back")
		assert.Empty(t, account.History().Since(before).Writes())
	})

	c.declare(t, "1.33", nil)
	before := account.History()

	t.Run("nodes that cannot move leave the control plane alone, and state claims nothing", func(t *testing.T) {
		user.setPDB(t, "app", 2)
		setFault(t, account, "latency.nodegroup.eviction-timeout", "1")
		assertSays(t, c.UpFails(t, "--skip-preview=false"), "1.34 to 1.33", "rolls back last", "PodEvictionFailure")
		assert.Equal(t, "1.34", c.live(t))
		assert.Nil(t, c.State(t).Only(t, "ControlPlane").Outputs["kubernetesVersion"])
		assert.Empty(t, account.History().Since(before).Calls("UpdateClusterVersion"))
	})

	t.Run("the next up resumes it, also after a refresh, with the control plane last", func(t *testing.T) {
		user.setPDB(t, "app", 1)
		c.waitForEvictions(t)
		assert.Equal(t, 1, user.fewestServing(t, "app", func() { c.Up(t, "--refresh") }))
		calls := account.History().Since(before).WithStatus("ok")
		first := calls.Calls("UpdateAddon", "UpdateNodegroupVersion")
		harness.AssertBefore(t, first, calls.Calls("UpdateClusterVersion"))
		c.assertAllAt(t, "1.33")
		assert.Contains(t, *describeAddon(t, account, c.name, "kube-proxy").AddonVersion, "v1.33.")
		assertDNSWorks(t, account, c.name)
	})

	t.Run("nothing is left to do, and the end of support is told once", func(t *testing.T) {
		setFault(t, account, "support-ends", "89")
		_, output, _ := strings.Cut(c.Start(t, "preview", "--expect-no-changes").Succeeds(t), "Diagnostics:")
		assert.Equal(t, 1, strings.Count(output, "standard support for Kubernetes 1.33 ends on"), output)
		assertSays(t, output, "$0.60 an hour")
	})

	t.Run("an upgrade by somebody else is not undone", func(t *testing.T) {
		awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &c.name}, c.startByHand(t, "1.34"))
		group := describeGroup(t, account, c.name, "system").NodegroupName
		input := &eks.UpdateNodegroupVersionInput{ClusterName: &c.name, NodegroupName: group}
		roll := must(account.EKS.UpdateNodegroupVersion(t.Context(), input))(t).Update
		awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &c.name, NodegroupName: group}, roll)
		before := account.History()
		assertSays(t, c.Up(t, "--refresh"), "runs 1.34, and the program says 1.33. It is not rolled back")
		assert.Empty(t, account.History().Since(before).Writes())
		c.assertAllAt(t, "1.34")
	})
}

func TestARollbackIsRefusedUndoneAndKilled(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	groups := object{"system": nodeGroup(1), "own": with(nodeGroup(1), object{"type": "selfManaged"})}
	c := newVersionedCluster(t, "undecided", object{"nodeGroups": groups})
	account, allowed := c.account, object{"allowRollback": true}
	c.declare(t, "1.32", allowed)
	assertSays(t, c.PreviewFails(t), "the cluster was created at 1.33")
	c.declare(t, "1.34", nil)
	c.Up(t)

	t.Run("without allowRollback it only warns", func(t *testing.T) {
		before := account.History()
		c.declare(t, "1.33", nil)
		assertSays(t, c.Up(t), "It is not rolled back: set the version to 1.34, or set allowRollback")
		assert.Empty(t, account.History().Since(before).Writes())
	})

	t.Run("preview refuses", func(t *testing.T) {
		c.declare(t, "1.32", allowed)
		assertSays(t, c.PreviewFails(t), "by one minor only")
		setFault(t, account, "support-ends", "-1")
		c.declare(t, "1.33", with(allowed, object{
			"upgradePolicy": object{"supportType": "STANDARD"}, "nodeGroups": object{"system": nodeGroup(1)},
		}))
		assertSays(t, c.PreviewFails(t), "upgradePolicy: 1.33 is in extended support", "does not move it first")
		retyped := with(nodeGroup(1), object{"instanceTypes": []string{"m7g.large"}})
		c.declare(t, "1.33", with(allowed, object{"nodeGroups": with(groups, object{"system": retyped})}))
		assertSays(t, c.PreviewFails(t), "this edit also replaces node group system-")
	})

	// killAt kills `up` at the first such call from UpdateClusterVersion on.
	killAt := func(t *testing.T, action string) {
		t.Helper()
		var started atomic.Bool
		up := func() *harness.Process { return c.StartUp(t) }
		require.True(t, account.KillAt(t, up, func(call sandbox.Call) bool {
			if call.Action == "UpdateClusterVersion" {
				started.Store(true)
			}
			return started.Load() && call.Action == action
		}))
		c.Unlock(t)
	}

	t.Run("raising the version undoes one that was killed before the control plane", func(t *testing.T) {
		c.declare(t, "1.33", allowed)
		killAt(t, "UpdateClusterVersion")
		assert.Equal(t, "1.33", *describeGroup(t, account, c.name, "system").Version)
		before := account.History()
		c.declare(t, "1.34", allowed)
		c.Up(t)
		c.assertAllAt(t, "1.34")
		assert.Empty(t, account.History().Since(before).Calls("UpdateClusterVersion"))
	})

	t.Run("one that was killed at the control plane is resumed", func(t *testing.T) {
		before := account.History()
		c.declare(t, "1.33", allowed)
		killAt(t, "DescribeUpdate")
		c.Up(t)
		c.assertAllAt(t, "1.33")
		assert.Len(t, account.History().Since(before).Calls("UpdateClusterVersion"), 1)
	})

	t.Run("the cluster is upgraded again, and after 7 days stays so", func(t *testing.T) {
		c.declare(t, "1.34", allowed)
		c.Up(t)
		c.assertAllAt(t, "1.34")
		account.AdvanceClock(7*24*time.Hour + time.Minute)
		c.declare(t, "1.33", allowed)
		assertSays(t, c.PreviewFails(t), "EKS rolls back only for 7 days after an upgrade")
	})
	c.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestStoppingAChangeOfVersion(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newVersionedCluster(t, "automatic", object{"autoMode": object{"enabled": true}})
	account, allowed := c.account, object{"allowRollback": true}

	t.Run("Ctrl-C says what AWS will finish, and so does the preview of a revert", func(t *testing.T) {
		setFault(t, account, "latency.cluster.upgrade", "200000")
		c.declare(t, "1.34", nil)
		assertSays(t, c.interruptUpdate(t), "AWS will still upgrade cluster automatic to 1.34. The next `pulumi up`")
		c.declare(t, "1.33", nil)
		assertSays(t, c.Start(t, "preview").Succeeds(t), "is being upgraded to 1.34, which EKS cannot stop")
		harness.Eventually(t, "the upgrade", func() bool {
			account.AdvanceClock(6 * time.Hour)
			return c.live(t) == "1.34"
		})
	})
	c.declare(t, "1.34", allowed)
	c.Up(t)
	newKubeUser(t, account, c.name).addDeployment(t, "app", 1, "")

	t.Run("a rollback that the program no longer wants is cancelled", func(t *testing.T) {
		setFault(t, account, "latency.cluster.auto-nodes-rollback", "1e8")
		c.declare(t, "1.33", allowed)
		assertSays(t, c.interruptUpdate(t), "AWS will still roll cluster automatic back to 1.33", "To cancel it")
		c.declare(t, "1.34", allowed)
		assertSays(t, c.Up(t, "--skip-preview=false"), "The rollback to 1.33 is cancelled")
		assert.Len(t, account.History().Calls("CancelUpdate").WithStatus("ok"), 1)
		assert.Equal(t, "1.34", c.live(t))
		c.Start(t, "preview", "--expect-no-changes").Succeeds(t)
	})

	t.Run("somebody else's is not", func(t *testing.T) {
		setFault(t, account, "latency.cluster.auto-nodes-rollback", "1e8")
		before, update := account.History(), c.startByHand(t, "1.33")
		c.declare(t, "1.34", with(allowed, object{"clusterTags": object{"team": "a"}}))
		c.Up(t)
		assert.Empty(t, account.History().Since(before).Calls("CancelUpdate", "UpdateClusterVersion"))
		must(account.EKS.CancelUpdate(t.Context(), &eks.CancelUpdateInput{Name: &c.name, UpdateId: update.Id}))(t)
	})

	t.Run("left alone, it takes Auto Mode's nodes back too", func(t *testing.T) {
		c.declare(t, "1.33", allowed)
		c.Up(t)
		c.assertAllAt(t, "1.33")
	})
}

func TestAControlPlaneRollsBackByItself(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "alone"
	account := startQuickAccount(t)
	stack := account.NewStack(t, program.New())
	declare := func(version string) {
		stack.SetProgram(t, program.New(
			program.Custom("Role", "role", object{
				"namePrefix": name,
				"policyArns": []string{"arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"},
				"assumeRolePolicy": `{"Version":"2012-10-17","Statement":[{"Effect":"Allow",` +
					`"Principal":{"Service":"eks.amazonaws.com"},"Action":"sts:AssumeRole"}]}`,
			}),
			program.Custom("ControlPlane", "plane", object{
				"name": name, "kubernetesVersion": version, "allowRollback": true,
				"roleArn": program.Ref("role", "arn"), "subnetIds": account.Network().Private,
			})))
	}
	declare("1.33")
	stack.Up(t)
	declare("1.32")
	assertSays(t, stack.PreviewFails(t), "the cluster was created at 1.33")
	declare("1.34")
	account.Deny(t, "eks:StartInsightsRefresh")
	account.AllowDenial("^eks:StartInsightsRefresh$")
	stack.Up(t)
	declare("1.33")
	assertSays(t, stack.Up(t), "the insights may be up to a day old")
	assert.Equal(t, "1.33", *describeCluster(t, account, name).Version)
	assert.Equal(t, "1.33", stack.State(t).Only(t, "ControlPlane").Outputs["kubernetesVersion"])
}

func TestARollbackWaitsForAReplacement(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := newVersionedCluster(t, "replaced", object{"allowRollback": true, "nodeGroups": object{"system": nodeGroup(1)}})
	c.declare(t, "1.34", nil)
	c.Up(t)
	larger := object{"nodeGroups": object{"system": with(nodeGroup(1), object{"instanceTypes": []string{"m5.large"}})}}
	c.declare(t, "1.33", with(larger, object{"forceUpdateVersion": true}))
	assertSays(t, c.UpFails(t, "--skip-preview"), "would outlast the rollback")
	assertSays(t, c.PreviewFails(t), "Put the version back")
	assert.Equal(t, "1.34", c.live(t))

	for _, version := range []string{"1.34", "1.33"} {
		c.declare(t, version, larger)
		c.Up(t)
		c.assertAllAt(t, version)
	}
}

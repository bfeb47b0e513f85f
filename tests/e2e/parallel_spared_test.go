package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// setOptionOfGroup writes a resource option into the state of one node group, as a transform would.
func (c *sharedCluster) setOptionOfGroup(t *testing.T, key, option string, on bool) {
	t.Helper()
	var resources []object
	require.NoError(t, json.Unmarshal([]byte(c.stack.State(t).PortableJSON(t)), &resources))
	found := 0
	for _, resource := range resources {
		if urn, _ := resource["urn"].(string); strings.HasSuffix(urn, "::prod-group-"+key) {
			resource[option] = on
			found++
		}
	}
	require.Equal(t, 1, found, "resources of the group %s", key)
	c.stack.ReplaceResources(t, string(must(json.Marshal(resources))(t)))
}

// startWithAGroupOfEachType has an app on each group, named after it.
func startWithAGroupOfEachType(t *testing.T) (c *sharedCluster, apps []string) {
	groups := object{"managed": nodeGroup(1), "self": selfManaged(1), "spared": selfManaged(1)}
	for key, group := range groups {
		groups[key] = with(group.(object), object{"labels": object{"group": key}})
		apps = append(apps, key)
	}
	c = startSharedCluster(t, startQuickAccount(t), object{"nodeGroups": groups})
	for _, app := range apps {
		c.addDeployment(t, app, 2, "nodeSelector: {group: "+app+"}")
	}
	return c, apps
}

func TestADestroySparesAGroupThatAloneIsProtectedOrRetained(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, _ := startWithAGroupOfEachType(t)
	c.setPDB(t, "spared", 2)
	failsAndSpares := func(t *testing.T, flags ...string) (output string) {
		t.Helper()
		before := c.account.History()
		c.assertPodsUntouched(t, "spared", func() { output = c.stack.DestroyFails(t, flags...) })
		assert.EqualValues(t, "ACTIVE", c.describe(t).Status)
		c.assertNodesInService(t)
		calls := c.account.History().Since(before).Where(byProvider).Named("/pods/spared")
		assert.Empty(t, calls.Calls(http.MethodDelete), "its pods may only be evicted")
		return output
	}

	c.setOptionOfGroup(t, "spared", "protect", true)
	t.Run("protect stops the destroy in its preview", func(t *testing.T) {
		before := c.account.History()
		assert.Contains(t, failsAndSpares(t, "--skip-preview=false"), "protected")
		assert.Empty(t, c.account.History().Since(before).Where(byProvider).Writes())
	})
	t.Run("without a preview, the other groups go", func(t *testing.T) {
		before := c.account.History()
		assert.Contains(t, failsAndSpares(t, "--parallel", "1", "--continue-on-error"), "protected")
		assert.NotEmpty(t, c.account.History().Since(before).Named("/pods/spared").Named("/eviction"))
		assert.Empty(t, c.groupNames(t))
		assert.Contains(t, *onlyScalingGroup(t, c.account).AutoScalingGroupName, "spared")
	})
	c.setOptionOfGroup(t, "spared", "protect", false)
	c.stack.Up(t)

	c.setOptionOfGroup(t, "spared", "retainOnDelete", true)
	t.Run("retainOnDelete stops the destroy at the control plane, until the group is deleted", func(t *testing.T) {
		output := failsAndSpares(t, "--parallel", "1")
		name := onlyScalingGroup(t, c.account).AutoScalingGroupName
		assert.Contains(t, output, *name+" is still there")
		input := &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name, ForceDelete: new(true)}
		must(c.account.AutoScaling.DeleteAutoScalingGroup(t.Context(), input))(t)
		harness.Eventually(t, "the group to go", func() bool { return len(ownScalingGroups(t, c.account)) == 0 })
		c.stack.Destroy(t)
		c.account.AssertNoLeaks(t)
	})
}

func TestOneDeleteAtATimeDrainsSelfManagedGroupsToo(t *testing.T) {
	t.Parallel()
	c, apps := startWithAGroupOfEachType(t)
	before := c.account.History()
	c.stack.Destroy(t, "--parallel", "1")
	destroy := c.account.History().Since(before)
	deletions := destroy.Calls("DeleteNodegroup", "DeleteAutoScalingGroup").WithStatus("ok")
	require.Len(t, deletions, len(apps))
	for _, app := range apps {
		harness.AssertBefore(t, destroy.Where(byProvider).Named("/pods/"+app), deletions)
	}
	c.account.AssertNoLeaks(t)
}

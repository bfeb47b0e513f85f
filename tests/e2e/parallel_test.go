package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// The pods prefer these groups, so they move to another of them unless that is cordoned.
const preferringDropped = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100,
	preference: {matchExpressions: [{key: dropped, operator: Exists}]}}]}}`

func startWithGroups(t *testing.T, kept, dropped []string) (c *sharedCluster, onlyKept object) {
	onlyKept, all := object{}, object{}
	for _, key := range kept {
		onlyKept[key], all[key] = nodeGroup(1), nodeGroup(1)
	}
	for _, key := range dropped {
		all[key] = with(nodeGroup(1), object{"labels": object{"dropped": "yes"}})
	}
	return startSharedCluster(t, startQuickAccount(t), object{"nodeGroups": all}), object{"nodeGroups": onlyKept}
}

func byProvider(event harness.Event) bool { return event.UserAgent == "eksready" }

func (c *sharedCluster) cordonedNodes(t *testing.T) (names []string) {
	for _, node := range must(c.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

// podsNamedIn are the pods of the app that the provider has evicted or deleted.
func podsNamedIn(history harness.History) map[string]bool {
	pods := map[string]bool{}
	for _, call := range history.Where(byProvider).Named("/pods/shop") {
		pods[strings.TrimSuffix(call.Name, "/eviction")] = true
	}
	return pods
}

func TestOneDeleteAtATimeLimitsNoDrain(t *testing.T) {
	t.Parallel()
	c, onlyKept := startWithGroups(t, []string{"a", "b", "c"}, []string{"x", "y"})
	c.addDeployment(t, "shop", 4, preferringDropped)
	c.setPDB(t, "shop", 3)

	before := c.account.History()
	c.declare(t, onlyKept).Up(t, "--parallel", "1")
	assert.Len(t, podsNamedIn(c.account.History().Since(before)), 4, "each pod moves once")
	assert.Empty(t, c.cordonedNodes(t))

	c.setPDB(t, "shop", 0)
	setFault(t, c.account, "latency.nodegroup.delete", "2400")
	before = c.account.History()
	c.stack.Destroy(t, "--parallel", "1")
	destroy := c.account.History().Since(before)
	deletions := destroy.Calls("DeleteNodegroup")
	require.Len(t, deletions, 3)
	assert.Len(t, podsNamedIn(destroy), 4, "no pod comes back on a group that has yet to go")
	harness.AssertBefore(t, destroy.Where(byProvider).Named("/pods/shop"), deletions)
	harness.AssertBefore(t, deletions, destroy.States("Nodegroup").WithStatus("DELETED"))
	c.account.AssertNoLeaks(t)
}

func TestGroupsWhoseDeleteNeverComesArePutBackInService(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c, onlyKept := startWithGroups(t, []string{"a"}, []string{"x", "y"})
	c.addDeployment(t, "shop", 2, preferringDropped)
	isDeletion := func(call sandbox.Call) bool { return call.Action == "DeleteNodegroup" && !call.Handled }
	refusingDeletions := func(act func()) {
		c.account.Intercept(func(call sandbox.Call) sandbox.Verdict {
			if isDeletion(call) {
				return sandbox.Verdict{ErrorCode: "InvalidParameterException"}
			}
			return sandbox.Verdict{}
		})
		defer c.account.Intercept(nil)
		act()
	}
	patchedNodesSince := func(before harness.History) int {
		var names []string
		for _, call := range c.account.History().Since(before).Where(byProvider).Calls(http.MethodPatch) {
			if strings.Contains(call.Name, "/nodes/") {
				names = append(names, call.Name)
			}
		}
		return len(slices.Compact(slices.Sorted(slices.Values(names))))
	}

	before := c.account.History()
	refusingDeletions(func() { c.declare(t, onlyKept).UpFails(t, "--parallel", "1") })
	assert.Equal(t, 2, patchedNodesSince(before), "a cluster that stays")
	assert.Empty(t, c.cordonedNodes(t), "after a failed update")
	c.declare(t, nil).Up(t)

	before = c.account.History()
	refusingDeletions(func() { c.stack.DestroyFails(t, "--parallel", "1") })
	assert.Equal(t, 3, patchedNodesSince(before), "a cluster that is going")
	assert.Empty(t, c.cordonedNodes(t), "after a failed destroy")
	c.stack.Up(t)

	deletions := 0
	require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartDestroy(t, "--parallel", "1") },
		func(call sandbox.Call) bool {
			if isDeletion(call) {
				deletions++
			}
			return deletions == 2
		}))
	c.stack.Unlock(t)
	assert.GreaterOrEqual(t, len(c.cordonedNodes(t)), 2, "after a kill")
	c.stack.Up(t)
	harness.Eventually(t, "three groups in service", func() bool {
		return len(c.groupNames(t)) == 3 && len(c.cordonedNodes(t)) == 0 && len(c.servingPods(t, "shop")) == 2
	})
	c.stack.Destroy(t, "--parallel", "2")
	c.account.AssertNoLeaks(t)
}

package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// canaryCluster has the groups first and main, which rolls after it. A node's label pool is its group's key.
type canaryCluster struct{ *sharedCluster }

const onCanary = "nodeSelector: {pool: first}"

func startCanaryCluster(t *testing.T, first, main object) canaryCluster {
	account := startQuickAccount(t)
	c := canaryCluster{startSharedCluster(t, account, object{
		"patchLevel": "1",
		"nodeGroups": object{
			"first": with(object{"labels": object{"pool": "first"}}, first),
			"main":  with(object{"labels": object{"pool": "main"}, "rollAfter": []string{"first"}}, main),
		},
	})}
	require.NoError(t, account.SetFault("new-releases", ""))
	// On a busy machine, the few seconds that EKS would give a drain at this speed are too few.
	require.NoError(t, account.SetFault("latency.nodegroup.eviction-timeout", "1e6"))
	return c
}

// patched waits briefly for the pods, which also bounds how long a group may take to be made.
func patched(level string) object {
	return object{"patchLevel": level, "readiness": object{"timeouts": object{"compute": "15s"}}}
}

// withGroups gives the input nodeGroups with changes to each group.
func (c canaryCluster) withGroups(first, main object) object {
	groups := c.inputs["nodeGroups"].(object)
	return object{"nodeGroups": object{
		"first": with(groups["first"].(object), first), "main": with(groups["main"].(object), main),
	}}
}

// nodesIn names the instances of a pool's nodes.
func (c canaryCluster) nodesIn(t *testing.T, pool string) (ids []string) {
	t.Helper()
	inPool := metav1.ListOptions{LabelSelector: "pool=" + pool}
	for _, node := range must(c.CoreV1().Nodes().List(t.Context(), inPool))(t).Items {
		ids = append(ids, node.Spec.ProviderID)
	}
	return slices.Sorted(slices.Values(ids))
}

// assertMainUntouched runs an action that must neither write to the group main or its template, nor change its nodes.
func (c canaryCluster) assertMainUntouched(t *testing.T, action func()) {
	t.Helper()
	nodes, before := c.nodesIn(t, "main"), c.account.History()
	require.NotEmpty(t, nodes)
	action()
	assert.Equal(t, nodes, c.nodesIn(t, "main"))
	assert.Empty(t, c.account.History().Since(before).OfProvider().Writes().Named("main"))
}

// runShop runs pods on the canary, of which a budget lets one go at a time, and which crash on the newer image.
func (c canaryCluster) runShop(t *testing.T, replicas int) {
	unhealthy := "IfHealthyBudget"
	if replicas == 1 { // Otherwise Kubernetes keeps the only pod while it is broken.
		unhealthy = "AlwaysAllow"
	}
	c.addDeployment(t, "shop", replicas, onCanary)
	c.apply(t, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: default, name: shop-budget},
		spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: %s, selector: {matchLabels: {app: shop}}}}`, unhealthy)
	t.Cleanup(func() { c.removeApp(t, "shop") })
	setFault(t, c.account, "bad-release", "app=shop")
}

// runBrokenApp runs a pod on the canary that crashes on any image.
func (c canaryCluster) runBrokenApp(t *testing.T) {
	c.apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: sick}, spec: {
		selector: {matchLabels: {app: sick}}, template: {spec: {containers: [{name: app, image: app}], %s},
		metadata: {labels: {app: sick}, annotations: {sandbox.eksready.io/needs-action: "s3:GetObject"}}}}}`, onCanary)
	t.Cleanup(func() { c.removeApp(t, "sick") })
	harness.Eventually(t, "the pod to crash", func() bool {
		running := metav1.ListOptions{LabelSelector: "app=sick", FieldSelector: "status.phase=Running"}
		return len(must(c.CoreV1().Pods("default").List(t.Context(), running))(t).Items) == 1
	})
}

func (c canaryCluster) assertAtRest(t *testing.T) {
	t.Helper()
	c.assertNodesInService(t)
	for _, stored := range must(c.CoreV1().ConfigMaps("kube-system").List(t.Context(), metav1.ListOptions{}))(t).Items {
		assert.NotContains(t, stored.Name, "eksready-canary")
	}
}

// statusLines gives the engine's status events so far, by the name of their resource.
func statusLines(process *harness.Process) map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(process.Output()) {
		var event struct {
			DiagnosticEvent struct {
				URN, Message string
				Ephemeral    bool
			}
		}
		if json.Unmarshal([]byte(line), &event) == nil && event.DiagnosticEvent.Ephemeral {
			urn := event.DiagnosticEvent.URN
			name := urn[strings.LastIndex(urn, ":")+1:]
			lines[name] = append(lines[name], strings.TrimSpace(event.DiagnosticEvent.Message))
		}
	}
	return lines
}

// upPastBudget runs `up` until a resource's status line matches, and then relaxes the app's budget.
func (c canaryCluster) upPastBudget(t *testing.T, app, resource, pattern string) map[string][]string {
	t.Helper()
	up := c.stack.StartWithEvents(t, "up", "--yes", "--skip-preview")
	defer func() { t.Log(statusLines(up)[resource]) }()
	harness.Eventually(t, "the status "+pattern, func() bool {
		return slices.ContainsFunc(statusLines(up)[resource], regexp.MustCompile(pattern).MatchString)
	})
	c.setPDB(t, app, 0)
	outcome := up.Outcome(t)
	require.False(t, outcome.Failed, outcome.Errors)
	return statusLines(up)
}

const crashingShop = `pod default/shop-\S+ is in CrashLoopBackOff`

func TestACanary(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startCanaryCluster(t, nil, nil)
	created := c.account.History()
	harness.AssertBefore(t, created.Calls("CreateNodegroup").Named("main"),
		created.States("Nodegroup").Named("first").WithStatus("ACTIVE"))
	c.runBrokenApp(t)

	c.run(t, "one that fails stops every run until it is reverted", func(t *testing.T) {
		c.runShop(t, 1)
		c.assertMainUntouched(t, func() {
			c.declare(t, with(patched("2"), c.withGroups(nil, object{"rootVolume": object{"size": 50}})))
			for _, flag := range []string{"--continue-on-error", "--refresh"} {
				output := c.stack.UpFails(t, flag)
				assert.Regexp(t, "timed out .* canary first to be Ready: "+crashingShop, output)
				assert.NotContains(t, output, "pod default/sick")
			}
			assertSays(t, c.declare(t, patched("1")).Up(t), "has passed")
		})
		assert.Len(t, c.servingPods(t, "shop"), 1)
		c.assertAtRest(t)
	})

	c.run(t, "one that passes goes first, and each roll shows its progress", func(t *testing.T) {
		c.runApp(t, "strict", 1, 1, "nodeSelector: {pool: main}")
		before, old := c.account.History(), c.nodesIn(t, "main")
		assert.Contains(t, c.declare(t, patched("2")).Start(t, "preview").Succeeds(t), "main after first")
		lines := c.upPastBudget(t, "strict", "prod-group-main", `^0/1 nodes; blocked by default/strict-budget`)
		assert.Regexp(t, `^\d+/\d+ pods Ready`, lines["prod-canary-first"][0])
		since := c.account.History().Since(before)
		harness.AssertBefore(t,
			since.States("Nodegroup").Named("first"), since.Calls("UpdateNodegroupVersion").Named("main"))
		assert.NotEqual(t, old, c.nodesIn(t, "main"))
		assert.Empty(t, c.stack.Preview(t).Changes())
	})

	c.run(t, "nothing is left", func(t *testing.T) {
		c.stack.Destroy(t)
		c.account.AssertNoLeaks(t)
	})
}

func TestACanaryThatABudgetStopsHalfway(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, kind := range []string{"managed", "selfManaged"} {
		t.Run(kind, func(t *testing.T) {
			c := startCanaryCluster(t, object{"type": kind, "scalingConfig": sizes(2, 2)}, object{"type": kind})
			c.runShop(t, 2)
			setFault(t, c.account, "latency.nodegroup.eviction-timeout", "6000")
			c.assertMainUntouched(t, func() {
				fewest := c.fewestServing(t, "shop", func() {
					output := c.declare(t, patched("2")).WithEnv(briefDrain).UpFails(t)
					assert.Regexp(t, crashingShop, output)
					assert.Regexp(t, `\d/2 nodes; blocked by default/shop-budget`, output)
					assertSays(t, output, "The groups that roll after canary first are untouched", "AlwaysAllow")
					c.declare(t, patched("1")).Up(t, "--skip-preview=false")
				})
				assert.Equal(t, 1, fewest)
			})
			assert.Len(t, c.servingPods(t, "shop"), 2)
			assert.Len(t, c.nodesIn(t, "first"), 2)
			c.assertAtRest(t)
			assert.Empty(t, c.stack.Preview(t).Changes())
		})
	}
}

func TestACanaryThatIsReplaced(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startCanaryCluster(t, nil, nil)
	larger := object{"instanceTypes": []string{"m6i.large"}}
	for name, first := range map[string]object{"for its types": larger, "by another kind": {"type": "selfManaged"}} {
		c.run(t, name+", it gets the old group's pods before the later groups move", func(t *testing.T) {
			c.runShop(t, 1)
			c.assertMainUntouched(t, func() {
				c.declare(t, with(patched("2"), c.withGroups(first, larger)))
				assert.Regexp(t, crashingShop, c.stack.UpFails(t, "--continue-on-error"))
				c.assertNodesInService(t)
				c.declare(t, patched("1")).Up(t)
			})
			assert.Len(t, c.servingPods(t, "shop"), 1)
			assert.Len(t, c.nodesIn(t, "first"), 1)
			c.assertAtRest(t)
		})
	}

	c.run(t, "the drain of a later group shows its progress", func(t *testing.T) {
		c.runApp(t, "strict", 1, 1, "nodeSelector: {pool: main}")
		c.declare(t, c.withGroups(nil, larger))
		c.upPastBudget(t, "strict", "prod-group-main", `^0/1 nodes; blocked by default/strict-budget`)
	})
}

func TestEditsAroundACanary(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startCanaryCluster(t, nil, object{"rollAfter": []string{}})
	ordered := c.withGroups(nil, object{"rollAfter": []string{"first"}})
	require.Empty(t, c.stack.State(t).OfType("Canary"))

	c.run(t, "added with a bad patch, it outlasts a kill, a refresh and a rename", func(t *testing.T) {
		c.runShop(t, 1)
		c.assertMainUntouched(t, func() {
			c.declare(t, with(patched("2"), ordered))
			require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
				func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupVersion" && call.Accepted }))
			c.stack.Unlock(t)
			assert.Regexp(t, crashingShop, c.stack.UpFails(t))
			c.stack.Refresh(t)
			assert.Regexp(t, crashingShop, c.stack.UpFails(t))

			renamed := c.withGroups(object{"renamedFrom": "first"}, object{"rollAfter": []string{"early"}})
			groups := renamed["nodeGroups"].(object)
			groups["early"] = groups["first"]
			delete(groups, "first")
			assert.Regexp(t, crashingShop, c.declare(t, with(patched("2"), renamed)).UpFails(t))
		})
		old := c.nodesIn(t, "main")
		c.inputs = with(c.inputs, with(patched("2"), c.withGroups(object{"renamedFrom": "early"}, nil)))
		c.declare(t, nil).Up(t)
		assert.NotEqual(t, old, c.nodesIn(t, "main"), "without rollAfter the later group goes on")
		c.assertAtRest(t)
	})

	c.run(t, "adding it rolls nothing, and a sick pod holds up no edit that rolls nothing", func(t *testing.T) {
		c.inputs = with(c.inputs, c.withGroups(nil, object{"rollAfter": []string{"first"}}))
		before := c.account.History()
		c.declare(t, nil).Up(t)
		c.runBrokenApp(t)
		c.declare(t, c.withGroups(object{"scalingConfig": sizes(1, 3)}, object{"scalingConfig": sizes(1, 3)})).Up(t)
		assert.Empty(t, c.account.History().Since(before).States("Node"))
	})

	c.run(t, "one with no nodes proves nothing, and says so", func(t *testing.T) {
		empty := object{"scalingConfig": object{"minSize": 0, "desiredSize": 0}}
		c.declare(t, c.withGroups(empty, nil)).Up(t)
		c.declare(t, with(c.withGroups(empty, nil), object{"instanceTags": object{"a": "b"}}))
		const warning = "canary first has no nodes, so it proves nothing"
		assert.Contains(t, previewSays(t, c.stack), warning)
		assert.Contains(t, c.stack.Up(t), warning)
	})
}

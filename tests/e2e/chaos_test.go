package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// exampleProgram is examples/basic, without a language's start-up time.
func exampleProgram(account *harness.Account) program.Program {
	return program.New(program.Cluster("prod", object{
		"version": "1.34", "subnetIds": account.Network().Private,
		"addons":          object{"vpc-cni": object{"configurationValues": json.RawMessage(prefixDelegation)}},
		"nodeGroups":      object{"system": nodeGroup(2)},
		"fargateProfiles": object{"batch": fargateProfile("batch")},
	}))
}

// assertOneOfEverything checks that the example works, and that no second copy of anything was ever made.
func assertOneOfEverything(t *testing.T, account *harness.Account, stack *harness.Stack) {
	t.Helper()
	clusters := must(account.EKS.ListClusters(t.Context(), nil))(t).Clusters
	require.Len(t, clusters, 1)
	assert.Len(t, nodeGroupNames(t, account, clusters[0]), 1)
	assert.Len(t, profileNames(t, account, clusters[0]), 1)
	assert.Len(t, leaksWith(t, account, "iam:role"), 3)
	assert.Len(t, leaksWith(t, account, "ec2:launch-template"), 1)
	assert.Len(t, readyNodes(t, account, clusters[0]), 2)
	assertDNSWorks(t, account, clusters[0])
	newKubeUser(t, account, clusters[0]).assertNodesInService(t)
	assert.Empty(t, stack.Preview(t).Changes())
}

// interruptedLife brings the example up and down. Each command is run again and again, and is interrupted at each
// point that choose picks, until it gets through.
func interruptedLife(t *testing.T, choose func(point string) harness.Interruption) {
	account := harness.Start(t, sandbox.Options{})
	stack := account.NewStack(t, exampleProgram(account))
	ups := stack.RetryThroughInterruptions(t, choose, func() *harness.Process { return stack.StartUp(t) })
	assertOneOfEverything(t, account, stack)
	assert.Len(t, account.History().States("Cluster").WithStatus("CREATING"), 1)
	destroys := stack.RetryThroughInterruptions(t, choose, func() *harness.Process { return stack.StartDestroy(t) })
	account.AssertNoLeaks(t)
	assert.Empty(t, stack.State(t).Resources)
	assert.NotEmpty(t, ups)
	assert.NotEmpty(t, destroys)
	t.Logf("interrupted up at %d points and destroy at %d", len(ups), len(destroys))
}

func TestChaosAtEveryCall(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, interruption := range harness.Interruptions {
		t.Run(string(interruption), func(t *testing.T) {
			t.Parallel()
			interruptedLife(t, func(string) harness.Interruption { return interruption })
		})
	}
}

func TestChaosAtSomeCalls(t *testing.T) {
	t.Parallel()
	for seed := range uint64(harness.Rounds(1, 3)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			interruptedLife(t, func(point string) harness.Interruption {
				// The costliest duplicates are always tried.
				if strings.HasPrefix(point, "after CreateCluster") ||
					strings.HasPrefix(point, "after CreateNodegroup") ||
					strings.HasPrefix(point, "after DeleteCluster") {
					return harness.Kill
				}
				if draw := random.IntN(8 * len(harness.Interruptions)); draw < len(harness.Interruptions) {
					return harness.Interruptions[draw]
				}
				return ""
			})
		})
	}
}

// TestChaosChangesItsMind follows a killed command with the other one.
func TestChaosChangesItsMind(t *testing.T) {
	t.Parallel()
	actions := []string{
		"CreateNodegroup", "CreateCluster", "CreateAddon", "CreateAccessEntry", "CreateFargateProfile",
		"DeleteNodegroup", "DeleteFargateProfile", "DeleteAddon", "DeleteCluster", "DeleteRole",
	}
	for i, action := range actions {
		t.Run(action, func(t *testing.T) {
			if i > 0 {
				harness.Long(t)
			}
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			stack := account.NewStack(t, exampleProgram(account))
			accepted := func(call sandbox.Call) bool { return call.Action == action && call.Accepted }
			if strings.HasPrefix(action, "Create") {
				require.True(t, account.KillAt(t, func() *harness.Process { return stack.StartUp(t) }, accepted))
				stack.Unlock(t)
			} else {
				stack.Up(t)
				require.True(t, account.KillAt(t, func() *harness.Process { return stack.StartDestroy(t) }, accepted))
				stack.Unlock(t)
				stack.Up(t)
				assertOneOfEverything(t, account, stack)
			}
			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

func TestChaosStorm(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for seed := range int64(harness.Rounds(1, 6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			faults := map[string]string{"throttle": "0.2", "server-errors": "0.1", "stale-reads": "0.2"}
			account := harness.Start(t, sandbox.Options{Seed: seed, Faults: faults})
			stack := account.NewStack(t, exampleProgram(account))
			stack.Up(t)
			assertOneOfEverything(t, account, stack)
			stack.Destroy(t)
			account.AssertNoLeaks(t)
			assert.NotEmpty(t, account.History().WithStatus("TooManyRequestsException"))
			assert.NotEmpty(t, account.History().WithStatus("ServerException"))
		})
	}
}

// selfManagedLife creates a self-managed group's cluster, rolls it and destroys it. run gets each command through.
func selfManagedLife(t *testing.T, options sandbox.Options, run func(*harness.Stack, func() *harness.Process)) {
	account := harness.Start(t, options)
	stack := account.NewStack(t, program.New())
	var old []string
	for range 2 {
		stack.SetProgram(t, selfManagedProgram(account, account.AddImage(sandbox.Image{})))
		run(stack, func() *harness.Process { return stack.StartUp(t) })
		c := rolledCluster{sharedCluster: &sharedCluster{
			kubeUser: newKubeUser(t, account, "prod"), account: account, name: "prod",
		}}
		c.assertRolled(t, old, "2 2 2")
		assert.Len(t, leaksWith(t, account, "ec2:launch-template"), 1)
		assert.Empty(t, stack.Preview(t).Changes())
		if old == nil {
			c.addDeployment(t, "shop", 2, "")
			c.setPDB(t, "shop", 1)
		}
		old = members(c.group(t))
	}
	run(stack, func() *harness.Process { return stack.StartDestroy(t) })
	account.AssertNoLeaks(t)
	assert.Empty(t, stack.State(t).Resources)
}

// ofSelfManagedGroups matches the points that the example's life does not have.
var ofSelfManagedGroups = regexp.MustCompile(
	`AutoScalingGroup|InstanceProfile|InstanceProtection|Processes|LaunchTemplateVersion|CreateOrUpdateTags|` +
		`DeleteTags web|AccessEntry`)

func TestChaosInASelfManagedGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, interruption := range harness.Interruptions {
		t.Run(string(interruption), func(t *testing.T) {
			t.Parallel()
			choose := func(point string) harness.Interruption {
				if ofSelfManagedGroups.MatchString(point) {
					return interruption
				}
				return ""
			}
			selfManagedLife(t, sandbox.Options{}, func(stack *harness.Stack, start func() *harness.Process) {
				points := stack.RetryThroughInterruptions(t, choose, start)
				assert.NotEmpty(t, points)
				t.Logf("interrupted at %s", strings.Join(points, "; "))
			})
		})
	}
	t.Run("storm", func(t *testing.T) {
		t.Parallel()
		faults := map[string]string{"throttle": "0.2", "server-errors": "0.1", "stale-reads": "0.2"}
		selfManagedLife(t, sandbox.Options{Faults: faults}, func(_ *harness.Stack, start func() *harness.Process) {
			start().Succeeds(t)
		})
	})
}

// TestChaosChangesItsMindAboutARoll follows a killed roll with a revert, and another with a destroy.
func TestChaosChangesItsMindAboutARoll(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startRolledCluster(t, nil, func(account *harness.Account) object {
		return object{"amiId": account.AddImage(sandbox.Image{}), "scalingConfig": sizes(2, 2)}
	})
	c.addDeployment(t, "shop", 2, "")
	c.setPDB(t, "shop", 1)
	killRoll := func(image sandbox.Image, matches func(sandbox.Call) bool) {
		c.declare(t, c.editedGroup(object{"amiId": c.account.AddImage(image)}))
		require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) }, matches))
		c.stack.Unlock(t)
	}

	old := c.group(t)
	killRoll(sandbox.Image{Broken: true}, func(sandbox.Call) bool { return len(c.group(t).Instances) > 2 })
	c.declare(t, nil).Up(t)
	c.assertRolled(t, nil, "2 2 2")
	assert.Equal(t, members(old), members(c.group(t)))
	assert.Equal(t, launchVersion(old), launchVersion(c.group(t)))

	killRoll(sandbox.Image{}, func(call sandbox.Call) bool { return call.Action == terminateInstance && call.Accepted })
	c.stack.Destroy(t)
	c.account.AssertNoLeaks(t)
}

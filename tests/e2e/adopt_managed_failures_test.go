package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func TestAdoptionsThatGoWrong(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "legacy"
	account := harness.Start(t, sandbox.Options{})
	c := madeByAWSCLI(t, account, name, "CONFIG_MAP")
	base := object{"adopt": object{"clusterArn": *describeCluster(t, account, name).Arn}}
	cluster := func(more object) program.Program { return program.New(program.Cluster("prod", with(base, more))) }
	withGroups := func(groups object) program.Program { return cluster(object{"nodeGroups": groups}) }
	attached := func(inputs object) program.Program {
		return program.New(program.Component("NodeGroup", "extra", with(object{"clusterName": name}, inputs)))
	}
	workers := adopting("workers", nil)
	updates := func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupConfig" }
	stack := account.NewStack(t, program.New())
	refuses := func(t *testing.T, stack *harness.Stack, described program.Program, text string) {
		t.Helper()
		stack.SetProgram(t, described)
		before := account.History()
		assert.Contains(t, stack.UpFails(t), text)
		assert.Empty(t, account.History().Since(before).OfProvider().Writes())
	}

	t.Run("bad names are refused before any write", func(t *testing.T) {
		refuses(t, stack, withGroups(object{"a": adopting("wrokers", nil)}),
			"nodeGroups.a.adopt.name: cluster legacy has no node group wrokers, only workers")
		refuses(t, stack, withGroups(object{"a": workers, "b": workers}), "nodeGroups.a adopts node group workers too")
		refuses(t, stack, cluster(object{"nodeGroupDefaults": workers}), "nodeGroupDefaults.adopt: it names one group")
	})

	t.Run("a NodeGroup whose first up failed lets go when it is reverted, and else finishes", func(t *testing.T) {
		other := account.NewStack(t, attached(with(workers, object{"scalingConfig": object{"maxSize": 6}})))
		assert.Contains(t, other.PreviewMessages(t), "Changes node group workers: scalingConfig.maxSize 4 to 6")
		refusing(account, updates, func() { other.UpFails(t) })
		other.SetProgram(t, program.New())
		c.assertWritesOnlyTags(t, func() { other.Up(t) })
		require.Empty(t, c.providerTags(t))

		retained := attached(workers)
		retained.Resources[0].RetainOnDelete = true
		other.SetProgram(t, retained)
		c.assertWritesOnlyTags(t, func() { other.Up(t) })
		assert.Equal(t, []string{"workers claim", "workers made-for", "workers stack"}, c.providerTags(t))
		refuses(t, stack, withGroups(object{"a": workers}), "holds node group workers")
		account.Script(t, t.TempDir(), account.ObserverEnv(t), "aws eks untag-resource --resource-arn "+
			*describeGroup(t, account, name, "workers").NodegroupArn+
			" --tag-keys eksready.io/stack eksready.io/claim").Succeeds(t)
	})

	profiles := object{"batch": adopting("batch", fargateProfile("batch"))}
	whole := func(groups object) program.Program {
		return cluster(object{"nodeGroups": groups, "fargateProfiles": profiles})
	}
	t.Run("a killed first up resumes", func(t *testing.T) {
		stack.SetProgram(t, whole(object{"a": workers}))
		c.assertWritesOnlyTags(t, func() {
			require.True(t, account.KillAt(t, func() *harness.Process { return stack.StartUp(t) },
				func(call sandbox.Call) bool {
					return call.Action == "TagResource" && call.Handled && strings.Contains(call.Name, "workers")
				}))
			stack.Unlock(t)
			stack.Up(t)
		})
		assert.NotContains(t, strings.Join(c.providerTags(t), ","), "adopting")
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("it stays with its key", func(t *testing.T) {
		refuses(t, stack, whole(object{"b": workers}), "node group workers is held by prod-group-a of this stack")
		refuses(t, stack, whole(object{"a": adopting("other", nil)}), "this key holds node group workers already")
		stack.SetProgram(t, whole(object{"b": object{"renamedFrom": "a"}}))
		c.assertWritesOnlyTags(t, func() { stack.Up(t) })
	})

	t.Run("a replacement that fails and is reverted leaves it as it was", func(t *testing.T) {
		pods := c.awaitPods(t)
		stack.SetProgram(t, whole(object{"b": object{"imdsHopLimit": 1}}))
		assert.Contains(t, stack.PreviewMessages(t), "their disk goes from 50 to 20 GiB (rootVolume.size)")
		refusing(account, func(call sandbox.Call) bool { return call.Action == "CreateNodegroup" },
			func() { stack.UpFails(t) })
		stack.SetProgram(t, whole(object{"b": object{}}))
		stack.Up(t)
		assert.Equal(t, []string{"workers"}, nodeGroupNames(t, account, name))
		assert.Equal(t, pods, c.awaitPods(t))
	})

	account.AllowHarm(harm.ForeignChange, ".")
	t.Run("a profile's replacement sorts first, so that it gets the pods", func(t *testing.T) {
		profiles["batch"] = adopting("batch",
			object{"selectors": []object{{"namespace": "batch"}, {"namespace": "jobs"}}})
		stack.SetProgram(t, whole(object{"b": workers}))
		stack.Up(t)
		names := profileNames(t, account, name)
		require.Len(t, names, 1)
		assert.Less(t, names[0], "batch")
	})

	t.Run("one that is deleted by hand comes back as it was", func(t *testing.T) {
		was := describeGroup(t, account, name, "workers")
		account.AllowHarm(harm.PodPastBudget, ".")
		deleteNodeGroupByHand(t, account, name, "workers")
		stack.Up(t)
		live := describeGroup(t, account, name, "b-")
		assert.Equal(t, []any{was.InstanceTypes, was.DiskSize, was.NodeRole, was.ScalingConfig.MaxSize},
			[]any{live.InstanceTypes, live.DiskSize, live.NodeRole, live.ScalingConfig.MaxSize})
	})
	stack.Destroy(t)
}

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestFargateOnlyCluster(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{Faults: map[string]string{"stuck-addon": "coredns"}})
	withAddonTimeout := func(timeout string) program.Program {
		return program.New(program.Cluster("serverless", object{
			"version":         "1.33",
			"subnetIds":       account.Network().Private,
			"fargateProfiles": object{"system": fargateProfile("kube-system")},
			"readiness":       object{"timeouts": object{"addons": timeout}},
		})).Exporting(clusterExports("serverless"))
	}
	stack := account.NewStack(t, withAddonTimeout("3s"))

	t.Run("a failed wait is resumed by the next up", func(t *testing.T) {
		// The add-on's name alone proves nothing, since Pulumi prints it as part of the resource's.
		const timedOut = `timed out after \S+ waiting for [^:\n]*coredns`
		assert.Regexp(t, timedOut, stack.UpFails(t))
		assert.NotEmpty(t, stack.State(t).Only(t, "Addon").InitErrors, "the add-on is in state, marked as unfinished")
		assert.Regexp(t, timedOut, stack.UpFails(t), "an unchanged program must wait again")

		account.ClearFault("stuck-addon")
		stack.SetProgram(t, withAddonTimeout("2m"))
		stack.Up(t)
		assert.Empty(t, stack.State(t).Only(t, "Addon").InitErrors)
		calls := account.History().WithStatus("ok")
		assert.Len(t, calls.Calls("CreateCluster"), 1)
		assert.Len(t, calls.Calls("CreateAddon"), 1)
		assert.Empty(t, calls.Calls("DeleteAddon"))
	})

	t.Run("CoreDNS runs on Fargate", func(t *testing.T) {
		name := stack.Outputs(t).String(t, "name")
		assertDNSWorks(t, account, name)
		nodes := readyNodes(t, account, name)
		require.NotEmpty(t, nodes)
		for _, node := range nodes {
			assert.Equal(t, "fargate", node.Labels["eks.amazonaws.com/compute-type"], node.Name)
		}
	})

	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestBasicExample(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"typescript", "python", "go"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			stack := account.NewExampleStack(t, "basic/"+language)
			stack.SetConfig(t, "subnetIds", account.Network().Private)

			assert.Len(t, stack.Preview(t).OfType("ControlPlane").Changes("create"), 1)
			account.AssertNoLeaks(t)

			stack.Up(t)
			outputs := stack.Outputs(t)
			name := outputs.String(t, "name")
			assertDNSWorks(t, account, name)
			assert.Equal(t, "1.34", *describeCluster(t, account, name).Version)
			assert.JSONEq(t, prefixDelegation, *describeAddon(t, account, name, "vpc-cni").ConfigurationValues)
			profiles, err := account.EKS.ListFargateProfiles(t.Context(), &eks.ListFargateProfilesInput{ClusterName: &name})
			require.NoError(t, err)
			assert.Len(t, profiles.FargateProfileNames, 1)
			nodes := readyNodes(t, account, name)
			require.Len(t, nodes, 2)
			assert.Contains(t, stack.Kubectl(t, outputs.String(t, "kubeconfig"), "get", "nodes").Succeeds(t), nodes[0].Name)

			stack.Up(t, "--expect-no-changes")

			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

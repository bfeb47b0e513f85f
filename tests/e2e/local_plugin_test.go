package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// setSubnetList stores a list, since a YAML project's typed setting takes no JSON text.
func setSubnetList(t *testing.T, account *harness.Account, stack *harness.Stack) {
	args := []string{"config", "set-all", "--path"}
	for i, id := range account.Network().Private {
		args = append(args, "--plaintext", fmt.Sprintf("subnetIds[%d]=%s", i, id))
	}
	stack.Start(t, args...).Succeeds(t)
}

// TestYAMLExample runs a program that names no version of the plugin, which only its project has.
func TestYAMLExample(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	account.UninstallPlugin(t)
	stack := account.NewExampleStack(t, "basic/yaml").WithEnv(briefLogWatch)
	stack.AddToProject(t, fmt.Sprintf("plugins: {providers: [{name: eksready, path: %q}]}", harness.RepoPath("bin")))
	setSubnetList(t, account, stack)

	stack.Up(t, "--skip-preview=false")
	outputs := stack.Outputs(t)
	name := outputs.String(t, "name")
	assert.JSONEq(t, prefixDelegation, *describeAddon(t, account, name, "vpc-cni").ConfigurationValues)
	nodes := readyNodes(t, account, name)
	require.Len(t, nodes, 2)
	assert.Equal(t, 1, strings.Count(stack.State(t).JSON, `"type": "pulumi:providers:eksready"`),
		"the component and its children share one provider")

	elsewhere := account.NewExampleStack(t, "basic/yaml")
	assert.Contains(t, elsewhere.Kubectl(t, outputs.String(t, "kubeconfig"), "get", "nodes").Succeeds(t), nodes[0].Name)
	setSubnetList(t, account, elsewhere)
	assert.Contains(t, elsewhere.Start(t, "preview").Fails(t), "only signs tokens")

	stack.Up(t, "--expect-no-changes")
	stack.EditProject(t, strings.NewReplacer(`"1.34"`, `"1.35"`).Replace)
	said := stack.PreviewMessages(t)
	assert.Equal(t, 1, strings.Count(said, "What this update does"), said)
	assert.Regexp(t, `(?s)prod: What this update does.*Rolls system`, said)

	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

// TestKubernetesProviderWithALocalPlugin runs each command as a CI job would, with no plugin left by the one before.
func TestKubernetesProviderWithALocalPlugin(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := account.NewStack(t, program.New(
		program.Cluster("prod", object{"version": "1.34", "subnetIds": account.Network().Private}),
		program.KubernetesProvider("k8s", "prod"),
		program.KubernetesObject("k8s", "ConfigMap", "settings", nil),
	)).WithEnv(briefLogWatch)
	stack.AddToProject(t, fmt.Sprintf("packages: {eksready: %q}", harness.RepoPath("bin")))

	account.UninstallPlugin(t)
	stack.Up(t)
	account.UninstallPlugin(t)
	assert.NotContains(t, stack.Refresh(t, "--expect-no-changes"), "unreachable")
	account.UninstallPlugin(t)
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

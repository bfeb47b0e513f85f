package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// TestNodeConfig only previews: a part that a node could not read must not get as far as a node.
func TestNodeConfig(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	subnets := account.Network().Private
	stack := account.NewStack(t, program.New())
	const head = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	nodeConfig := func(content any) object {
		part := object{"contentType": "application/node.eks.aws", "content": content}
		return object{"nodeadmExtraOptions": []object{part}}
	}
	cluster := func(groups object) program.Resource {
		return program.Cluster("prod", object{"subnetIds": subnets, "nodeGroups": groups})
	}

	t.Run("what a node could not read is refused, by line and field", func(t *testing.T) {
		stack.SetProgram(t, program.New(cluster(object{
			"file":   nodeConfig("node.yaml"),
			"flat":   nodeConfig(head + "spec:\nkubelet:\nconfig:\nmaxPods: 30\n"),
			"secret": nodeConfig(program.Secret(head + "spec:\n  kubelet:\n    flags: --token=hunter2\n")),
		})))
		said := stack.PreviewFails(t)
		assertSays(t, said,
			"nodeGroups.file.nodeadmExtraOptions[0].content (line 1): is not a NodeConfig",
			"nodeGroups.flat.nodeadmExtraOptions[0].content (line 4): kubelet: is not under spec",
			"nodeGroups.secret.nodeadmExtraOptions[0].content (line 5): spec.kubelet.flags: must be a list")
		assert.NotContains(t, said, "hunter2")
	})

	t.Run("a misspelt field draws a warning, and what is not known draws none", func(t *testing.T) {
		stack.SetProgram(t, program.New(cluster(object{
			"typo":  nodeConfig(head + "spec:\n  kublet: {}\n"),
			"later": nodeConfig(program.Unknown(head)),
		})))
		said := stack.Start(t, "preview").Succeeds(t)
		assertSays(t, said,
			"warning: nodeGroups.typo.nodeadmExtraOptions[0].content (line 4): spec.kublet: did you mean kubelet?")
		assert.NotContains(t, said, "nodeGroups.later.nodeadmExtraOptions")
	})

	t.Run("a NodeGroup and a LaunchTemplate are judged alike", func(t *testing.T) {
		tabbed := nodeConfig(head + "spec:\n\tkubelet: {}\n")
		inNewCluster := object{"clusterName": program.Unknown("prod"), "subnetIds": subnets}
		for _, resource := range []program.Resource{
			program.Component("NodeGroup", "extra", with(inNewCluster, tabbed)),
			program.Custom("LaunchTemplate", "own", tabbed),
		} {
			stack.SetProgram(t, program.New(resource))
			assertSays(t, stack.PreviewFails(t), "nodeadmExtraOptions[0].content (line 4): is indented with a tab")
		}
	})
}

package preflight

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

const nodeConfigHead = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"

func nodeConfigs(contents ...any) scenario {
	var parts list
	for _, content := range contents {
		parts = append(parts, object{"contentType": "application/node.eks.aws", "content": content})
	}
	return group(object{"nodeadmExtraOptions": parts})
}

func TestNodeConfigs(t *testing.T) {
	const first, second = "nodeGroups.g.nodeadmExtraOptions[0].content", "nodeGroups.g.nodeadmExtraOptions[1].content"
	sound, faulty := nodeConfigs(nodeConfigHead), nodeConfigs("node.yaml")
	assertRefusals(t, []ruleCase{
		{"a node must be able to read it", first + " (line 1)", "is not a NodeConfig", faulty, sound},
		{"an edit is judged", first + " (line 1)", "is not a NodeConfig",
			faulty.after(sound.inputs), sound.after(faulty.inputs)},
		{"what is not known is not empty", first, "holds no NodeConfig",
			nodeConfigs(""), nodeConfigs(stub.Unknown)},
	})
	assertWarnings(t, []ruleCase{
		{"a field is misspelt", first + " (line 3)", "spec.kublet: did you mean kubelet",
			nodeConfigs(nodeConfigHead + "spec: {kublet: {}}"), sound},
		{"a fault that the group has already", second + " (line 1)", "is not a NodeConfig",
			nodeConfigs(nodeConfigHead, "node.yaml").after(faulty.inputs), sound},
	})
}

func TestALaunchTemplateKeepsAFaultThatItHasAlready(t *testing.T) {
	faulty := []spec.UserDataPart{{ContentType: "application/node.eks.aws", Content: "node.yaml"}}
	assert.ErrorContains(t, CheckUserDataParts(t.Context(), nil, faulty, true), "nodeadmExtraOptions[0].content")
	assert.NoError(t, CheckUserDataParts(t.Context(), faulty, faulty, true))
}

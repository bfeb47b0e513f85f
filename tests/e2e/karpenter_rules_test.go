package e2e

import (
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controllers"
)

// karpenterRules is a cluster with a rule for nodes, and one node of Karpenter's.
type karpenterRules struct {
	kubeUser
	account *harness.Account
	stack   *harness.Stack
}

const rulesCluster, rulesNodeRole = "rules", "karpenter-nodes"

// declare gives nodes a rule for the port, or none for 0. use is left out if it is nil.
func (c *karpenterRules) declare(t *testing.T, port int, use any) *harness.Stack {
	karpenter := object{"enabled": true, "nodeRoleName": rulesNodeRole}
	if use != nil {
		karpenter["useNodeSecurityGroup"] = use
	}
	inputs := object{
		"name": rulesCluster, "subnetIds": c.account.Network().Private, "karpenter": karpenter,
		"nodeGroups": object{"system": nodeGroup(1)},
	}
	if port > 0 {
		rule := object{"appliesTo": "nodes", "fromPort": port, "cidrBlocks": []string{"10.1.0.0/16"}}
		inputs["securityGroupRules"] = object{"scrape": rule}
	}
	c.stack.SetProgram(t, program.New(program.Cluster("prod", inputs)))
	return c.stack
}

func (c *karpenterRules) startKarpenter(t *testing.T) {
	c.kubeUser = newKubeUser(t, c.account, rulesCluster)
	require.NoError(t, controllers.InstallKarpenter(t.Context(), c.config, rulesNodeRole))
	terms := []object{{"tags": object{"karpenter.sh/discovery": rulesCluster}}}
	patch := must(json.Marshal(object{"spec": object{"securityGroupSelectorTerms": terms}}))(t)
	must(dynamic.NewForConfigOrDie(c.config).Resource(controllers.NodeClasses).
		Patch(t.Context(), "default", k8stypes.MergePatchType, patch, metav1.PatchOptions{}))(t)
	c.addDeployment(t, "batch", 1, "nodeSelector: {karpenter.sh/nodepool: default}")
}

// awaitNode waits until Karpenter has one node, with or without a rule, and names its instance.
func (c *karpenterRules) awaitNode(t *testing.T, rule string, has bool) (id string) {
	harness.Eventually(t, "Karpenter's node", func() bool {
		options := metav1.ListOptions{LabelSelector: "karpenter.sh/nodepool"}
		nodes := must(c.CoreV1().Nodes().List(t.Context(), options))(t).Items
		if len(nodes) != 1 || nodes[0].Spec.Unschedulable {
			return false
		}
		id = path.Base(nodes[0].Spec.ProviderID)
		input := &ec2.DescribeInstancesInput{InstanceIds: []string{id}}
		described := must(c.account.EC2.DescribeInstances(t.Context(), input))(t)
		var rules []string
		for _, group := range described.Reservations[0].Instances[0].SecurityGroups {
			rules = append(rules, rulesOf(t, c.account, *group.GroupId)...)
		}
		return len(rules) > 0 && strings.Contains(strings.Join(rules, "\n"), rule) == has
	})
	return id
}

// forgetChoice leaves the state as the release before useNodeSecurityGroup wrote it.
func (c *karpenterRules) forgetChoice(t *testing.T) {
	var resources []object
	require.NoError(t, json.Unmarshal([]byte(c.stack.State(t).PortableJSON(t)), &resources))
	for _, resource := range resources {
		for _, side := range []string{"inputs", "outputs"} {
			properties, _ := resource[side].(object)
			karpenter, _ := properties["karpenter"].(object)
			delete(karpenter, "useNodeSecurityGroup")
			assert.NotContains(t, properties, "karpenterNodeSecurityGroup")
		}
	}
	c.stack.ReplaceResources(t, string(must(json.Marshal(resources))(t)))
}

func TestKarpentersNodesGetTheRulesForNodes(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c := &karpenterRules{account: account, stack: account.NewStack(t, program.New()).WithEnv(briefLogWatch)}
	c.declare(t, 9100, nil).Up(t)
	c.startKarpenter(t)
	node := c.awaitNode(t, "in tcp 9100", true)

	t.Run("the last rule does not go from under them", func(t *testing.T) {
		assertSays(t, c.declare(t, 0, nil).PreviewFails(t), node, "useNodeSecurityGroup: false first")
	})

	t.Run("a stack of the release before keeps its nodes", func(t *testing.T) {
		assertSays(t, c.declare(t, 9100, false).Up(t), "will replace the instances "+node)
		node = c.awaitNode(t, "in tcp 9100", false)
		c.forgetChoice(t)
		assert.Empty(t, c.declare(t, 9100, nil).Preview(t).Changes())

		before := account.History()
		assertSays(t, c.declare(t, 9200, nil).Up(t), "do not reach Karpenter's")
		c.stack.Up(t, "--replace", c.stack.State(t).Only(t, "Preflight").URN)
		assert.Equal(t, node, c.awaitNode(t, "in tcp 9200", false))
		assert.Empty(t, account.History().Since(before).Calls("UpdateNodegroupVersion"))
	})

	t.Run("it gets the rules on request, and keeps them", func(t *testing.T) {
		assert.Len(t, c.declare(t, 9200, true).Preview(t).OfType("SecurityGroup").Changes("update"), 1)
		c.stack.Up(t)
		assert.NotEqual(t, node, c.awaitNode(t, "in tcp 9200", true))
		assert.Empty(t, c.declare(t, 9200, nil).Preview(t).OfType("SecurityGroup").Changes())
	})

	c.stack.Destroy(t)
	account.AssertNoLeaks(t)
}

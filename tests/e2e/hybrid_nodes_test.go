package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/dataplane"
)

const (
	siteNodes, sitePods = "192.168.10.0/24", "192.168.128.0/20"
	secondSite          = "192.168.11.0/24"
	trustAnchorArn      = "arn:aws:rolesanywhere:us-west-2:123456789012:trust-anchor/0f0f"

	hybridCNI = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kube-system, name: cilium}, spec: {
  selector: {matchLabels: {app: cilium}}, template: {metadata: {labels: {app: cilium}}, spec: {
    nodeSelector: {eks.amazonaws.com/compute-type: hybrid},
    hostNetwork: true, tolerations: [{operator: Exists}], containers: [{name: agent, image: cilium}]}}}}`
)

// routeToSites sends 192.168.0.0/16 from the seeded VPC to a virtual private gateway, until undo.
func routeToSites(t *testing.T, account *harness.Account) (undo func()) {
	t.Helper()
	ctx, api, sites := context.Background(), account.EC2, new("192.168.0.0/16")
	gateway := must(api.CreateVpnGateway(ctx, &ec2.CreateVpnGatewayInput{Type: "ipsec.1"}))(t).VpnGateway.VpnGatewayId
	tables := must(api.DescribeRouteTables(ctx, nil))(t).RouteTables
	for _, table := range tables {
		input := &ec2.CreateRouteInput{
			RouteTableId: table.RouteTableId, DestinationCidrBlock: sites, GatewayId: gateway,
		}
		must(api.CreateRoute(ctx, input))(t)
	}
	return func() {
		for _, table := range tables {
			input := &ec2.DeleteRouteInput{RouteTableId: table.RouteTableId, DestinationCidrBlock: sites}
			must(api.DeleteRoute(ctx, input))(t)
		}
		must(api.DeleteVpnGateway(ctx, &ec2.DeleteVpnGatewayInput{VpnGatewayId: gateway}))(t)
	}
}

// nodeadmConfig is the part of a NodeConfig that says where a machine joins, and as whom.
type nodeadmConfig struct {
	Spec struct {
		Cluster struct{ Name, Region string }
		Hybrid  struct{ SSM, IAMRolesAnywhere map[string]string }
	}
}

// machineOf is a machine that is set up from the output hybridNodes.
func machineOf(t *testing.T, outputs object, address string) (sandbox.HybridNode, nodeadmConfig) {
	t.Helper()
	var config nodeadmConfig
	require.NoError(t, yaml.Unmarshal([]byte(outputs["nodeadmConfig"].(string)), &config))
	return sandbox.HybridNode{
		Cluster:       config.Spec.Cluster.Name,
		RolesAnywhere: config.Spec.Hybrid.IAMRolesAnywhere != nil,
		HybridSpec: dataplane.HybridSpec{
			Name: "mi-0123", Address: address, PodCIDR: sitePods, RoleARN: outputs["roleArn"].(string),
		},
	}, config
}

func joinAndAwaitReady(t *testing.T, account *harness.Account, machine sandbox.HybridNode) {
	t.Helper()
	require.NoError(t, account.JoinHybridNode(t.Context(), machine))
	harness.Eventually(t, "the hybrid node to be Ready", func() bool {
		isMachine := func(node corev1.Node) bool { return node.Name == machine.Name }
		return slices.ContainsFunc(readyNodes(t, account, machine.Cluster), isMachine)
	})
}

func remoteNodeRanges(cluster *types.Cluster) (cidrs []string) {
	for _, network := range cluster.RemoteNetworkConfig.RemoteNodeNetworks {
		cidrs = append(cidrs, network.Cidrs...)
	}
	return cidrs
}

func TestHybridNodesExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	stack := startExample(t, account, "hybrid-nodes/python",
		"nodeCidrs", []string{siteNodes}, "podCidrs", []string{sitePods}, "cniManifest", "cni.yaml")
	stack.WriteFile(t, "cni.yaml", hybridCNI)
	assertSays(t, previewSays(t, stack), siteNodes+" has no route from", "[hybrid-route]")

	removeRoutes := routeToSites(t, account)
	name := deploy(t, stack)
	outputs := stack.Outputs(t)["hybridNodes"].(object)
	machine, config := machineOf(t, outputs, "192.168.10.5")
	assert.Equal(t, map[string]string{"activationCode": "", "activationId": ""}, config.Spec.Hybrid.SSM)
	clusterArn := *describeCluster(t, account, name).Arn
	assert.Equal(t, object{"EKSClusterARN": clusterArn}, outputs["activationTags"])
	assertSays(t, inlinePolicy(t, account, machine.RoleARN, "eksready-hybrid-node"), clusterArn)

	joinAndAwaitReady(t, account, machine)
	harness.Eventually(t, "CoreDNS to run on the hybrid node", func() bool {
		return describeAddon(t, account, name, "coredns").Status == types.AddonStatusActive
	})
	stack.Up(t, "--refresh", "--expect-no-changes")

	before := account.History()
	stack.SetConfig(t, "nodeCidrs", []string{secondSite})
	stack.SetConfig(t, "podCidrs", []string{})
	assertSays(t, stack.UpFails(t), "the hybrid nodes mi-0123", "the pods kube-system/coredns-", "[running-nodes]")
	assert.Empty(t, account.History().Since(before).OfProvider().Writes())

	assertSays(t, stack.Destroy(t), "the hybrid nodes mi-0123 go on running")
	removeRoutes()
	account.AssertNoLeaks(t)
}

func TestHybridNodesThroughAClustersLife(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	removeRoutes := routeToSites(t, account)
	c := startSharedCluster(t, account, object{
		"nodeGroups": object{"web": nodeGroup(1)}, "manifests": object{"cni": object{"yaml": hybridCNI}},
	})
	hybrid := object{"nodeCidrs": []string{siteNodes}, "credentials": "rolesAnywhere", "trustAnchorArn": trustAnchorArn}
	declare := func(changes object) *harness.Stack {
		c.stack.SetProgram(t, c.program(object{"hybridNodes": with(hybrid, changes)}).
			Exporting(object{"hybridNodes": program.Ref("prod", "hybridNodes")}))
		return c.stack
	}
	declare(nil).Up(t)
	machine, config := machineOf(t, c.stack.Outputs(t)["hybridNodes"].(object), "192.168.10.5")
	assert.Equal(t, trustAnchorArn, config.Spec.Hybrid.IAMRolesAnywhere["trustAnchorArn"])
	assertSays(t, trustOf(t, account, machine.RoleARN), trustAnchorArn, "x509Subject/CN")
	joinAndAwaitReady(t, account, machine)

	c.run(t, "its credentials and its entry are kept while it is joined", func(t *testing.T) {
		assertSays(t, previewSays(t, declare(object{"credentials": "ssm", "trustAnchorArn": nil})),
			"hybridNodes.credentials: the hybrid nodes mi-0123")
		assertSays(t, c.declare(t, nil).UpFails(t), "hybridNodes: the hybrid nodes mi-0123")
		output := declare(nil).UpFails(t, "--replace", "**::prod-hybrid-node-role")
		assertSays(t, output, "was not deleted, since the hybrid nodes mi-0123")
		assert.Contains(t, c.principals(t), machine.RoleARN)
	})
	c.run(t, "it takes the pods of the last group", func(t *testing.T) {
		c.inputs["nodeGroups"] = nil
		require.NoError(t, c.CoreV1().Nodes().Delete(t.Context(), machine.Name, metav1.DeleteOptions{}))
		c.stack.Up(t)
		machine, _ = machineOf(t, c.stack.Outputs(t)["hybridNodes"].(object), "192.168.10.6")
		c.runApp(t, "shop", 2, 1, "")
		machine.Name = "rack-2"
		joinAndAwaitReady(t, account, machine)
		c.assertEvictedWithinPDB(t, "shop", 1, func() { declare(nil).Up(t) })
		assert.Empty(t, c.groupNames(t))
	})
	c.run(t, "a range that another client adds stays", func(t *testing.T) {
		c.updateByHand(t, eks.UpdateClusterConfigInput{RemoteNetworkConfig: &types.RemoteNetworkConfigRequest{
			RemoteNodeNetworks: []types.RemoteNodeNetwork{{Cidrs: []string{siteNodes, secondSite}}},
		}})
		assert.Empty(t, declare(nil).Preview(t, "--refresh").Changes("create", "update", "replace", "delete"))
		declare(object{"nodeCidrs": []string{"192.168.10.0/25"}}).Up(t)
		assert.ElementsMatch(t, []string{"192.168.10.0/25", secondSite}, remoteNodeRanges(c.describe(t)))

		require.NoError(t, c.CoreV1().Nodes().Delete(t.Context(), machine.Name, metav1.DeleteOptions{}))
		c.declare(t, nil).Up(t)
		assert.Equal(t, []string{secondSite}, remoteNodeRanges(c.describe(t)))
		assert.NotContains(t, c.principals(t), machine.RoleARN)
		assert.Empty(t, leaksWith(t, account, "hybrid-node"))
	})
	c.stack.Destroy(t)
	removeRoutes()
	account.AssertNoLeaks(t)
}

package e2e

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// makeDualStack gives each private subnet an IPv6 range, and returns those.
func makeDualStack(t *testing.T, account *harness.Account) (ranges []netip.Prefix) {
	t.Helper()
	block := must(account.EC2.AssociateVpcCidrBlock(t.Context(), &ec2.AssociateVpcCidrBlockInput{
		VpcId:                       new(account.Network().VPCID),
		AmazonProvidedIpv6CidrBlock: new(true),
	}))(t)
	for i, subnet := range account.Network().Private {
		address := netip.MustParsePrefix(*block.Ipv6CidrBlockAssociation.Ipv6CidrBlock).Addr().As16()
		address[7] = byte(i)
		ranges = append(ranges, netip.PrefixFrom(netip.AddrFrom16(address), 64))
		must(account.EC2.AssociateSubnetCidrBlock(t.Context(), &ec2.AssociateSubnetCidrBlockInput{
			SubnetId:      &subnet,
			Ipv6CidrBlock: new(ranges[i].String()),
		}))(t)
		must(account.EC2.ModifySubnetAttribute(t.Context(), &ec2.ModifySubnetAttributeInput{
			SubnetId:                    &subnet,
			AssignIpv6AddressOnCreation: &ec2types.AttributeBooleanValue{Value: new(true)},
		}))(t)
	}
	return ranges
}

func assertWithin(t *testing.T, ranges []netip.Prefix, address, of string) {
	t.Helper()
	parsed, _ := netip.ParseAddr(address) // What is no address is in no range.
	inRange := slices.ContainsFunc(ranges, func(block netip.Prefix) bool { return block.Contains(parsed) })
	assert.True(t, inRange, "%s has %q, which is not in %v", of, address, ranges)
}

func TestIPv6PodsKeepServingThroughAReplacement(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	ranges := makeDualStack(t, account)
	batchPods := object{"namespace": "default", "labels": object{"app": "batch"}}
	c := startSharedCluster(t, account, object{
		"ipFamily":        "ipv6",
		"nodeGroups":      object{"web": nodeGroup(1)},
		"fargateProfiles": object{"batch": object{"selectors": []object{batchPods}}},
	})
	c.addDeployment(t, "shop", 2, "")
	c.setPDB(t, "shop", 1)
	c.addDeployment(t, "batch", 1, "")
	c.apply(t, `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: shop},
		spec: {selector: {app: shop}, ports: [{port: 80}]}}`)
	assertAddresses := func() {
		for _, pod := range must(c.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}))(t).Items {
			if serving(pod) {
				assertWithin(t, ranges, pod.Status.PodIP, "pod "+pod.Name)
			}
		}
		for _, node := range must(c.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
			assertWithin(t, ranges, node.Status.Addresses[0].Address, "node "+node.Name)
		}
		assertDNSWorks(t, account, c.name)
	}
	assertAddresses()
	serviceRange := netip.MustParsePrefix(*c.describe(t).KubernetesNetworkConfig.ServiceIpv6Cidr)
	services := must(c.CoreV1().Services("").List(t.Context(), metav1.ListOptions{}))(t).Items
	require.Len(t, services, 3)
	for _, service := range services {
		assertWithin(t, []netip.Prefix{serviceRange}, service.Spec.ClusterIP, "Service "+service.Name)
	}

	old := c.groupNames(t)
	c.assertEvictedWithinPDB(t, "shop", 1, func() {
		c.declare(t, c.editedGroup(object{"instanceTypes": []string{"m7i.large"}})).Up(t)
	})
	assert.NotEqual(t, old, c.groupNames(t))
	assertAddresses()
	assert.Empty(t, leaksWith(t, account, "aws-K8S-"), "the CNI makes no ENI for IPv6")

	c.stack.Destroy(t)
	account.AssertNoLeaks(t)
}

package preflight

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func TestTheRulesJudgeTheNetworkOfAClusterWithNoProgram(t *testing.T) {
	outputs := map[string]any{
		"DescribeVpcAttribute": &ec2.DescribeVpcAttributeOutput{EnableDnsSupport: &ec2types.AttributeBooleanValue{}},
		"DescribeVpcEndpoints": &ec2.DescribeVpcEndpointsOutput{},
		"DescribeNatGateways": &ec2.DescribeNatGatewaysOutput{NatGateways: []ec2types.NatGateway{{
			NatGatewayId: new("nat-1"), NatGatewayAddresses: []ec2types.NatGatewayAddress{{PublicIp: new("192.0.2.1")}},
		}}},
		"DescribeSubnets": &ec2.DescribeSubnetsOutput{Subnets: []ec2types.Subnet{{SubnetId: new("s"),
			VpcId: new("v")}}},
		"DescribeRouteTables": &ec2.DescribeRouteTablesOutput{RouteTables: []ec2types.RouteTable{{
			RouteTableId: new("r"), Associations: []ec2types.RouteTableAssociation{{SubnetId: new("s")}},
			Routes: []ec2types.Route{{DestinationCidrBlock: new("0.0.0.0/0"), NatGatewayId: new("nat-1")}},
		}}},
	}
	session := fakeaws.Session(t, func(input any) any { return outputs[fakeaws.Operation(input)] })
	n := NetworkOf(session, &ekstypes.Cluster{ResourcesVpcConfig: &ekstypes.VpcConfigResponse{
		VpcId: new("v"), SubnetIds: []string{"s"}, PublicAccessCidrs: []string{"198.51.100.0/24"},
	}})
	assert.Empty(t, n.CheckVPC(), "nothing is read yet")
	require.NoError(t, n.ReadDNS(t.Context()))
	require.NoError(t, n.ReadEndpoints(t.Context()))
	_, err := n.ReadNATGateways(t.Context())
	require.NoError(t, err)
	subnets, err := n.ReadSubnets(t.Context(), []string{"s"})
	require.NoError(t, err)

	assert.NotEmpty(t, n.CheckVPC())
	assert.Len(t, n.CheckControlPlaneAddresses(), 1)
	assert.Empty(t, n.CheckRemoteRoutes())
	assert.NotNil(t, n.NATGatewayOf(subnets["s"]))
	assert.False(t, n.ShutsOut("198.51.100.7"))
	problems, _ := n.CheckSubnet(subnets["s"], Tenants{})
	assert.ErrorContains(t, problems.Err(), "gets out by 192.0.2.1, which publicAccessCidrs does not admit")
	problems, _ = n.CheckSubnet(subnets["s"], Tenants{Proxy: true})
	assert.Empty(t, problems)
}

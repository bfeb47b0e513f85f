package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func warnOnly(ids ...string) object { return object{"warnOnly": ids} }

// routeOut gives subnets a route table of their own, with a default route. undo takes it away again.
func routeOut(t *testing.T, account *harness.Account, subnets []string, route ec2.CreateRouteInput) (undo func()) {
	t.Helper()
	client, ctx := account.EC2, t.Context()
	table := must(client.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: new(account.Network().VPCID)}))(t)
	route.RouteTableId, route.DestinationCidrBlock = table.RouteTable.RouteTableId, new("0.0.0.0/0")
	must(client.CreateRoute(ctx, &route))(t)
	var associations []*string
	for _, subnet := range subnets {
		input := &ec2.AssociateRouteTableInput{RouteTableId: route.RouteTableId, SubnetId: &subnet}
		associations = append(associations, must(client.AssociateRouteTable(ctx, input))(t).AssociationId)
	}
	return func() {
		for _, id := range associations {
			must(client.DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: id}))(t)
		}
		must(client.DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: route.RouteTableId}))(t)
	}
}

func toSeededNAT(t *testing.T, account *harness.Account) ec2.CreateRouteInput {
	t.Helper()
	gateways := must(account.EC2.DescribeNatGateways(t.Context(), &ec2.DescribeNatGatewaysInput{}))(t).NatGateways
	return ec2.CreateRouteInput{NatGatewayId: gateways[0].NatGatewayId}
}

func TestSubnetsWithNoWayOut(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "sealed"
	account := startQuickAccount(t)
	isolated := account.Network().Isolated
	groups := object{"first": with(nodeGroup(1), object{"subnetIds": isolated[:1]})}
	stack := account.NewStack(t, program.New())
	describe := func(more object) {
		inputs := with(object{"name": name, "subnetIds": isolated, "nodeGroups": groups}, more)
		stack.SetProgram(t, program.New(program.Cluster("prod", inputs)))
	}
	describe(nil)

	t.Run("are refused before the first write", func(t *testing.T) {
		assertSays(t, failsWithin(t, 2*time.Minute, stack),
			"nodeGroups.first.subnetIds: "+isolated[0]+" has no route out", "com.amazonaws.us-west-2.ecr.dkr",
			"[route-out]")
		assert.Empty(t, account.History().Writes())
	})

	t.Run("a NAT gateway that is being made holds up the nodes alone", func(t *testing.T) {
		setFault(t, account, "pending-nat-gateway", "")
		up := stack.StartUp(t)
		account.Await(t, "the group to look at its subnets", func(h harness.History) harness.History {
			active := h.States("Addon").Named("vpc-cni").WithStatus("ACTIVE")
			return h.Calls("DescribeNatGateways").Where(func(e harness.Event) bool {
				return len(active) > 0 && e.T > active[0].T
			})
		})
		assert.Empty(t, account.History().Calls("CreateNodegroup"))
		defer routeOut(t, account, isolated[:1], toSeededNAT(t, account))()
		assert.Contains(t, up.Succeeds(t), "is being made")
		assert.Len(t, readyNodes(t, account, name), 1)
	})

	t.Run("a route that appears soon is waited for, and a transit gateway may lead out", func(t *testing.T) {
		groups["second"] = with(nodeGroup(1), object{"subnetIds": isolated[1:2]})
		describe(nil)
		before := account.History()
		up := stack.StartUp(t)
		account.Await(t, "preflight to miss the route", func(h harness.History) harness.History {
			return h.Since(before).Calls("DescribeTransitGatewayVpcAttachments")
		})
		transit := must(account.EC2.CreateTransitGateway(t.Context(), &ec2.CreateTransitGatewayInput{}))(t)
		id := transit.TransitGateway.TransitGatewayId
		defer routeOut(t, account, isolated[1:2], ec2.CreateRouteInput{TransitGatewayId: id})()
		assert.Contains(t, up.Succeeds(t), "routes to "+*id)
		assert.Len(t, readyNodes(t, account, name), 2)
	})

	t.Run("a proxy needs no route, and warnOnly lets pass what preflight cannot know", func(t *testing.T) {
		setFault(t, account, "egress-proxy", "")
		script := object{"contentType": "text/x-shellscript", "content": "#!/bin/bash\nHTTPS_PROXY=10.0.0.9:3128\n"}
		groups["proxied"] = with(nodeGroup(1), object{"subnetIds": isolated[2:], "nodeadmExtraOptions": []any{script}})
		describe(nil)
		assert.Contains(t, stack.Up(t), "depend on a proxy")
		assert.Len(t, readyNodes(t, account, name), 3)

		groups["empty"] = object{
			"subnetIds": isolated[2:], "scalingConfig": object{"minSize": 0, "maxSize": 1, "desiredSize": 0},
		}
		profiles := object{"batch": with(fargateProfile("batch"), object{"subnetIds": isolated[2:]})}
		describe(object{"preflight": warnOnly("route-out"), "fargateProfiles": profiles})
		before := account.History()
		assert.Contains(t, stack.Up(t), "warning: nodeGroups.empty.subnetIds: "+isolated[2]+" has no route out")
		assert.Len(t, nodeGroupNames(t, account, name), 4)
		assert.NotEmpty(t, account.History().Since(before).States("FargateProfile").WithStatus("ACTIVE"))
		assert.Empty(t, account.History().Since(before).Calls("UpdateNodegroupConfig", "UpdateNodegroupVersion"))
	})

	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

// optionalReads serve only preflight's rules and the choice of defaults.
var optionalReads = []string{
	"ec2:DescribeImages", "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeNatGateways", "ec2:DescribeRouteTables",
	"ec2:DescribeTransitGatewayVpcAttachments", "ec2:DescribeVpcAttribute", "ec2:DescribeVpcEndpoints",
	"ec2:DescribeInstanceTypes", "ec2:DescribeVpcs",
	"eks:DescribeClusterVersions", "eks:ListAccessPolicies", "eks:ListClusters", "eks:ListInsights",
	"iam:GetPolicy", "iam:GetUser", "iam:SimulatePrincipalPolicy", "servicequotas:*", "ssm:*",
}

func TestAnAccountInWhichLittleCanBeSeen(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "tenant"
	account := startQuickAccount(t)
	network := account.Network()
	setFault(t, account, "shared-vpc", "")
	inputs := object{
		"name": name, "subnetIds": []string{network.Public[0], network.Private[0], network.Private[1]},
		"nodeGroups": object{"system": nodeGroup(1)}, "fargateProfiles": object{"batch": fargateProfile("batch")},
	}
	stack := account.NewStack(t, program.New())
	describe := func(more object) { stack.SetProgram(t, program.New(program.Cluster("prod", with(inputs, more)))) }

	t.Run("a participant sees no route table, and none of the owner's NAT gateways", func(t *testing.T) {
		participant := ec2.NewFromConfig(account.DeployerConfig())
		assert.Empty(t, must(participant.DescribeRouteTables(t.Context(), nil))(t).RouteTables)
		assert.Empty(t, must(participant.DescribeNatGateways(t.Context(), nil))(t).NatGateways)
	})

	t.Run("shared subnets take a cluster, and the private ones its compute", func(t *testing.T) {
		describe(nil)
		assert.Contains(t, stack.Up(t), "the route table of "+network.Private[0]+" cannot be read")
		assertDNSWorks(t, account, name)
		assert.ElementsMatch(t, network.Private[:2], describeGroup(t, account, name, "system").Subnets)
	})

	t.Run("a deployer who has just been shut out is told in a minute, and can get back in", func(t *testing.T) {
		describe(object{"publicAccessCidrs": []string{"198.51.100.0/24"}})
		assert.Contains(t, failsWithin(t, 90*time.Second, stack),
			"publicAccessCidrs (198.51.100.0/24) probably shuts out this machine")
		describe(object{"publicAccessCidrs": []string{"198.51.100.0/24", "203.0.113.10/32"}})
		stack.Up(t)
	})

	stack.Destroy(t)
	account.ClearFault("shared-vpc")
	account.AssertNoLeaks(t)

	t.Run("an organisation may deny every read that only preflight needs", func(t *testing.T) {
		setFault(t, account, "organization-denies", strings.Join(optionalReads, ","))
		stack.SetProgram(t, program.New(program.Cluster("prod", object{
			"subnetIds": network.Private, "nodeGroups": object{"system": nodeGroup(1)},
		})))
		assert.Contains(t, stack.Up(t), "could not check")
		assertDNSWorks(t, account, stack.State(t).Only(t, "ControlPlane").ID)
		stack.Destroy(t)
		account.AssertNoLeaks(t)
	})
}

func TestOtherPartitions(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for region, partition := range map[string]string{"cn-north-1": "aws-cn", "us-gov-west-1": "aws-us-gov"} {
		t.Run(partition, func(t *testing.T) {
			t.Parallel()
			const name = "abroad"
			account := harness.Start(t, sandbox.Options{Region: region})
			stack := account.NewStack(t, program.New(program.Cluster("prod", object{
				"name": name, "subnetIds": account.Network().Private,
				"enabledClusterLogTypes": []string{"audit"},
				"nodeGroups":             object{"system": nodeGroup(1)},
				"fargateProfiles":        object{"batch": fargateProfile("batch")},
				"karpenter":              object{"enabled": true},
				"addons": object{
					"aws-ebs-csi-driver": object{},
					"aws-efs-csi-driver": object{"identity": object{"type": "irsa"}},
				},
			})))
			assert.NotContains(t, stack.Up(t), "warning")
			assertDNSWorks(t, account, name)
			assert.True(t, strings.HasPrefix(*describeCluster(t, account, name).Arn, "arn:"+partition+":eks:"+region))
			assert.NotContains(t, stack.Start(t, "stack", "export", "--show-secrets").Succeeds(t), "arn:aws:")
			stack.Refresh(t)
			assert.Empty(t, stack.Preview(t).Changes())
			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	awsaccount "github.com/eksready/pulumi-eksready/tests/sandbox/account"
)

func TestAClusterInTheDefaultVPC(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	// This region has a zone in which EKS puts no control plane.
	account := harness.Start(t, sandbox.Options{Speed: 400, Region: "us-east-1"})
	input := &ec2.DescribeSubnetsInput{Filters: awsaccount.Filter("default-for-az", "true")}
	defaults := must(account.EC2.DescribeSubnets(t.Context(), input))(t).Subnets
	var supported []string
	for _, subnet := range defaults {
		if *subnet.AvailabilityZoneId != "use1-az3" {
			supported = append(supported, *subnet.SubnetId)
		}
	}
	require.Len(t, supported, len(defaults)-1)

	described := func(inputs object) program.Program {
		return program.New(program.Cluster("try", inputs), program.Component("NodeGroup", "extra",
			with(nodeGroup(1), object{"clusterName": program.Ref("try", "name")})))
	}
	inputs := object{"nodeGroups": object{"web": nodeGroup(1)}}
	stack := account.NewStack(t, described(inputs))
	assertSays(t, stack.Up(t, "--skip-preview=false"), "That is for trying things out")
	state := stack.State(t)
	name := state.Only(t, "ControlPlane").ID
	assert.ElementsMatch(t, supported, describeCluster(t, account, name).ResourcesVpcConfig.SubnetIds)
	assertDNSWorks(t, account, name)
	extra := describeGroup(t, account, name, "extra")
	assert.Subset(t, state.Only(t, "NodeGroup").Outputs, object{
		"autoScalingGroupName": *extra.Resources.AutoScalingGroups[0].Name,
		"version":              *extra.Version,
		"releaseVersion":       *extra.ReleaseVersion,
	})

	// The choice is not made again: not even a look at the VPCs is needed, in a new Preflight either.
	before := account.History()
	stack.SetProgram(t, described(with(inputs, object{"clusterTags": object{"team": "red"}})))
	stack.Up(t)
	stack.Up(t, "--skip-preview=false", "--replace", "**::try-preflight")
	assert.Empty(t, account.History().Since(before).Calls("DescribeVpcs", "UpdateClusterConfig"))
	stack.Destroy(t)
	account.AssertNoLeaks(t)

	for _, subnet := range defaults {
		must(account.EC2.DeleteSubnet(t.Context(), &ec2.DeleteSubnetInput{SubnetId: subnet.SubnetId}))(t)
	}
	must(account.EC2.DeleteVpc(t.Context(), &ec2.DeleteVpcInput{VpcId: defaults[0].VpcId}))(t)
	assertSays(t, stack.PreviewFails(t), "subnetIds: is required, since region us-east-1 has no default VPC")
}

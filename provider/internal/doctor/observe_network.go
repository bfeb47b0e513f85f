package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
)

type networkFacts struct {
	network *preflight.LiveNetwork
	// subnets and securityGroups are by id, and nil if they could not be listed.
	subnets        map[string]awsapi.Subnet
	securityGroups map[string]ec2types.SecurityGroup
	natSubnetIDs   []string
	acls           []ec2types.NetworkAcl
	dhcpOptions    ec2types.DhcpOptions
}

func (o *observer) readVPC(ctx context.Context) {
	if o.vpc() == "" {
		return
	}
	inVPC := awsapi.Filter("vpc-id", o.vpc())
	together(
		func() { o.saw(ctx, "the VPC's DNS", "ec2:DescribeVpcAttribute", o.network.ReadDNS(ctx)) },
		func() { o.saw(ctx, "VPC endpoints", "ec2:DescribeVpcEndpoints", o.network.ReadEndpoints(ctx)) },
		func() { o.saw(ctx, "DHCP options", "ec2:DescribeDhcpOptions", o.readDHCPOptions(ctx)) },
		func() {
			var err error
			o.natSubnetIDs, err = o.network.ReadNATGateways(ctx)
			o.saw(ctx, "NAT gateways", "ec2:DescribeNatGateways", err)
		},
		func() {
			input := &ec2.DescribeNetworkAclsInput{Filters: []ec2types.Filter{inVPC}}
			acls, err := awsapi.AllPages(ctx, ec2.NewDescribeNetworkAclsPaginator(o.aws.EC2, input),
				func(page *ec2.DescribeNetworkAclsOutput) []ec2types.NetworkAcl { return page.NetworkAcls })
			o.saw(ctx, "network ACLs", "ec2:DescribeNetworkAcls", err)
			o.acls = acls
		},
		func() {
			groups, err := o.aws.SecurityGroups(ctx, inVPC)
			if o.saw(ctx, "security groups", "ec2:DescribeSecurityGroups", err) {
				o.securityGroups = map[string]ec2types.SecurityGroup{}
				for _, group := range groups {
					o.securityGroups[*group.GroupId] = group
				}
			}
		},
	)
}

// readDHCPOptions finds none in a VPC that another account shares.
func (o *observer) readDHCPOptions(ctx context.Context) error {
	vpcs, err := o.aws.EC2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{VpcIds: []string{o.vpc()}})
	if err != nil || len(vpcs.Vpcs) == 0 || !strings.HasPrefix(aws.ToString(vpcs.Vpcs[0].DhcpOptionsId), "dopt-") {
		return err
	}
	input := &ec2.DescribeDhcpOptionsInput{DhcpOptionsIds: []string{*vpcs.Vpcs[0].DhcpOptionsId}}
	out, err := o.aws.EC2.DescribeDhcpOptions(ctx, input)
	if err == nil && len(out.DhcpOptions) > 0 {
		o.dhcpOptions = out.DhcpOptions[0]
	}
	return err
}

func (o *observer) readSubnets(ctx context.Context) {
	ids := slices.Concat(o.cluster.ResourcesVpcConfig.SubnetIds, o.natSubnetIDs)
	for _, p := range o.pools {
		ids = slices.Concat(ids, p.subnetIDs(), p.podSubnetIDs())
	}
	if subnets, err := o.network.ReadSubnets(ctx, ids); o.saw(ctx, "subnets", "ec2:DescribeSubnets", err) {
		o.subnets = subnets
	}
}

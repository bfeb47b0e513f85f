package awsapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Filter makes an EC2 filter. EC2 reads * and ? in values as wildcards, so a match must be checked again in code.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// EC2Tags turns EC2's list of tags into a map.
func EC2Tags(list []types.Tag) map[string]string {
	return TagMap(list, func(t types.Tag) (*string, *string) { return t.Key, t.Value })
}

// EC2TagList turns a map of tags into EC2's list.
func EC2TagList(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

// TagEC2 sets and removes tags on anything of EC2.
func (s *Session) TagEC2(ctx context.Context, id string, set map[string]string, remove []string) error {
	if len(remove) > 0 {
		input := &ec2.DeleteTagsInput{Resources: []string{id}}
		for _, key := range remove {
			input.Tags = append(input.Tags, types.Tag{Key: &key})
		}
		if _, err := s.EC2.DeleteTags(ctx, input); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	_, err := s.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: EC2TagList(set)})
	return err
}

// Instances lists the instances that are not terminated, those that AWS manages included.
func (s *Session) Instances(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	alive := Filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped")
	input := &ec2.DescribeInstancesInput{
		Filters: append(slices.Clip(filters), alive), IncludeManagedResources: new(true), MaxResults: new(int32(1000)),
	}
	return All(ctx, ec2.NewDescribeInstancesPaginator(s.EC2, input), func(page *ec2.DescribeInstancesOutput) []types.Instance {
		var instances []types.Instance
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}

// GroupInstanceIDs lists the instances of a managed node group.
func (s *Session) GroupInstanceIDs(ctx context.Context, cluster, group string) ([]string, error) {
	instances, err := s.Instances(ctx, Filter("tag:eks:cluster-name", cluster), Filter("tag:eks:nodegroup-name", group))
	var ids []string
	for _, instance := range instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	return ids, err
}

// SecurityGroups lists security groups.
func (s *Session) SecurityGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: new(int32(1000))}
	return All(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

// Subnet is a subnet and the routes that apply to it.
type Subnet struct {
	types.Subnet
	Routes []types.Route
}

// Public reports whether the subnet routes straight to an internet gateway, whatever it is called.
func (s Subnet) Public() bool {
	return slices.ContainsFunc(s.Routes, func(r types.Route) bool { return strings.HasPrefix(aws.ToString(r.GatewayId), "igw-") })
}

// Subnets describes those of the subnets that exist, by id.
func (s *Session) Subnets(ctx context.Context, ids []string) (map[string]Subnet, error) {
	subnets := map[string]Subnet{}
	if len(ids) == 0 {
		return subnets, nil
	}
	// A filter, unlike a list of ids, does not fail the whole call for one that is missing.
	found, err := All(ctx, ec2.NewDescribeSubnetsPaginator(s.EC2, &ec2.DescribeSubnetsInput{Filters: []types.Filter{Filter("subnet-id", ids...)}}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	if err != nil || len(found) == 0 {
		return subnets, err
	}
	var vpcs []string
	for _, subnet := range found {
		if vpc := aws.ToString(subnet.VpcId); !slices.Contains(vpcs, vpc) {
			vpcs = append(vpcs, vpc)
		}
	}
	tables, err := All(ctx, ec2.NewDescribeRouteTablesPaginator(s.EC2, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{Filter("vpc-id", vpcs...)}}),
		func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
	for _, subnet := range found {
		subnets[aws.ToString(subnet.SubnetId)] = Subnet{subnet, routesOf(subnet, tables)}
	}
	return subnets, err
}

// routesOf picks the subnet's own table, or else its VPC's main one.
func routesOf(subnet types.Subnet, tables []types.RouteTable) []types.Route {
	var main []types.Route
	for _, table := range tables {
		for _, association := range table.Associations {
			if aws.ToString(association.SubnetId) == aws.ToString(subnet.SubnetId) {
				return table.Routes
			}
			if aws.ToBool(association.Main) && aws.ToString(table.VpcId) == aws.ToString(subnet.VpcId) {
				main = table.Routes
			}
		}
	}
	return main
}

// PreferPrivate gives the private subnets among ids, or all of them if none is private.
func PreferPrivate(ids []string, subnets map[string]Subnet) []string {
	private := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return subnets[id].Public() })
	if len(private) == 0 {
		return ids
	}
	return private
}

package awsapi

import (
	"context"
	"maps"
	"slices"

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

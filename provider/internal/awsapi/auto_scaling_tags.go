package awsapi

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// AutoScalingGroupTags reads the tags of an Auto Scaling group.
func (s *Session) AutoScalingGroupTags(ctx context.Context, name string) (map[string]string, error) {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}
	out, err := s.AutoScaling.DescribeAutoScalingGroups(ctx, input)
	if err == nil && len(out.AutoScalingGroups) == 0 {
		err = ErrGone
	}
	if err != nil {
		return nil, fmt.Errorf("reading Auto Scaling group %s: %w", name, err)
	}
	return TagMap(out.AutoScalingGroups[0].Tags, func(t types.TagDescription) (_, _ *string) {
		return t.Key, t.Value
	}), nil
}

// TagAutoScalingGroup is a TagFunc for a group's name. The tags do not reach its instances.
func (s *Session) TagAutoScalingGroup(ctx context.Context, name string, set map[string]string, remove []string) error {
	return s.AutoScalingTagger(nil)(ctx, name, set, remove)
}

// AutoScalingTagger is TagAutoScalingGroup, except that tags with the keys of propagated reach new instances.
func (s *Session) AutoScalingTagger(propagated map[string]string) TagFunc {
	tag := func(name string, key, value *string) types.Tag {
		_, propagates := propagated[*key]
		return types.Tag{
			ResourceId: &name, ResourceType: new("auto-scaling-group"),
			Key: key, Value: value, PropagateAtLaunch: &propagates,
		}
	}
	return Tagger(func(ctx context.Context, name string, set map[string]string) (any, error) {
		tags := TagList(set, func(key, value *string) types.Tag { return tag(name, key, value) })
		return s.AutoScaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags})
	}, func(ctx context.Context, name string, keys []string) (any, error) {
		input := &autoscaling.DeleteTagsInput{}
		for _, key := range keys {
			input.Tags = append(input.Tags, tag(name, &key, nil))
		}
		return s.AutoScaling.DeleteTags(ctx, input)
	})
}

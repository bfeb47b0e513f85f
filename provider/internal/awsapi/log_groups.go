package awsapi

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
)

// LogGroupName is where a cluster's control plane logs.
// https://docs.aws.amazon.com/eks/latest/userguide/control-plane-logs.html
func LogGroupName(cluster string) string { return "/aws/eks/" + cluster + "/cluster" }

// LogGroup describes the log group of exactly this name.
func (s *Session) LogGroup(ctx context.Context, name string) (types.LogGroup, error) {
	input := &logs.DescribeLogGroupsInput{LogGroupNamePrefix: &name}
	groups, err := AllPages(ctx, logs.NewDescribeLogGroupsPaginator(s.Logs, input),
		func(page *logs.DescribeLogGroupsOutput) []types.LogGroup { return page.LogGroups })
	if err != nil {
		return types.LogGroup{}, err
	}
	for _, group := range groups {
		if aws.ToString(group.LogGroupName) == name {
			return group, nil
		}
	}
	return types.LogGroup{}, ErrGone
}

// LogGroupStatus reads a log group's ARN and tags.
func (s *Session) LogGroupStatus(ctx context.Context, name string) (ObjectStatus, error) {
	live, err := s.LogGroup(ctx, name)
	if err != nil {
		return ObjectStatus{}, err
	}
	arn := strings.TrimSuffix(aws.ToString(live.Arn), ":*")
	out, err := s.Logs.ListTagsForResource(ctx, &logs.ListTagsForResourceInput{ResourceArn: &arn})
	return ObjectStatus{TaggingID: arn, Status: Active, Tags: OrZero(out).Tags}, err
}

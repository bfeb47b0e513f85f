package awsapi_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func sharing(t *testing.T) context.Context {
	return awsapi.WithSharedReads(t.Context(), &awsapi.SharedReads{})
}

func describedGroup() *types.Nodegroup {
	return &types.Nodegroup{
		Subnets: []string{"subnet-a"}, Tags: map[string]string{"team": "shop"}, Version: new("1.34"),
		CreatedAt: new(time.Unix(1, 0)),
	}
}

func TestChecksShareTheAnswerToOneQuestion(t *testing.T) {
	calls, denied := 0, false
	session := fakeaws.Session(t, func(input any) any {
		calls++
		if _, writes := input.(*eks.TagResourceInput); writes {
			return &eks.TagResourceOutput{}
		} else if denied {
			return fakeaws.Error("AccessDeniedException", "no")
		}
		return &eks.DescribeNodegroupOutput{Nodegroup: describedGroup()}
	})
	read := func(ctx context.Context, name string) (*eks.DescribeNodegroupOutput, error) {
		input := &eks.DescribeNodegroupInput{ClusterName: new("prod"), NodegroupName: &name}
		return session.EKS.DescribeNodegroup(ctx, input)
	}
	callsFor := func(ctx context.Context, name string) int {
		before := calls
		_, err := read(ctx, name)
		assert.Equal(t, denied, err != nil)
		return calls - before
	}

	ctx := sharing(t)
	var checks sync.WaitGroup
	for range 8 {
		checks.Go(func() {
			if out, err := read(ctx, "web"); assert.NoError(t, err) {
				group := out.Nodegroup
				assert.Equal(t, describedGroup(), group)
				group.Subnets[0], group.Tags["team"], *group.Version = "edited", "by", "the caller"
			}
		})
	}
	checks.Wait()
	assert.Equal(t, 1, calls)
	assert.Equal(t, 1, callsFor(ctx, "batch"), "another question")
	assert.Equal(t, 1, callsFor(sharing(t), "web"), "another stretch")
	assert.Equal(t, 2, callsFor(t.Context(), "web")+callsFor(t.Context(), "web"), "outside any")

	_, err := session.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: new("arn"), Tags: map[string]string{}})
	require.NoError(t, err)
	denied = true
	assert.Equal(t, 2, callsFor(ctx, "web")+callsFor(ctx, "web"), "after a write, and after a failure")
	denied = false
	assert.Equal(t, 1, callsFor(ctx, "web")+callsFor(ctx, "web"))
}

// Auto Scaling says "not found" by an empty list, which is no failure.
func TestASharedReadThatMissesAnObjectDoesNotMakeItGone(t *testing.T) {
	calls := 0
	session := fakeaws.Session(t, func(any) any {
		if calls++; calls < awsapi.NotFoundReadsRequired {
			return &autoscaling.DescribeAutoScalingGroupsOutput{}
		}
		return &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: []asgtypes.AutoScalingGroup{{}}}
	})
	ctx := sharing(t)
	for range 2 {
		_, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (awsapi.AutoScalingGroup, error) {
			return session.AutoScalingGroup(ctx, "web")
		})
		require.NoError(t, err)
	}
	assert.Equal(t, awsapi.NotFoundReadsRequired, calls)
}

// A token is a presigned GetCallerIdentity, whose input is the same for every cluster and for Caller.
func TestTokensAreNeverShared(t *testing.T) {
	stub.AWS(t, nil)
	session, err := awsapi.Connect(t.Context(), spec.Settings{})
	require.NoError(t, err)
	ctx := sharing(t)
	a, err := session.Token(ctx, "a")
	require.NoError(t, err)
	b, err := session.Token(ctx, "b")
	require.NoError(t, err)
	require.NotEqual(t, a.Value, b.Value)

	ctx = sharing(t)
	_, err = session.Caller(ctx)
	require.NoError(t, err)
	_, err = session.Token(ctx, "a")
	require.NoError(t, err)
}

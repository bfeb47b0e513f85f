package resources

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// clockSlack allows for IAM and EKS keeping time apart.
const clockSlack = 2 * time.Second

// clearStaleEntry comes before compute is made. The entry that EKS made for an earlier role of the same name outlasts
// that role, lets nobody in, and keeps EKS from making a new one.
func clearStaleEntry(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, roleArn string) error {
	if awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly {
		return nil
	}
	out, err := op.AWS.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: cluster.Name, PrincipalArn: &roleArn})
	if awsapi.Denied(err) || err == nil && out.AccessEntry.Tags[awsapi.ClaimMark] != "" { // An AccessEntry sees to its own.
		return nil
	} else if err != nil {
		return awsapi.IgnoreGone(err)
	}
	role, err := op.AWS.LocalRole(ctx, roleArn)
	if err != nil || aws.ToTime(role.CreateDate).Sub(aws.ToTime(out.AccessEntry.CreatedAt)) < clockSlack {
		return awsapi.IgnoreGone(err)
	}
	if _, err := op.AWS.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: cluster.Name, PrincipalArn: &roleArn}); awsapi.IgnoreGone(err) != nil {
		return fmt.Errorf("deleting the access entry of an earlier role %s: %w", roleArn, err)
	}
	report.Info(ctx, "deleted the access entry of an earlier role %s, so that EKS makes one for this role", roleArn)
	return nil
}

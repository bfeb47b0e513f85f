package logs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// PreviewAdoption passes over a group that an earlier cluster has left, since a first create has no summary.
func (logGroup) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	ref, ofCluster := s.clusterOf()
	if !ofCluster || !op.ChildOf("Cluster") {
		return nil
	}
	if _, err := op.AWS.Cluster(ctx, ref.ClusterName, ""); err != nil {
		return awsapi.IgnoreGone(err)
	}
	return s.object(op).NoteAdoption(ctx, ref.ClusterName, impact.AdoptedLogGroup, s.Name, func() ([]string, error) {
		live, err := s.describe(ctx, op)
		var changes []string
		days, key := aws.ToInt32(live.RetentionInDays), aws.ToString(live.KmsKeyId)
		if !op.Known(prop.RetentionInDays) || s.RetentionInDays != nil && *s.RetentionInDays != days {
			changes = append(changes, op.Edit(prop.RetentionInDays, days, aws.ToInt32(s.RetentionInDays)))
		}
		if !op.Known(prop.KmsKeyArn) || s.KmsKeyArn != "" && s.KmsKeyArn != key {
			changes = append(changes, prop.KmsKeyArn.String())
		}
		return changes, err
	})
}

package sweep

import (
	"context"
	"fmt"
	"time"

	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// logGroupFinding is for a caller with no stack, who did not make the group, and so keeps it unless asked. Its error is
// awsapi.Gone if there is no group.
func (s *Sweep) logGroupFinding(ctx context.Context) (Finding, error) {
	name := awsapi.LogGroupName(s.Cluster)
	live, err := s.AWS.LogGroupStatus(ctx, name)
	f := s.finding("log group", name, "its name", live.Tags, func(ctx context.Context) error {
		_, err := s.AWS.Logs.DeleteLogGroup(ctx, &logs.DeleteLogGroupInput{LogGroupName: &name})
		return err
	})
	f.keepIf(s.Settings.LogGroup != spec.Delete,
		"it may hold audit logs, and %s is not delete", s.settingName(prop.LogGroup))
	return f, err
}

// DeleteLogGroupIfItReturns watches a group that was deleted. EKS flushes late logs under a role of its own, which
// makes the group again. deleteAgain fails with awsapi.Gone if there is nothing to delete.
// Not documented; reported in https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2763
func DeleteLogGroupIfItReturns(
	ctx context.Context, name string, settings spec.TeardownSettings, deleteAgain func(context.Context) error,
) error {
	deleted := time.Now()
	return wait.For{What: "late logs"}.Until(ctx, func(ctx context.Context) error {
		if err := deleteAgain(ctx); err == nil {
			report.Info(ctx, "log group %s came back, and is deleted again", name)
		} else if !awsapi.Gone(err) {
			return fmt.Errorf("deleting log group %s: %w", name, err)
		}
		if time.Since(deleted) < settings.LogWatch {
			return wait.NotYet("watching for %s whether EKS brings the log group back", settings.LogWatch)
		}
		return nil
	})
}

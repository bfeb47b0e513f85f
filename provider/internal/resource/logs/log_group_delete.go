package logs

import (
	"context"

	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

func (logGroup) Delete(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{LogGroup: s.OnRemove})
	if err != nil {
		return err
	}
	live, err := awsapi.RetryNotFound(ctx, s.object(op).ReadIfStillOwned)
	if awsapi.IgnoreGone(err) != nil {
		return err
	}
	gone := awsapi.Gone(err)
	if gone && live.TaggingID != "" { // It exists, and is a newer resource's.
		return nil
	}
	if ref, ofCluster := s.clusterOf(); ofCluster {
		outcome, _, err := ref.ReadFate(ctx, op, fate.UserWorkload)
		if err != nil {
			return err
		}
		if outcome == fate.Stays {
			if gone {
				return nil
			}
			return s.leaveWithCluster(ctx, op, live, settings)
		}
	}
	if s.reportIfKept(ctx, settings) {
		return nil
	}
	return s.remove(ctx, op, settings)
}

// leaveWithCluster tags a group whose cluster stays, so that the cluster's sweep knows whether to delete it.
func (s *logGroupState) leaveWithCluster(
	ctx context.Context, op *lifecycle.Op, live awsapi.ObjectStatus, settings spec.TeardownSettings,
) error {
	if s.reportIfKept(ctx, settings) {
		// It is no longer the stack's, so the sweep leaves it and a later resource borrows it.
		ours := owned.ExistingTagKeys(live.Tags, ownership.StackTag, ownership.ClaimTag, ownership.PendingTag)
		return s.object(op).Tag(ctx, live.TaggingID, nil, ours)
	}
	report.Info(ctx, "kept log group %s, since its cluster stays. The cluster's sweep deletes it", s.Name)
	return s.object(op).TagAsPending(ctx, live)
}

// DeleteKeptLogGroup deletes the group of a cluster that is gone, if it left the state while the cluster lived.
func DeleteKeptLogGroup(ctx context.Context, op *lifecycle.Op, cluster string, settings spec.TeardownSettings) error {
	s := &logGroupState{logGroupArgs: logGroupArgs{Name: awsapi.LogGroupName(cluster)}}
	live, err := s.object(op).Describe(ctx)
	if err != nil || !op.Stack().OwnsPending(live.Tags) {
		return awsapi.IgnoreDeniedOrGone(err)
	}
	s.Claim = ownership.HolderOf(live.Tags).Claim
	s.Borrowed = live.Tags[ownership.StackTag] == ""
	if s.reportIfKept(ctx, settings) {
		return nil
	}
	report.Info(ctx, "deleting log group %s, which was kept while its cluster lived", s.Name)
	return s.remove(ctx, op, settings)
}

// reportIfKept reports whether the group is to be kept, and warns if so.
func (s *logGroupState) reportIfKept(ctx context.Context, settings spec.TeardownSettings) bool {
	kept := settings.LogGroup == spec.Keep || s.Borrowed && settings.LogGroup != spec.Delete
	if kept {
		report.Warn(ctx, "kept log group %s: it was there before this stack, or teardown.logGroup is keep", s.Name)
	}
	return kept
}

func (s *logGroupState) remove(ctx context.Context, op *lifecycle.Op, settings spec.TeardownSettings) error {
	o := s.object(op)
	remove := func(ctx context.Context, _ awsapi.ObjectStatus) error {
		_, err := op.AWS.Logs.DeleteLogGroup(ctx, &logs.DeleteLogGroupInput{LogGroupName: &s.Name})
		return err
	}
	if err := o.Remove(ctx, remove); err != nil {
		return err
	}
	return sweep.DeleteLogGroupIfItReturns(ctx, s.Name, settings, func(ctx context.Context) error {
		live, err := o.ReadIfStillOwned(ctx)
		if err != nil {
			return err
		}
		return remove(ctx, live)
	})
}

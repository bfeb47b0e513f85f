package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// LogGroup is the log group of a control plane.
var LogGroup = lifecycle.Custom[logGroupArgs, logGroupState](lifecycle.Info{
	Name: "LogGroup",
	Description: "The CloudWatch log group of a control plane, to be made before it. One that already exists is used, and kept " +
		"afterwards. EKS can bring a deleted group back, so Delete watches for that. Import it by the group's name.",
}, logGroup{})

type logGroup struct{}

type logGroupArgs struct {
	Name string `json:"name" is:"replaces,identity" min:"1" max:"512" doc:"The group's name: /aws/eks/<cluster name>/cluster."`
	spec.ClusterLogGroup
	OnRemove spec.TeardownLogGroup `json:"onRemove,omitempty" default:"auto" doc:"What becomes of the group and its logs when this resource is deleted. A change replaces nothing."`
	Tags     map[string]string     `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45" doc:"Tags for the group. Defaults to none. They change in place."`
}

type logGroupState struct {
	logGroupArgs
	lifecycle.Record
	Arn      string `json:"arn" doc:"The group's ARN."`
	Borrowed bool   `json:"borrowed" doc:"Whether the group was already there, and so is kept unless onRemove is delete."`
}

func (logGroup) Validate(_ *lifecycle.Op, args logGroupArgs) (problems shape.Problems) {
	if !slices.Contains(spec.RetentionDays, aws.ToInt32(args.RetentionInDays)) {
		problems.Add("retentionInDays", "must be one of %v", spec.RetentionDays)
	}
	return problems
}

func (s *logGroupState) describe(ctx context.Context, op *lifecycle.Op) (types.LogGroup, error) {
	groups, err := awsapi.All(ctx, logs.NewDescribeLogGroupsPaginator(op.AWS.Logs, &logs.DescribeLogGroupsInput{LogGroupNamePrefix: &s.Name}),
		func(page *logs.DescribeLogGroupsOutput) []types.LogGroup { return page.LogGroups })
	if err != nil {
		return types.LogGroup{}, err
	}
	if i := slices.IndexFunc(groups, func(g types.LogGroup) bool { return aws.ToString(g.LogGroupName) == s.Name }); i >= 0 {
		return groups[i], nil
	}
	return types.LogGroup{}, awsapi.ErrGone
}

func (s *logGroupState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "log group " + s.Name, id: s.Name,
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			live, err := s.describe(ctx, op)
			if err != nil {
				return awsapi.Condition{}, err
			}
			arn := strings.TrimSuffix(aws.ToString(live.Arn), ":*")
			out, err := op.AWS.Logs.ListTagsForResource(ctx, &logs.ListTagsForResourceInput{ResourceArn: &arn})
			return awsapi.Condition{Ref: arn, Status: awsapi.Active, Tags: orZero(out).Tags}, err
		},
		tag: awsapi.Tagger(func(ctx context.Context, arn string, set map[string]string) (any, error) {
			return op.AWS.Logs.TagResource(ctx, &logs.TagResourceInput{ResourceArn: &arn, Tags: set})
		}, func(ctx context.Context, arn string, keys []string) (any, error) {
			return op.AWS.Logs.UntagResource(ctx, &logs.UntagResourceInput{ResourceArn: &arn, TagKeys: keys})
		}),
	}
}

func (l logGroup) Create(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	o := s.object(op)
	err := o.acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.Logs.CreateLogGroup(ctx, &logs.CreateLogGroupInput{LogGroupName: &s.Name, KmsKeyId: awsapi.Optional(s.KmsKeyArn), Tags: tags})
		return err
	})
	if s.Borrowed = errors.Is(err, errNotOurs); s.Borrowed {
		report.Info(ctx, "log group %s already exists. It is used, and kept afterwards unless teardown.logGroup is delete", s.Name)
		op.Accept(s.Name)
		// Claimed, so that the Delete of a resource that this one replaces leaves it alone.
		if s.Arn, err = o.ready(ctx, nil, map[string]string{awsapi.ClaimMark: s.Claim}); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	return l.Update(ctx, op, s, s.logGroupArgs)
}

func (logGroup) Import(id string, s *logGroupState) error {
	s.Name, s.OnRemove = id, "auto"
	return nil
}

func (logGroup) Read(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	condition, err := s.object(op).describe(ctx)
	if err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.Arn, s.RetentionInDays = condition.Ref, new(aws.ToInt32(live.RetentionInDays))
	if tags := observed(&s.Record, condition.Tags); !s.Borrowed {
		s.Tags = tags
	}
	if !s.Borrowed || s.KmsKeyArn != "" {
		s.KmsKeyArn = aws.ToString(live.KmsKeyId)
	}
	return nil
}

func (logGroup) Lost(ctx context.Context, op *lifecycle.Op, s *logGroupState) (bool, error) {
	return s.object(op).lost(ctx)
}

func (logGroup) Update(ctx context.Context, op *lifecycle.Op, s *logGroupState, want logGroupArgs) (err error) {
	if s.Arn, err = s.object(op).ready(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := awsapi.Confirmed(ctx, func(ctx context.Context) (types.LogGroup, error) { return s.describe(ctx, op) })
	if err != nil {
		return err
	}
	if want.RetentionInDays == nil {
		want.RetentionInDays = new(aws.ToInt32(live.RetentionInDays))
	}
	err = persist(ctx, "change log group "+s.Name, func(ctx context.Context) (err error) {
		switch days := *want.RetentionInDays; days {
		case aws.ToInt32(live.RetentionInDays):
		case 0:
			_, err = op.AWS.Logs.DeleteRetentionPolicy(ctx, &logs.DeleteRetentionPolicyInput{LogGroupName: &s.Name})
		default:
			_, err = op.AWS.Logs.PutRetentionPolicy(ctx, &logs.PutRetentionPolicyInput{LogGroupName: &s.Name, RetentionInDays: &days})
		}
		switch {
		case err != nil || want.KmsKeyArn == aws.ToString(live.KmsKeyId):
		case want.KmsKeyArn != "":
			_, err = op.AWS.Logs.AssociateKmsKey(ctx, &logs.AssociateKmsKeyInput{LogGroupName: &s.Name, KmsKeyId: &want.KmsKeyArn})
		case s.KmsKeyArn != "": // A key that somebody else set stays.
			_, err = op.AWS.Logs.DisassociateKmsKey(ctx, &logs.DisassociateKmsKeyInput{LogGroupName: &s.Name})
		}
		return err
	})
	if err == nil {
		s.RetentionInDays = want.RetentionInDays
	}
	return err
}

func (logGroup) Delete(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	settings, err := teardown.Resolve(spec.ClusterTeardown{LogGroup: s.OnRemove})
	if err != nil {
		return err
	}
	if settings.LogGroup == spec.Keep || s.Borrowed && settings.LogGroup != spec.Delete {
		report.Warn(ctx, "kept log group %s: it was there before this stack, or teardown.logGroup is keep", s.Name)
		return nil
	}
	o := s.object(op)
	if live, err := awsapi.Confirmed(ctx, o.current); err != nil && live.Ref != "" {
		return awsapi.IgnoreGone(err) // It is a newer resource's.
	}
	remove := func(ctx context.Context, _ awsapi.Condition) error {
		_, err := op.AWS.Logs.DeleteLogGroup(ctx, &logs.DeleteLogGroupInput{LogGroupName: &s.Name})
		return err
	}
	if err := o.remove(ctx, remove); err != nil {
		return err
	}
	// EKS flushes late logs under a role of its own, which makes the group again.
	deleted := time.Now()
	return wait.For{What: "late logs"}.Until(ctx, func(ctx context.Context) error {
		live, err := o.current(ctx)
		if err == nil {
			report.Info(ctx, "log group %s came back, and is deleted again", s.Name)
			if err = remove(ctx, live); err != nil {
				err = fmt.Errorf("deleting log group %s: %w", s.Name, err)
			}
		}
		if err = awsapi.IgnoreGone(err); err == nil && time.Since(deleted) < settings.LogWatch {
			return wait.NotYet("watching for %s whether EKS brings the log group back", settings.LogWatch)
		}
		return err
	})
}

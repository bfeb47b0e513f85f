// Package logs holds the log group of a control plane.
package logs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// LogGroup is the log group of a control plane.
var LogGroup = lifecycle.Custom[logGroupArgs, logGroupState](lifecycle.Info{
	Name: "LogGroup",
	Description: "The CloudWatch log group of a control plane, to be made before it. " +
		"One that already exists is used, and kept afterwards. " +
		"While its cluster stays it is never deleted: a Sweep does that later. " +
		"EKS can bring a deleted group back, so Delete watches for that. Import it by the group's name.",
}, logGroup{})

type logGroup struct{}

type logGroupArgs struct {
	// The group's name: /aws/eks/<cluster name>/cluster.
	Name string `json:"name" is:"replaces,identity" min:"1" max:"512"`
	spec.ClusterLogGroup
	// What becomes of the group and its logs when this resource is deleted. A change replaces nothing.
	OnRemove spec.TeardownLogGroup `json:"onRemove,omitempty" default:"auto"`
	// Tags for the group. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"iamTag" form:"iamTagValue" max:"45"`
}

type logGroupState struct {
	logGroupArgs
	lifecycle.CommonState
	// The group's ARN.
	Arn string `json:"arn"`
	// Whether the group was already there, and so is kept unless onRemove is delete.
	Borrowed bool `json:"borrowed"`
}

// unsafeInName also finds #, which a group's name may have, but not the ARN by which its tags are read.
// https://docs.aws.amazon.com/AmazonCloudWatchLogs/latest/APIReference/API_CreateLogGroup.html
// https://docs.aws.amazon.com/AmazonCloudWatchLogs/latest/APIReference/API_ListTagsForResource.html
var unsafeInName = regexp.MustCompile(`[^\w./-]`)

func (logGroup) Validate(_ *lifecycle.Op, args logGroupArgs) (problems prop.Problems) {
	if unsafeInName.MatchString(args.Name) {
		problems.Add(prop.Name, "must be letters, digits and _-./")
	}
	if !slices.Contains(spec.RetentionDays(), aws.ToInt32(args.RetentionInDays)) {
		problems.Add(prop.RetentionInDays, "must be one of %v", spec.RetentionDays())
	}
	return problems
}

func (s *logGroupState) describe(ctx context.Context, op *lifecycle.Op) (types.LogGroup, error) {
	return op.AWS.LogGroup(ctx, s.Name)
}

func (s *logGroupState) object(op *lifecycle.Op) owned.Object {
	extraProviderTags := ownership.Tags{}
	if s.Borrowed { // Only a group that this stack made has the tag.
		extraProviderTags[ownership.StackTag] = ""
	}
	return owned.Object{
		Op: op, State: &s.CommonState, What: "log group " + s.Name, ID: s.Name, ExtraProviderTags: extraProviderTags,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			return op.AWS.LogGroupStatus(ctx, s.Name)
		},
		Tag: tagLogGroup(op),
	}
}

func tagLogGroup(op *lifecycle.Op) awsapi.TagFunc {
	tag := func(ctx context.Context, arn string, set map[string]string) (any, error) {
		return op.AWS.Logs.TagResource(ctx, &logs.TagResourceInput{ResourceArn: &arn, Tags: set})
	}
	untag := func(ctx context.Context, arn string, keys []string) (any, error) {
		return op.AWS.Logs.UntagResource(ctx, &logs.UntagResourceInput{ResourceArn: &arn, TagKeys: keys})
	}
	return awsapi.Tagger(tag, untag)
}

// clusterOf names the cluster that logs to the group, if one does.
// https://docs.aws.amazon.com/eks/latest/userguide/control-plane-logs.html
func (s *logGroupState) clusterOf() (incluster.ClusterRef, bool) {
	name, prefixed := strings.CutPrefix(s.Name, "/aws/eks/")
	name, suffixed := strings.CutSuffix(name, "/cluster")
	return incluster.ClusterRef{ClusterName: name}, prefixed && suffixed
}

// checkReusable refuses a group that the resource would take from another. Any other that exists can be used.
func (s *logGroupState) checkReusable(ctx context.Context, op *lifecycle.Op, taken owned.NameTakenError) error {
	if taken.Relation == ownership.OfAnotherResource && taken.Live.Tags[ownership.PendingTag] == "" {
		return taken
	}
	ref, ofCluster := s.clusterOf()
	if taken.Relation != ownership.OfAnotherStack || !ofCluster {
		return nil
	}
	// A stack that is long destroyed may have kept it. One whose cluster lives still holds it.
	cluster, err := ref.ReadCluster(ctx, op)
	if err == nil && ownership.StackIDOf(cluster.Tags) != "" && !owned.CreatingStack(op).Owns(cluster.Tags) {
		return taken
	}
	return awsapi.IgnoreGone(err)
}

func (logGroup) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	if taken, exists := errors.AsType[owned.NameTakenError](s.object(op).CheckNameAvailable(ctx)); exists {
		return s.checkReusable(ctx, op, taken)
	}
	return nil
}

func (l logGroup) Create(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	o := s.object(op)
	err := o.CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		input := &logs.CreateLogGroupInput{LogGroupName: &s.Name, KmsKeyId: awsapi.NilIfZero(s.KmsKeyArn), Tags: tags}
		_, err := op.AWS.Logs.CreateLogGroup(ctx, input)
		return err
	})
	if taken, exists := errors.AsType[owned.NameTakenError](err); exists {
		err = s.reuseExisting(ctx, op, taken)
	} else if err == nil {
		var live awsapi.ObjectStatus
		live, err = o.Await(ctx, owned.RequireUpdatable)
		// It stays borrowed if it was so for the resource that this one replaces.
		s.Borrowed = err == nil && live.Tags[ownership.StackTag] == ""
	}
	if err != nil {
		return err
	}
	return l.Update(ctx, op, s, s.logGroupArgs)
}

// reuseExisting claims a group that exists.
func (s *logGroupState) reuseExisting(ctx context.Context, op *lifecycle.Op, taken owned.NameTakenError) error {
	if err := s.checkReusable(ctx, op, taken); err != nil {
		return err
	}
	staleTags := []string{ownership.PendingTag}
	s.Borrowed = !op.Stack().Owns(taken.Live.Tags) || taken.Live.Tags[ownership.StackTag] == ""
	if s.Borrowed {
		report.Info(ctx, "log group %s already exists. "+
			"It is used, and kept afterwards unless teardown.logGroup is delete", s.Name)
		staleTags = append(staleTags, ownership.StackTag)
	}
	if err := taken.Object.WriteClaimTag(ctx, taken.Live, ownership.Tags{}, staleTags...); err != nil {
		return fmt.Errorf("tagging log group %s: %w", s.Name, err)
	}
	op.SetID(s.Name)
	return nil
}

func (logGroup) Import(id string, s *logGroupState) error {
	s.Name = id
	s.OnRemove = "auto"
	return nil
}

func (logGroup) Read(ctx context.Context, op *lifecycle.Op, s *logGroupState) error {
	status, err := s.object(op).Describe(ctx)
	if err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.Arn = status.TaggingID
	s.RetentionInDays = new(aws.ToInt32(live.RetentionInDays))
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, status.Tags, s.Tags)
	if op.Importing || s.KmsKeyArn != "" { // A key that somebody else set is no drift.
		s.KmsKeyArn = aws.ToString(live.KmsKeyId)
	}
	return nil
}

func (logGroup) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *logGroupState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (logGroup) Update(ctx context.Context, op *lifecycle.Op, s *logGroupState, want logGroupArgs) (err error) {
	if s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	describe := func(ctx context.Context) (types.LogGroup, error) { return s.describe(ctx, op) }
	live, err := awsapi.RetryNotFound(ctx, describe)
	if err != nil {
		return err
	}
	liveDays := aws.ToInt32(live.RetentionInDays)
	liveKey := aws.ToString(live.KmsKeyId)
	target := lifecycle.LiveWithDiffedInputs(op, want.ClusterLogGroup, spec.ClusterLogGroup{KmsKeyArn: liveKey})
	if target.RetentionInDays == nil {
		target.RetentionInDays = &liveDays
	}
	err = awsapi.RetryWhileBusy(ctx, "change log group "+s.Name, func(ctx context.Context) error {
		if err := s.syncRetention(ctx, op, liveDays, *target.RetentionInDays); err != nil {
			return err
		}
		return s.syncKey(ctx, op, liveKey, target.KmsKeyArn)
	})
	if err == nil {
		s.RetentionInDays = target.RetentionInDays
	}
	return err
}

// syncRetention takes 0 days to mean for ever.
func (s *logGroupState) syncRetention(ctx context.Context, op *lifecycle.Op, live, want int32) (err error) {
	switch want {
	case live:
	case 0:
		_, err = op.AWS.Logs.DeleteRetentionPolicy(ctx, &logs.DeleteRetentionPolicyInput{LogGroupName: &s.Name})
	default:
		input := &logs.PutRetentionPolicyInput{LogGroupName: &s.Name, RetentionInDays: &want}
		_, err = op.AWS.Logs.PutRetentionPolicy(ctx, input)
	}
	return err
}

// syncKey removes no KMS key that somebody else set.
func (s *logGroupState) syncKey(ctx context.Context, op *lifecycle.Op, live, want string) (err error) {
	setByUs := s.KmsKeyArn != "" || !op.Creating && op.MayBeUnwritten(prop.KmsKeyArn)
	switch {
	case want == live:
	case want != "":
		_, err = op.AWS.Logs.AssociateKmsKey(ctx, &logs.AssociateKmsKeyInput{LogGroupName: &s.Name, KmsKeyId: &want})
	case setByUs:
		_, err = op.AWS.Logs.DisassociateKmsKey(ctx, &logs.DisassociateKmsKeyInput{LogGroupName: &s.Name})
	}
	return err
}

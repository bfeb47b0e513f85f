package preflight

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
)

// A role or a template that the stack made must not be recorded as kept: the component would stop declaring it, and the
// engine would delete it while it is in use.

// liveRoleAndTemplate are empty where it has none, or has not been read.
func (e adoptedEntry) liveRoleAndTemplate() (roleArn, templateID string) {
	switch {
	case e.profile != nil:
		return aws.ToString(e.profile.PodExecutionRoleArn), ""
	case e.scalingGroup != nil:
		return e.scalingGroup.Inputs.NodeRoleArn, e.scalingGroup.Inputs.LaunchTemplate.ID
	case e.group != nil:
		return aws.ToString(e.group.NodeRole), liveTemplateID(e.group)
	}
	return "", ""
}

func (e adoptedEntry) needsNewRecord() bool { return e.first || e.old.Name != e.record.Name }

// readOwnership makes no call for compute under a new key, for which the stack has made nothing.
func (r *adoptionReader) readOwnership(ctx context.Context, entry *adoptedEntry) (err error) {
	hadKey := r.Old != nil && slices.ContainsFunc(compute.Declared(*r.Old), func(old compute.Declaration) bool {
		return old.Fargate == entry.Fargate && (old.Key == entry.Key || old.Key == entry.RenamedFrom)
	})
	roleArn, templateID := entry.liveRoleAndTemplate()
	if !entry.needsNewRecord() || entry.first && !hadKey || roleArn == "" {
		return nil
	}
	role, err := r.AWS.RoleInThisAccount(ctx, roleArn)
	if awsapi.IgnoreGone(err) != nil {
		return err
	}
	entry.ownRole = r.Stack.MayOwn(awsapi.IAMTags(role.Tags))
	entry.ownTemplate, err = r.ownsTemplate(ctx, templateID)
	return err
}

func (r Request) ownsTemplate(ctx context.Context, id string) (bool, error) {
	if id == "" {
		return false, nil
	}
	out, err := r.AWS.EC2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{
		LaunchTemplateIds: []string{id},
	})
	if err != nil {
		return false, awsapi.IgnoreGone(err)
	}
	return slices.ContainsFunc(out.LaunchTemplates, func(template ec2types.LaunchTemplate) bool {
		return r.Stack.MayOwn(awsapi.EC2Tags(template.Tags))
	}), nil
}

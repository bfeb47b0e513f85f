package resources

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Role is an IAM role with its policies.
var Role = lifecycle.Custom[roleArgs, roleState](lifecycle.Info{
	Name: "Role",
	Description: "An IAM role with its policies, which are all in place before anything can use it and stay until it goes. " +
		"Import it by the role's name.",
}, role{})

type role struct{}

type roleArgs struct {
	Name             string `json:"name,omitempty" is:"replaces,computed,identity" form:"iamName" max:"64" doc:"The role's name. Defaults to namePrefix and a suffix that stays the same if the role is made again."`
	NamePrefix       string `json:"namePrefix,omitempty" is:"initial,identity" doc:"The start of the generated name, unique in the account and region. Defaults to the resource's name."`
	MadeFor          string `json:"madeFor,omitempty" is:"initial" form:"name" max:"256" doc:"The component that makes the role for itself, as a tag by which its Preflight knows the role. Defaults to none."`
	AssumeRolePolicy string `json:"assumeRolePolicy" is:"policy" form:"policy" doc:"The trust policy, in JSON. It changes in place."`
	spec.RolePolicies
	spec.IamSettings
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"iamTag" form:"iamTagValue" max:"45" doc:"Tags for the role. Defaults to none. They change in place."`
}

type roleState struct {
	roleArgs
	lifecycle.Record
	Arn    string `json:"arn" doc:"The role's ARN."`
	RoleID string `json:"roleId" doc:"The role's unique id, which changes if it is made again."`
}

const roleNameLimit = 64

// RoleName is the name that a Role with this prefix and path generates.
func RoleName(session *awsapi.Session, prefix, path string) string {
	return steadyName(&lifecycle.Op{AWS: session}, prefix, roleNameLimit, cmp.Or(path, "/"))
}

func (role) Validate(_ *lifecycle.Op, args roleArgs) (problems shape.Problems) {
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(args.Tags)) {
		if twin := keys[strings.ToLower(key)]; twin != "" {
			problems.Add("tags."+key, "IAM takes it for the same key as %s. Keep one", twin)
		}
		keys[strings.ToLower(key)] = key
	}
	return problems
}

func (s *roleState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "role " + s.Name, id: s.Name, tag: op.AWS.TagRole,
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			live, err := op.AWS.Role(ctx, s.Name, s.RoleID)
			return awsapi.Condition{Ref: s.Name, Status: awsapi.Active, Tags: awsapi.IAMTags(live.Tags)}, err
		},
	}
}

func (r role) Create(ctx context.Context, op *lifecycle.Op, s *roleState) error {
	if s.Name == "" {
		s.Name = steadyName(op, s.NamePrefix, roleNameLimit, s.Path)
	}
	err := s.object(op).acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		if s.MadeFor != "" {
			tags[awsapi.MakerMark] = s.MadeFor
		}
		_, err := op.AWS.IAM.CreateRole(ctx, &iam.CreateRoleInput{
			RoleName: &s.Name, AssumeRolePolicyDocument: &s.AssumeRolePolicy, Tags: awsapi.IAMTagList(tags),
			Path: awsapi.Optional(s.Path), PermissionsBoundary: awsapi.Optional(s.PermissionsBoundary),
		})
		return err
	})
	if err != nil {
		return err
	}
	return r.Update(ctx, op, s, s.roleArgs)
}

func (role) Import(id string, s *roleState) error {
	s.Name = id
	return nil
}

func (role) Read(ctx context.Context, op *lifecycle.Op, s *roleState) error {
	live, err := op.AWS.Role(ctx, s.Name, s.RoleID)
	if err != nil {
		return err
	}
	policies, err := op.AWS.RolePolicies(ctx, s.Name)
	if err != nil {
		return err
	}
	s.Arn, s.RoleID, s.RolePolicies = aws.ToString(live.Arn), aws.ToString(live.RoleId), policies
	s.Path, s.PermissionsBoundary = aws.ToString(live.Path), aws.ToString(orZero(live.PermissionsBoundary).PermissionsBoundaryArn)
	s.AssumeRolePolicy, s.Tags = awsapi.PolicyText(live.AssumeRolePolicyDocument), observed(&s.Record, awsapi.IAMTags(live.Tags))
	return nil
}

func (role) Lost(ctx context.Context, op *lifecycle.Op, s *roleState) (bool, error) {
	return s.object(op).lost(ctx)
}

// Update grants before it revokes, so that what runs under the role never lacks both the old and the new.
func (r role) Update(ctx context.Context, op *lifecycle.Op, s *roleState, want roleArgs) error {
	if _, err := s.object(op).ready(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live := *s
	if _, err := awsapi.Confirmed(ctx, func(ctx context.Context) (any, error) { return nil, r.Read(ctx, op, &live) }); err != nil {
		return err
	}
	s.Arn, s.RoleID = live.Arn, live.RoleID
	if !shape.SamePolicy(live.AssumeRolePolicy, want.AssumeRolePolicy) {
		err := persist(ctx, "change the trust policy of role "+s.Name, func(ctx context.Context) error {
			_, err := op.AWS.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: &s.Name, PolicyDocument: &want.AssumeRolePolicy})
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := s.bound(ctx, op, live.PermissionsBoundary, want.PermissionsBoundary); err != nil {
		return fmt.Errorf("permissionsBoundary: changing it on role %s: %w", s.Name, err)
	}
	if err := grant(ctx, op, s.Name, live.RolePolicies, want.RolePolicies); err != nil {
		return err
	}
	return revoke(ctx, op, s.Name, s.RolePolicies, want.RolePolicies)
}

// bound leaves a boundary that was never in state, since some accounts add one to every role.
func (s *roleState) bound(ctx context.Context, op *lifecycle.Op, live, want string) (err error) {
	switch {
	case want == live:
	case want != "":
		_, err = op.AWS.IAM.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: &s.Name, PermissionsBoundary: &want})
	case s.PermissionsBoundary != "":
		_, err = op.AWS.IAM.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: &s.Name})
	}
	return err
}

func grant(ctx context.Context, op *lifecycle.Op, role string, have, want spec.RolePolicies) error {
	for _, arn := range want.PolicyArns {
		if slices.Contains(have.PolicyArns, arn) {
			continue
		}
		if _, err := op.AWS.IAM.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: &arn}); err != nil {
			return fmt.Errorf("policyArns: attaching %s to role %s: %w", arn, role, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want.InlinePolicies)) {
		document := want.InlinePolicies[name]
		if shape.SamePolicy(have.InlinePolicies[name], document) {
			continue
		}
		if _, err := op.AWS.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: &role, PolicyName: &name, PolicyDocument: &document}); err != nil {
			return fmt.Errorf("inlinePolicies.%s: writing it to role %s: %w", name, role, err)
		}
	}
	return nil
}

func revoke(ctx context.Context, op *lifecycle.Op, role string, have, keep spec.RolePolicies) error {
	for _, arn := range have.PolicyArns {
		if slices.Contains(keep.PolicyArns, arn) {
			continue
		}
		if _, err := op.AWS.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: &arn}); awsapi.IgnoreGone(err) != nil {
			return fmt.Errorf("detaching %s from role %s: %w", arn, role, err)
		}
	}
	for name := range have.InlinePolicies {
		if _, kept := keep.InlinePolicies[name]; kept {
			continue
		}
		if _, err := op.AWS.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: &role, PolicyName: &name}); awsapi.IgnoreGone(err) != nil {
			return fmt.Errorf("deleting policy %s of role %s: %w", name, role, err)
		}
	}
	return nil
}

// Delete also takes off what others have put on the role, since IAM would refuse otherwise.
func (role) Delete(ctx context.Context, op *lifecycle.Op, s *roleState) error {
	o := s.object(op)
	return o.remove(ctx, func(ctx context.Context, live awsapi.Condition) error {
		if err := o.dismantle(ctx, live); err != nil {
			return err
		}
		policies, err := op.AWS.RolePolicies(ctx, s.Name)
		if err != nil {
			return err
		}
		if err := revoke(ctx, op, s.Name, policies, spec.RolePolicies{}); err != nil {
			return err
		}
		if err := op.AWS.LeaveInstanceProfiles(ctx, s.Name); err != nil {
			return err
		}
		_, err = op.AWS.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &s.Name})
		return err
	})
}

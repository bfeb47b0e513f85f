package resources

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
)

// AccessEntry lets an IAM principal into a cluster.
var AccessEntry = lifecycle.Custom[accessEntryArgs, accessEntryState](lifecycle.Info{
	Name:        "AccessEntry",
	Description: "An EKS access entry with its access policies. Import it by `<cluster name>:<principal ARN>`.",
}, accessEntry{})

type accessEntry struct{}

type accessEntryArgs struct {
	ClusterRef
	spec.ClusterAccessEntry
	Adopt           bool `json:"adopt,omitempty" doc:"Set it to true to take over the principal's entry if it has one. Policies and groups that are not given then stay. Defaults to false. A change replaces nothing."`
	GoesWithCluster bool `json:"goesWithCluster,omitempty" doc:"Set it to true to keep the entry during a teardown until the cluster goes, for the caller that does the teardown. Defaults to false. A change replaces nothing."`
}

type accessEntryState struct {
	accessEntryArgs
	lifecycle.Record
	Arn       string `json:"arn" doc:"The entry's ARN."`
	Principal string `json:"principal" doc:"The principal's ARN as EKS has it: for a role, with its path."`
}

func (accessEntry) Validate(op *lifecycle.Op, args accessEntryArgs) shape.Problems {
	if !op.Known("accessPolicies") || !op.Known("type") {
		return nil
	}
	return args.Problems()
}

// resolve spells the principal as EKS demands, and gives the unique id if it is a role. A role that cannot be read is
// left for EKS to judge.
func (s *accessEntryState) resolve(ctx context.Context, op *lifecycle.Op) (arn, roleID string, err error) {
	role, err := op.AWS.LocalRole(ctx, s.PrincipalArn)
	if awsapi.Gone(err) || awsapi.Denied(err) {
		return s.PrincipalArn, "", nil
	}
	return aws.ToString(role.Arn), aws.ToString(role.RoleId), err
}

// orphaned reports whether the entry is for an earlier role of the same name, and so lets nobody in.
func orphaned(live awsapi.Condition, roleID string) bool {
	made := live.Tags[awsapi.RoleMark]
	return made != "" && roleID != "" && made != roleID
}

func (s *accessEntryState) delete(ctx context.Context, op *lifecycle.Op) error {
	return s.object(op).remove(ctx, func(ctx context.Context, _ awsapi.Condition) error {
		_, err := op.AWS.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &s.ClusterName, PrincipalArn: &s.Principal})
		return err
	})
}

func (s *accessEntryState) describe(ctx context.Context, op *lifecycle.Op) (types.AccessEntry, error) {
	out, err := op.AWS.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &s.ClusterName, PrincipalArn: &s.Principal})
	return orZero(orZero(out).AccessEntry), err
}

func (s *accessEntryState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "the access entry of " + s.PrincipalArn, id: s.ClusterName + ":" + s.Principal, tag: op.AWS.TagEKS,
		adopts: s.Adopt,
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			live, err := s.describe(ctx, op)
			return awsapi.Condition{Ref: aws.ToString(live.AccessEntryArn), Status: awsapi.Active, Tags: live.Tags}, err
		},
	}
}

func (a accessEntry) Create(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	if _, err := s.cluster(ctx, op); err != nil {
		return err
	}
	principal, roleID, err := s.resolve(ctx, op)
	if err != nil {
		return err
	}
	s.Principal = principal
	if live, err := s.object(op).describe(ctx); err == nil && orphaned(live, roleID) && live.Tags[awsapi.StackMark] == op.Stack() {
		dead := *s
		dead.Claim = live.Tags[awsapi.ClaimMark]
		if err := dead.delete(ctx, op); err != nil {
			return err
		}
	}
	err = s.object(op).acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		if roleID != "" {
			tags[awsapi.RoleMark] = roleID
		}
		_, err := op.AWS.EKS.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
			ClusterName: &s.ClusterName, PrincipalArn: &s.Principal, Type: awsapi.Optional(string(s.Type)),
			Username: awsapi.Optional(s.Username), KubernetesGroups: s.KubernetesGroups, Tags: tags,
		})
		return err
	}, string(s.Type))
	if err != nil {
		return err
	}
	return a.Update(ctx, op, s, s.accessEntryArgs)
}

func (accessEntry) Import(id string, s *accessEntryState) error {
	err := s.importChild(id, "principal ARN", &s.PrincipalArn)
	s.Principal = s.PrincipalArn
	return err
}

func (accessEntry) Read(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	if _, err := s.cluster(ctx, op); err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.Arn = aws.ToString(live.AccessEntryArn)
	s.Type, s.Tags = spec.AccessEntryType(aws.ToString(live.Type)), observedIn(&s.Record, live.Tags, s.Tags, s.Adopt)
	if s.Type == "STANDARD" { // The name and groups of node entries are EKS's own.
		if s.Username = aws.ToString(live.Username); !s.Adopt || s.KubernetesGroups != nil {
			s.KubernetesGroups = live.KubernetesGroups
		}
	}
	input := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &s.ClusterName, PrincipalArn: &s.Principal}
	policies, err := awsapi.All(ctx, eks.NewListAssociatedAccessPoliciesPaginator(op.AWS.EKS, input),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	if err == nil {
		s.AccessPolicies = keyedPolicies(policies, s.AccessPolicies, s.Adopt)
	}
	return err
}

// keyedPolicies files live policies under the keys that the program gave them, and others under their names.
func keyedPolicies(live []types.AssociatedAccessPolicy, known map[string]spec.AccessPolicy, onlyKnown bool) map[string]spec.AccessPolicy {
	keyed := map[string]spec.AccessPolicy{}
	for _, association := range live {
		scope := orZero(association.AccessScope)
		policy := spec.AccessPolicy{
			PolicyArn:   aws.ToString(association.PolicyArn),
			AccessScope: spec.AccessScope{Type: spec.AccessScopeType(scope.Type), Namespaces: scope.Namespaces},
		}
		key, found := policyKey(known, policy.PolicyArn)
		if !found && onlyKnown {
			continue
		} else if !found {
			key = awsapi.LastSegment(policy.PolicyArn)
		}
		keyed[key] = policy
	}
	return keyed
}

func policyKey(policies map[string]spec.AccessPolicy, arn string) (string, bool) {
	for key, policy := range policies {
		if policy.PolicyArn == arn {
			return key, true
		}
	}
	return "", false
}

func (accessEntry) Lost(ctx context.Context, op *lifecycle.Op, s *accessEntryState) (bool, error) {
	live, err := awsapi.Confirmed(ctx, s.object(op).describe)
	if err != nil || live.Tags[awsapi.RoleMark] == "" {
		return awsapi.Gone(err), awsapi.IgnoreGone(err)
	}
	_, roleID, err := s.resolve(ctx, op)
	return orphaned(live, roleID), err
}

// Review deletes first where the new entry would be for the same principal: there can be only one.
func (accessEntry) Review(_ context.Context, _ *lifecycle.Op, s *accessEntryState, want accessEntryArgs, diff *lifecycle.Diff) error {
	if spec.PrincipalKey(s.PrincipalArn) == spec.PrincipalKey(want.PrincipalArn) {
		diff.Ignore("principalArn")
	}
	diff.DeleteFirst = diff.Changed("type") && !diff.Changed("principalArn", "clusterName", "clusterIdentifier")
	return nil
}

func (a accessEntry) Update(ctx context.Context, op *lifecycle.Op, s *accessEntryState, want accessEntryArgs) error {
	if _, err := s.object(op).ready(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live := *s
	if _, err := awsapi.Confirmed(ctx, func(ctx context.Context) (any, error) { return nil, a.Read(ctx, op, &live) }); err != nil {
		return err
	}
	s.Arn, s.Username = live.Arn, live.Username
	if want.Username == "" {
		want.Username = live.Username
	}
	input := eks.UpdateAccessEntryInput{ClusterName: &s.ClusterName, PrincipalArn: &s.Principal, Username: &want.Username}
	if !sameSet(want.KubernetesGroups, live.KubernetesGroups) { // Nil keeps the old ones.
		input.KubernetesGroups = append([]string{}, want.KubernetesGroups...)
	}
	if want.Username != live.Username || input.KubernetesGroups != nil {
		err := persist(ctx, "change the access entry of "+s.PrincipalArn, func(ctx context.Context) error {
			_, err := op.AWS.EKS.UpdateAccessEntry(ctx, new(input))
			return err
		})
		if err != nil {
			return err
		}
		s.Username = want.Username
	}
	return s.syncPolicies(ctx, op, live.AccessPolicies, want.AccessPolicies)
}

func (s *accessEntryState) syncPolicies(ctx context.Context, op *lifecycle.Op, live, want map[string]spec.AccessPolicy) error {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		policy := want[key]
		if key, found := policyKey(live, policy.PolicyArn); found && live[key].AccessScope.Type == policy.AccessScope.Type &&
			sameSet(live[key].AccessScope.Namespaces, policy.AccessScope.Namespaces) {
			continue
		}
		err := persist(ctx, "associate accessPolicies."+key, func(ctx context.Context) error {
			_, err := op.AWS.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
				ClusterName: &s.ClusterName, PrincipalArn: &s.Principal, PolicyArn: &policy.PolicyArn,
				AccessScope: &types.AccessScope{Type: types.AccessScopeType(policy.AccessScope.Type), Namespaces: policy.AccessScope.Namespaces},
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, policy := range s.AccessPolicies {
		if _, kept := policyKey(want, policy.PolicyArn); kept {
			continue
		}
		input := &eks.DisassociateAccessPolicyInput{ClusterName: &s.ClusterName, PrincipalArn: &s.Principal, PolicyArn: &policy.PolicyArn}
		if _, err := op.AWS.EKS.DisassociateAccessPolicy(ctx, input); awsapi.IgnoreGone(err) != nil {
			return err
		}
	}
	return nil
}

func (accessEntry) Delete(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	return s.ifAlive(ctx, op, func(cluster *types.Cluster) error {
		o := s.object(op)
		if s.GoesWithCluster && teardown.Marked(cluster, op.Stack()) {
			live, err := awsapi.Confirmed(ctx, o.current)
			if err == nil { // Pending again, so that `up` adopts it if the destroy is abandoned.
				err = o.tag(ctx, live.Ref, map[string]string{awsapi.PendingMark: pendingMark(op, string(s.Type))}, nil)
			}
			return awsapi.IgnoreGone(err)
		}
		return s.delete(ctx, op)
	})
}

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
	GoesWithCluster bool `json:"goesWithCluster,omitempty" doc:"Set it to true to keep the entry during a teardown until the cluster goes, for the caller that does the teardown. Defaults to false."`
}

type accessEntryState struct {
	accessEntryArgs
	lifecycle.Record
	Arn string `json:"arn" doc:"The entry's ARN."`
}

func (s *accessEntryState) describe(ctx context.Context, op *lifecycle.Op) (types.AccessEntry, error) {
	out, err := op.AWS.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn})
	return orZero(orZero(out).AccessEntry), err
}

func (s *accessEntryState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "the access entry of " + s.PrincipalArn, id: s.ClusterName + ":" + s.PrincipalArn, tag: op.AWS.TagEKS,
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
	err := s.object(op).acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.EKS.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
			ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn, Type: awsapi.Optional(string(s.Type)),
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
	return s.importChild(id, "principal ARN", &s.PrincipalArn)
}

func (accessEntry) Read(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	if _, err := s.cluster(ctx, op); err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.Arn, s.Username = aws.ToString(live.AccessEntryArn), aws.ToString(live.Username)
	s.Type, s.Tags = spec.AccessEntryType(aws.ToString(live.Type)), observed(&s.Record, live.Tags)
	if s.Type == "STANDARD" { // The groups of node entries are EKS's own.
		s.KubernetesGroups = live.KubernetesGroups
	}
	input := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn}
	policies, err := awsapi.All(ctx, eks.NewListAssociatedAccessPoliciesPaginator(op.AWS.EKS, input),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	if err == nil {
		s.AccessPolicies = keyedPolicies(policies, s.AccessPolicies)
	}
	return err
}

// keyedPolicies files live policies under the keys that the program gave them, and others under their names.
func keyedPolicies(live []types.AssociatedAccessPolicy, known map[string]spec.AccessPolicy) map[string]spec.AccessPolicy {
	keyed := map[string]spec.AccessPolicy{}
	for _, association := range live {
		scope := orZero(association.AccessScope)
		policy := spec.AccessPolicy{
			PolicyArn:   aws.ToString(association.PolicyArn),
			AccessScope: spec.AccessScope{Type: spec.AccessScopeType(scope.Type), Namespaces: scope.Namespaces},
		}
		key, found := policyKey(known, policy.PolicyArn)
		if !found {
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
	return s.object(op).lost(ctx)
}

// Review deletes first where the new entry would be for the same principal: there can be only one.
func (accessEntry) Review(_ context.Context, _ *lifecycle.Op, _ *accessEntryState, _ accessEntryArgs, diff *lifecycle.Diff) error {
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
	if want.Username != live.Username || !sameSet(want.KubernetesGroups, live.KubernetesGroups) {
		err := persist(ctx, "change the access entry of "+s.PrincipalArn, func(ctx context.Context) error {
			_, err := op.AWS.EKS.UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{
				ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn, Username: &want.Username,
				KubernetesGroups: append([]string{}, want.KubernetesGroups...), // Nil would keep the old ones.
			})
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
				ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn, PolicyArn: &policy.PolicyArn,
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
		input := &eks.DisassociateAccessPolicyInput{ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn, PolicyArn: &policy.PolicyArn}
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
		return o.remove(ctx, func(ctx context.Context, _ awsapi.Condition) error {
			_, err := op.AWS.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &s.ClusterName, PrincipalArn: &s.PrincipalArn})
			return err
		})
	})
}

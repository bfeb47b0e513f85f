package eks

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// AccessEntry lets an IAM principal into a cluster.
var AccessEntry = lifecycle.Custom[accessEntryArgs, accessEntryState](lifecycle.Info{
	Name:        "AccessEntry",
	Description: "An EKS access entry with its access policies. Import it by `<cluster name>:<principal ARN>`.",
}, accessEntry{})

type accessEntry struct{}

type accessEntryArgs struct {
	incluster.ClusterRef
	spec.ClusterAccessEntry
	// Set it to true to take over the principal's entry if it has one. Policies and groups that are not given then
	// stay. Defaults to false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
	// Set it to true to keep the entry during a teardown until the cluster goes, for the caller that does the teardown.
	// Defaults to false. A change replaces nothing.
	GoesWithCluster bool `json:"goesWithCluster,omitempty"`
}

type accessEntryState struct {
	accessEntryArgs
	lifecycle.CommonState
	// The entry's ARN.
	Arn string `json:"arn"`
	// The principal's ARN as EKS has it: for a role, with its path.
	Principal string `json:"principal"`
}

func (accessEntry) Validate(op *lifecycle.Op, args accessEntryArgs) prop.Problems {
	if !op.Known(prop.AccessPolicies) || !op.Known(prop.Type) || !op.Known(prop.Access) {
		return nil
	}
	return args.Problems()
}

// resolvePrincipal spells the principal as EKS demands, with a role's path, and gives the unique id if it is a role. A
// role that cannot be read is left for EKS to judge.
func (s *accessEntryState) resolvePrincipal(ctx context.Context, op *lifecycle.Op) (arn, roleID string, err error) {
	role, err := op.AWS.RoleInThisAccount(ctx, s.PrincipalArn)
	if awsapi.Gone(err) || awsapi.Denied(err) {
		return s.PrincipalArn, "", nil
	}
	return aws.ToString(role.Arn), aws.ToString(role.RoleId), err
}

// entryIsForDeletedRole reports whether the entry is for an earlier role of the same name, and so lets nobody in.
func entryIsForDeletedRole(live awsapi.ObjectStatus, roleID string) bool {
	taggedID := live.Tags[ownership.RoleIDTag]
	return taggedID != "" && roleID != "" && taggedID != roleID
}

func (s *accessEntryState) delete(ctx context.Context, op *lifecycle.Op) error {
	return s.object(op).Remove(ctx, func(ctx context.Context, _ awsapi.ObjectStatus) error {
		_, err := op.AWS.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{
			ClusterName:  &s.ClusterName,
			PrincipalArn: &s.Principal,
		})
		return err
	})
}

func (s *accessEntryState) describe(ctx context.Context, op *lifecycle.Op) (types.AccessEntry, error) {
	return op.AWS.AccessEntry(ctx, s.ClusterName, s.Principal)
}

func (s *accessEntryState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:            op,
		State:         &s.CommonState,
		What:          "the access entry of " + s.PrincipalArn,
		ID:            s.ClusterName + ":" + s.Principal,
		Tag:           op.AWS.TagEKS,
		AdoptExisting: s.Adopt,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := s.describe(ctx, op)
			return activeStatus(live.AccessEntryArn, live.Tags), err
		},
	}
}

// activeStatus is for objects that have no status in EKS, and work as soon as they exist.
func activeStatus(arn *string, tags map[string]string) awsapi.ObjectStatus {
	return awsapi.ObjectStatus{TaggingID: aws.ToString(arn), Status: awsapi.Active, Tags: tags}
}

func (a accessEntry) Create(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	if err := s.checkReferences(ctx, op, nil, false); err != nil {
		return err
	}
	principal, roleID, err := s.resolvePrincipal(ctx, op)
	if err != nil {
		return err
	}
	s.Principal = principal
	if err := s.checkAdoptedType(ctx, op); err != nil {
		return err
	}
	live, err := s.object(op).Describe(ctx)
	if err == nil && entryIsForDeletedRole(live, roleID) && op.Stack().Owns(live.Tags) {
		stale := *s
		stale.Claim = ownership.HolderOf(live.Tags).Claim
		if err := stale.delete(ctx, op); err != nil {
			return err
		}
	}
	err = s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		if roleID != "" {
			tags[ownership.RoleIDTag] = roleID
		}
		_, err := op.AWS.EKS.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
			ClusterName:      &s.ClusterName,
			PrincipalArn:     &s.Principal,
			Type:             awsapi.NilIfZero(string(s.Type)),
			Username:         awsapi.NilIfZero(s.Username),
			KubernetesGroups: s.KubernetesGroups,
			Tags:             tags,
		})
		return err
	}, string(s.Type))
	if err != nil {
		return err
	}
	op.Run.AccessPolicies.Set(s.object(op).ID, s.AllPolicies(op.AWS.Partition()))
	return a.Update(ctx, op, s, s.accessEntryArgs)
}

func (accessEntry) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *accessEntryState) (err error) {
	if s.Principal, _, err = s.resolvePrincipal(ctx, op); err != nil {
		return err
	}
	return s.object(op).CheckNameAvailable(ctx)
}

func (accessEntry) Import(id string, s *accessEntryState) error {
	err := s.ParseImportID(id, "principal ARN", &s.PrincipalArn)
	s.Principal = s.PrincipalArn
	return err
}

func (accessEntry) Read(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.Arn = aws.ToString(live.AccessEntryArn)
	s.Type = spec.AccessEntryType(aws.ToString(live.Type))
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	if s.hasOwnUsernameAndGroups() {
		s.Username = aws.ToString(live.Username)
		if !s.Adopt || s.KubernetesGroups != nil {
			s.KubernetesGroups = live.KubernetesGroups
		}
	}
	policies, err := s.policyEntries(ctx, op, live, spec.ClusterAccessEntry{})
	if err == nil {
		s.recordPolicies(op, owned.EntriesInState(op, policies.Live, policies.Recorded))
	}
	return err
}

func (accessEntry) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *accessEntryState) (bool, error) {
	live, err := awsapi.RetryNotFound(ctx, s.object(op).Read)
	if err != nil || live.Tags[ownership.RoleIDTag] == "" {
		return awsapi.Gone(err), awsapi.IgnoreGone(err)
	}
	_, roleID, err := s.resolvePrincipal(ctx, op)
	return entryIsForDeletedRole(live, roleID), err
}

// AdjustDiff deletes first where the new entry would be for the same principal: there can be only one.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateAccessEntry.html
func (accessEntry) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *accessEntryState, want accessEntryArgs, diff *lifecycle.Diff,
) error {
	if spec.PrincipalKey(s.PrincipalArn) == spec.PrincipalKey(want.PrincipalArn) {
		diff.Ignore(prop.PrincipalArn)
	}
	samePrincipal := !diff.Changed(prop.PrincipalArn, prop.ClusterName, prop.ClusterIdentifier)
	diff.DeleteBeforeReplace = diff.Changed(prop.Type) && samePrincipal
	live, err := s.describe(ctx, op)
	if err != nil || ownership.GrantsOf(live.Tags) == "" || diff.Changed(policyInputs...) {
		return awsapi.IgnoreGone(err)
	}
	policies, err := s.policyEntries(ctx, op, live, want.ClusterAccessEntry)
	if err == nil && !policies.InSync() { // A killed run granted some.
		diff.ForceUpdate(prop.AccessPolicies)
	}
	return err
}

func (accessEntry) Update(
	ctx context.Context, op *lifecycle.Op, s *accessEntryState, want accessEntryArgs,
) (err error) {
	if err := want.checkReferences(ctx, op, s, false); err != nil {
		return err
	}
	if s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	var live types.AccessEntry
	policies, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (_ accessPolicies, err error) {
		if live, err = s.describe(ctx, op); err != nil {
			return accessPolicies{}, err
		}
		return s.policyEntries(ctx, op, live, want.ClusterAccessEntry)
	})
	if err == nil && s.hasOwnUsernameAndGroups() {
		err = s.updateUsernameAndGroups(ctx, op, live, want.ClusterAccessEntry)
	}
	if err != nil {
		return err
	}
	return s.syncPolicies(ctx, op, live, policies)
}

// hasOwnUsernameAndGroups is false for the entries of nodes, where EKS sets both.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateAccessEntry.html
func (s *accessEntryState) hasOwnUsernameAndGroups() bool { return s.Type == "STANDARD" }

// updateUsernameAndGroups writes the edits of the username and the groups.
func (s *accessEntryState) updateUsernameAndGroups(
	ctx context.Context, op *lifecycle.Op, live types.AccessEntry, want spec.ClusterAccessEntry,
) error {
	have := spec.ClusterAccessEntry{Username: aws.ToString(live.Username), KubernetesGroups: live.KubernetesGroups}
	target := lifecycle.LiveWithDiffedInputs(op, want, have)
	if op.Creating && s.Adopt && want.KubernetesGroups == nil {
		target.KubernetesGroups = have.KubernetesGroups
	}
	if op.Creating {
		target.Username = cmp.Or(target.Username, have.Username)
	}
	s.Username = cmp.Or(target.Username, spec.DefaultUsername(s.Principal))
	input := eks.UpdateAccessEntryInput{
		ClusterName:  &s.ClusterName,
		PrincipalArn: &s.Principal,
		Username:     new(s.Username),
	}
	if !ownership.SameSet(target.KubernetesGroups, have.KubernetesGroups) {
		// Assumed: EKS takes nil for no change, so the list is never nil.
		input.KubernetesGroups = append([]string{}, target.KubernetesGroups...)
	}
	if s.Username == have.Username && input.KubernetesGroups == nil {
		return nil
	}
	return awsapi.RetryWhileBusy(ctx, "change the access entry of "+s.PrincipalArn, func(ctx context.Context) error {
		_, err := op.AWS.EKS.UpdateAccessEntry(ctx, new(input))
		return err
	})
}

func (accessEntry) Delete(ctx context.Context, op *lifecycle.Op, s *accessEntryState) error {
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		o := s.object(op)
		if next, found := op.Run.AccessPolicies.Lookup(o.ID); found {
			dropped := ownership.Without(byArn(s.AllPolicies(op.AWS.Partition())), byArn(next))
			if err := s.disassociate(ctx, op, dropped, nil); err != nil {
				return err
			}
		}
		live, err := awsapi.RetryNotFound(ctx, o.ReadIfStillOwned)
		if err != nil {
			return awsapi.IgnoreGone(err)
		}
		if incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) == fate.Stays {
			err = s.checkUnused(ctx, op, cluster)
		} else if s.GoesWithCluster { // If the destroy is abandoned, `up` reclaims it.
			return awsapi.IgnoreGone(o.TagAsPending(ctx, live, string(s.Type)))
		}
		if err != nil {
			return err
		}
		return s.delete(ctx, op)
	})
}

package nodes

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// clockSlack allows for IAM and EKS keeping time apart.
const clockSlack = 2 * time.Second

// entryPredatesRole reports whether EKS made the entry for an earlier role of the same name. It then lets nobody in,
// and keeps EKS from making a new one. An AccessEntry sees to its own.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func entryPredatesRole(entry types.AccessEntry, role iamtypes.Role) bool {
	ofAccessEntryResource := entry.Tags[ownership.ClaimTag] != ""
	return !ofAccessEntryResource && aws.ToTime(role.CreateDate).Sub(aws.ToTime(entry.CreatedAt)) >= clockSlack
}

// clearStaleEntry comes before compute is made.
func clearStaleEntry(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, roleArn string) error {
	if awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly {
		return nil
	}
	entry, err := op.AWS.AccessEntry(ctx, *cluster.Name, roleArn)
	if err != nil {
		return awsapi.IgnoreDeniedOrGone(err)
	}
	role, err := op.AWS.RoleInThisAccount(ctx, roleArn)
	if err != nil || !entryPredatesRole(entry, role) {
		return awsapi.IgnoreGone(err)
	}
	return deleteStaleEntry(ctx, op, *cluster.Name, roleArn)
}

func deleteStaleEntry(ctx context.Context, op *lifecycle.Op, cluster, roleArn string) error {
	input := &eks.DeleteAccessEntryInput{ClusterName: &cluster, PrincipalArn: &roleArn}
	if _, err := op.AWS.EKS.DeleteAccessEntry(ctx, input); awsapi.IgnoreGone(err) != nil {
		return fmt.Errorf("deleting the access entry of an earlier role %s: %w", roleArn, err)
	}
	report.Info(ctx, "deleted the access entry of an earlier role %s, to make way for this role's", roleArn)
	return nil
}

// nodeAccess is how the nodes of a group, or the pods of a profile, are let into their cluster. Assumed: EKS sets it up
// once, and does not notice when the role or its access entry is deleted.
type nodeAccess struct {
	cluster   incluster.ClusterRef
	roleArn   string
	entryType spec.AccessEntryType
	// instanceProfile is EKS's own for a group. Assumed: its name is eks- and the last segment of the group's ARN.
	instanceProfile string
	// imported or adopted compute may be in the aws-auth ConfigMap instead.
	imported bool
	// entryTags mark an entry that we make, and that goes with the last group that uses it. EKS's own have none.
	entryTags ownership.Tags
}

func (s *nodeGroupState) access() nodeAccess {
	access := nodeAccess{
		cluster:         s.ClusterRef,
		roleArn:         s.NodeRoleArn,
		entryType:       s.OS().NodeEntryType(),
		instanceProfile: "eks-" + awsapi.LastSegment(s.Arn),
		imported:        s.Claim == "" || s.keepsLiveValues() && s.Predecessor == "",
	}
	// Assumed: until a group has been ACTIVE, EKS may still be setting up its access.
	if !s.HasBeenActive {
		access.roleArn = ""
	}
	return access
}

func (s *fargateProfileState) access() nodeAccess {
	if s.Arn == "" {
		return nodeAccess{}
	}
	return nodeAccess{
		cluster:   s.ClusterRef,
		roleArn:   s.PodExecutionRoleArn,
		entryType: "FARGATE_LINUX",
		imported:  s.Claim == "" || s.keepsLiveValues(),
	}
}

// accessFaults are what keeps a new node from joining. What cannot be read is not among them.
type accessFaults struct{ noEntry, staleEntry, noMapping, emptyInstanceProfile bool }

func (a nodeAccess) faults(ctx context.Context, op *lifecycle.Op) (faults accessFaults, err error) {
	role, err := op.AWS.RoleInThisAccount(ctx, a.roleArn)
	if err != nil {
		return faults, awsapi.IgnoreDeniedOrGone(err)
	}
	if a.instanceProfile != "" {
		roles, err := op.AWS.InstanceProfileRoles(ctx, a.instanceProfile)
		faults.emptyInstanceProfile = err == nil && len(roles) == 0
		if awsapi.IgnoreDeniedOrGone(err) != nil {
			return faults, err
		}
	}
	entry, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (types.AccessEntry, error) {
		return op.AWS.AccessEntry(ctx, a.cluster.ClusterName, a.roleArn)
	})
	if err == nil {
		faults.staleEntry = entryPredatesRole(entry, role)
		return faults, nil
	}
	cluster, clusterErr := a.cluster.ReadCluster(ctx, op)
	if clusterErr != nil {
		return faults, awsapi.IgnoreGone(clusterErr)
	}
	mode := awsapi.AuthenticationMode(cluster)
	if mode == spec.ConfigMapOnly {
		faults.noMapping = a.entryTags != nil && !a.imported && a.lacksMapping(ctx, op, cluster)
		return faults, nil
	}
	faults.noEntry = awsapi.Gone(err) && (mode == spec.EntriesOnly || !a.imported)
	return faults, awsapi.IgnoreDeniedOrGone(err)
}

func (a nodeAccess) repair(ctx context.Context, op *lifecycle.Op) error {
	op.Run.AccessRepair.Lock()
	defer op.Run.AccessRepair.Unlock()
	faults, err := a.faults(ctx, op)
	if err != nil || faults == (accessFaults{}) {
		return err
	}
	report.Info(ctx, "letting role %s into the cluster again", a.roleArn)
	if faults.emptyInstanceProfile {
		if err := op.AWS.AddRoleToInstanceProfile(ctx, a.instanceProfile, awsapi.LastSegment(a.roleArn)); err != nil {
			return err
		}
	}
	if faults.noMapping {
		return a.setMapping(ctx, op, true)
	}
	if faults.staleEntry {
		if err := deleteStaleEntry(ctx, op, a.cluster.ClusterName, a.roleArn); err != nil {
			return err
		}
	}
	if !faults.staleEntry && !faults.noEntry {
		return nil
	}
	return a.createEntry(ctx, op)
}

// createEntry takes an entry that another group has just made for its own.
func (a nodeAccess) createEntry(ctx context.Context, op *lifecycle.Op) error {
	return awsapi.RetryWhileBusy(ctx, "create the access entry of "+a.roleArn, func(ctx context.Context) error {
		input := &eks.CreateAccessEntryInput{
			ClusterName:  &a.cluster.ClusterName,
			PrincipalArn: &a.roleArn,
			Type:         new(string(a.entryType)),
			Tags:         a.entryTags,
		}
		if _, err := op.AWS.EKS.CreateAccessEntry(ctx, input); !awsapi.AlreadyExists(err) {
			return err
		}
		return nil
	})
}

// forceUpdateForRepairs asks for an update of compute whose inputs need none, so that the preview shows each repair as
// a step.
func forceUpdateForRepairs(
	ctx context.Context, op *lifecycle.Op, diff *lifecycle.Diff, access nodeAccess, orphans OrphanSearch,
) error {
	faults, faultsErr := access.faults(ctx, op)
	found, orphansErr := orphans.Find(ctx, op)
	if faults != (accessFaults{}) || len(found) > 0 {
		diff.ForceUpdate(prop.Revision)
	}
	return cmp.Or(faultsErr, orphansErr)
}

func announceRepairs(ctx context.Context, op *lifecycle.Op, access nodeAccess, orphans OrphanSearch) error {
	faults, faultsErr := access.faults(ctx, op)
	if faults != (accessFaults{}) {
		report.Warn(ctx, "no new node can join, since role %s or its access entry was deleted. "+
			"This update mends that", access.roleArn)
	}
	_, orphansErr := orphans.Announce(ctx, op)
	return cmp.Or(faultsErr, orphansErr)
}

package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// A role has one access entry, however many groups of either kind and of whatever stack run under it. So the entry is
// no resource: a group makes it if there is none, and the last to go deletes one that a group made.

func (s *selfManagedState) access() nodeAccess {
	os := spec.AL2023
	if s.Windows {
		os = spec.Windows
	}
	return nodeAccess{
		cluster:   s.ClusterRef,
		roleArn:   s.NodeRoleArn,
		entryType: os.NodeEntryType(),
		imported:  s.Claim == "" || s.isAdopted(),
		entryTags: ownership.Tags{ownership.NodeRoleTag: awsapi.LastSegment(s.NodeRoleArn)},
	}
}

// letNodesIn comes before the group is made.
func (s *selfManagedState) letNodesIn(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	op.Run.AccessRepair.Lock()
	defer op.Run.AccessRepair.Unlock()
	if err := clearStaleEntry(ctx, op, cluster, s.NodeRoleArn); err != nil {
		return err
	}
	access := s.access()
	switch found, err := access.hasFittingEntry(ctx, op, cluster); {
	case found || err != nil:
		return err
	case awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly:
		return access.setMapping(ctx, op, true)
	}
	return access.createEntry(ctx, op)
}

// undoLetNodesIn is for a group that was never made, and so has no Delete.
func (s *selfManagedState) undoLetNodesIn(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if err := s.access().release(ctx, op, cluster); err != nil {
		report.Warn(ctx, "%v", err)
	}
}

// hasFittingEntry fails if the role has an entry that lets in no such node, or if it could not stay in aws-auth.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func (a nodeAccess) hasFittingEntry(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) (bool, error) {
	if awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly {
		return false, a.checkMappingWillLast(ctx, op)
	}
	entry, err := op.AWS.AccessEntry(ctx, *cluster.Name, a.roleArn)
	if have := aws.ToString(entry.Type); err == nil && have != string(a.entryType) {
		return true, prop.NodeRoleArn.Errorf("%s has an access entry of type %s, and these nodes need %s. "+
			"A role has only one: give them a role of their own", a.roleArn, have, a.entryType)
	}
	return err == nil, awsapi.IgnoreGone(err)
}

// release deletes the entry if a group made it, no AccessEntry has adopted it, and nothing runs under the role or may
// launch under it.
func (a nodeAccess) release(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	if cluster.Status == awsapi.Deleting {
		return nil
	}
	op.Run.AccessRepair.Lock()
	defer op.Run.AccessRepair.Unlock()
	if awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly {
		return a.releaseMapping(ctx, op, cluster)
	}
	entry, err := op.AWS.AccessEntry(ctx, *cluster.Name, a.roleArn)
	if err != nil || entry.Tags[ownership.NodeRoleTag] == "" || entry.Tags[ownership.ClaimTag] != "" {
		return awsapi.IgnoreGone(err)
	}
	if used, err := a.roleInUse(ctx, op, cluster); used || err != nil {
		return err
	}
	input := &eks.DeleteAccessEntryInput{ClusterName: cluster.Name, PrincipalArn: &a.roleArn}
	if _, err := op.AWS.EKS.DeleteAccessEntry(ctx, input); awsapi.IgnoreGone(err) != nil {
		return fmt.Errorf("deleting the access entry of %s: %w", a.roleArn, err)
	}
	return nil
}

// releaseAccessOf is release for a group that is known by its tags alone. Only a self-managed one names its role there.
func releaseAccessOf(ctx context.Context, op *lifecycle.Op, ref incluster.ClusterRef, tags ownership.Tags) error {
	name := tags[ownership.NodeRoleTag]
	if name == "" {
		return nil
	}
	role, err := op.AWS.Role(ctx, name, "")
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	return ref.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		return nodeAccess{cluster: ref, roleArn: aws.ToString(role.Arn)}.release(ctx, op, cluster)
	})
}

func (a nodeAccess) roleInUse(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) (bool, error) {
	groups, err := a.cluster.ComputeAPI(op).List(ctx, compute.KindsWithNodes()...)
	if err != nil || slices.ContainsFunc(groups, a.isRoleOf) {
		return true, err
	}
	instances, err := sweep.NodesWithRole(ctx, op.AWS, cluster, awsapi.LastSegment(a.roleArn))
	return len(instances) > 0, err
}

package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Adopted groups of both kinds may share a role that only aws-auth lets in. EKS removes its mapping with its last
// managed group, which must therefore outlast the self-managed ones.
// https://docs.aws.amazon.com/eks/latest/userguide/delete-managed-node-group.html

// CheckMappingsStay refuses to remove the compute in going if that would shut out a self-managed group that stays.
func CheckMappingsStay(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, going []compute.Ref) error {
	for _, managed := range going {
		users, err := usersOfMapping(ctx, op, cluster, managed, going)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(users, func(user compute.Ref) bool { return !slices.Contains(going, user) }); i >= 0 {
			return mappingInUseError(managed, users[i])
		}
	}
	return nil
}

func mappingInUseError(managed, user compute.Ref) error {
	return fmt.Errorf("%s must stay for now: EKS would take its role out of aws-auth, and so shut out the nodes of "+
		"%s. First give that group another role, or raise authenticationMode to API_AND_CONFIG_MAP", managed, user)
}

// awaitMappingUnused lets the self-managed groups of the same run go first.
func (d computeDeleter) awaitMappingUnused(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{Timeout: d.drainTimeout})
	if err != nil {
		return err
	}
	unused := wait.For{
		What: "the groups that share the role of " + d.target.String() + " to go", Timeout: 2 * settings.Timeout,
		Advice: "Run the command again",
	}
	return unused.Until(ctx, func(ctx context.Context) error {
		going := changeOf(op, *cluster.Name).Removed
		users, err := usersOfMapping(ctx, op, cluster, d.target, going)
		for _, user := range users {
			if !slices.Contains(going, user) {
				return mappingInUseError(d.target, user)
			}
			err = wait.NotYet("%s is still there", user)
		}
		return err
	})
}

// usersOfMapping are the self-managed groups that would be shut out if a managed group went.
func usersOfMapping(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, managed compute.Ref, going []compute.Ref,
) (users []compute.Ref, err error) {
	mode := awsapi.AuthenticationMode(cluster)
	if managed.Kind != (compute.ManagedNodeGroup{}) || mode == spec.EntriesOnly {
		return nil, nil
	}
	api := compute.Cluster{AWS: op.AWS, Name: *cluster.Name}
	groups, err := api.List(ctx, compute.SelfManagedNodeGroup{})
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	live, err := op.AWS.NodeGroup(ctx, api.Name, managed.Name)
	if err != nil || live.Status == awsapi.Deleting || ownership.IsBeingAdopted(live.Tags) { // That one is only let go.
		return nil, awsapi.IgnoreGone(err)
	}
	if mode != spec.ConfigMapOnly {
		if _, err := op.AWS.AccessEntry(ctx, api.Name, *live.NodeRole); !awsapi.Gone(err) {
			return nil, awsapi.IgnoreDeniedOrGone(err)
		}
	}
	others, err := api.List(ctx, compute.ManagedNodeGroup{})
	for _, group := range slices.Concat(groups, others) {
		switch ref := group.Ref; {
		case !strings.EqualFold(group.RoleName, awsapi.LastSegment(*live.NodeRole)) || group.Health.DeletionBegun():
		case !ref.Kind.ManagedByEKS():
			users = append(users, ref)
		case ref != managed && !slices.Contains(going, ref):
			return nil, err
		}
	}
	return users, err
}

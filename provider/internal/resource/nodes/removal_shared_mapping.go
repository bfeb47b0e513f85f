package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// An adopted managed group may share a role that only aws-auth lets in with self-managed groups, or with Karpenter's
// nodes. EKS removes its mapping with its last managed group, which must therefore outlast them. An access entry stays.
// https://docs.aws.amazon.com/eks/latest/userguide/delete-managed-node-group.html

// CheckMappingsStay refuses to remove the compute in going if that would shut out nodes that stay. It is for a preview.
func CheckMappingsStay(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, going []compute.Ref, adopted []string,
) error {
	for _, managed := range going {
		users, err := usersOfMapping(ctx, op, cluster, managed, going, slices.Contains(adopted, managed.Name))
		if err != nil {
			return err
		}
		if err := users.refuseIfAnyStay(managed, going); err != nil {
			return err
		}
	}
	return nil
}

// mappingUsers would be shut out if a managed group went.
type mappingUsers struct {
	groups []compute.Ref
	// instances are in none of the groups.
	instances []string
}

func (u mappingUsers) refuseIfAnyStay(managed compute.Ref, going []compute.Ref) error {
	staying := slices.Clone(u.instances)
	for _, group := range u.groups {
		if !slices.Contains(going, group) {
			staying = append(staying, group.String())
		}
	}
	if len(staying) == 0 {
		return nil
	}
	return fmt.Errorf("%s must stay for now: EKS would take its role out of aws-auth, and so shut out the nodes of "+
		"%s. First give those another role, or raise authenticationMode to API_AND_CONFIG_MAP",
		managed, report.JoinFew(staying))
}

// deleteStartTimeout ends a wait that takes up the very place of the Delete that it waits for.
const deleteStartTimeout = 2 * time.Minute

// awaitMappingUnused lets the self-managed groups of the same run go first.
func (d computeDeleter) awaitMappingUnused(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{Timeout: d.drainTimeout})
	if err != nil {
		return err
	}
	if o := d.object(op); d.adopted {
		if live, err := o.Describe(ctx); err != nil || o.WouldLetGo(live) {
			return awsapi.IgnoreGone(err)
		}
	}
	unused := wait.For{
		What: "the groups that share the role of " + d.target.String() + " to go", Timeout: 2 * settings.Timeout,
		Advice: "Run the command again",
	}
	d.countUnderWay(op, -1)
	defer d.countUnderWay(op, 1)
	lastUnderWay := time.Now()
	return unused.Until(ctx, func(ctx context.Context) error {
		going := changeOf(op, *cluster.Name).Removed
		users, err := usersOfMapping(ctx, op, cluster, d.target, going, d.adopted)
		if err = cmp.Or(err, users.refuseIfAnyStay(d.target, going)); err != nil || len(users.groups) == 0 {
			return err
		}
		if op.Run.Departures.Get(d.cluster.ClusterIdentifier).UnderWay > 0 {
			lastUnderWay = time.Now()
		} else if time.Since(lastUnderWay) > deleteStartTimeout {
			return fmt.Errorf("%s must outlast %s, which shares its role, and Pulumi has not begun to delete that. "+
				"Run the command again with a higher --parallel, or drop that group first", d.target, users.groups[0])
		}
		return wait.NotYet("%s is still there", users.groups[0])
	})
}

// usersOfMapping looks beyond the provider's self-managed groups only for a group that was adopted.
func usersOfMapping(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, managed compute.Ref, going []compute.Ref,
	adopted bool,
) (users mappingUsers, err error) {
	mode := awsapi.AuthenticationMode(cluster)
	if managed.Kind != (compute.ManagedNodeGroup{}) || mode == spec.EntriesOnly {
		return users, nil
	}
	api := compute.Cluster{AWS: op.AWS, Name: *cluster.Name}
	groups, err := api.List(ctx, compute.SelfManagedNodeGroup{})
	if err != nil || len(groups) == 0 && !adopted {
		return users, err
	}
	live, err := op.AWS.NodeGroup(ctx, api.Name, managed.Name)
	if err != nil || live.Status == awsapi.Deleting || ownership.IsBeingAdopted(live.Tags) { // That one is only let go.
		return users, awsapi.IgnoreGone(err)
	}
	role := awsapi.LastSegment(*live.NodeRole)
	isRole := func(arnOrName string) bool { return strings.EqualFold(awsapi.LastSegment(arnOrName), role) }
	if slices.ContainsFunc(op.Run.NewGroupRoles.Get(api.Name), isRole) {
		return users, nil
	}
	if mode != spec.ConfigMapOnly {
		if _, err := op.AWS.AccessEntry(ctx, api.Name, *live.NodeRole); !awsapi.Gone(err) {
			return users, awsapi.IgnoreDeniedOrGone(err)
		}
	}
	others, err := api.List(ctx, compute.ManagedNodeGroup{})
	for _, group := range slices.Concat(groups, others) {
		switch ref := group.Ref; {
		case !isRole(group.RoleName) || group.Health.DeletionBegun():
		case !ref.Kind.ManagedByEKS():
			users.groups = append(users.groups, ref)
		case ref != managed && !slices.Contains(going, ref):
			return mappingUsers{}, err
		}
	}
	if err == nil && adopted {
		users.instances, err = nodesOutsideGroups(ctx, op, cluster, role, groups)
	}
	return users, err
}

// nodesOutsideGroups have the role, and are in no managed group and none of these self-managed ones.
func nodesOutsideGroups(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, role string, groups []compute.State,
) (ids []string, _ error) {
	instances, err := sweep.NodesWithRole(ctx, op.AWS, cluster, role)
	for _, instance := range instances {
		tags := awsapi.EC2Tags(instance.Tags)
		inGroup := func(group compute.State) bool { return group.Ref.Name == tags[awsapi.AutoScalingGroupTag] }
		if tags["eks:nodegroup-name"] == "" && !slices.ContainsFunc(groups, inGroup) {
			ids = append(ids, *instance.InstanceId)
		}
	}
	return ids, err
}

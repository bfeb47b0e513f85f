package nodes

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
)

// The engine runs only --parallel Deletes at once, so those of a Cluster's groups act for each other. Only a group's
// own Delete ever has AWS delete it: a provider cannot see that a transform has retained one.
//
// A group outside a Cluster takes no part. Its Delete comes before the guard, which may yet refuse, and before those of
// workloads that still need the other groups.

func (d computeDeleter) departure(op *lifecycle.Op, edit func(*runstate.Departure)) runstate.Departure {
	return op.Run.Departures.Update(d.cluster.ClusterIdentifier, edit)
}

// actForOtherGroups comes before a group's own drain. If the cluster is going, the first Delete drains all its groups.
// If it stays, the groups that go later are only cordoned.
func (d computeDeleter) actForOtherGroups(ctx context.Context, op *lifecycle.Op, group *drain.Group) error {
	d.departure(op, func(all *runstate.Departure) { all.Begun = append(all.Begun, d.target) })
	if !op.ChildOf("Cluster") {
		return nil
	}
	lock, err := op.Run.DepartureLocks.Lock(ctx, d.cluster.ClusterIdentifier)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if incluster.FateOf(ctx, op, group.Cluster, fate.ClusterChild) == fate.Stays {
		d.cordonLaterGroups(ctx, op, *group)
		return ctx.Err()
	}
	if !op.Run.Departures.Get(d.cluster.ClusterIdentifier).Listed {
		err = d.drainAllGroups(ctx, op, *group)
	}
	group.DrainedNodes = op.Run.Departures.Get(d.cluster.ClusterIdentifier).DrainedNodes
	return err
}

func (d computeDeleter) drainAllGroups(ctx context.Context, op *lifecycle.Op, group drain.Group) error {
	d.departure(op, func(all *runstate.Departure) { all.Listed = true })
	groups := d.groupsOfCluster(ctx, op, func(compute.Ref) bool { return true })
	if !slices.ContainsFunc(groups, func(ref compute.Ref) bool { return ref != d.target }) {
		return ctx.Err()
	}
	d.takeOn(op, group, groups)
	drained, err := group.DrainTogether(ctx, groups)
	d.departure(op, func(all *runstate.Departure) { all.DrainedNodes = drained })
	return err
}

// cordonLaterGroups leaves alone a group whose own drain may have begun, since that keeps a record on each node.
func (d computeDeleter) cordonLaterGroups(ctx context.Context, op *lifecycle.Op, group drain.Group) {
	seen := d.departure(op, func(all *runstate.Departure) { all.Seen = append(all.Seen, d.target) }).Seen
	later := slices.DeleteFunc(slices.Clone(group.Change().Removed), func(ref compute.Ref) bool {
		return !ref.HasNodes() || slices.Contains(seen, ref)
	})
	if len(later) == 0 || op.Command().Targeted {
		return
	}
	d.departure(op, func(all *runstate.Departure) { all.Seen = append(all.Seen, later...) })
	later = d.groupsOfCluster(ctx, op, func(ref compute.Ref) bool { return slices.Contains(later, ref) })
	if len(later) > 0 {
		d.takeOn(op, group, later)
		group.CordonAhead(ctx, later)
	}
}

// takeOn sees to it that no group is left cordoned whose Delete fails or never comes. After a kill, `up` does that.
func (d computeDeleter) takeOn(op *lifecycle.Op, group drain.Group, groups []compute.Ref) {
	d.departure(op, func(all *runstate.Departure) { all.Groups = append(all.Groups, groups...) })
	op.AtEndOfRun(func(ctx context.Context) {
		if remaining := op.Run.Departures.Get(d.cluster.ClusterIdentifier).Remaining(); len(remaining) > 0 {
			group.UndoDrains(ctx, remaining)
		}
	})
}

// groupsOfCluster is empty if AWS does not answer. Each group then does its own work.
func (d computeDeleter) groupsOfCluster(
	ctx context.Context, op *lifecycle.Op, wanted func(compute.Ref) bool,
) (groups []compute.Ref) {
	for _, kind := range compute.KindsWithNodes() {
		found, err := d.cluster.ComputeAPI(op).Find(ctx, kind, func(name string) bool {
			return wanted(compute.Ref{Kind: kind, Name: name})
		})
		if err != nil {
			return nil
		}
		for _, live := range found {
			_, claimedInRun := op.Run.Claims.Lookup(live.Health.TaggingID)
			if !claimedInRun && isDeletableChild(live, d.cluster.ClusterName, op.Stack()) {
				groups = append(groups, live.Ref)
			}
		}
	}
	return groups
}

// isDeletableChild reports whether the stack's Cluster has the group in state, and its Delete would drain it.
func isDeletableChild(live compute.State, cluster string, stack ownership.Stack) bool {
	tags := live.Health.Tags
	inState := stack.Owns(tags) && !stack.OwnsPending(tags) && tags[ownership.MadeForTag] == cluster
	return inState && !ownership.IsBeingAdopted(tags) && !live.Protected && !live.Health.DeletionBegun()
}

// shareWait has AWS delete a drained group. In a cluster that is going, the Delete of a managed group then makes
// room for those that have yet to come, and the last of them waits for all. If that never comes, the control plane's
// Delete waits, and the sweep takes the ENIs.
func (d computeDeleter) shareWait(
	ctx context.Context, op *lifecycle.Op, start, finish func(context.Context) error,
) (err error) {
	defer func() {
		if err == nil {
			d.departure(op, func(all *runstate.Departure) { all.Ended = append(all.Ended, d.target) })
		}
	}()
	if !op.ChildOf("Cluster") {
		return finish(ctx)
	}
	// An adopted group keeps its name, which an `up` after an abandoned destroy would find taken. A self-managed
	// group's Delete goes on to take its nodes' access away.
	now := op.Run.Departures.Get(d.cluster.ClusterIdentifier)
	makesRoom := now.Listed && now.AwaitsDeletes() && d.target.Kind.ManagedByEKS() && !d.adopted
	if makesRoom {
		if err := start(ctx); err != nil {
			return err
		}
	}
	var waits []func(context.Context) error
	d.departure(op, func(all *runstate.Departure) {
		switch {
		case !all.AwaitsDeletes():
			waits, all.Unfinished = append(all.Unfinished, finish), nil
		case makesRoom:
			all.Unfinished = append(all.Unfinished, finish)
		default:
			waits = append(waits, finish)
		}
	})
	var running errgroup.Group
	for _, await := range waits {
		running.Go(func() error { return await(ctx) })
	}
	return running.Wait()
}

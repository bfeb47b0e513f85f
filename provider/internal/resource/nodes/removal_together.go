package nodes

import (
	"context"
	"errors"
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

func (d computeDeleter) countUnderWay(op *lifecycle.Op, change int) {
	d.departure(op, func(all *runstate.Departure) { all.UnderWay += change })
}

// endDelete follows the Delete of a group. After a failure the engine begins no other, so this puts back the groups
// that waited for theirs, and the last Delete to end sees through what was left to a later one.
func (d computeDeleter) endDelete(ctx context.Context, op *lifecycle.Op, failure error) error {
	var unfinished []func(context.Context) error
	now := d.departure(op, func(all *runstate.Departure) {
		all.Failed = all.Failed || failure != nil
		if all.UnderWay--; all.UnderWay == 0 && all.Failed && ctx.Err() == nil {
			unfinished, all.Unfinished = all.Unfinished, nil
		}
	})
	if failure != nil && now.AwaitsDeletes() {
		if lock, err := op.Run.DepartureLocks.Lock(ctx, d.cluster.ClusterIdentifier); err == nil {
			now.Undo(ctx, op.Run.Departures.Get(d.cluster.ClusterIdentifier).Awaited())
			lock.Unlock()
		}
	}
	if err := runAtOnce(ctx, unfinished); err != nil {
		return errors.Join(failure, err)
	}
	return failure
}

func runAtOnce(ctx context.Context, waits []func(context.Context) error) error {
	var running errgroup.Group
	for _, await := range waits {
		running.Go(func() error { return await(ctx) })
	}
	return running.Wait()
}

// actForOtherGroups comes before a group's own drain. If the cluster is going, the first Delete drains all its groups.
// If it stays, the groups that go later are only cordoned.
func (d computeDeleter) actForOtherGroups(ctx context.Context, op *lifecycle.Op, group *drain.Group) error {
	d.departure(op, func(all *runstate.Departure) { all.Begun = append(all.Begun, d.target) })
	if !op.ChildOf("Cluster") {
		return nil
	}
	lock, err := op.Run.DepartureLocks.LockWithStatus(ctx, d.cluster.ClusterIdentifier,
		"waiting for the drain that another node group has begun for all")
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
	inState := d.departure(op, func(all *runstate.Departure) { all.Listed = true }).InState
	if len(inState) < 2 {
		return nil
	}
	isOther := func(ref compute.Ref) bool { return ref != d.target && slices.Contains(inState, ref.Name) }
	groups := d.deletableAmong(op, d.findGroups(ctx, op, isOther))
	if len(groups) == 0 {
		return ctx.Err()
	}
	groups = append(groups, d.target)
	d.takeOn(op, group, groups)
	drained, err := group.DrainTogether(ctx, groups, func(ref compute.Ref) bool {
		return slices.Contains(op.Run.Departures.Get(d.cluster.ClusterIdentifier).Begun, ref)
	})
	d.departure(op, func(all *runstate.Departure) { all.DrainedNodes = drained })
	return err
}

// cordonLaterGroups leaves alone a group whose own drain may have begun, since that keeps a record on each node.
func (d computeDeleter) cordonLaterGroups(ctx context.Context, op *lifecycle.Op, group drain.Group) {
	seen := d.departure(op, func(all *runstate.Departure) { all.Seen = append(all.Seen, d.target) }).Seen
	later := slices.DeleteFunc(slices.Clone(group.Change().Removed), func(ref compute.Ref) bool {
		return !ref.HasNodes() || slices.Contains(seen, ref)
	})
	if len(later) == 0 || op.Command().Targeted || op.RefusesDeletes() {
		return
	}
	d.departure(op, func(all *runstate.Departure) { all.Seen = append(all.Seen, later...) })
	live := d.findGroups(ctx, op, func(compute.Ref) bool { return true })
	works := func(successor compute.State) bool {
		return checkSuccessor(ctx, op, group.Cluster, successor, group.Settings) == nil
	}
	later = d.deletableAmong(op, slices.DeleteFunc(slices.Clone(live), func(old compute.State) bool {
		return !slices.Contains(later, old.Ref) || !hasBeenTakenOver(old, live, op.Stack(), works)
	}))
	if len(later) > 0 {
		d.takeOn(op, group, later)
		group.CordonAhead(ctx, later)
	}
}

// takeOn sees to it that no group is left cordoned whose Delete fails or never comes. After a kill, `up` does that.
func (d computeDeleter) takeOn(op *lifecycle.Op, group drain.Group, groups []compute.Ref) {
	d.departure(op, func(all *runstate.Departure) {
		all.Groups, all.Undo = append(all.Groups, groups...), group.UndoDrains
	})
	op.AtEndOfRun(func(ctx context.Context) {
		if remaining := op.Run.Departures.Get(d.cluster.ClusterIdentifier).Remaining(); len(remaining) > 0 {
			group.UndoDrains(ctx, remaining)
		}
	})
}

// hasBeenTakenOver is false while the group's own Delete would wait for a successor, which may be of either kind.
func hasBeenTakenOver(
	old compute.State, groups []compute.State, stack ownership.Stack, works func(compute.State) bool,
) bool {
	var resources []ownership.Resource
	for _, group := range groups {
		resource := ownership.HolderOf(group.Health.Tags).Resource
		if resource.Name == ownership.HolderOf(old.Health.Tags).Resource.Name {
			resources = append(resources, resource)
		}
	}
	successors := successorsOf(old.Ref, slices.Clone(groups), stack, resources...)
	return len(successors) == 0 || slices.ContainsFunc(successors, works)
}

// findGroups finds none if AWS does not answer. Each group then does its own work.
func (d computeDeleter) findGroups(
	ctx context.Context, op *lifecycle.Op, wanted func(compute.Ref) bool,
) (groups []compute.State) {
	for _, kind := range compute.KindsWithNodes() {
		found, err := d.cluster.ComputeAPI(op).Find(ctx, kind, func(name string) bool {
			return wanted(compute.Ref{Kind: kind, Name: name})
		})
		if err != nil {
			return nil
		}
		groups = append(groups, found...)
	}
	return groups
}

func (d computeDeleter) deletableAmong(op *lifecycle.Op, groups []compute.State) (refs []compute.Ref) {
	for _, live := range groups {
		_, claimedInRun := op.Run.Claims.Lookup(live.Health.TaggingID)
		if !claimedInRun && isDeletableChild(live, d.cluster.ClusterName, op.Stack()) {
			refs = append(refs, live.Ref)
		}
	}
	return refs
}

// isDeletableChild reports whether a group in state is still the Cluster's, so that its Delete would drain it.
func isDeletableChild(live compute.State, cluster string, stack ownership.Stack) bool {
	tags := live.Health.Tags
	held := stack.Owns(tags) && !stack.OwnsPending(tags) && tags[ownership.MadeForTag] == cluster
	return held && !ownership.IsBeingAdopted(tags) && !live.Protected && !live.Health.DeletionBegun()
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
	return runAtOnce(ctx, waits)
}

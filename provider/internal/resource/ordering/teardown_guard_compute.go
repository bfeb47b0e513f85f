package ordering

import (
	"cmp"
	"context"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/nodes"
)

// A Cluster's guard comes after all its compute, and is given their names. So it alone knows what a run leaves out.

// orphans are what killed runs made under keys that the program no longer has.
func (s *guardState) orphans(op *lifecycle.Op, kind compute.Kind, want guardArgs) nodes.OrphanSearch {
	return nodes.OrphanSearch{
		Kind:    kind,
		Cluster: s.ClusterRef,
		IsCandidateName: func(name string) bool {
			return !slices.Contains(s.Compute, name) && !slices.Contains(want.Compute, name)
		},
		MadeByCaller: func(tags ownership.Tags) bool { return tags[ownership.MadeForTag] == s.ClusterName },
		OnRecorded:   func(ref compute.Ref, tags ownership.Tags) { s.noteUnfinishedRemoval(op, ref, tags) },
	}
}

// dropped is the compute that the guard knew of, and that this run replaces or removes.
func (s *guardState) dropped(ctx context.Context, op *lifecycle.Op, want guardArgs) (change compute.Change, err error) {
	stays := func(name string) bool {
		return !slices.Contains(s.Compute, name) || slices.Contains(want.Compute, name)
	}
	if !slices.ContainsFunc(s.Compute, func(name string) bool { return !stays(name) }) {
		return change, nil
	}
	for _, kind := range compute.Kinds() {
		names, listErr := kind.Names(ctx, s.ComputeAPI(op))
		change.Removed = append(change.Removed, compute.Refs(kind, slices.DeleteFunc(names, stays)...)...)
		err = cmp.Or(err, listErr)
	}
	change.ForceDeleted = slices.DeleteFunc(slices.Clone(s.ForceDeleted), stays)
	return change, err
}

func (guard) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *guardState, want guardArgs, diff *lifecycle.Diff,
) error {
	if !op.ChildOf("Cluster") || diff.Replaces() || diff.Changed(prop.Compute) {
		return nil
	}
	forceUpdateForAdoptions(op, diff)
	for _, kind := range compute.Kinds() {
		if found, err := s.orphans(op, kind, want).Find(ctx, op); err != nil {
			return err
		} else if len(found) > 0 {
			diff.ForceUpdate(prop.Compute)
		}
	}
	return s.diffOrphanCapabilities(ctx, op, want, diff)
}

// Preview warns of the pods that will have no place once the dropped compute and the orphans have gone.
func (guard) Preview(ctx context.Context, op *lifecycle.Op, s *guardState, want guardArgs) error {
	if s == nil || !op.ChildOf("Cluster") {
		return nil
	}
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	dropped, err := s.dropped(ctx, op, want)
	s.noteRemovals(ctx, op, dropped)
	for _, kind := range compute.Kinds() {
		orphans, searchErr := s.orphans(op, kind, want).Announce(ctx, op)
		dropped.Removed = append(dropped.Removed, compute.Refs(kind, orphans...)...)
		err = cmp.Or(err, searchErr)
	}
	if err != nil {
		return err
	}
	if err := nodes.CheckMappingsStay(ctx, op, cluster, dropped.Removed, s.AdoptedCompute); err != nil {
		return err
	}
	nodes.WarnOfUnschedulablePods(ctx, op, cluster, dropped)
	return s.announceOrphanCapabilities(ctx, op, want)
}

// removeOrphansAndNoteDropped removes the orphans, and tells the deletes that follow of each other.
func (s *guardState) removeOrphansAndNoteDropped(ctx context.Context, op *lifecycle.Op, want guardArgs) error {
	for _, kind := range compute.Kinds() {
		if err := s.orphans(op, kind, want).Remove(ctx, op, want.Teardown.Timeout); err != nil {
			return err
		}
	}
	dropped, err := s.dropped(ctx, op, want)
	op.Run.ComputeChanges.Update(s.ClusterName, func(change *compute.Change) {
		change.Removed = append(change.Removed, dropped.Removed...)
		change.ForceDeleted = append(change.ForceDeleted, dropped.ForceDeleted...)
	})
	return err
}

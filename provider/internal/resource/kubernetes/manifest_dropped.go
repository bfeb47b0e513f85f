package kubernetes

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// An object that a manifest drops may be on its way to another. A Cluster's manifests leave it to the Prune, which
// acts at the end of the run. Any other Manifest has no such sibling, and deletes it in its own update.

// droppedFrom are the objects in state that are not wanted. One that is only spelt another way is found to be listed.
func (s *manifestState) droppedFrom(wanted []manifest.ObjectReference) (dropped []manifest.ObjectReference) {
	seen := sets.New[manifest.ObjectReference]()
	for _, r := range wanted {
		seen.Insert(r.Identity())
	}
	for _, r := range slices.Concat(s.Dropped, s.Applied) {
		if !seen.Has(r.Identity()) {
			seen.Insert(r.Identity())
			dropped = append(dropped, r)
		}
	}
	return dropped
}

// removeOrLeave gives the objects that are left for the Prune, or for a later run. In a preview it only tells.
func removeOrLeave(
	ctx context.Context, op *lifecycle.Op, applier *apply.Applier, dropped []manifest.ObjectReference, preview bool,
) (left []manifest.ObjectReference, _ error) {
	dropped = applier.LeftToRemove(ctx, dropped)
	switch {
	case op.Command().Targeted:
		if len(dropped) > 0 {
			report.Warn(ctx, "%s: deleted only by a `pulumi up` of the whole program, since a resource that this one "+
				"leaves out may list it", report.JoinFew(manifest.Names(dropped)))
		}
		return dropped, nil
	case op.ChildOf("Cluster"):
		applier.Listings.SetDropped(applier.Owner, dropped)
		return dropped, nil
	case len(dropped) == 0:
		return nil, nil
	}
	if err := awaitOtherManifests(ctx, applier.Listings); err != nil {
		return nil, err
	}
	removal := apply.Removal{Applier: applier}
	if !preview {
		return nil, removal.Run(ctx, dropped)
	}
	applier.Listings.NoteDeleted(removal.Preview(ctx, dropped, ""))
	return nil, nil
}

// resumeRemoval finds what an earlier run dropped and did not get to delete.
func (s *manifestState) resumeRemoval(
	ctx context.Context, op *lifecycle.Op, applier *apply.Applier, diff *lifecycle.Diff,
) {
	if len(s.Dropped) == 0 || !op.InProgram() || op.Command().Targeted || applier.Kube.ProbeForPreview(ctx) != nil {
		return
	}
	if left := applier.LeftToRemove(ctx, s.Dropped); op.ChildOf("Cluster") {
		applier.Listings.SetDropped(applier.Owner, left)
	} else if len(left) > 0 {
		diff.ForceUpdate(prop.Dropped)
	}
}

// The engine checks the resources that are ready in one go, and does not say when it has checked the last.
const longestPauseBetweenChecks = 2 * time.Second

// awaitOtherManifests waits until the manifests that do not depend on this one have said what they list.
func awaitOtherManifests(ctx context.Context, listings *manifest.Listings) error {
	start := time.Now()
	return wait.For{What: "the program's other manifests"}.Until(ctx, func(context.Context) error {
		if min(time.Since(start), time.Since(listings.LastListed())) < longestPauseBetweenChecks {
			return wait.NotYet("one of them may list what this one has dropped")
		}
		return nil
	})
}

// refuseLateArrivals is for an object that moves to a manifest which comes after the one that deletes it.
func refuseLateArrivals(applier *apply.Applier, changes []*apply.Change) error {
	var problems prop.Problems
	for _, c := range changes {
		if applier.Listings.WasDeleted(c.Reference()) {
			problems.Add(c.Source, "%s would be deleted first, by an earlier Manifest that has dropped it. "+
				"List it in both for one `pulumi up`, and drop it after that", c.Reference())
		}
	}
	return problems.FirstFew(prop.Objects).Err()
}

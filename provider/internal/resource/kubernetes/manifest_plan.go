package kubernetes

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// changes are the objects to write. After a failed update or delete, that includes those that are lost.
func (s *manifestState) changes(
	ctx context.Context, op *lifecycle.Op, applier *apply.Applier, wanted []manifest.Object,
) []*apply.Change {
	if op.Creating {
		return apply.Changes(nil, wanted, nil)
	}
	inDoubt := slices.Clone(s.Drifted)
	if applier.Kube != nil && (op.Resumes() || s.halfDeleted(ctx, applier)) {
		_, lost, _ := applier.SplitByClaim(ctx, withoutJobs(s.Applied)) // No answer is no news.
		inDoubt = append(inDoubt, manifest.Names(lost)...)
	}
	applied := sets.New(s.Applied...)
	previous, _ := op.Run.Manifests.Read(s.ManifestContent) // What cannot be read any more counts as new.
	neverApplied := func(o manifest.Object) bool { return !applied.Has(o.Reference()) }
	return apply.Changes(slices.DeleteFunc(slices.Clone(previous), neverApplied), wanted, inDoubt)
}

func withoutJobs(objects []manifest.ObjectReference) []manifest.ObjectReference {
	return slices.DeleteFunc(slices.Clone(objects), manifest.ObjectReference.IsJob)
}

// halfDeleted looks at the objects that a Delete takes first. An API server that does not answer is no news.
func (s *manifestState) halfDeleted(ctx context.Context, applier *apply.Applier) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.PreviewTimeout)
	defer cancel()
	for first := range manifest.RemovalBatches(withoutJobs(s.Applied)) {
		_, lost, _ := applier.SplitByClaim(ctx, first[:1])
		return len(lost) > 0
	}
	return false
}

// recordFailedWrite leaves nothing unaccounted for. State keeps the content of before an update, so what was written
// differs from it too.
func (s *manifestState) recordFailedWrite(op *lifecycle.Op, changes []*apply.Change) {
	applied, drifted := sets.New(s.Applied...), sets.New(s.Drifted...)
	for _, c := range changes {
		r := c.Reference()
		if !applied.Has(r) {
			s.Applied = append(s.Applied, r)
		}
		if !drifted.Has(r.String()) && (!c.Done || !op.Creating) {
			s.Drifted = append(s.Drifted, r.String())
		}
	}
}

// AdjustDiff takes a text that only looks different for no change, and drift for one.
func (manifestResource) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *manifestState, want manifestArgs, diff *lifecycle.Diff,
) error {
	onlyTextDiffers := diff.Changed(prop.Yaml) && !diff.ChangesSecrecy(prop.Yaml) && !diff.Changed(prop.Objects)
	if onlyTextDiffers && isContentKnown(op) {
		have, unreadable := op.Run.Manifests.Read(s.ManifestContent)
		next, _ := op.Run.Manifests.Read(want.ManifestContent) // Check has seen to it.
		if len(unreadable) == 0 && len(have) == len(next) && len(apply.Changes(have, next, nil)) == 0 {
			diff.Ignore(prop.Yaml)
		}
	}
	// Earlier releases had neither setting, and kept Secrets as plain text.
	if s.OnConflict == "" && want.OnConflict == spec.ConflictForce {
		diff.Ignore(prop.OnConflict)
	}
	if s.OnImmutableChange == "" && want.OnImmutableChange == spec.ImmutableRefuse {
		diff.Ignore(prop.OnImmutableChange)
	}
	if op.Run.Manifests.MayHoldSecret(s.ManifestContent) {
		diff.Conceal(prop.Yaml)
		diff.Conceal(prop.Objects)
	}
	client, err := s.KubeClient(ctx, op)
	applier := s.applier(op, client, want.ManifestPolicy)
	if len(s.Drifted) > 0 || err == nil && s.halfDeleted(ctx, applier) {
		diff.ForceUpdate(prop.Drifted)
	}
	if err == nil {
		s.resumeRemoval(ctx, op, applier, diff)
	}
	return nil
}

func (manifestResource) Preview(ctx context.Context, op *lifecycle.Op, s *manifestState, want manifestArgs) error {
	if !isContentKnown(op) {
		return nil
	}
	objects, _ := op.Run.Manifests.Read(want.ManifestContent) // Check has seen to it.
	if op.Creating {
		s = &manifestState{manifestArgs: want}
	}
	client, err := s.PreviewClient(ctx, op)
	if awsapi.IgnoreGone(err) != nil {
		report.Warn(ctx, "the objects were not checked by a dry run: %v", err)
	}
	applier := s.applier(op, client, want.ManifestPolicy)
	applier.Upgrading = op.Run.Upgrades.Get(want.ClusterName)
	changes := s.changes(ctx, op, applier, objects)
	if err := cmp.Or(refuseLateArrivals(applier, changes), applier.Plan(ctx, changes, true)); err != nil {
		return err
	}
	applier.Describe(ctx, changes)
	_, err = removeOrLeave(ctx, op, applier, s.droppedFrom(manifest.References(objects)), true)
	return err
}

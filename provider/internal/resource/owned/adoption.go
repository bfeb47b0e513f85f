package owned

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// AdoptForeign makes an object that another tool made this resource's own. It reports false if there is none. In a
// component, the object has the AdoptingTag until an update of that has gone through.
func (o Object) AdoptForeign(ctx context.Context) (bool, error) {
	live, err := awsapi.RetryNotFound(ctx, o.Describe)
	if err != nil || live.DeletionBegun() || live.CreateFailed() {
		return false, awsapi.IgnoreGone(err)
	}
	relation := Claimant(o.Op, o.State.Claim).Classify(live.Tags)
	if relation == ownership.OfAnotherStack {
		return false, prop.Adopt.Errorf("%w", o.Op.Stack().OwnedByOtherStackError(o.What, live.Tags))
	}
	tags := ownership.Tags{ownership.StackTag: o.Op.Stack().Name}
	if o.Op.CanFinishAdoptions() && (relation == ownership.Untagged || ownership.IsBeingAdopted(live.Tags)) {
		tags[ownership.AdoptingTag] = "true"
	}
	if err := o.WriteClaimTag(ctx, live, tags); err != nil {
		return false, prop.Adopt.Errorf("tagging %s: %w", o.What, err)
	}
	o.noteIfBeingAdopted(live.TaggingID, tags)
	o.Op.SetID(o.ID)
	return true, nil
}

// NoteAdoption is for a preview. It notes the object if it is there to be taken over, with what changes gives.
func (o Object) NoteAdoption(
	ctx context.Context, cluster string, kind impact.AdoptedKind, name string, changes func() ([]string, error),
) error {
	live, err := o.Describe(ctx)
	if err != nil || live.DeletionBegun() || live.CreateFailed() {
		return awsapi.IgnoreDeniedOrGone(err)
	}
	if IsInterrupted(Claimant(o.Op, "").Classify(live.Tags)) { // It is the stack's own work.
		return nil
	}
	adoption := impact.Adoption{Kind: kind, Name: name}
	if changes != nil {
		if adoption.Changes, err = changes(); err != nil {
			return err
		}
	}
	o.Op.NoteAdoption(cluster, adoption)
	return nil
}

// noteIfBeingAdopted has the component finish the adoption of an object that the program still has.
func (o Object) noteIfBeingAdopted(taggingID string, tags ownership.Tags) {
	if !ownership.IsBeingAdopted(tags) || !o.Op.InProgram() || o.Tag == nil {
		return
	}
	o.Op.NoteUnfinishedAdoption(taggingID, func(ctx context.Context) error {
		err := awsapi.RetryWhileBusy(ctx, "tag "+o.What, func(ctx context.Context) error {
			return awsapi.IgnoreGone(o.Tag(ctx, taggingID, nil, []string{ownership.AdoptingTag}))
		})
		o.Op.Run.FinishedAdoptions.Set(taggingID, err == nil)
		return err
	})
}

// releaseIfBeingAdopted takes the provider's tags off an object whose adoption never went through, and then counts it
// as gone.
func (o Object) releaseIfBeingAdopted(ctx context.Context, live awsapi.ObjectStatus) error {
	run := o.Op.Run
	if !ownership.IsBeingAdopted(live.Tags) || run.FinishedAdoptions.Get(live.TaggingID) {
		return nil
	}
	keys := slices.Sorted(maps.Keys(ownership.ProviderTags(live.Tags)))
	if err := o.Tag(ctx, live.TaggingID, nil, keys); err != nil {
		return fmt.Errorf("letting go of %s: %w", o.What, err)
	}
	run.Claims.Set(live.TaggingID, "") // Or a later read would take it for one that was imported, and has no tags.
	report.Warn(ctx, "let go of %s and left it as it is, since the `pulumi up` that began to adopt it never succeeded",
		o.What)
	return fmt.Errorf("%s was let go: %w", o.What, awsapi.ErrGone)
}

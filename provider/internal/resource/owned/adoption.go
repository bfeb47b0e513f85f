package owned

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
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
	if !IsInterrupted(relation) {
		o.State.AdoptedObject = ownership.Digest(live.TaggingID)
		o.Op.Run.Adopted.Set(o.ID, true)
	}
	o.noteIfBeingAdopted(live.TaggingID, tags)
	o.Op.SetID(o.ID)
	return true, nil
}

// ReserveAdoption refuses the second resource of a run that is to adopt an object, which the tags may not show yet.
func ReserveAdoption(op *lifecycle.Op, object runstate.Adoptable) error {
	first := op.Run.Adopters.Update(object, func(first *string) { *first = cmp.Or(*first, string(op.URN)) })
	if first == string(op.URN) {
		return nil
	}
	return fmt.Errorf("%s adopts %s too. Keep one of the two", first[strings.LastIndex(first, "::")+2:], object.Name)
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

// lacksClaim reports whether the resource adopted its object, and that bears no claim. The tool that made it removes
// our tags for as long as it holds it, and so does a Delete that lets go.
func (o Object) lacksClaim(live awsapi.ObjectStatus) bool {
	return o.State.AdoptedObject != "" && ownership.HolderOf(live.Tags).Claim == "" && live.Status != awsapi.Deleting
}

// tagsToPutBack are for an adopted object that has lost them, and not for a later one of its name. It is then being
// adopted again, since state does not say whether the first time went through.
func (o Object) tagsToPutBack(live awsapi.ObjectStatus) ownership.Tags {
	if o.Op.Creating || !o.lacksClaim(live) || o.State.AdoptedObject != ownership.Digest(live.TaggingID) {
		return nil
	}
	tags := ownership.Tags{ownership.StackTag: o.Op.Stack().Name, ownership.ClaimTag: o.claimTagValue()}
	if o.Op.CanFinishAdoptions() {
		tags[ownership.AdoptingTag] = "true"
	}
	o.noteIfBeingAdopted(live.TaggingID, tags)
	return tags
}

// WouldLetGo reports whether a Delete leaves the object as it is, and only takes the provider's tags off.
func (o Object) WouldLetGo(live awsapi.ObjectStatus) bool {
	return o.lacksClaim(live) || ownership.IsBeingAdopted(live.Tags) && !o.Op.Run.FinishedAdoptions.Get(live.TaggingID)
}

// letGo takes the provider's tags off, and then counts the object as gone.
func (o Object) letGo(ctx context.Context, live awsapi.ObjectStatus) error {
	why := "the `pulumi up` that began to adopt it never succeeded"
	if o.lacksClaim(live) {
		why = "it was adopted and no longer has the provider's tags, so another tool may hold it. If it was meant to " +
			"be deleted, adopt it again. While it is in state, `pulumi up --refresh` puts the tags back"
	}
	if keys := slices.Sorted(maps.Keys(ownership.ProviderTags(live.Tags))); len(keys) > 0 {
		if err := o.Tag(ctx, live.TaggingID, nil, keys); err != nil {
			return fmt.Errorf("letting go of %s: %w", o.What, err)
		}
	}
	o.Op.Run.Claims.Set(live.TaggingID, "") // So that a later read of this run passes over it.
	report.Warn(ctx, "let go of %s and left it as it is, since %s", o.What, why)
	return fmt.Errorf("%s was let go: %w", o.What, awsapi.ErrGone)
}

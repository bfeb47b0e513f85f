package owned

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// TextEntries are tags, labels and the like.
type TextEntries = ownership.Entries[string, string]

// EntriesOf compares the entries of an input in state, in the program and in AWS.
func EntriesOf(op *lifecycle.Op, input prop.Path, recorded, wanted, live map[string]string) TextEntries {
	return TextEntries{
		Recorded:       recorded,
		Wanted:         wanted,
		Live:           live,
		MayBeUnwritten: op.MayBeUnwritten(input),
		Same:           ownership.Equal[string],
	}
}

// AwaitIdleAndSyncTags waits until the object takes updates, and writes the edits of its tags. It gives the TaggingID.
func (o Object) AwaitIdleAndSyncTags(ctx context.Context, old, want map[string]string) (string, error) {
	live, err := o.Await(ctx, RequireUpdatable)
	if err != nil {
		return live.TaggingID, err
	}
	tags := EntriesOf(o.Op, cmp.Or(o.TagsInput, prop.Tags), old, want, live.Tags)
	set, remove := o.providerTagUpdates(o.Op.Stack(), live.Tags)
	maps.Copy(set, o.tagsToPutBack(live))
	maps.Copy(set, tags.ToSet())
	remove = append(remove, slices.Sorted(maps.Keys(tags.ToRemove()))...)
	if len(set)+len(remove) == 0 {
		return live.TaggingID, nil
	}
	return live.TaggingID, awsapi.RetryWhileBusy(ctx, "tag "+o.What, func(ctx context.Context) error {
		return o.Tag(ctx, live.TaggingID, set, remove)
	})
}

// RefreshOwnTags gives the tags that are the resource's own. It takes the claim from an imported object, so that it can
// be deleted later.
func RefreshOwnTags(op *lifecycle.Op, state *lifecycle.CommonState, live, listed map[string]string) map[string]string {
	if state.Claim == "" && (op.Importing || op.Stack().Owns(live)) {
		state.Claim = ownership.HolderOf(live).Claim
	}
	return EntriesInState(op, ownership.UserTags(live), listed)
}

// EntriesInState keeps the live entries that state lists. Those that others have added are no drift.
func EntriesInState[K comparable, V any](op *lifecycle.Op, live, listed map[K]V) map[K]V {
	if op.Importing {
		return live
	}
	return ownership.FilterByKeys(live, listed)
}

// Refresh reads the object's tags into state, and returns its TaggingID.
func (o Object) Refresh(ctx context.Context, tags *map[string]string) (string, error) {
	live, err := o.Describe(ctx)
	if err == nil {
		*tags = RefreshOwnTags(o.Op, o.State, live.Tags, *tags)
	}
	return live.TaggingID, err
}

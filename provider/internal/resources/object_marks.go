package resources

import (
	"context"
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// present keeps the keys that the tags have.
func present(tags ownership.Tags, keys ...string) []string {
	return slices.Sorted(maps.Keys(ownership.Among(tags, ownership.SetOf(keys))))
}

// release comes before an object leaves the state and stays in AWS. The next Create of this resource adopts it.
func (o object) release(ctx context.Context, live awsapi.Condition, scope ...string) error {
	return o.tag(ctx, live.Ref, ownership.Tags{ownership.PendingMark: ownership.Pending(string(o.op.URN), scope...)}, nil)
}

// dismantle comes before a deletion that takes several calls. If that is interrupted, `up` finds the object lost,
// adopts it and puts its parts back.
func (o object) dismantle(ctx context.Context, live awsapi.Condition) error {
	marks := ownership.Tags{ownership.DismantledMark: "true", ownership.PendingMark: ownership.Pending(string(o.op.URN))}
	return o.tag(ctx, live.Ref, marks, present(live.Tags, ownership.GrantingMark))
}

func (o object) unmark(mark string) func(context.Context) error {
	return func(ctx context.Context) error {
		live, err := awsapi.Confirmed(ctx, o.describe)
		if err != nil {
			return err
		}
		return o.tag(ctx, live.Ref, nil, []string{mark})
	}
}

// staleMarks gives the marks to set and to remove on an object that is being updated anyway. The stack's id in them
// stays, since every resource that has met it has it in state.
func (o object) staleMarks(live ownership.Tags) (set ownership.Tags, remove []string) {
	set = ownership.Tags{}
	for key, value := range o.marks {
		if value == "" {
			remove = append(remove, present(live, key)...)
		} else if live[key] != value {
			set[key] = value
		}
	}
	holder := ownership.HolderOf(live)
	if o.op.Creating || holder.Claim == "" || holder.Claim != o.record.Claim {
		return set, remove
	}
	if holder.Resource = resourceOf(o.op); !o.op.Stack().Holds(live) { // It was imported from another stack.
		holder.StackID = o.op.Stack().ID
	}
	if holder.String() != live[ownership.ClaimMark] {
		set[ownership.ClaimMark] = holder.String()
	}
	if _, given := o.marks[ownership.StackMark]; !given && holder.StackID != "" && !slices.Contains([]string{"", o.op.Stack().Name}, live[ownership.StackMark]) {
		set[ownership.StackMark] = o.op.Stack().Name
	}
	return set, append(remove, present(live, ownership.PendingMark)...)
}

// granting lists entries on the object before the calls that grant them. After a kill, that is how they are told from
// other people's.
func (o object) granting(ctx context.Context, ref string, earlier ownership.Grants, entries []string, grant func() error) error {
	grants := earlier.With(entries...)
	if grants != earlier {
		err := persist(ctx, "tag "+o.what, func(ctx context.Context) error {
			return o.tag(ctx, ref, ownership.Tags{ownership.GrantingMark: string(grants)}, nil)
		})
		if err != nil {
			return err
		}
	}
	err := grant()
	if err == nil && grants != "" {
		o.op.OnceRecorded(o.unmark(ownership.GrantingMark))
	}
	return err
}

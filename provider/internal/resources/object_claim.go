package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// newClaims holds what this run has claimed. AWS may not show the tag yet when the earlier holder is deleted.
type newClaims struct{ sync.Map }

// superseded reports whether another entry of state holds a thing, by this run's own word or else by its tag.
func superseded(op *lifecycle.Op, claim string, thing any, tagged string) bool {
	if newest, known := lifecycle.Shared[newClaims](op).Load(thing); known {
		return newest != claim
	}
	return tagged != "" && tagged != claim
}

func resourceOf(op *lifecycle.Op) ownership.Resource {
	return ownership.ResourceOf(string(op.URN.QualifiedType()), op.URN.Name())
}

// creatingStack is the stack as a Create knows it.
func creatingStack(op *lifecycle.Op) ownership.Stack {
	stack := op.Stack()
	stack.ByName = op.Command().Replaces
	return stack
}

// claimant adopts only an object that was made with the same scope.
func claimant(op *lifecycle.Op, claim string, scope ...string) ownership.Claimant {
	return ownership.Claimant{
		Stack: creatingStack(op), Resource: resourceOf(op), Claim: claim,
		Pending: ownership.Pending(string(op.URN), scope...), Replacing: op.Command().Replaces,
	}
}

func (o object) holder() ownership.Holder {
	return ownership.Holder{Claim: o.record.Claim, StackID: o.op.Stack().ID, Resource: resourceOf(o.op)}
}

// acquire creates the object with the tags and our marks. It adopts what a killed run of this very resource made, and
// a replacement that cannot have another name takes over the object of the resource that it replaces.
func (o object) acquire(ctx context.Context, tags map[string]string, create createCall, scope ...string) error {
	if o.adopts {
		if found, err := o.takeOver(ctx); found || err != nil {
			return err
		}
	}
	who := claimant(o.op, o.record.Claim, scope...)
	marks := ownership.Tags{
		ownership.StackMark: who.Stack.Name, ownership.ClaimMark: o.holder().String(), ownership.PendingMark: who.Pending,
	}
	maps.Copy(marks, o.marks)
	maps.DeleteFunc(marks, func(_, value string) bool { return value == "" })
	maps.Copy(marks, tags)
	err := persist(ctx, "create "+o.what, func(ctx context.Context) error {
		// A call in flight is finished even after Ctrl-C, or nobody would know whether AWS took it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err := create(ctx, marks)
		if awsapi.Exists(err) {
			return o.adopt(ctx, who)
		}
		return err
	})
	if err != nil && !o.madeByThisRun(ctx) {
		return err
	}
	o.op.Accept(o.id)
	o.op.OnceRecorded(o.unmark(ownership.PendingMark))
	return nil
}

// createCall asks AWS once to create an object with these tags.
type createCall = func(context.Context, map[string]string) error

// takeOver makes an object that another tool made this resource's own. It reports false if there is none.
func (o object) takeOver(ctx context.Context) (bool, error) {
	live, err := awsapi.Confirmed(ctx, o.describe)
	if err != nil || live.Going() || live.Stillborn() {
		return false, awsapi.IgnoreGone(err)
	}
	if claimant(o.op, o.record.Claim).Judge(live.Tags) == ownership.OfAnotherStack {
		return false, fmt.Errorf("adopt: %w", o.op.Stack().HeldElsewhere(o.what, live.Tags))
	}
	if err := o.claim(ctx, live, ownership.Tags{ownership.StackMark: o.op.Stack().Name}); err != nil {
		return false, fmt.Errorf("adopt: tagging %s: %w", o.what, err)
	}
	o.op.Accept(o.id)
	return true, nil
}

// claim moves the object to this entry of state, so that the Delete of an earlier one leaves it alone.
func (o object) claim(ctx context.Context, live awsapi.Condition, marks ownership.Tags, remove ...string) error {
	lifecycle.Shared[newClaims](o.op).Store(live.Ref, o.record.Claim)
	marks[ownership.ClaimMark] = o.holder().String()
	return o.tag(ctx, live.Ref, marks, present(live.Tags, remove...))
}

// present keeps the keys that the tags have.
func present(tags ownership.Tags, keys ...string) []string {
	return slices.Sorted(maps.Keys(ownership.Among(tags, ownership.SetOf(keys))))
}

// failedClaim is that of the stack's failed object of this name, which must go before its successor can come.
func (o object) failedClaim(ctx context.Context) string {
	live, err := o.describe(ctx)
	if err == nil && (live.Stillborn() || live.Status == "DELETE_FAILED") && o.op.Stack().Holds(live.Tags) {
		return ownership.HolderOf(live.Tags).Claim
	}
	return ""
}

// madeByThisRun catches a create that AWS took although its answer was lost.
func (o object) madeByThisRun(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	live, err := o.describe(ctx)
	return err == nil && ownership.HolderOf(live.Tags).Claim == o.record.Claim
}

func (o object) adopt(ctx context.Context, who ownership.Claimant) error {
	live, err := o.describe(ctx)
	if awsapi.Gone(err) || err == nil && live.Status == awsapi.Deleting {
		return wait.NotYet("the name is still taken")
	} else if err != nil {
		return err
	}
	switch standing := who.Judge(live.Tags); {
	case standing == ownership.Claimed:
		return nil
	case standing == ownership.Interrupted:
		report.Info(ctx, "adopting %s, which an interrupted run made", o.what)
	case standing == ownership.Predecessor && !o.alwaysNew:
		report.Info(ctx, "%s cannot exist twice, so it stays and passes to this resource", o.what)
	default:
		return taken{o, standing, live}
	}
	return o.claim(ctx, live, ownership.Tags{ownership.PendingMark: who.Pending}, ownership.DismantledMark)
}

// checkFree says in a preview what acquire would refuse. An object that cannot be read is left for the update to meet.
func (o object) checkFree(ctx context.Context) error {
	live, err := o.describe(ctx)
	if err != nil || live.Going() || live.Stillborn() {
		return nil //nolint:nilerr // See above.
	}
	standing := claimant(o.op, "").Judge(live.Tags)
	switch {
	case standing == ownership.Interrupted, standing == ownership.Unfit: // The scope may not be known yet.
	case standing == ownership.Predecessor && !o.alwaysNew:
	case o.adopts && standing != ownership.OfAnotherStack:
	default:
		return taken{o, standing, live}
	}
	return nil
}

// taken is the error for an object that has the name, and that the resource may not take.
type taken struct {
	object   object
	standing ownership.Standing
	live     awsapi.Condition
}

func (t taken) Error() string {
	what := t.object.what
	switch {
	case t.standing == ownership.OfAnotherStack:
		return t.object.op.Stack().HeldElsewhere(what, t.live.Tags).Error() + ". Otherwise choose another name"
	case t.standing == ownership.Unmarked:
		return what + " already exists, and this resource did not make it. Choose another name, import it, or delete it"
	case t.standing == ownership.Predecessor:
		return what + " is this resource's already, and cannot be replaced under the same name. Leave it out of --replace. " +
			"If it has left the state, import or adopt it"
	case t.live.Tags[ownership.PendingMark] != "":
		return "an interrupted run of this stack made " + what + " under another name, or from other inputs. " +
			"Deploy that program once more, or delete it"
	}
	return renamed(t.object.op.Component(), t.object.op.URN.Name(), what, t.live.Tags).Error()
}

// renamed shows the alias that keeps an object. For a child, it belongs on the component.
func renamed(component, name, what string, tags ownership.Tags) error {
	former := ownership.HolderOf(tags).Resource.Name
	if suffix := strings.TrimPrefix(name, component); component != "" && (former == "" || strings.HasSuffix(former, suffix)) {
		name, former = component, strings.TrimSuffix(former, suffix)
	} else if component != "" {
		return fmt.Errorf("%s is held by %s of this stack, and no alias can move it into %s. Remove it there in one "+
			"`pulumi up`, and add it here in the next", what, former, component)
	}
	alias := fmt.Sprintf("{ name: %q }", cmp.Or(former, "<its old name>"))
	if former == name {
		alias = "{ parent: <its old parent> }"
	}
	return fmt.Errorf("%s is held by another resource of this stack. If that has been renamed to %s, give it the resource "+
		"option `aliases: [%s]`. Otherwise choose another name", what, name, alias)
}

// heldByStack reports whether an error says that the name is taken by the stack's own object.
func heldByStack(err error) bool {
	t, ok := errors.AsType[taken](err)
	return ok && (t.standing == ownership.Predecessor || t.standing == ownership.OfAnotherResource)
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
	if holder.StackID != "" && !slices.Contains([]string{"", o.op.Stack().Name}, live[ownership.StackMark]) {
		set[ownership.StackMark] = o.op.Stack().Name
	}
	return set, append(remove, present(live, ownership.PendingMark)...)
}

// read describes the object, and learns from its marks if they are this resource's.
func (o object) read(ctx context.Context) (awsapi.Condition, error) {
	live, err := o.describe(ctx)
	if claim := ownership.HolderOf(live.Tags).Claim; claim != "" && claim == o.record.Claim {
		o.op.Recognize(live.Tags)
	}
	return live, err
}

// current reads the object, and counts it as gone if another entry of state has claimed it since.
func (o object) current(ctx context.Context) (awsapi.Condition, error) {
	live, err := o.read(ctx)
	if err == nil && superseded(o.op, o.record.Claim, live.Ref, ownership.HolderOf(live.Tags).Claim) {
		return live, fmt.Errorf("%s belongs to a newer resource: %w", o.what, awsapi.ErrGone)
	}
	return live, err
}

// lost reports whether the object must be made again.
func (o object) lost(ctx context.Context) (bool, error) {
	live, err := awsapi.Confirmed(ctx, o.read)
	broken := live.Stillborn() || live.Going() || live.Tags[ownership.DismantledMark] != ""
	return awsapi.Gone(err) || broken || o.passedOn(live), awsapi.IgnoreGone(err)
}

// passedOn reports whether a replacement that was killed had taken the object over. It must then be claimed again.
func (o object) passedOn(live awsapi.Condition) bool {
	standing := claimant(o.op, o.record.Claim).Judge(live.Tags)
	return !o.alwaysNew && o.record.Claim != "" && (standing == ownership.Interrupted || standing == ownership.Unfit)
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

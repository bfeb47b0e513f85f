package owned

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// OwnedByNewerResource reports whether another entry of state has claimed an object. A claim that this run has made
// outweighs the one in the tag, which AWS may not show yet.
func OwnedByNewerResource(claimsOfRun *runstate.Map[string, string], key, claim, tagged string) bool {
	if newest, known := claimsOfRun.Lookup(key); known {
		return newest != claim
	}
	return tagged != "" && tagged != claim
}

// ResourceOf is the operation's resource, as claim tags name it.
func ResourceOf(op *lifecycle.Op) ownership.Resource {
	return ownership.ResourceOf(string(op.URN.QualifiedType()), op.URN.Name())
}

// CreatingStack is the stack as a Create knows it.
func CreatingStack(op *lifecycle.Op) ownership.Stack {
	stack := op.Stack()
	stack.MatchByName = op.ReplacedOnRequest()
	return stack
}

// Claimant is the operation's resource as it meets an existing object. madeFrom are the inputs that an object of an
// interrupted run must have been made from to be reclaimed.
func Claimant(op *lifecycle.Op, claim string, madeFrom ...string) ownership.Claimant {
	return ownership.Claimant{
		Stack:           CreatingStack(op),
		Resource:        ResourceOf(op),
		Claim:           claim,
		PendingTagValue: ownership.PendingTagValue(string(op.URN), madeFrom...),
		Replacing:       op.ReplacedOnRequest(),
	}
}

func (o Object) claimTagValue() string {
	return ownership.Holder{Claim: o.State.Claim, StackID: o.Op.Stack().ID, Resource: ResourceOf(o.Op)}.String()
}

// CreateOrReclaim creates the object with the user's tags and the provider's. It reclaims what a killed run of this
// very resource made, and a replacement that cannot have another name takes over the object of the resource that it
// replaces.
func (o Object) CreateOrReclaim(
	ctx context.Context, tags map[string]string, create createCall, madeFrom ...string,
) error {
	if o.AdoptExisting {
		if found, err := o.AdoptForeign(ctx); found || err != nil {
			return err
		}
	}
	claimant := Claimant(o.Op, o.State.Claim, madeFrom...)
	allTags := o.providerTagsForCreate(claimant)
	maps.Copy(allTags, tags)
	var unseenSince time.Time
	err := awsapi.RetryWhileBusy(ctx, "create "+o.What, func(ctx context.Context) error {
		// A call in flight is finished even after Ctrl-C, or nobody would know whether AWS took it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err := create(ctx, allTags)
		if !awsapi.AlreadyExists(err) {
			return err
		}
		if reclaimErr := o.reclaimOnNameConflict(ctx, claimant); !awsapi.Gone(reclaimErr) {
			unseenSince = time.Time{}
			return reclaimErr
		}
		// Either reads lag, or what exists is not the object but something that it needs for itself.
		if unseenSince = cmp.Or(unseenSince, time.Now()); time.Since(unseenSince) > 2*awsapi.VisibilityLimit {
			return err
		}
		return wait.NotYet("%v", err)
	})
	if err != nil && !o.madeByThisRun(ctx) {
		return err
	}
	o.Op.SetID(o.ID)
	o.Op.AfterStateSaved(o.tagRemover(ownership.PendingTag))
	return nil
}

func (o Object) providerTagsForCreate(claimant ownership.Claimant) ownership.Tags {
	tags := ownership.Tags{
		ownership.StackTag:   claimant.Stack.Name,
		ownership.ClaimTag:   o.claimTagValue(),
		ownership.PendingTag: claimant.PendingTagValue,
	}
	maps.Copy(tags, o.ExtraProviderTags)
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" })
	return tags
}

// createCall asks AWS once to create an object with these tags.
type createCall = func(context.Context, map[string]string) error

// WriteClaimTag moves the object to this entry of state, so that the Delete of an earlier one leaves it alone.
func (o Object) WriteClaimTag(
	ctx context.Context, live awsapi.ObjectStatus, set ownership.Tags, remove ...string,
) error {
	o.Op.Run.Claims.Set(live.TaggingID, o.State.Claim)
	set[ownership.ClaimTag] = o.claimTagValue()
	return o.Tag(ctx, live.TaggingID, set, ExistingTagKeys(live.Tags, remove...))
}

// ClaimOfFailedObject is that of the stack's failed object of this name, which must go before its successor can come.
func (o Object) ClaimOfFailedObject(ctx context.Context) string {
	live, err := o.Describe(ctx)
	if err == nil && (live.CreateFailed() || live.Status == "DELETE_FAILED") && o.Op.Stack().Owns(live.Tags) {
		return ownership.HolderOf(live.Tags).Claim
	}
	return ""
}

// madeByThisRun catches a create that AWS took although its answer was lost.
func (o Object) madeByThisRun(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	live, err := o.Describe(ctx)
	return err == nil && ownership.HolderOf(live.Tags).Claim == o.State.Claim
}

func (o Object) reclaimOnNameConflict(ctx context.Context, claimant ownership.Claimant) error {
	live, err := o.Describe(ctx)
	if err == nil && live.Status == awsapi.Deleting {
		return wait.NotYet("the name is still taken")
	} else if err != nil {
		return err
	}
	switch relation := claimant.Classify(live.Tags); {
	case relation == ownership.Claimed:
		return nil
	case relation == ownership.InterruptedSameInputs:
		report.Info(ctx, "reclaiming %s, which an interrupted run made", o.What)
	case relation == ownership.Predecessor && !o.NeverReusePredecessor:
		report.Info(ctx, "%s cannot exist twice, so it stays and passes to this resource", o.What)
	default:
		return NameTakenError{o, relation, live}
	}
	pending := ownership.Tags{ownership.PendingTag: claimant.PendingTagValue}
	return o.WriteClaimTag(ctx, live, pending, ownership.DeleteStartedTag)
}

// Read describes the object, and learns from its tags if they are this resource's.
func (o Object) Read(ctx context.Context) (awsapi.ObjectStatus, error) {
	live, err := o.Describe(ctx)
	if claim := ownership.HolderOf(live.Tags).Claim; claim != "" && claim == o.State.Claim {
		o.Op.AddFormatOneStackID(live.Tags)
		o.noteIfBeingAdopted(live.TaggingID, live.Tags)
	}
	if err == nil && o.State.AdoptedObject != "" {
		o.Op.Run.Adopted.Set(o.ID, true)
		if o.tagsToPutBack(live) != nil {
			o.Op.NoteLostClaim()
		}
	}
	return live, err
}

// ReadIfStillOwned is for a Delete. It counts the object as gone if another entry of state has claimed it since, and
// lets go of one whose adoption is unfinished, or that was adopted and has lost the claim.
func (o Object) ReadIfStillOwned(ctx context.Context) (awsapi.ObjectStatus, error) {
	live, err := o.Read(ctx)
	if err != nil {
		return live, err
	}
	if OwnedByNewerResource(&o.Op.Run.Claims, live.TaggingID, o.State.Claim, ownership.HolderOf(live.Tags).Claim) {
		return live, fmt.Errorf("%s belongs to a newer resource: %w", o.What, awsapi.ErrGone)
	}
	if o.WouldLetGo(live) {
		return live, o.letGo(ctx, live)
	}
	return live, nil
}

// NeedsRecreate reports whether the object must be made again.
func (o Object) NeedsRecreate(ctx context.Context) (bool, error) {
	live, err := awsapi.RetryNotFound(ctx, o.Read)
	broken := live.CreateFailed() || live.DeletionBegun() || live.Tags[ownership.DeleteStartedTag] != ""
	return awsapi.Gone(err) || broken || o.TakenByInterruptedReplacement(live), awsapi.IgnoreGone(err)
}

// TakenByInterruptedReplacement reports whether a replacement that was killed had taken the object over. It must then
// be claimed again.
func (o Object) TakenByInterruptedReplacement(live awsapi.ObjectStatus) bool {
	relation := Claimant(o.Op, o.State.Claim).Classify(live.Tags)
	return !o.NeverReusePredecessor && o.State.Claim != "" && IsInterrupted(relation)
}

// IsInterrupted reports whether a killed run of the resource made the object, from whatever inputs.
func IsInterrupted(relation ownership.Relation) bool {
	return relation == ownership.InterruptedSameInputs || relation == ownership.InterruptedOtherInputs
}

// Package resources holds the custom resources, one to a file.
package resources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// object is one thing in AWS. A resource says how to look at it and tag it; creating it exactly once, waiting for it
// and deleting it safely are the same for all.
type object struct {
	op     *lifecycle.Op
	record *lifecycle.Record
	// what names it in messages, and id in state.
	what, id string
	describe func(context.Context) (awsapi.Condition, error)
	tag      awsapi.TagFunc
	// adopts has acquire take over an object that another tool made.
	adopts bool
	// patience bounds each wait for the object to be ready, in a resumed run too. Empty means no bound but the operation's.
	patience string
	// explain adds what Kubernetes knows to a failed wait.
	explain func(context.Context) []string
}

const (
	propagationLimit = 2 * time.Minute
	// visibilityLimit is how long something that was just made may read as not found.
	visibilityLimit = time.Minute
	// A wait that is longer than usual asks Kubernetes why, every so often.
	usualWait, lookInterval = 3 * time.Minute, 30 * time.Second
)

var errNotOurs = errors.New("it already exists, and this resource did not make it. Choose another name, import it, or delete it")

// pendingMark names the resource, and so who may adopt the object after a kill.
func pendingMark(op *lifecycle.Op, scope ...string) string {
	return lifecycle.Digest(string(op.URN)) + "-" + lifecycle.Digest(scope...)
}

// acquire creates the object with the tags and our marks, or adopts what a killed run of this very resource made.
// Only an object made with the same scope is adopted.
func (o object) acquire(ctx context.Context, tags map[string]string, create func(context.Context, map[string]string) error, scope ...string) error {
	if o.adopts {
		if found, err := o.takeOver(ctx); found || err != nil {
			return err
		}
	}
	marks := map[string]string{
		awsapi.StackMark: o.op.Stack(), awsapi.ClaimMark: o.record.Claim, awsapi.PendingMark: pendingMark(o.op, scope...),
	}
	maps.Copy(marks, tags)
	err := persist(ctx, "create "+o.what, func(ctx context.Context) error {
		// A call in flight is finished even after Ctrl-C, or nobody would know whether AWS took it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err := create(ctx, marks)
		if awsapi.Exists(err) {
			return o.adopt(ctx, marks[awsapi.PendingMark])
		}
		return err
	})
	if err != nil && !o.madeByThisRun(ctx) {
		return err
	}
	o.op.Accept(o.id)
	o.op.OnceRecorded(o.settle)
	return nil
}

// takeOver makes an object that another tool made this resource's own. It reports false if there is none.
func (o object) takeOver(ctx context.Context) (bool, error) {
	live, err := awsapi.Confirmed(ctx, o.describe)
	if err != nil || live.Going() || live.Stillborn() {
		return false, awsapi.IgnoreGone(err)
	}
	if stack := live.Tags[awsapi.StackMark]; stack != "" && stack != o.op.Stack() {
		return false, fmt.Errorf("adopt: stack %s holds %s", stack, o.what)
	}
	newClaims.Store(live.Ref, o.record.Claim)
	if err := o.tag(ctx, live.Ref, map[string]string{awsapi.StackMark: o.op.Stack(), awsapi.ClaimMark: o.record.Claim}, nil); err != nil {
		return false, fmt.Errorf("adopt: tagging %s: %w", o.what, err)
	}
	o.op.Accept(o.id)
	return true, nil
}

// failedClaim is that of the stack's failed object of this name, which must go before its successor can come.
func (o object) failedClaim(ctx context.Context) string {
	if live, err := o.describe(ctx); err == nil && (live.Stillborn() || live.Status == "DELETE_FAILED") && live.Tags[awsapi.StackMark] == o.op.Stack() {
		return live.Tags[awsapi.ClaimMark]
	}
	return ""
}

// madeByThisRun catches a create that AWS took although its answer was lost.
func (o object) madeByThisRun(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	live, err := o.describe(ctx)
	return err == nil && live.Tags[awsapi.ClaimMark] == o.record.Claim
}

func (o object) adopt(ctx context.Context, mark string) error {
	live, err := o.describe(ctx)
	switch {
	case awsapi.Gone(err), err == nil && live.Status == awsapi.Deleting:
		return wait.NotYet("the name is still taken")
	case err != nil:
		return err
	case live.Tags[awsapi.ClaimMark] == o.record.Claim:
		return nil
	case live.Tags[awsapi.PendingMark] != mark:
		return errNotOurs
	}
	report.Info(ctx, "adopting %s, which an interrupted run made", o.what)
	newClaims.Store(live.Ref, o.record.Claim)
	return o.tag(ctx, live.Ref, map[string]string{awsapi.ClaimMark: o.record.Claim}, slices.Collect(maps.Keys(among(live.Tags, dismantled))))
}

var dismantled = map[string]string{awsapi.DismantledMark: "true"}

// dismantle comes before a deletion that takes several calls. If that is interrupted, `up` finds the object lost,
// adopts it and puts its parts back.
func (o object) dismantle(ctx context.Context, live awsapi.Condition) error {
	marks := maps.Clone(dismantled)
	marks[awsapi.PendingMark] = pendingMark(o.op)
	return o.tag(ctx, live.Ref, marks, nil)
}

func (o object) settle(ctx context.Context) error {
	live, err := awsapi.Confirmed(ctx, o.describe)
	if err != nil {
		return err
	}
	return o.tag(ctx, live.Ref, nil, []string{awsapi.PendingMark})
}

// persist repeats a call while AWS is busy, and for a while if it does not see a new role yet.
func persist(ctx context.Context, action string, call func(context.Context) error) error {
	var doubted time.Time
	err := wait.For{What: "AWS to " + action}.Until(ctx, func(ctx context.Context) error {
		err := call(ctx)
		if awsapi.Propagating(err) {
			if doubted.IsZero() {
				doubted = time.Now()
			}
			if time.Since(doubted) > propagationLimit {
				return fmt.Errorf("%w. That is no longer IAM's usual delay: check that the role exists, and its trust policy", err)
			}
		} else if !awsapi.Busy(err) {
			return err
		}
		return wait.NotYet("%v", err)
	})
	if err != nil && !wait.TimedOut(err) {
		return fmt.Errorf("could not %s: %w", action, err)
	}
	return err
}

// await waits until judge accepts the object.
func (o object) await(ctx context.Context, judge func(string, awsapi.Condition) error) (live awsapi.Condition, err error) {
	seen, misses := time.Now(), 0
	nextLook, details := seen.Add(usualWait), ""
	patience, _ := time.ParseDuration(o.patience) // Check has seen to it.
	err = wait.For{What: o.what, Timeout: patience, Advice: "It stays in state: `pulumi up` resumes the wait"}.Until(ctx, func(ctx context.Context) error {
		current, err := o.describe(ctx)
		if awsapi.Gone(err) {
			if misses++; misses > 2*awsapi.GoneStreak && (live.Ref != "" || time.Since(seen) > visibilityLimit) {
				return fmt.Errorf("%s has disappeared. Run `pulumi up` to make it again", o.what)
			}
			return wait.NotYet("it is not visible yet")
		} else if err != nil {
			return err
		}
		live, seen, misses = current, time.Now(), 0
		err = judge(o.what, live)
		if wait.Transient(err) && o.explain != nil && time.Now().After(nextLook) {
			nextLook, details = time.Now().Add(lookInterval), o.details(ctx)
		}
		if wait.Transient(err) {
			return wait.NotYet("%v%s", err, details)
		}
		return err
	})
	if err != nil && o.explain != nil && !errors.Is(err, context.Canceled) && (details == "" || !wait.TimedOut(err)) {
		err = fmt.Errorf("%w%s", err, o.details(context.WithoutCancel(ctx)))
	}
	return live, err
}

func (o object) details(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if details := o.explain(ctx); len(details) > 0 {
		return ". Kubernetes says: " + strings.Join(details, "; ")
	}
	return ""
}

// Maturity keeps an object that has fallen sick from failing every edit of its tags. The barriers judge its health.
type Maturity struct {
	Proven bool `json:"proven" doc:"Whether it has been ACTIVE as it is now set up. Until then, every update waits for that."`
}

func (m *Maturity) note(live awsapi.Condition) { m.Proven = m.Proven || live.Status == awsapi.Active }

func (m *Maturity) mature(ctx context.Context, o object) error {
	if m.Proven {
		return nil
	}
	live, err := o.await(ctx, readiness.Active)
	m.note(live)
	return err
}

// idle accepts an object that has no operation under way, healthy or not: an update may be the cure.
func idle(what string, live awsapi.Condition) error {
	if live.Status == awsapi.Degraded || live.Status == "UPDATE_FAILED" {
		return nil
	}
	return readiness.Active(what, live)
}

// ready waits until the object takes updates, and brings its tags to want. Tags that were never in state are left alone.
func (o object) ready(ctx context.Context, old, want map[string]string) (ref string, err error) {
	live, err := o.await(ctx, idle)
	if err != nil {
		return live.Ref, err
	}
	set, remove := delta(live.Tags, want)
	remove = slices.DeleteFunc(remove, func(key string) bool { _, ours := old[key]; return !ours })
	if len(set)+len(remove) == 0 {
		return live.Ref, nil
	}
	return live.Ref, persist(ctx, "tag "+o.what, func(ctx context.Context) error { return o.tag(ctx, live.Ref, set, remove) })
}

// delta is what turns one map into another.
func delta(have, want map[string]string) (set map[string]string, remove []string) {
	set = maps.Clone(want)
	maps.DeleteFunc(set, func(key, value string) bool { live, ok := have[key]; return ok && live == value })
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if _, ok := want[key]; !ok {
			remove = append(remove, key)
		}
	}
	return set, remove
}

// current reads the object, and counts it as gone if another entry of state has claimed it since.
func (o object) current(ctx context.Context) (awsapi.Condition, error) {
	live, err := o.describe(ctx)
	if err == nil && superseded(o.record.Claim, live.Ref, live.Tags[awsapi.ClaimMark]) {
		return live, fmt.Errorf("%s belongs to a newer resource: %w", o.what, awsapi.ErrGone)
	}
	return live, err
}

// lost reports whether the object must be made again.
func (o object) lost(ctx context.Context) (bool, error) {
	live, err := awsapi.Confirmed(ctx, o.describe)
	return awsapi.Gone(err) || live.Stillborn() || live.Going() || live.Tags[awsapi.DismantledMark] != "", awsapi.IgnoreGone(err)
}

// observed takes the claim from an object that was just read, so that an imported one can be deleted later.
func observed(record *lifecycle.Record, tags map[string]string) map[string]string {
	if record.Claim == "" {
		record.Claim = tags[awsapi.ClaimMark]
	}
	return awsapi.UserTags(tags)
}

// refresh reads the object's tags into state, and returns its Ref.
func (o object) refresh(ctx context.Context, tags *map[string]string) (string, error) {
	live, err := o.describe(ctx)
	if err == nil {
		*tags = observedIn(o.record, live.Tags, *tags, o.adopts)
	}
	return live.Ref, err
}

// observedIn is observed for an object that may have been adopted: its maker's tags are no drift.
func observedIn(record *lifecycle.Record, live, known map[string]string, adopted bool) map[string]string {
	if adopted {
		return among(observed(record, live), known)
	}
	return observed(record, live)
}

// among keeps the entries whose keys are known, for an object on which others set entries too.
func among(live, known map[string]string) map[string]string {
	live = maps.Clone(live)
	maps.DeleteFunc(live, func(key, _ string) bool { _, ours := known[key]; return !ours })
	return live
}

func sameSet[T ~string](a, b []T) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

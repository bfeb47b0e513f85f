package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const (
	// PropagationLimit is how long AWS may take to see a new role. Assumed: AWS states the delay, but no bound.
	// https://docs.aws.amazon.com/IAM/latest/UserGuide/troubleshoot.html#troubleshoot_general_eventual-consistency
	PropagationLimit = 2 * time.Minute
	// VisibilityLimit is how long a read may miss what was just written. Assumed, likewise.
	VisibilityLimit = time.Minute
)

// lagOf is for a failure that heals soon or never. It says how long that may take, and what to do if it does not.
func lagOf(err error) (limit time.Duration, advice string) {
	switch {
	case IAMPropagating(err):
		return PropagationLimit, "That is no longer IAM's usual delay: check that the role exists, and its trust policy"
	case EC2Propagating(err):
		return VisibilityLimit, "That is no longer EC2's usual delay: check the id, and its account and region"
	case errors.Is(err, errClusterStatusLags):
		return VisibilityLimit, "Run the command again once the cluster is ACTIVE"
	}
	return 0, ""
}

// RetryWhileBusy repeats a call while AWS is busy, and for a while if it does not see something new yet.
func RetryWhileBusy(ctx context.Context, action string, call func(context.Context) error) error {
	laggingSince := map[string]time.Time{} // By advice, since one lag may follow another.
	err := wait.For{What: "AWS to " + action}.Until(ctx, func(ctx context.Context) error {
		err := call(ctx)
		switch limit, advice := lagOf(err); {
		case errors.Is(err, errClusterBusy): // Its status may lag before the update, and again after it.
			clear(laggingSince)
		case limit > 0:
			laggingSince[advice] = cmp.Or(laggingSince[advice], time.Now())
			if time.Since(laggingSince[advice]) > limit {
				return fmt.Errorf("%w. %s", err, advice)
			}
		case !Busy(err):
			return err
		}
		return wait.NotYet("%v", err)
	})
	if err != nil && !wait.TimedOut(err) {
		return fmt.Errorf("could not %s: %w", action, err)
	}
	return err
}

// NotFoundReadsRequired is how many reads in a row must find nothing: a single "not found" may be stale.
// https://docs.aws.amazon.com/ec2/latest/devguide/eventual-consistency.html
const NotFoundReadsRequired = 3

// RetryNotFound reads an object, and reports it gone only once several reads agree.
func RetryNotFound[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	var found T
	var answer error
	agreeing := wait.For{What: "AWS to answer", Timeout: 5 * time.Minute, Streak: NotFoundReadsRequired}
	err := agreeing.Until(ctx, func(ctx context.Context) error {
		if found, answer = read(ctx); answer == nil {
			return errFound
		}
		return IgnoreGone(answer)
	})
	if err != nil && answer != nil {
		return found, err
	}
	return found, answer
}

// errFound ends the wait for reads that find nothing.
var errFound = errors.New("it exists")

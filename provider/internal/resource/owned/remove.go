package owned

import (
	"context"
	"errors"
	"fmt"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// DeleteCall asks AWS once to delete an object.
type DeleteCall = func(context.Context, awsapi.ObjectStatus) error

// Remove deletes the object and waits until it is gone. It asks again after DELETE_FAILED, a few times.
func (o Object) Remove(ctx context.Context, call DeleteCall) error {
	return o.runDeleteLoop(ctx, call, func(ctx context.Context) error {
		if o.Operations == (awsapi.Operations{}) { // It may have gone with the call.
			if _, err := o.Describe(ctx); awsapi.Gone(err) {
				return nil
			}
		}
		return o.Operations.Delete.NotYet("AWS has been asked")
	})
}

// StartRemoval returns once AWS has accepted the deletion. It is for a cluster that is being torn down, whose own
// deletion waits for what is left.
// Assumed: AWS finishes a deletion that it has accepted without another call.
func (o Object) StartRemoval(ctx context.Context, call DeleteCall) error {
	accepted := func(context.Context) error { return errAccepted }
	if err := o.runDeleteLoop(ctx, call, accepted); !errors.Is(err, errAccepted) {
		return err
	}
	return nil
}

var errAccepted = errors.New("AWS has accepted the deletion")

// runDeleteLoop polls until the object is gone. A poll in which AWS accepts the deletion ends with onAccepted.
func (o Object) runDeleteLoop(ctx context.Context, call DeleteCall, onAccepted func(context.Context) error) error {
	const retries = 3
	failures, begun := 0, false
	gone := wait.For{
		What:   o.What + " to be deleted",
		Streak: awsapi.NotFoundReadsRequired,
		// The pauses give a new object time to show. One that has been seen going needs none.
		SkipStreakPause: func() bool { return begun },
		Advice:          "Mend the cause and run the command again",
		IfStopped: "AWS will still finish a deletion that it has accepted. The same command again waits for that, " +
			"and then does the rest",
	}
	return gone.Until(ctx, func(ctx context.Context) error {
		live, err := o.ReadIfStillOwned(ctx)
		if err != nil {
			return awsapi.IgnoreGone(err)
		}
		if live.Status == "DELETE_FAILED" {
			failures++
			if failures > retries {
				return fmt.Errorf("%s is %s. Mend the cause and run the command again", o.What, live)
			}
		}
		if live.Status == awsapi.Deleting {
			begun = true
			return o.Operations.Delete.NotYet("it is %s", live)
		}
		switch err := call(ctx, live); {
		case awsapi.Gone(err): // Perhaps only to a replica that lags, so the reads that confirm it keep their pauses.
			return onAccepted(ctx)
		case awsapi.Busy(err):
			return wait.NotYet("%v", err)
		case err != nil:
			return fmt.Errorf("deleting %s: %w", o.What, err)
		}
		begun = true
		return onAccepted(ctx)
	})
}

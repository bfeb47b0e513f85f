package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const nextUp = "The next `pulumi up` waits for that, and then does the rest"

// RunEKSUpdate starts an EKS update once no other is running, AWS's own included, and waits for its outcome. The
// object's status cannot tell: it lags, and is ACTIVE again after a failure too.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_UpdateClusterConfig.html
func (s *Session) RunEKSUpdate(
	ctx context.Context, action string, where eks.DescribeUpdateInput,
	start func(context.Context) (*types.Update, error),
) error {
	err := RetryWhileBusy(ctx, action, func(ctx context.Context) error {
		started, err := start(ctx)
		if err == nil {
			where.UpdateId = started.Id
		}
		return err
	})
	switch {
	case IsNoOpUpdate(err):
		return nil
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("%w. AWS will still finish an update that it has accepted. %s", err, nextUp)
	case err != nil:
		return err
	}
	finished := wait.For{
		What:      "AWS to " + action,
		Advice:    "AWS carries on: `pulumi up` resumes the wait",
		IfStopped: "AWS will still " + action + ". " + nextUp,
	}
	return finished.Until(ctx, func(ctx context.Context) error {
		out, err := s.EKS.DescribeUpdate(ctx, &where)
		if Gone(err) {
			return wait.NotYet("update %s is not visible", *where.UpdateId)
		} else if err != nil {
			return err
		}
		if err = updateStatusError(action, out.Update); wait.Transient(err) {
			return wait.Operation{Cluster: OrZero(where.Name)}.NotYet("%v", err)
		}
		return err
	})
}

func updateStatusError(action string, update *types.Update) error {
	switch update.Status {
	case types.UpdateStatusSuccessful:
		return nil
	case types.UpdateStatusInProgress:
		return wait.NotYet("update %s is in progress", *update.Id)
	}
	var causes []string
	for _, cause := range update.Errors {
		causes = append(causes, FormatHealthIssue(cause.ErrorCode, cause.ErrorMessage, cause.ResourceIds))
	}
	reason := cmp.Or(strings.Join(causes, "; "), OrZero(OrZero(update.Cancellation).Reason), "AWS gives no reason")
	return fmt.Errorf("could not %s: update %s is %s: %s", action, *update.Id, update.Status, reason)
}

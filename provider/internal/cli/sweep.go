package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

func sweepCommand(o *options) *cobra.Command {
	command := &cobra.Command{
		Use:   "sweep --cluster NAME --vpc ID [--yes]",
		Short: "Delete what a cluster that is gone has left in its VPC",
		Long: "Deletes the load balancers, target groups, Karpenter's instances, ENIs and security groups that are\n" +
			"provably a cluster's, and only if that cluster is gone. Without --yes it only lists them.",
	}
	var flags sweepFlags
	flags.declare(command, "the cluster's VPC (required)")
	yes := command.Flags().Bool("yes", false, "delete, and do not only list")
	return o.onCluster(command, func(ctx context.Context, session *awsapi.Session) error {
		if flags.vpc == "" {
			return errors.New("--vpc is required. `eksready leftovers --cluster " + o.cluster + "` finds it")
		}
		sweeper, err := flags.newSweep(session, o.cluster)
		if err != nil {
			return err
		}
		act, next := sweeper.PlanDeletion, "Nothing was deleted. To delete them, add --yes.\n"
		if *yes {
			act, next = sweeper.DeleteLeftovers, ""
		}
		left, err := act(ctx)
		if err == nil || len(left.Deleted)+len(left.Findings) > 0 {
			err = cmp.Or(err, o.printLeftovers(command.OutOrStdout(), sweeper, left, next))
		}
		if err == nil && slices.ContainsFunc(left.Findings, isUnswept) {
			return errFindings
		}
		return err
	})
}

// isUnswept is false for what is kept on purpose, and for data, which holds no VPC.
func isUnswept(f sweep.Finding) bool { return f.KeepReason == "" || !f.Exempt && f.VpcID != "" }

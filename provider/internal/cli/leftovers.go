package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

func leftoversCommand(o *options) *cobra.Command {
	command := &cobra.Command{
		Use:   "leftovers --cluster NAME [--vpc ID]",
		Short: "List what a sweep would find, with each proof",
		Long: "Lists what carries a cluster's tags, whether it lives or is gone, and what else is in the way of\n" +
			"deleting its VPC. It only reads.",
	}
	var flags sweepFlags
	flags.declare(command, "the cluster's VPC (default: a living cluster's, or else every VPC of the region)")
	return o.onCluster(command, func(ctx context.Context, session *awsapi.Session) error {
		sweeper, err := flags.newSweep(session, o.cluster)
		if err != nil {
			return err
		}
		left, err := sweeper.FindLeftovers(ctx)
		if err != nil {
			return err
		}
		if err := o.printLeftovers(command.OutOrStdout(), sweeper, left, sweepCommands(sweeper, left)); err != nil {
			return err
		}
		if slices.ContainsFunc(left.Findings, func(f sweep.Finding) bool { return !f.Exempt }) {
			return errFindings
		}
		return nil
	})
}

// sweepCommands leaves out --yes, since they lack the settings that this command was given.
func sweepCommands(sweeper *sweep.Sweep, left sweep.Leftovers) string {
	vpcIDs := sweep.VpcsOf(left.Findings)
	if len(vpcIDs) == 0 {
		vpcIDs = []string{cmp.Or(sweeper.VpcID, "ID")}
	}
	text := "Next, run:\n"
	for _, id := range vpcIDs {
		text += fmt.Sprintf("  %s sweep --region %s --cluster %s --vpc %s\n",
			Name, sweeper.AWS.Region, sweeper.Cluster, id)
	}
	return text
}

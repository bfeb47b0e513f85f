package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func doctorCommand(o *options) *cobra.Command {
	command := &cobra.Command{Use: "doctor --cluster NAME"}
	return o.onCluster(command, func(context.Context, *awsapi.Session) error { return errors.ErrUnsupported })
}

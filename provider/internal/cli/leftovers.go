package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func leftoversCommand(o *options) *cobra.Command {
	command := &cobra.Command{Use: "leftovers --cluster NAME"}
	return o.onCluster(command, func(context.Context, *awsapi.Session) error { return errors.ErrUnsupported })
}

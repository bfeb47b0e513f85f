package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// options are the flags that the commands share.
type options struct {
	settings spec.Settings
	cluster  string
	json     bool
}

func (o *options) declare(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&o.settings.Region, "region", "", "the AWS region (default: that of the environment or profile)")
	flags.StringVar(&o.settings.Profile, "profile", "", "the AWS profile to use")
	flags.BoolVar(&o.json, "json", false, "print JSON")
}

// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateCluster.html
var clusterName = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]{0,99}$`)

// onCluster gives a command the flag --cluster, and has it run with a session.
func (o *options) onCluster(command *cobra.Command, run func(context.Context, *awsapi.Session) error) *cobra.Command {
	command.Flags().StringVar(&o.cluster, "cluster", "", "the cluster's name (required)")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		if o.cluster == "" {
			return errors.New("--cluster is required")
		}
		if !clusterName.MatchString(o.cluster) {
			return fmt.Errorf("--cluster: %q is not a cluster's name, which has only letters, digits, - and _",
				o.cluster)
		}
		session, err := awsapi.ConnectFrom(command.Context(), o.settings, awsapi.FromFlags)
		if errors.Is(err, awsapi.ErrNoRegion) {
			return errors.New("no AWS region is set. Give --region, or set AWS_REGION")
		} else if err != nil {
			return err
		}
		return run(command.Context(), session)
	}
	return command
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

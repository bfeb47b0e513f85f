package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Kubeconfigs hold this command, so its flags, which take one dash or two, and its exit status are public.
const (
	tokenName      = "token"
	exitTokenError = 1
)

func tokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:                tokenName + " --cluster-name NAME",
		Short:              "Print a credential for a cluster, as a kubeconfig's exec plugin",
		Long:               "Prints a credential for a cluster. `token -h` lists its flags.",
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			return printToken(command.Context(), args, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
}

func printToken(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var cluster, id string
	var settings spec.Settings
	flags := flag.NewFlagSet(tokenName, flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&cluster, "cluster-name", "", "the cluster's name (required)")
	flags.StringVar(&id, "cluster-id", "", "in place of the name, the id of a local cluster on an Outpost with EBS")
	flags.StringVar(&settings.Region, "region", "", "the cluster's region")
	flags.StringVar(&settings.Profile, "profile", "", "the AWS profile to use")
	flags.StringVar(&settings.AssumeRole.RoleArn, "role-arn", "", "a role to assume")
	flags.StringVar(&settings.AssumeRole.SessionName, "session-name", "", "the name of the role's session")
	flags.StringVar(&settings.AssumeRole.ExternalID, "external-id", "", "the role's external id")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if cluster != "" && id != "" {
		return errors.New("give --cluster-name or --cluster-id, not both")
	}
	if cluster = cmp.Or(cluster, id); cluster == "" {
		return errors.New("--cluster-name is required")
	}
	session, err := awsapi.Connect(ctx, settings)
	if err != nil {
		return err
	}
	token, err := session.Token(ctx, cluster)
	if err != nil {
		return err
	}
	var asked struct{ APIVersion string }
	_ = json.Unmarshal([]byte(os.Getenv("KUBERNETES_EXEC_INFO")), &asked) // It is unset when a person runs the command.
	expires := token.Expires.UTC().Format(time.RFC3339)
	return json.NewEncoder(stdout).Encode(map[string]any{
		"apiVersion": cmp.Or(asked.APIVersion, kube.ExecAPIVersion),
		"kind":       "ExecCredential",
		"status":     map[string]string{"token": token.Value, "expirationTimestamp": expires},
	})
}

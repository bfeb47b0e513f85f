package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/importer"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

const languageChoices = "typescript, python, go or yaml"

// importedProgram is what import prints with --json.
type importedProgram struct {
	Cluster  string   `json:"cluster"`
	Language string   `json:"language"`
	Program  string   `json:"program"`
	Warnings []string `json:"warnings"`
}

func importCommand(o *options) *cobra.Command {
	var language string
	command := &cobra.Command{
		Use:   "import --cluster NAME --language typescript|python|go|yaml",
		Short: "Print the Pulumi program that adopts a cluster as it is",
		Long: "Prints the Pulumi program that adopts a cluster as it is, and changes nothing.\n" +
			"What the program cannot say is in its comments. It ends with the commands that make\n" +
			"Terraform, pulumi-eks or CloudFormation forget the cluster.",
		Example: "  " + Name + " import --cluster prod --language typescript > index.ts",
		PreRunE: func(*cobra.Command, []string) error {
			if language == "" {
				return fmt.Errorf("--language is required: %s", languageChoices)
			} else if !slices.Contains(importer.Languages(), importer.Language(language)) {
				return fmt.Errorf("--language: %q is not %s", language, languageChoices)
			}
			return nil
		},
	}
	command.Flags().StringVar(&language, "language", "", languageChoices+" (required)")
	return o.onCluster(command, func(ctx context.Context, session *awsapi.Session) error {
		live, err := importer.Observe(ctx, session, o.cluster)
		if err != nil {
			return err
		}
		program := importer.Adopt(live)
		program.PluginVersion = command.Root().Version
		text, err := program.Print(importer.Language(language))
		if err != nil {
			return err
		}
		for _, warning := range program.Warnings {
			report.Warn(ctx, "%s", warning)
		}
		if o.json {
			warnings := append([]string{}, program.Warnings...)
			return printJSON(command.OutOrStdout(), importedProgram{o.cluster, language, text, warnings})
		}
		_, err = io.WriteString(command.OutOrStdout(), text)
		return err
	})
}

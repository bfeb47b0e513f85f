// Package cli is the command eksready. It parses flags and prints, and needs no Pulumi engine.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Name is the command's name, whatever its file is called.
const Name = "eksready"

const (
	exitFine     = 0
	exitFindings = 1
	exitError    = 2
)

// errFindings ends a command that has printed findings.
var errFindings = errors.New("there are findings")

// Run runs a command line, less the program's name, and returns its exit status.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	root := newRoot(version)
	root.SetArgs(append([]string{}, args...)) // Cobra takes nil to mean os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(withProgress(ctx, stderr))
	switch {
	case err == nil:
		return exitFine
	case errors.Is(err, errFindings):
		return exitFindings
	}
	fmt.Fprintln(stderr, "error:", err)
	if command.Name() == tokenName {
		return exitTokenError
	}
	return exitError
}

func newRoot(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   Name,
		Short: "Examine, import and clean up after any EKS cluster",
		Long: "eksready works on any EKS cluster, whoever made it, with AWS's usual credentials.\n" +
			"It exits with 0 if all is fine, 1 if it has findings, and 2 on an error.",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w. See `%s --help`", err, command.CommandPath())
	})
	var shared options
	shared.declare(root)
	root.AddCommand(
		doctorCommand(&shared),
		leftoversCommand(&shared),
		sweepCommand(&shared),
		importCommand(&shared),
		tokenCommand(),
	)
	return root
}

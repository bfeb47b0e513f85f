package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/doctor"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

func doctorCommand(o *options) *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor --cluster NAME",
		Short: "Say what is wrong with a cluster, and how to mend it",
		Long: "Says why nodes do not join, an add-on is unhealthy or a namespace is stuck, what blocks the next\n" +
			"upgrade, and what a destroy would trip on. It only reads, and says what it could not see.\n" +
			"It exits with 1 if it has findings. Remarks do not count.",
	}
	var timeout time.Duration
	command.Flags().DurationVar(&timeout, "timeout", doctor.DefaultTimeout,
		"how long AWS gets to answer; the API server gets two fifths of it")
	return o.onCluster(command, func(ctx context.Context, session *awsapi.Session) error {
		if timeout < time.Second {
			return errors.New("--timeout must be at least 1s")
		}
		result, err := doctor.Examine(ctx, session, o.cluster, timeout)
		if err != nil {
			return err
		}
		if o.json {
			err = printJSON(command.OutOrStdout(), result)
		} else {
			err = printExamination(command.OutOrStdout(), result)
		}
		return cmp.Or(err, outcomeOf(result, timeout))
	})
}

// outcomeOf decides the exit status.
func outcomeOf(result doctor.Report, timeout time.Duration) error {
	switch {
	case len(result.Findings) > 0:
		return errFindings
	case result.TimedOut:
		return fmt.Errorf("AWS did not answer everything within %s, so the cluster may not be healthy. "+
			"Give a longer --timeout", timeout)
	}
	return nil
}

// printExamination gives each entry rows of its own, since a cause and its fix do not fit side by side.
func printExamination(out io.Writer, result doctor.Report) error {
	table := bufio.NewWriter(out)
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(table, "  %-8s %s\n", label, oneLine(text))
		}
	}
	findings := func(title string, list []doctor.Finding) {
		for i, f := range list {
			if i == 0 {
				fmt.Fprintf(table, "\n%s\n", title)
			}
			fmt.Fprintf(table, "\n%s: %s [%s]\n", f.Area, oneLine(f.Object), f.Check)
			row("cause", f.Cause)
			row("affects", report.JoinFew(f.Affects))
			row("fix", f.Fix)
		}
	}
	fmt.Fprintf(table, "Cluster %s in %s, Kubernetes %s\n", result.Cluster, result.Region, result.Version)
	findings("FINDINGS", result.Findings)
	findings("REMARKS", result.Remarks)
	for i, unseen := range result.Unseen {
		if i == 0 {
			fmt.Fprint(table, "\nCOULD NOT SEE\n")
		}
		fmt.Fprintf(table, "\n%s\n", oneLine(strings.Join(unseen.What, ", ")))
		row("why", unseen.Reason)
		row("needs", unseen.Needs)
	}
	fmt.Fprintf(table, "\n%s\n", verdictOn(result))
	return table.Flush()
}

func verdictOn(result doctor.Report) string {
	text := fmt.Sprint(len(result.Findings), " findings")
	switch len(result.Findings) {
	case 0:
		text = "No findings"
	case 1:
		text = "1 finding"
	}
	if len(result.Unseen) > 0 {
		text += " in what could be seen"
	}
	return text + "."
}

// oneLine keeps what others wrote into the cluster from breaking the table, or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}

package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// Kept are the findings that stay.
func (s Survey) Kept() []Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), Finding.toDelete)
}

// reportSummary says in one message what was kept, which may cost money or hold data, and then what was deleted.
// The sweep's row shows the first line of its last message.
func (s *Sweep) reportSummary(ctx context.Context, last Survey, deleted []Finding) {
	kept := last.Kept()
	var counts, lines []string
	if len(kept) > 0 {
		counts = append(counts, "kept "+countByType(kept))
	}
	if len(deleted) > 0 {
		counts = append(counts, "deleted "+countByType(deleted))
	}
	for _, f := range kept {
		lines = append(lines, fmt.Sprintf("kept %s: %s", f, f.KeepReason))
	}
	for _, f := range deleted {
		lines = append(lines, f.deletedLine())
	}
	lines = append(lines, s.revocations...)
	var parts []string
	if len(lines) > 0 {
		parts = append(parts, fmt.Sprintf("%s. Cluster %s had left these:\n  %s",
			cmp.Or(strings.Join(counts, "; "), "deleted nothing"), s.Cluster, strings.Join(lines, "\n  ")))
	}
	if len(last.Blockers) > 0 {
		parts = append(parts, fmt.Sprintf("%s also holds these, which the sweep leaves to their owners. "+
			"They matter only if the VPC is to be deleted: %s", s.VpcID, report.JoinFew(last.Blockers)))
	}
	say := report.Info
	if len(kept) > 0 {
		say = report.Warn
	}
	if len(parts) > 0 {
		say(ctx, "%s", strings.Join(parts, "\n"))
	}
}

// noteRevoked keeps a line from coming before the summary, if there will be one.
func (s *Sweep) noteRevoked(ctx context.Context, line string) {
	if !s.summarizes {
		report.Info(ctx, "%s", line)
		return
	}
	s.revocations = append(s.revocations, line)
	report.Status(ctx, "%s", line)
}

func (f Finding) deletedLine() string { return fmt.Sprintf("deleted %s (%s)", f, f.Proof) }

// logDeletion is for a caller that makes no summary.
func logDeletion(ctx context.Context, f Finding) { report.Info(ctx, "%s", f.deletedLine()) }

// countByType reads like "2 volumes, 1 snapshot".
func countByType(findings []Finding) string {
	var types []string
	counts := map[string]int{}
	for _, f := range findings {
		if counts[f.Type]++; counts[f.Type] == 1 {
			types = append(types, f.Type)
		}
	}
	for i, kind := range types {
		types[i] = report.Counted(counts[kind], kind)
	}
	return strings.Join(types, ", ")
}

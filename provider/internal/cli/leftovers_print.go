package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// leftoversReport is the JSON of leftovers and sweep. It has the names of getLeftovers.
type leftoversReport struct {
	Cluster       string     `json:"cluster"`
	Region        string     `json:"region"`
	ClusterExists bool       `json:"clusterExists"`
	Deleted       []leftover `json:"deleted"`
	Findings      []leftover `json:"findings"`
	Blockers      []string   `json:"blockers"`
}

type leftover struct {
	Type  string `json:"type"`
	ID    string `json:"id"`
	VpcID string `json:"vpcId,omitempty"`
	Proof string `json:"proof"`
	Kept  string `json:"kept,omitempty"`
}

func asLeftovers(findings []sweep.Finding) []leftover {
	all := []leftover{}
	for _, f := range findings {
		all = append(all, leftover{Type: f.Type, ID: f.ID, VpcID: f.VpcID, Proof: f.Proof, Kept: f.KeepReason})
	}
	return all
}

// printLeftovers says next if there is something that could be deleted.
func (o *options) printLeftovers(out io.Writer, sweeper *sweep.Sweep, left sweep.Leftovers, next string) error {
	if o.json {
		return printJSON(out, leftoversReport{
			Cluster: o.cluster, Region: sweeper.AWS.Region, ClusterExists: left.ClusterExists,
			Deleted: asLeftovers(left.Deleted), Findings: asLeftovers(left.Findings),
			Blockers: append([]string{}, left.Blockers...),
		})
	}
	var text strings.Builder
	writeLeftoversTable(&text, left)
	toDelete := slices.DeleteFunc(slices.Clone(left.Findings), func(f sweep.Finding) bool { return f.KeepReason != "" })
	fmt.Fprintf(&text, "Cluster %s in %s: ", o.cluster, cmp.Or(sweeper.VpcID, sweeper.AWS.Region))
	if len(left.Deleted) > 0 {
		fmt.Fprintf(&text, "%d deleted, ", len(left.Deleted))
	}
	fmt.Fprintf(&text, "%d to delete, %d kept.\n", len(toDelete), len(left.Findings)-len(toDelete))
	if left.ClusterExists {
		text.WriteString("The cluster exists, so these are in use, and a sweep would do nothing.\n")
	} else if len(toDelete) > 0 {
		text.WriteString(next)
	}
	if len(left.Blockers) > 0 {
		text.WriteString("\nNot provably the cluster's, so left alone, and in the way of deleting the VPC:\n")
		for _, blocker := range left.Blockers {
			fmt.Fprintf(&text, "  %s\n", blocker)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func writeLeftoversTable(text *strings.Builder, left sweep.Leftovers) {
	if len(left.Deleted)+len(left.Findings) == 0 {
		return
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TYPE\tID\tVPC\tPROOF\tSWEEP")
	row := func(f sweep.Finding, outcome string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", f.Type, f.ID, cmp.Or(f.VpcID, "-"), f.Proof, outcome)
	}
	for _, f := range left.Deleted {
		row(f, "deleted")
	}
	for _, f := range left.Findings {
		if f.KeepReason == "" {
			row(f, "to delete")
		} else {
			row(f, "kept: "+f.KeepReason)
		}
	}
	_ = table.Flush() // A strings.Builder takes every write.
	text.WriteString("\n")
}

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

	PersistentVolumeClaim string `json:"persistentVolumeClaim,omitempty"`
}

func asLeftovers(findings []sweep.Finding) []leftover {
	all := []leftover{}
	for _, f := range findings {
		all = append(all, leftover{
			Type: f.Type, ID: f.ID, VpcID: f.VpcID, Proof: f.Proof, Kept: f.KeepReason,
			PersistentVolumeClaim: f.PersistentVolumeClaim,
		})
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
	kept := left.Kept()
	toDelete := slices.DeleteFunc(slices.Clone(left.Findings), func(f sweep.Finding) bool { return f.KeepReason != "" })
	fmt.Fprintf(&text, "Cluster %s in %s: %d kept, ", o.cluster, cmp.Or(sweeper.VpcID, sweeper.AWS.Region), len(kept))
	if len(left.Deleted) > 0 {
		fmt.Fprintf(&text, "%d deleted, ", len(left.Deleted))
	}
	fmt.Fprintf(&text, "%d to delete.\n", len(toDelete))
	writeLeftoversTable(&text, kept, toDelete, left.Deleted)
	if left.ClusterExists {
		text.WriteString("\nThe cluster exists, so these are in use, and a sweep would do nothing.\n")
	} else if len(toDelete) > 0 && next != "" {
		text.WriteString("\n" + next)
	}
	if len(left.Blockers) > 0 {
		text.WriteString("\nAlso in the way of deleting the VPC. A sweep leaves these to their owners:\n")
		for _, blocker := range left.Blockers {
			fmt.Fprintf(&text, "  %s\n", blocker)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func writeLeftoversTable(text *strings.Builder, kept, toDelete, deleted []sweep.Finding) {
	if len(kept)+len(toDelete)+len(deleted) == 0 {
		return
	}
	text.WriteString("\n")
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TYPE\tID\tVPC\tPROOF\tSWEEP")
	row := func(f sweep.Finding, outcome string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", f.Type, f.Name(), cmp.Or(f.VpcID, "-"), f.Proof, outcome)
	}
	for _, f := range kept {
		row(f, "kept: "+f.KeepReason)
	}
	for _, f := range toDelete {
		row(f, "to delete")
	}
	for _, f := range deleted {
		row(f, "deleted")
	}
	_ = table.Flush() // A strings.Builder takes every write.
}

// Package teardown takes a cluster down. Its one principle: harm is done only by the Delete of the very thing that is
// going, or after AWS confirms that it is gone.
package teardown

import (
	"context"
	"fmt"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Finding is something in AWS that a cluster left.
type Finding struct {
	Type, ID string
	// Proof is the mark that makes it the cluster's.
	Proof string
	// Kept says why it stays, and is empty for what must go.
	Kept string
	// remove is nil for what AWS removes by itself, given time.
	remove func(context.Context) error
}

func (f Finding) String() string { return f.Type + " " + f.ID }

// Sweep looks for what one cluster left in one VPC.
type Sweep struct {
	AWS            *awsapi.Session
	Cluster, VpcID string
}

// Run deletes what the cluster left, until a pass finds nothing. The caller must know that the cluster is gone.
func (s Sweep) Run(ctx context.Context) error {
	return clearAway(ctx, "what cluster "+s.Cluster+" left to go", s.networkFindings)
}

// clearAway deletes findings in their order, and looks again until none is left. What is still in use waits for a later pass.
func clearAway(ctx context.Context, what string, find func(context.Context) ([]Finding, error)) error {
	logged := map[string]bool{}
	return wait.For{What: what, Advice: "Remove what still uses these, and run the command again"}.Until(ctx, func(ctx context.Context) error {
		findings, err := find(ctx)
		if err != nil {
			return err
		}
		var left []string
		for _, finding := range slices.DeleteFunc(findings, func(f Finding) bool { return f.Kept != "" }) {
			if finding.remove == nil {
				left = append(left, finding.String())
				continue
			}
			switch err := awsapi.IgnoreGone(finding.remove(ctx)); {
			case awsapi.Busy(err) || wait.Transient(err):
				left = append(left, fmt.Sprintf("%s (%v)", finding, err))
			case err != nil:
				return fmt.Errorf("deleting %s: %w", finding, err)
			case !logged[finding.String()]:
				logged[finding.String()] = true
				report.Info(ctx, "deleted %s (%s)", finding, finding.Proof)
				fallthrough
			default:
				left = append(left, finding.String())
			}
		}
		if len(left) > 0 {
			return wait.NotYet("%s", report.Few(left))
		}
		return nil
	})
}

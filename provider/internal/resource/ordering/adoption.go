package ordering

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// The last child of a component finishes its adoptions: a Cluster's guard, or a NodeGroup's barrier.

func (barrier) AdjustDiff(
	_ context.Context, op *lifecycle.Op, _ *barrierState, _ barrierArgs, diff *lifecycle.Diff,
) error {
	if op.ChildOf("NodeGroup") {
		forceUpdateForAdoptions(op, diff)
	}
	return nil
}

func forceUpdateForAdoptions(op *lifecycle.Op, diff *lifecycle.Diff) {
	if op.HasUnfinishedAdoptions() {
		diff.ForceUpdate(prop.Revision)
	}
}

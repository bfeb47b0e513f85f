package nodes

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/canary"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// recordTimeout bounds each of the waits for the API server before a canary rolls.
const recordTimeout = 2 * time.Minute

func isCanary(op *lifecycle.Op) bool { return op.Run.RollOrders.Get(op.URN.Name()).IsCanary }

// canaryRoll is a roll that has been recorded. The zero value is for a group that is no canary.
type canaryRoll struct{ canary.Canary }

// beginCanaryRoll records the workloads for the group's Canary, before anything moves.
func beginCanaryRoll(
	ctx context.Context, op *lifecycle.Op, in *incluster.ClusterRef, groups ...compute.Ref,
) (begun canaryRoll, err error) {
	place := op.Run.RollOrders.Get(op.URN.Name())
	if !place.IsCanary {
		return begun, nil
	} else if place.Evidence == spec.EvidenceAWS {
		warnOfUncheckedPods(ctx, place.Key)
		return begun, nil
	}
	checker := &readiness.Checker{AWS: op.AWS, Evidence: place.Evidence, Timeout: recordTimeout}
	if checker.Cluster, err = in.ReadCluster(ctx, op); err == nil {
		err = checker.AwaitAPI(ctx, 1, uncheckedPods(place.Key))
	}
	if err == nil && checker.Kube != nil {
		begun.Canary = canary.Canary{
			Cluster: in.ComputeAPI(op), Kube: checker.Kube, Key: place.Key, FormerKey: place.FormerKey,
		}
		recorded := wait.For{What: "the workloads to be recorded", Timeout: recordTimeout}
		err = recorded.Until(ctx, func(ctx context.Context) error { return begun.Begin(ctx, groups...) })
	}
	if err != nil {
		return begun, fmt.Errorf("canary %s was left as it is, since its pods could not be read: %w", place.Key, err)
	}
	return begun, nil
}

func warnOfUncheckedPods(ctx context.Context, key string) {
	report.Warn(ctx, "not checked, since readiness.evidence is `aws`: %s", uncheckedPods(key))
}

// rollAsCanary runs a roll, and prepares for its Canary if the group has one.
func rollAsCanary(
	ctx context.Context, op *lifecycle.Op, in *incluster.ClusterRef, group compute.Ref, run func() error,
) error {
	begun, err := beginCanaryRoll(ctx, op, in, group)
	if err != nil {
		return err
	}
	return begun.run(ctx, group, run)
}

func (r canaryRoll) run(ctx context.Context, group compute.Ref, run func() error) error {
	if r.Kube == nil {
		return run()
	}
	return r.Explain(ctx, group, run())
}

// beginAsCanary is for a new group that has its name. Its Canary then moves the pods of those that it replaces.
func (s succession) beginAsCanary(ctx context.Context, in *incluster.ClusterRef) error {
	if !isCanary(s.op) {
		return nil
	}
	groups, _, err := s.predecessors(ctx)
	if err == nil {
		_, err = beginCanaryRoll(ctx, s.op, in, append(groups, compute.Ref{Kind: s.kind, Name: s.name.Name})...)
	}
	return err
}

func (s *nodeGroupState) runRoll(
	ctx context.Context, op *lifecycle.Op, group roll.NodeGroup, live *types.Nodegroup, target roll.Target,
) error {
	return rollAsCanary(ctx, op, &s.ClusterRef, s.ref(), func() error {
		return s.deletingLeakedENIs(ctx, op, live, func() error { return group.Run(ctx, live, target) })
	})
}

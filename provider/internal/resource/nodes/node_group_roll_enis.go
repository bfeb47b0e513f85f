package nodes

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// deletingLeakedENIs runs a roll, and then deletes the ENIs that an adopted group's old instances have left. Its
// template may keep nodes out of the cluster's security group, by which alone the sweep would know an untagged ENI.
func (s *nodeGroupState) deletingLeakedENIs(
	ctx context.Context, op *lifecycle.Op, live *types.Nodegroup, roll func() error,
) error {
	if !s.keepsLiveValues() || live.LaunchTemplate == nil {
		return roll()
	}
	before, err := s.ComputeAPI(op).Instances(ctx, s.ref())
	rollErr := roll()
	if err == nil {
		err = s.deleteENIsOfEnded(ctx, op, before)
	}
	if err != nil && ctx.Err() == nil {
		report.Warn(ctx, "the old instances may have left ENIs: %v", err)
	}
	return rollErr
}

func (s *nodeGroupState) deleteENIsOfEnded(ctx context.Context, op *lifecycle.Op, before []string) error {
	now, err := s.ComputeAPI(op).Instances(ctx, s.ref())
	ended := slices.DeleteFunc(before, func(id string) bool { return slices.Contains(now, id) })
	if err != nil || len(ended) == 0 {
		return err
	}
	enis := sweep.NodeENIs{AWS: op.AWS, Group: s.ref(), Instances: ended}
	if enis.Cluster, err = s.ReadCluster(ctx, op); err != nil {
		return err
	}
	if enis.Settings, err = op.TeardownSettings(spec.ClusterTeardown{}); err != nil {
		return err
	}
	return enis.DeleteLeaked(ctx)
}

package nodes

import (
	"context"
	"errors"
	"fmt"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
)

func (selfManagedGroup) Delete(ctx context.Context, op *lifecycle.Op, s *selfManagedState) error {
	live, err := s.describe(ctx, op)
	if errors.Is(err, errNamesake) {
		return nil
	} else if awsapi.IgnoreGone(err) != nil {
		return err
	}
	if live.IsProtected() && !s.object(op).WouldLetGo(awsapi.ObjectStatus{Tags: live.TagMap()}) {
		return fmt.Errorf("%s was not removed, since its deletion protection is on. Lift that yourself", s.ref())
	}
	cluster, err := s.ReadCluster(ctx, op)
	if awsapi.Gone(err) { // EKS has left the instances running, with no pods to move.
		return s.object(op).Remove(ctx, func(ctx context.Context, _ awsapi.ObjectStatus) error {
			return s.ComputeAPI(op).Delete(ctx, s.ref())
		})
	} else if err != nil {
		return err
	}
	if err := s.deleter().removeGroup(ctx, op, cluster, s.orphans(op)); err != nil {
		return err
	}
	return s.access().release(ctx, op, cluster)
}

package ordering

import (
	"context"
	"fmt"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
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

// recordAdoptions is for the guard's Delete, which comes before those of the resources that know.
func (s *guardState) recordAdoptions(op *lifecycle.Op, want guardArgs) {
	s.ClusterAdopted = s.ClusterAdopted || op.Run.Adopted.Get(s.ClusterName)
	s.AdoptedCompute = slices.DeleteFunc(slices.Clone(want.Compute), func(name string) bool {
		return !slices.Contains(s.AdoptedCompute, name) && !op.Run.Adopted.Get(s.ClusterName+":"+name)
	})
}

// checkAdoptedComputeIsClaimed refuses to tear a cluster down around compute that its Delete would let go.
func (s *guardState) checkAdoptedComputeIsClaimed(ctx context.Context, op *lifecycle.Op) error {
	for _, name := range s.AdoptedCompute {
		kinds := []compute.Kind{compute.ManagedNodeGroup{}, compute.FargateProfile{}, compute.SelfManagedNodeGroup{}}
		for _, kind := range kinds {
			ref := compute.Ref{Kind: kind, Name: name}
			live, err := s.ComputeAPI(op).HealthReader(ref)(ctx)
			if awsapi.Gone(err) {
				continue
			} else if err != nil {
				return err
			}
			if ownership.HolderOf(live.Tags).Claim == "" && live.Status != awsapi.Deleting {
				return fmt.Errorf("the cluster was not torn down, since %s was adopted and no longer has the "+
					"provider's tags. If no other tool holds it, `pulumi up --refresh` puts the tags back", ref)
			}
			break
		}
	}
	return nil
}

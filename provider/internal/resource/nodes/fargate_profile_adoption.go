package nodes

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// profileToAdopt is nil where Create is to make a profile.
func (s *fargateProfileState) profileToAdopt(ctx context.Context, op *lifecycle.Op) (*types.FargateProfile, error) {
	var live *types.FargateProfile
	differences := func() (_ prop.Problems, err error) {
		if live, err = op.AWS.FargateProfile(ctx, s.ClusterName, s.Adopt.Name); err != nil {
			return nil, err
		}
		want := spec.ClusterFargateProfile{FargateSettings: s.FargateSettings}
		want.PodExecutionRoleArn = s.PodExecutionRoleArn
		return preflight.ProfileDifferences(want, live, op.Known), nil
	}
	if adopts, err := s.takesOver(ctx, op, s.ComputeAPI(op), compute.FargateProfile{}, differences); !adopts {
		return nil, err
	}
	return live, nil
}

// adopt is the Create of a profile that exists.
func (s *fargateProfileState) adopt(ctx context.Context, op *lifecycle.Op, live *types.FargateProfile) error {
	s.Name, s.Arn, s.SubnetIDs = *live.FargateProfileName, *live.FargateProfileArn, live.Subnets
	if err := claim(ctx, s.object(op)); err != nil {
		return err
	}
	s.noteKeptByProgram(op)
	_, err := s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, s.Tags)
	return err
}

func (fargateProfile) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	if !s.canPreviewAdoption(op) {
		return nil
	}
	live, err := s.profileToAdopt(ctx, op)
	if live != nil {
		op.PredictOutput(prop.Name, *live.FargateProfileName)
		op.NoteAdoption(s.ClusterName, impact.Adoption{Kind: impact.AdoptedProfile, Name: *live.FargateProfileName})
	}
	return err
}

// inheritSubnets gives the replacement of an adopted profile the old one's, unless the program names any.
func (s *fargateProfileState) inheritSubnets(ctx context.Context, op *lifecycle.Op) error {
	if !s.keepsLiveValues() || len(s.SubnetIDs) > 0 {
		return nil
	}
	if old, inState := op.ReplacedState().(*fargateProfileState); inState && old.ClusterName == s.ClusterName {
		s.SubnetIDs = old.SubnetIDs
		return nil
	}
	profiles, err := op.AWS.FargateProfiles(ctx, s.ClusterName)
	for _, live := range profiles {
		if isPredecessorProfile(op, live) {
			s.SubnetIDs = live.Subnets
		}
	}
	return err
}

// adjustAdoptionDiff passes over another spelling of the role, such as one without its path.
func (s *fargateProfileState) adjustAdoptionDiff(
	ctx context.Context, op *lifecycle.Op, want fargateProfileArgs, diff *lifecycle.Diff,
) error {
	sameRole := spec.PrincipalKey(want.PodExecutionRoleArn) == spec.PrincipalKey(s.PodExecutionRoleArn)
	if want.keepsLiveValues() && sameRole {
		diff.Ignore(prop.PodExecutionRoleArn)
	}
	return s.adjustDiff(ctx, op, compute.ProfileNamed(s.Name), want.adoptionArgs, diff)
}

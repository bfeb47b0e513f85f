package nodes

import (
	"cmp"
	"context"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
)

// reservedProfilePrefix is refused by EKS in the name of a profile.
const reservedProfilePrefix = "eks-"

func (fargateProfile) Validate(op *lifecycle.Op, args fargateProfileArgs) prop.Problems {
	problems := preflight.SettingsProblems(args.Preflight, op.Known)
	if strings.HasPrefix(args.Name, reservedProfilePrefix) {
		problems.Add(prop.Name, "EKS keeps names that start with %s for itself. Choose another", reservedProfilePrefix)
	}
	return append(problems, args.nameProblems(args.Name)...)
}

func (fargateProfile) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *fargateProfileState, want fargateProfileArgs, diff *lifecycle.Diff,
) error {
	if err := s.adjustAdoptionDiff(ctx, op, want, diff); err != nil {
		return err
	}
	op.Run.ForceDelete.Set(string(op.URN), want.ForceDelete)
	if diff.Replaces() {
		noteReplaced(op, s.Name)
		return owned.RefuseCollision(s.GeneratedName, want.GeneratedName, diff)
	}
	if op.InProgram() {
		s.noteKeptByProgram(op)
	}
	return forceUpdateForRepairs(ctx, op, diff, s.access(), s.orphans(op))
}

func (fargateProfile) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	return owned.CheckNameAvailableIfGiven(ctx, s.Name, s.object(op))
}

// Preview notes a new profile, and warns of pods that it leaves with no place. In a Cluster the guard warns, once all
// compute is known.
func (fargateProfile) Preview(
	ctx context.Context, op *lifecycle.Op, s *fargateProfileState, want fargateProfileArgs,
) error {
	if s != nil {
		return announceRepairs(ctx, op, s.access(), s.orphans(op))
	} else if op.Adopts() || !op.Known(prop.ClusterName) || !op.Known(prop.ClusterIdentifier) {
		return nil
	}
	cluster, err := op.AWS.Cluster(ctx, want.ClusterName, want.ClusterIdentifier)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	profiles, err := op.AWS.FargateProfiles(ctx, want.ClusterName)
	if err != nil {
		return err
	}
	next := fargateProfileState{fargateProfileArgs: want}
	name := cmp.Or(want.Name, next.freshName(op, profiles))
	planned := compute.ProfileSelectors{Name: name, Selectors: want.Selectors}
	op.Run.ComputeChanges.Update(want.ClusterName, func(change *compute.Change) {
		change.NewProfiles = append(change.NewProfiles, planned)
	})
	var replaced compute.Change
	for _, live := range profiles {
		if !op.ChildOf("Cluster") && isPredecessorProfile(op, live) {
			replaced.Removed = append(replaced.Removed, compute.ProfileNamed(*live.FargateProfileName))
		}
	}
	WarnOfUnschedulablePods(ctx, op, cluster, replaced)
	return nil
}

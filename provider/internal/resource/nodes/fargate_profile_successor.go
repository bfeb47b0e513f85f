package nodes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (s *fargateProfileState) prefix(op *lifecycle.Op) string {
	prefix := cmp.Or(s.NamePrefix, op.URN.Name())
	// EKS keeps these names for itself. Not documented; reported in
	// https://github.com/pulumi/pulumi-eks/issues/426
	if strings.HasPrefix(owned.FitNamePrefix(prefix, owned.ComputeNameLimit), reservedProfilePrefix) {
		return "profile-" + prefix
	}
	return prefix
}

func (s *fargateProfileState) noteKeptByProgram(op *lifecycle.Op) {
	op.Run.KeptProfiles.Set(s.Arn, true)
}

// isPredecessorProfile reports whether a live profile is this resource's earlier one.
func isPredecessorProfile(op *lifecycle.Op, live *types.FargateProfile) bool {
	return slices.Contains(namesBeingReplaced(op), *live.FargateProfileName) ||
		op.Stack().Owns(live.Tags) && ownership.HolderOf(live.Tags).Resource == owned.ResourceOf(op)
}

// takesOverFrom reports whether a new profile must get the pods of a live one. A Cluster's profiles are made in the
// order of their keys, so one that this run has not met yet is going, or is meant to come after this one anyway.
func (s *fargateProfileState) takesOverFrom(op *lifecycle.Op, live *types.FargateProfile) bool {
	kept := op.Run.KeptProfiles.Get(*live.FargateProfileArn)
	formatOne := ownership.HolderOf(live.Tags).Resource.Key == ""
	sameMaker := formatOne || live.Tags[ownership.MadeForTag] == s.MadeFor
	ofCluster := op.ChildOf("Cluster") && op.Stack().Owns(live.Tags) && sameMaker
	overlaps := slices.ContainsFunc(awsapi.FargateSelectors(live), func(theirs spec.FargateSelector) bool {
		return slices.ContainsFunc(s.Selectors, theirs.Overlaps)
	})
	return isPredecessorProfile(op, live) || ofCluster && !kept && overlaps
}

// freshName sorts before the profiles that this one takes over from. Where its own prefix cannot, it takes theirs.
func (s *fargateProfileState) freshName(op *lifecycle.Op, profiles []*types.FargateProfile) string {
	name := owned.DescendingName(s.prefix(op), owned.ComputeNameLimit)
	for _, live := range profiles {
		prefix, generated := owned.PrefixOf(*live.FargateProfileName)
		if generated && *live.FargateProfileName < name && s.takesOverFrom(op, live) {
			name = min(name, owned.DescendingName(prefix, owned.ComputeNameLimit))
		}
		if *live.FargateProfileName < name && s.keepsLiveValues() && isPredecessorProfile(op, live) {
			name = owned.DescendingName("0-"+s.prefix(op), owned.ComputeNameLimit) // Another tool chose that name.
		}
	}
	return name
}

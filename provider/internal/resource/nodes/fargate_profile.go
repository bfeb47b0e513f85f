package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// FargateProfile runs matching pods on Fargate.
var FargateProfile = lifecycle.Custom[fargateProfileArgs, fargateProfileState](lifecycle.Info{
	Name: "FargateProfile", Timeout: time.Hour,
	Description: "A Fargate profile. Operations on one cluster's profiles take turns, as EKS demands. " +
		"Import it by `<cluster name>:<profile name>`.",
}, fargateProfile{})

type fargateProfile struct{}

type fargateProfileArgs struct {
	incluster.ClusterRef
	owned.GeneratedName
	adoptionArgs
	spec.FargateSettings
	subnetDefaults
	// The role that Fargate runs the pods' kubelets under.
	PodExecutionRoleArn string `json:"podExecutionRoleArn" is:"replaces" form:"role"`
	// How long the pods may take to move to the profile's replacement. A change replaces nothing.
	DrainTimeout string `json:"drainTimeout,omitempty" form:"duration" default:"15m"`
	// How long the profile may take to be ACTIVE. Defaults to an hour. A change replaces nothing.
	ReadyTimeout string `json:"readyTimeout,omitempty" form:"duration"`
	// Which rules of the last look at the subnets only warn. By default all that can refuse do. A change replaces
	// nothing.
	Preflight spec.PreflightSettings `json:"preflight,omitzero"`
	// Tags for the profile. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type fargateProfileState struct {
	fargateProfileArgs
	lifecycle.CommonState
	// The profile's ARN.
	Arn string `json:"arn"`
}

func (s *fargateProfileState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:                    op,
		State:                 &s.CommonState,
		What:                  "Fargate profile " + s.Name,
		ID:                    s.ClusterName + ":" + s.Name,
		Tag:                   op.AWS.TagEKS,
		Operations:            awsapi.FargateProfileOperations(s.ClusterName),
		ReadyTimeout:          s.ReadyTimeout,
		NeverReusePredecessor: true,
		ExtraProviderTags:     ownership.Tags{ownership.MadeForTag: s.MadeFor},
		Describe:              s.ComputeAPI(op).HealthReader(compute.ProfileNamed(s.Name)),
	}
}

func (fargateProfile) Create(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	if existing, err := s.profileToAdopt(ctx, op); err != nil {
		return err
	} else if existing != nil {
		return s.adopt(ctx, op, existing)
	}
	if err := s.inheritSubnets(ctx, op); err != nil {
		return err
	}
	planned := preflight.NewCompute{
		Cluster: cluster, SubnetIDs: s.SubnetIDs, DefaultSubnetIDs: s.DefaultSubnetIDs, Settings: s.Preflight,
	}
	if s.SubnetIDs, err = preflight.ChooseSubnets(ctx, op.AWS, planned); err != nil {
		return err
	}
	lock, err := lockFargateProfiles(ctx, op, s.ClusterIdentifier)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := clearStaleEntry(ctx, op, cluster, s.PodExecutionRoleArn); err != nil {
		return err
	}
	madeFrom := append(slices.Sorted(slices.Values(s.SubnetIDs)), s.PodExecutionRoleArn, fmt.Sprint(s.Selectors))
	if s.Name == "" {
		if s.Name, err = s.chooseName(ctx, op, madeFrom); err != nil {
			return err
		}
	}
	var selectors []types.FargateProfileSelector
	for _, selector := range s.Selectors {
		selectors = append(selectors, types.FargateProfileSelector{
			Namespace: &selector.Namespace,
			Labels:    selector.Labels,
		})
	}
	err = s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.EKS.CreateFargateProfile(ctx, &eks.CreateFargateProfileInput{
			ClusterName:         &s.ClusterName,
			FargateProfileName:  &s.Name,
			PodExecutionRoleArn: &s.PodExecutionRoleArn,
			Selectors:           selectors,
			Subnets:             s.SubnetIDs,
			Tags:                tags,
		})
		return err
	}, madeFrom...)
	if err != nil {
		return err
	}
	s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, s.Tags)
	s.noteKeptByProgram(op)
	return err
}

func (s *fargateProfileState) chooseName(ctx context.Context, op *lifecycle.Op, madeFrom []string) (string, error) {
	profiles, err := op.AWS.FargateProfiles(ctx, s.ClusterName)
	if err != nil {
		return "", err
	}
	earlier := map[string]awsapi.ObjectStatus{}
	for _, live := range profiles {
		earlier[*live.FargateProfileName] = awsapi.FargateProfileStatus(live)
	}
	return owned.ChooseName(op, s.freshName(op, profiles), earlier, madeFrom), nil
}

func (s *fargateProfileState) orphans(op *lifecycle.Op) OrphanSearch {
	name := owned.GeneratedName{Name: s.Name, NamePrefix: s.prefix(op)}
	return ownOrphans(op, compute.FargateProfile{}, s.ClusterRef, name)
}

func (fargateProfile) Import(id string, s *fargateProfileState) error {
	s.DrainTimeout = "15m"
	return s.ParseImportID(id, "profile name", &s.Name)
}

func (fargateProfile) Read(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := op.AWS.FargateProfile(ctx, s.ClusterName, s.Name)
	if err != nil {
		return err
	}
	s.Arn = aws.ToString(live.FargateProfileArn)
	s.PodExecutionRoleArn = aws.ToString(live.PodExecutionRoleArn)
	s.SubnetIDs = live.Subnets
	s.Selectors = awsapi.FargateSelectors(live)
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	return nil
}

func (fargateProfile) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (fargateProfile) Update(
	ctx context.Context, op *lifecycle.Op, s *fargateProfileState, want fargateProfileArgs,
) (err error) {
	s.ReadyTimeout = want.ReadyTimeout
	s.MadeFor = want.MadeFor
	access := s.access()
	if s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	if err := access.repair(ctx, op); err != nil {
		return err
	}
	return s.orphans(op).Remove(ctx, op, want.DrainTimeout)
}

func (fargateProfile) Delete(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	return computeDeleter{
		cluster:      &s.ClusterRef,
		target:       compute.ProfileNamed(s.Name),
		state:        &s.CommonState,
		drainTimeout: s.DrainTimeout,
		forceDelete:  s.ForceDelete,
	}.removeProfile(ctx, op)
}

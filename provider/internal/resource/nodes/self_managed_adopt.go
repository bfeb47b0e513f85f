package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// An adopted group is never tagged as pending, so nothing takes it for an orphan.

func (selfManagedGroup) AdoptsExisting(args selfManagedArgs) bool {
	return args.Adopt != nil || args.KeepLiveValues
}

// isAdopted reports whether this very group was made by another tool.
func (s *selfManagedState) isAdopted() bool { return s.AdoptedFrom != "" && s.AdoptedFrom == s.Name }

// isBeingAdopted reports whether its adoption failed halfway. An update then goes on with that, and so rolls nothing.
func (s *selfManagedState) isBeingAdopted() bool { return s.isAdopted() && !s.HasBeenActive }

// adopts tells a Create that takes the named group over from one that replaces it, or a successor of it.
func (s *selfManagedState) adopts(ctx context.Context, op *lifecycle.Op) (bool, error) {
	if s.Adopt == nil || op.InState() {
		return false, nil
	} else if !op.Known(prop.Adopt) {
		return true, nil
	}
	if !op.ReplacedOnRequest() {
		if _, err := op.AWS.AutoScalingGroup(ctx, s.Adopt.Name); !awsapi.Gone(err) {
			return true, err
		}
	}
	if s.ClusterName == "" {
		return true, nil
	}
	predecessors, _, err := s.succession(op).predecessors(ctx)
	return len(predecessors) == 0, err
}

// checkAdoption reads the named group, and refuses what could not be adopted as it is. cluster may be nil in a preview.
func (s *selfManagedState) checkAdoption(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, want selfManagedArgs,
) (preflight.LiveSelfManagedGroup, error) {
	path, name := prop.Adopt.Field(prop.Name), cmp.Or(s.AdoptedFrom, awsapi.OrZero(want.Adopt).Name)
	live, err := preflight.ReadSelfManagedGroup(ctx, op.AWS, cluster, name)
	if err == nil && !s.isAdopted() {
		err = checkNotHeld(op, live.Group)
	}
	if err != nil {
		return live, path.Errorf("%w", err)
	}
	return live, live.Differences(want.asNodeGroup(), func(input prop.Path) bool {
		own := map[prop.Path]prop.Path{
			prop.LaunchTemplate.Field(prop.ID):      prop.LaunchTemplateID,
			prop.LaunchTemplate.Field(prop.Version): prop.LaunchTemplateVersion,
			prop.OperatingSystem:                    prop.Windows,
		}
		return op.Known(cmp.Or(own[input], input))
	}).Err()
}

// checkNotHeld accepts a group that an interrupted run has tagged for this very resource.
func checkNotHeld(op *lifecycle.Op, live awsapi.AutoScalingGroup) error {
	name, tags := live.Name(), live.TagMap()
	switch owned.Claimant(op, "").Classify(tags) {
	case ownership.OfAnotherStack:
		return op.Stack().OwnedByOtherStackError(name, tags)
	case ownership.OfAnotherResource:
		return fmt.Errorf("%s of this stack holds %s. To change a group's key, give the old one as renamedFrom; "+
			"to rename a resource, give an alias", ownership.HolderOf(tags).Resource.Name, name)
	}
	return owned.ReserveAdoption(op, runstate.Adoptable{Kind: "Auto Scaling group", Name: name})
}

func (a selfManagedArgs) asNodeGroup() spec.NodeGroup {
	group := spec.NodeGroup{
		SelfManagedSettings: a.SelfManagedSettings,
		NodeSettings: spec.NodeSettings{
			InstanceTypes: a.InstanceTypes, CapacityType: a.CapacityType, SubnetIDs: a.SubnetIDs,
			ScalingConfig: a.ScalingConfig, Labels: a.Labels, Taints: a.Taints,
		},
		LaunchTemplate: &spec.LaunchTemplateReference{ID: a.LaunchTemplateID, Version: a.LaunchTemplateVersion},
		NodeRoleArn:    a.NodeRoleArn,
		Tags:           a.Tags,
	}
	if a.Windows {
		group.OperatingSystem = spec.Windows
	}
	return group
}

// adopt tags the named group, and applies what the program sets and ends no node.
func (s *selfManagedState) adopt(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, want selfManagedArgs,
) error {
	found, err := s.checkAdoption(ctx, op, cluster, want)
	if err != nil {
		return err
	}
	live := found.Group
	s.Name, s.AdoptedFrom = live.Name(), live.Name()
	s.observe(live)
	s.LaunchTemplateVersion = cmp.Or(want.LaunchTemplateVersion, s.LaunchTemplateVersion)
	s.CapacityType, s.SubnetIDs = cmp.Or(found.Inputs.CapacityType, spec.OnDemand), live.SubnetIDs()
	s.Rebalances = !live.Suspends(roll.RebalanceProcess)
	if op.Creating {
		if adopted, err := s.object(op).AdoptForeign(ctx); err != nil {
			return err
		} else if !adopted {
			return prop.Adopt.Field(prop.Name).Errorf("%s has just been deleted", s.Name)
		}
	}
	if _, err := s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	target := want.adoptionTarget(live)
	if err := s.updateSettings(ctx, op, live, target); err != nil {
		return err
	}
	if err := s.putWarmPool(ctx, op, live, target); err != nil {
		return err
	}
	err = s.resizeAdopted(ctx, op, live, target)
	s.HasBeenActive = err == nil
	return warnIfNotGating(ctx, op, want.GatesReadiness, err, false)
}

// adoptionTarget is the live group with what the program sets.
func (a selfManagedArgs) adoptionTarget(live awsapi.AutoScalingGroup) selfManagedArgs {
	a.ScalingConfig = a.ScalingConfig.Over(live.MinSize, live.MaxSize)
	a.ZonalShift = a.ZonalShift || live.ZonalShift()
	a.WarmPool = cmp.Or(a.WarmPool, new(specWarmPool(warmPoolOf(live))))
	return a
}

// sizeEdits say how the target's sizes differ from the live ones.
func sizeEdits(op *lifecycle.Op, live awsapi.AutoScalingGroup, target selfManagedArgs) (edits []string) {
	edit := func(size prop.Path, from *int32, to int32) {
		if path := prop.ScalingConfig.Field(size); aws.ToInt32(from) != to || !op.Known(path) {
			edits = append(edits, op.Edit(path, aws.ToInt32(from), to))
		}
	}
	least, most := target.ScalingConfig.Bounds()
	edit(prop.MinSize, live.MinSize, least)
	edit(prop.MaxSize, live.MaxSize, most)
	edit(prop.DesiredSize, live.DesiredCapacity, target.ScalingConfig.Size(live.DesiredCapacity))
	return edits
}

// settingEdits are the same for its other settings.
func settingEdits(op *lifecycle.Op, live awsapi.AutoScalingGroup, target selfManagedArgs) (edits []string) {
	if target.ZonalShift != live.ZonalShift() || !op.Known(prop.ZonalShift) {
		edits = append(edits, op.Edit(prop.ZonalShift, false, true))
	}
	if !op.Known(prop.WarmPool) {
		edits = append(edits, op.Edit(prop.WarmPool, nil, nil))
	} else if !shape.Same(target.WarmPool.Effective(), specWarmPool(warmPoolOf(live))) {
		edits = append(edits, prop.WarmPool.String())
	}
	return edits
}

func (s *selfManagedState) resizeAdopted(
	ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup, target selfManagedArgs,
) error {
	if len(sizeEdits(op, live, target)) == 0 {
		return nil
	}
	group, err := s.rollGroup(ctx, op, target)
	launches := &readiness.Launches{Group: s.Name}
	if err == nil {
		err = launches.PassOverEarlier(ctx, op.AWS)
	}
	if err == nil {
		to := roll.SelfManagedTarget{Sizes: target.ScalingConfig, UpdateConfig: target.UpdateConfig.Effective()}
		err = group.Run(ctx, to)
	}
	if err != nil || addedNodes(live, target) <= 0 {
		return err
	}
	return s.awaitNodes(ctx, op, launches, target)
}

// previewAdoption notes the adoption for the summary, with what it writes beyond new tags.
func (s *selfManagedState) previewAdoption(ctx context.Context, op *lifecycle.Op, want selfManagedArgs) (err error) {
	if !op.Known(prop.Adopt) {
		return nil
	}
	var cluster *types.Cluster
	if want.ClusterName != "" {
		if cluster, err = op.AWS.Cluster(ctx, want.ClusterName, want.ClusterIdentifier); awsapi.IgnoreGone(err) != nil {
			return err
		}
	}
	found, err := s.checkAdoption(ctx, op, cluster, want)
	if err != nil {
		return err
	}
	live, target := found.Group, want.adoptionTarget(found.Group)
	edits := append(sizeEdits(op, live, target), settingEdits(op, live, target)...)
	for _, key := range slices.Sorted(maps.Keys(want.Tags)) {
		if have, tagged := live.TagMap()[key]; tagged && have != want.Tags[key] {
			edits = append(edits, op.Edit(prop.Tags.Key(key), have, want.Tags[key]))
		}
	}
	op.NoteAdoption(want.ClusterName,
		impact.Adoption{Kind: impact.AdoptedSelfManagedGroup, Name: live.Name(), Changes: edits})
	if cluster != nil {
		notePlannedNodes(ctx, op, want.ClusterName, want.nextNode(live.SubnetIDs()), addedNodes(live, target))
	}
	op.PredictOutput(prop.Name, live.Name())
	op.PredictOutput(prop.Arn, aws.ToString(live.AutoScalingGroupARN))
	return nil
}

// checkAdoptedName refuses an adopt that would be ignored: a resource in state adopts nothing.
func (s *selfManagedState) checkAdoptedName(op *lifecycle.Op, want selfManagedArgs) error {
	if want.Adopt == nil || !op.Known(prop.Adopt) || want.Adopt.Name == s.Name || want.Adopt.Name == s.AdoptedFrom {
		return nil
	}
	return prop.Adopt.Field(prop.Name).Errorf("this is %s already, and cannot become %s. "+
		"Put adopt back as it was, and give the other group a key of its own", s.ref(), want.Adopt.Name)
}

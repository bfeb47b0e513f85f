package eks

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// updateAddonInputs are the inputs that UpdateAddon writes.
var updateAddonInputs = []prop.Path{
	prop.AddonVersion,
	prop.KubernetesVersion,
	prop.PatchLevel,
	prop.ConfigurationValues,
	prop.ServiceAccountRoleArn,
	prop.PodIdentityRoleArns,
}

// updateTarget gives the live add-on with the edits that the diff showed.
func (s *addonState) updateTarget(op *lifecycle.Op, want addonArgs, values map[string]any, roles AddonRoles) addonArgs {
	if want.AddonVersion != "" && !op.Changes(prop.AddonVersion) {
		want.AddonVersion = s.AddonVersion
	}
	adopting := op.Creating && want.Adopt
	if !op.MayBeUnwritten(prop.ConfigurationValues) || adopting && want.ConfigurationValues == nil {
		want.ConfigurationValues = ownership.Merge(s.ConfigurationValues, want.ConfigurationValues, values)
	}
	rolesChange := op.Changes(prop.ServiceAccountRoleArn) || op.Changes(prop.PodIdentityRoleArns)
	if adopting && !want.hasRoles() || !rolesChange {
		want.AddonRoles = roles
	}
	return want
}

func (addon) Update(ctx context.Context, op *lifecycle.Op, s *addonState, want addonArgs) error {
	s.ReadyTimeout, s.AwaitActive = want.ReadyTimeout, want.AwaitActive
	o := s.object(op)
	if _, err := o.AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := s.read(ctx, op)
	if err != nil {
		return err
	}
	values, err := awsapi.AddonConfiguration(live)
	if err != nil {
		return err
	}
	roles, err := liveRoles(ctx, op, live)
	if err != nil {
		return err
	}
	want = s.updateTarget(op, want, values, roles)
	plan := associationPlan{roles: want.AddonRoles}
	if !maps.Equal(want.PodIdentityRoleArns, roles.PodIdentityRoleArns) {
		if err := want.declareAssociations(ctx, op, true); err != nil {
			return err
		}
		if plan, err = want.planAssociations(ctx, op, ""); err != nil {
			return err
		}
		for _, account := range plan.postponed {
			report.Warn(ctx, "the service account %s keeps the Pod Identity association that this stack gave it. "+
				"The add-on gets its own when that is deleted, at the end of the run", account)
		}
	}
	versions, patches, err := s.startVersionChange(ctx, op, want, live)
	if err != nil {
		return err
	}
	steps := versions.Steps
	base := eks.UpdateAddonInput{
		ClusterName:      &s.ClusterName,
		AddonName:        &s.AddonName,
		ResolveConflicts: want.conflicts(),
	}
	rolesChanged := plan.roles.applyTo(&base, roles)
	configured := len(values)+len(want.ConfigurationValues) > 0
	reconfigured := configured && !reflect.DeepEqual(values, want.ConfigurationValues)
	failed := live.Status == types.AddonStatusUpdateFailed
	retried := failed && (patches || slices.ContainsFunc(updateAddonInputs, op.MayBeUnwritten))
	if len(steps) == 0 && (reconfigured || rolesChanged || retried) {
		steps = []string{s.AddonVersion}
	}
	// Settings come and go with the newer version: they are written last on the way up, and first on the way down.
	configuredAt := len(steps) - 1
	if spec.CompareAddonVersions(versions.Version, s.AddonVersion) < 0 {
		configuredAt = 0
	}
	for i, version := range steps {
		input := base
		input.AddonVersion = &version
		if i >= configuredAt && configured {
			input.ConfigurationValues = new(configurationJSON(want.ConfigurationValues))
		}
		err := s.whileSchedulable(ctx, op, live, true, func(ctx context.Context) error {
			return s.runUpdate(ctx, op, input, plan)
		})
		if err != nil {
			return err
		}
		s.AddonVersion = version
		s.HasBeenActive = false
	}
	s.FittedTo = versions.FittedTo
	if err := s.writePatchHistory(ctx, op, versions.HistoryMeanwhile, versions.History); err != nil {
		return err
	}
	return s.awaitUpdated(ctx, op, want, live, roles, plan.roles)
}

// awaitUpdated follows an update that took the add-on from some roles to others, or the same.
func (s *addonState) awaitUpdated(
	ctx context.Context, op *lifecycle.Op, want addonArgs, live *types.Addon, from, to AddonRoles,
) error {
	if from.ServiceAccountRoleArn != "" && to.ServiceAccountRoleArn == "" {
		if err := s.confirmRoleRemoved(ctx, op); err != nil {
			return err
		}
	}
	// After a failed or killed run, AWS has the roles already, and the pods may not.
	edited := !op.Creating && (op.Changes(prop.ServiceAccountRoleArn) || op.Changes(prop.PodIdentityRoleArns))
	moved := edited || s.RolesUnchecked || op.Creating && op.InState() || !to.equal(from)
	awaited := spec.TrueIfUnset(want.AwaitActive)
	if !moved && s.AddonName != spec.VpcCni && (!awaited || s.HasBeenActive) {
		return nil
	}
	return s.whileSchedulable(ctx, op, live, false, func(ctx context.Context) error {
		if err := s.settleRoles(ctx, op, live, to, moved); err != nil {
			return err
		}
		s.RolesUnchecked = false
		if !awaited {
			return nil
		}
		return s.AwaitFirstActive(ctx, s.object(op))
	})
}

func (s *addonState) runUpdate(
	ctx context.Context, op *lifecycle.Op, input eks.UpdateAddonInput, plan associationPlan,
) error {
	onConflict := plan.conflictHandler(op, s.ClusterName)
	what := fmt.Sprintf("update %s at %s", s.object(op).What, *input.AddonVersion)
	where := eks.DescribeUpdateInput{Name: &s.ClusterName, AddonName: &s.AddonName}
	return op.AWS.RunEKSUpdate(ctx, what, where, func(ctx context.Context) (*types.Update, error) {
		out, err := op.AWS.EKS.UpdateAddon(ctx, new(input))
		return awsapi.OrZero(out).Update, onConflict(ctx, err)
	})
}

package eks

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/addonversion"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (addon) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *addonState, want addonArgs, diff *lifecycle.Diff,
) error {
	diff.Ignore(prop.AllowRollback)
	if !op.InProgram() {
		return nil
	}
	if diff.Changed(prop.Namespace) && !diff.Replaces() {
		if err := want.refuseNamespaceChange(ctx, op); err != nil {
			return err
		}
	}
	if err := s.diffVersion(ctx, op, want, diff); err != nil {
		return err
	}
	if s.RolesUnchecked {
		diff.ForceUpdate(prop.RolesUnchecked)
	}
	changes := diff.Changed(prop.PodIdentityRoleArns)
	if want.Adopt && !want.hasRoles() && !changes { // It keeps those that it came with.
		live, err := s.read(ctx, op)
		if err == nil {
			want.AddonRoles, err = liveRoles(ctx, op, live)
		}
		if err != nil {
			return awsapi.IgnoreDeniedOrGone(err)
		}
	}
	return want.declareAssociations(ctx, op, changes)
}

func (addon) Preview(ctx context.Context, op *lifecycle.Op, s *addonState, want addonArgs) error {
	if err := s.previewVersion(ctx, op, want); err != nil {
		return err
	}
	if !op.Changes(prop.PodIdentityRoleArns) || !isAddonKnown(op) {
		return nil
	}
	if err := want.declareAssociations(ctx, op, true); err != nil || !op.Known(prop.ClusterIdentifier) {
		return err
	}
	_, err := want.planAssociations(ctx, op, "")
	return err
}

// versionForecast is what an update will do to an add-on's version, as far as a preview can tell.
type versionForecast struct {
	addonversion.Plan
	// live is nil for an add-on that is yet to be made.
	live  *types.Addon
	known bool
}

func (f versionForecast) installed() string { return aws.ToString(awsapi.OrZero(f.live).AddonVersion) }

// forecastVersion plans against the Kubernetes version that the cluster will have by the add-on's turn. An unchanged
// pin is not written, so it stands for whatever is installed.
func (s *addonState) forecastVersion(
	ctx context.Context, op *lifecycle.Op, want addonArgs, pinChanges bool,
) (f versionForecast, err error) {
	if !op.Known(prop.ClusterName) || !op.Known(prop.ClusterIdentifier) || !op.Known(prop.AddonName) {
		return f, nil
	}
	cluster, err := want.ReadCluster(ctx, op)
	if err != nil {
		return f, awsapi.IgnoreGone(err)
	}
	describe := func(ctx context.Context) (*types.Addon, error) {
		return op.AWS.Addon(ctx, want.ClusterName, want.AddonName)
	}
	if f.live, err = describe(ctx); awsapi.Gone(err) && s.Arn != "" {
		f.live, err = awsapi.RetryNotFound(ctx, describe)
	}
	if awsapi.IgnoreGone(err) != nil {
		return f, err
	}
	pinned := want.AddonVersion != "" && want.AddonVersion != spec.Latest
	clusterKnown := op.Known(prop.KubernetesVersion) &&
		(want.KubernetesVersion != "" || !op.Run.Upgrades.Get(want.ClusterName))
	switch {
	case !op.Known(prop.AddonVersion), want.AddonVersion == spec.Latest && !clusterKnown:
		return f, nil
	case want.AddonVersion == "" && (!op.Known(prop.KubernetesVersion) || !op.Known(prop.PatchLevel)):
		return f, nil
	case want.AddonVersion == "" && !clusterKnown && want.PatchLevel != s.PatchLevel:
		return f, nil
	case pinned && !pinChanges && f.live != nil:
		want.AddonVersion = f.installed()
	}
	clusterVersion := aws.ToString(cluster.Version)
	if spec.IsNewer(want.KubernetesVersion, clusterVersion) {
		clusterVersion = want.KubernetesVersion
	}
	f.Plan, err = addonversion.Resolve(ctx, op.AWS, s.versionRequest(op, want, clusterVersion, f.live))
	f.known = err == nil
	return f, err
}

func (addon) LatestInput() prop.Path { return prop.AddonVersion }

// ResolveNewest refuses a "latest" that the configuration does not fit, since no input changes for Preflight to see it.
func (addon) ResolveNewest(
	ctx context.Context, op *lifecycle.Op, old *addonArgs, want addonArgs,
) (version string, known bool, err error) {
	before := &addonState{addonArgs: want}
	if old != nil {
		before = &addonState{addonArgs: *old, FittedTo: old.KubernetesVersion}
	}
	latest := want.AddonVersion == spec.Latest
	edited := before.PatchLevel != want.PatchLevel || before.KubernetesVersion != want.KubernetesVersion ||
		old == nil && want.PatchLevel != ""
	allKnown := op.Known(prop.AddonVersion) && op.Known(prop.PatchLevel) && op.Known(prop.KubernetesVersion)
	if !latest && (want.AddonVersion != "" || !edited && allKnown) {
		return "", true, nil
	}
	f, err := before.forecastVersion(ctx, op, want, true)
	if err == nil && latest && len(f.Steps) > 0 {
		err = f.configurationProblems(ctx, op, want).Err()
	}
	return f.Version, f.known, err
}

// configurationProblems are what the schema of the new version has against the configuration that it will get.
func (f versionForecast) configurationProblems(ctx context.Context, op *lifecycle.Op, want addonArgs) prop.Problems {
	values := want.ConfigurationValues
	if want.Adopt && values == nil && op.Known(prop.ConfigurationValues) {
		values, _ = awsapi.AddonConfiguration(f.live) // The update reports one that cannot be read.
	}
	return preflight.AddonConfigurationProblems(
		ctx, op.AWS, want.AddonName, f.Version, values, op.Known(prop.ConfigurationValues))
}

// diffVersion finds the moves that no change of an input shows: the rest of a rollback, and the way back from a patch
// that never reached the state.
func (s *addonState) diffVersion(ctx context.Context, op *lifecycle.Op, want addonArgs, diff *lifecycle.Diff) error {
	if diff.Replaces() || diff.Changed(prop.AddonVersion, prop.KubernetesVersion, prop.PatchLevel) {
		return nil
	}
	live, err := op.AWS.Addon(ctx, s.ClusterName, s.AddonName)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	if s.versionRequest(op, want, s.FittedTo, live).PatchPending() {
		diff.ForceUpdate(prop.PatchLevel)
		return nil
	} else if !want.AllowRollback {
		return nil
	}
	f, err := s.forecastVersion(ctx, op, want, false)
	if f.known && (len(f.Steps) > 0 || f.FittedTo != s.FittedTo) {
		diff.ForceUpdate(prop.FittedTo)
	}
	return err
}

// previewVersion notes the move of an installed add-on. s is nil before a create, which may take one over.
func (s *addonState) previewVersion(ctx context.Context, op *lifecycle.Op, want addonArgs) error {
	before := cmp.Or(s, &addonState{addonArgs: want})
	f, err := before.forecastVersion(ctx, op, want, op.Changes(prop.AddonVersion))
	if err != nil || f.live == nil {
		return err
	}
	if f.Warning != "" {
		report.Warn(ctx, "%s: %s", prop.PatchLevel, f.Warning)
	}
	if f.known && len(f.Steps) == 0 {
		op.KeepOutputKnown(prop.AddonVersion)
		return nil
	}
	for _, problem := range f.configurationProblems(ctx, op, want) {
		report.Warn(ctx, "EKS will refuse the update: %s", problem)
	}
	change := impact.VersionChange{
		Addon: want.AddonName, From: report.Redact(ctx, f.installed()), To: report.Redact(ctx, f.Version),
	}
	op.NoteImpact(want.ClusterName, func(p *impact.Plan) {
		if !slices.Contains(p.Versions, change) {
			p.Versions = append(p.Versions, change)
		}
	})
	return nil
}

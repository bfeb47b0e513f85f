package eks

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// What the first preview of an adoption says of each object. Each compares as its Update does.

func allKnown(op *lifecycle.Op, inputs ...prop.Path) bool { return len(unknownOf(op, inputs...)) == 0 }

// unknownOf words the inputs that may turn out to change the object.
func unknownOf(op *lifecycle.Op, inputs ...prop.Path) (changes []string) {
	for _, input := range inputs {
		if !op.Known(input) {
			changes = append(changes, op.Edit(input, nil, nil))
		}
	}
	return changes
}

func fieldsOf[T any]() (inputs []prop.Path) {
	for _, f := range shape.Fields(reflect.TypeFor[T]()) {
		inputs = append(inputs, f.Path())
	}
	return inputs
}

// PreviewAdoption also makes the cluster known to the previews of its other resources, so that each can look at what it
// takes over.
func (controlPlane) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *controlPlaneState) error {
	if !s.Adopt || !op.Known(prop.Name) {
		return nil
	}
	live, err := op.AWS.Cluster(ctx, s.Name, "")
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	op.PredictOutput(prop.ClusterIdentifier, awsapi.ClusterIdentifier(live))
	op.PredictOutput(prop.OidcIssuer, awsapi.OidcIssuer(live))
	version, known := aws.ToString(live.Version), op.Known(prop.KubernetesVersion)
	if !known || spec.IsNewer(s.KubernetesVersion, version) {
		op.Run.NextClusterVersions.Set(s.Name, s.KubernetesVersion)
		op.Run.Upgrades.Set(s.Name, true)
		op.Own(s.Name, impact.Subject{}, impact.Owner{})
		op.NoteImpact(s.Name, func(plan *impact.Plan) {
			plan.Versions = append(plan.Versions, impact.VersionChange{From: version, To: s.KubernetesVersion})
		})
	}
	if auto := awsapi.AutoMode(live); auto.Enabled && s.AutoMode != nil {
		op.NoteImpact(s.Name, func(plan *impact.Plan) {
			plan.Compute = append(plan.Compute, autoModeRemovals(op, auto, *s.AutoMode)...)
		})
	}
	changes := unknownOf(op, append(fieldsOf[spec.ControlPlaneSettings](), prop.SubnetIDs)...)
	target, _ := s.tuningEdits(op, s.controlPlaneArgs)
	calls := slices.Concat(configChanges(live, s.controlPlaneArgs), tuningChanges(awsapi.Tuning(live), target))
	for _, call := range calls {
		changes = append(changes, call.what)
	}
	if key := s.EncryptionConfigKeyArn; key != "" && key != awsapi.EncryptionKey(live) {
		changes = append(changes, "the encryption of secrets")
	}
	ranges := awsapi.RemoteNetworks(live)
	if !shape.Same(ranges, s.remoteNetworksAfter(op, ranges, s.RemoteNetworks)) {
		changes = append(changes, "remote networks")
	}
	changes = slices.Compact(changes)
	op.NoteAdoption(s.Name, impact.Adoption{Kind: impact.AdoptedCluster, Name: s.Name, Changes: changes})
	return nil
}

func (addon) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *addonState) error {
	if !s.Adopt || !allKnown(op, prop.ClusterName, prop.AddonName) {
		return nil
	}
	return s.object(op).NoteAdoption(ctx, s.ClusterName, impact.AdoptedAddon, s.AddonName, func() ([]string, error) {
		return nil, s.noteRestartOnAdoption(ctx, op)
	})
}

func (s *addonState) noteRestartOnAdoption(ctx context.Context, op *lifecycle.Op) error {
	live, err := op.AWS.Addon(ctx, s.ClusterName, s.AddonName)
	if err != nil {
		return err
	}
	values, valuesErr := awsapi.AddonConfiguration(live)
	roles, rolesErr := liveRoles(ctx, op, live)
	if err := cmp.Or(valuesErr, rolesErr); err != nil {
		return err
	}
	target := s.updateTarget(op, s.addonArgs, values, roles)
	var causes []impact.Cause
	same := len(values)+len(target.ConfigurationValues) == 0 || reflect.DeepEqual(values, target.ConfigurationValues)
	if known := op.Known(prop.ConfigurationValues); !known || !same {
		causes = append(causes, impact.Cause{Input: prop.ConfigurationValues, Unknown: !known})
	}
	if !allKnown(op, prop.ServiceAccountRoleArn, prop.PodIdentityRoleArns) || !target.equal(roles) {
		causes = append(causes, impact.Cause{Text: "its role"})
	}
	if len(causes) > 0 {
		change := impact.AddonChange{Addon: s.AddonName}
		change.Reasons, change.Maybe = impact.Explain(causes, nil)
		op.NoteImpact(s.ClusterName, func(plan *impact.Plan) { plan.Addons = append(plan.Addons, change) })
	}
	return nil
}

func (accessEntry) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *accessEntryState) (err error) {
	if !s.Adopt || !allKnown(op, prop.ClusterName, prop.PrincipalArn) {
		return nil
	}
	if s.Principal, _, err = s.resolvePrincipal(ctx, op); err != nil {
		return err
	}
	cluster, err := op.AWS.Cluster(ctx, s.ClusterName, "")
	if err != nil || awsapi.AuthenticationMode(cluster) == spec.ConfigMapOnly { // It has no entries yet.
		return awsapi.IgnoreGone(err)
	}
	name := awsapi.LastSegment(s.Principal)
	return s.object(op).NoteAdoption(ctx, s.ClusterName, impact.AdoptedAccessEntry, name, func() ([]string, error) {
		return s.changesOnAdoption(ctx, op)
	})
}

// checkAdoptedType refuses another type than the live one, or a refresh would have the entry replaced.
func (s *accessEntryState) checkAdoptedType(ctx context.Context, op *lifecycle.Op) error {
	if !s.Adopt || op.InState() || !op.Known(prop.Type) {
		return nil
	}
	live, err := s.describe(ctx, op)
	if has := aws.ToString(live.Type); err == nil && has != string(s.Type) {
		return prop.Type.Errorf("the access entry of %s is of type %s, and the program says %s. "+
			"EKS cannot change that: give the live type, or leave the entry out", s.PrincipalArn, has, s.Type)
	}
	return nil
}

func (s *accessEntryState) changesOnAdoption(ctx context.Context, op *lifecycle.Op) ([]string, error) {
	if err := s.checkAdoptedType(ctx, op); err != nil {
		return nil, err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return nil, err
	}
	changes := unknownOf(op, append([]prop.Path{prop.Username, prop.KubernetesGroups}, policyInputs...)...)
	if has := aws.ToString(live.Username); s.hasOwnUsernameAndGroups() && cmp.Or(s.Username, has) != has {
		changes = append(changes, op.Edit(prop.Username, has, s.Username))
	}
	groupsGiven := s.hasOwnUsernameAndGroups() && s.KubernetesGroups != nil && op.Known(prop.KubernetesGroups)
	if groupsGiven && !ownership.SameSet(s.KubernetesGroups, live.KubernetesGroups) {
		changes = append(changes, op.Edit(prop.KubernetesGroups, live.KubernetesGroups, s.KubernetesGroups))
	}
	if !allKnown(op, policyInputs...) {
		return changes, nil
	}
	policies, err := s.policyEntries(ctx, op, live, s.ClusterAccessEntry)
	for _, arn := range slices.Sorted(maps.Keys(policies.ToSet())) {
		if _, has := policies.Live[arn]; has {
			changes = append(changes, "the scope of "+awsapi.LastSegment(arn))
		} else {
			changes = append(changes, "grants "+awsapi.LastSegment(arn))
		}
	}
	return changes, err
}

func (association) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *associationState) error {
	if !s.Adopt || !allKnown(op, prop.ClusterName, prop.Namespace, prop.ServiceAccount) {
		return nil
	}
	live, err := s.describe(ctx, op)
	if err != nil || awsapi.OwningAddon(live) != "" {
		return awsapi.IgnoreGone(err)
	}
	changes := unknownOf(op, append(fieldsOf[spec.PodIdentitySession](), prop.RoleArn)...)
	if has := aws.ToString(live.RoleArn); cmp.Or(s.RoleArn, has) != has {
		changes = append(changes, op.Edit(prop.RoleArn, has, s.RoleArn))
	}
	session := liveSession(live)
	if lifecycle.CopyNonZeroFields(&session, s.PodIdentitySession); !shape.Same(session, liveSession(live)) {
		changes = append(changes, "its session settings")
	}
	name := s.Namespace + "/" + s.ServiceAccount
	op.NoteAdoption(s.ClusterName, impact.Adoption{Kind: impact.AdoptedAssociation, Name: name, Changes: changes})
	return nil
}

func (capability) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	if !s.Adopt || !allKnown(op, prop.ClusterName, prop.Type, prop.Name) {
		return nil
	}
	if err := s.chooseName(ctx, op); err != nil {
		return awsapi.IgnoreDeniedOrGone(err)
	}
	return s.object(op).NoteAdoption(ctx, s.ClusterName, impact.AdoptedCapability, s.Name, func() ([]string, error) {
		live, err := s.describe(ctx, op)
		if err != nil {
			return nil, err
		}
		var changes []string
		input := awsapi.OrZero(s.updateInput(op, live, s.capabilityArgs, s.roleGrants(op, live, s.capabilityArgs)))
		if input.RoleArn != nil {
			changes = append(changes, op.Edit(prop.RoleArn, aws.ToString(live.RoleArn), s.RoleArn))
		}
		if policy := input.DeletePropagationPolicy; policy != "" {
			changes = append(changes, op.Edit(prop.DeletePropagationPolicy, live.DeletePropagationPolicy, policy))
		}
		if input.Configuration != nil || !op.Known(prop.Configuration) {
			changes = append(changes, prop.Configuration.String())
		}
		return changes, nil
	})
}

func (identityProvider) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *identityProviderState) error {
	if !s.Adopt || !op.Known(prop.ClusterName) || s.Name == "" { // CheckNameAvailable has named one that fits.
		return nil
	}
	return s.object(op).NoteAdoption(ctx, s.ClusterName, impact.AdoptedIdentityProvider, s.Name, nil)
}

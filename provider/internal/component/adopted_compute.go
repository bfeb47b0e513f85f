package component

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// awaitLiveCompute waits for Preflight, whose records decide which children adopted compute has. Every other child
// comes after it anyway.
func (b *builder) awaitLiveCompute(preflight *lifecycle.Child) (err error) {
	var ofGroups, ofProfiles, ofSubnets error
	b.adoptions.AdoptedNodeGroups, ofGroups = awaited[map[string]spec.AdoptionRecord](b, preflight.AdoptedNodeGroups)
	b.adoptions.AdoptedFargateProfiles, ofProfiles =
		awaited[map[string]spec.AdoptionRecord](b, preflight.AdoptedFargateProfiles)
	subnets, ofSubnets := awaited[[]string](b, preflight.NodeSubnetIDs)
	if len(subnets) > 0 {
		b.defaultSubnetIDs = pulumi.ToStringArray(subnets)
	}
	return errors.Join(ofGroups, ofProfiles, ofSubnets)
}

// awaited is the zero value for an output that state lacks, or whose resource has failed and reports that itself.
func awaited[T any](b *builder, output pulumi.AnyOutput) (value T, _ error) {
	result, err := internals.UnsafeAwaitOutput(b.ctx, output)
	if err != nil || !result.Known {
		return value, nil //nolint:nilerr // See above.
	}
	return convert[T](result.Value)
}

// adoptionOf is nil for compute that was never adopted.
func adoptionOf(records map[string]spec.AdoptionRecord, key string) *spec.AdoptionRecord {
	if record, adopted := records[key]; adopted {
		return &record
	}
	return nil
}

// keptRole is nil unless adopted compute keeps a role that the program does not name.
func keptRole(record *spec.AdoptionRecord) pulumi.Input {
	switch {
	case record == nil || !record.KeepsRole:
		return nil
	case record.RoleArn == "": // A preview could not look at it yet.
		return pulumi.UnsafeUnknownOutput(nil)
	}
	return pulumi.String(record.RoleArn)
}

// keptTemplate reports whether the group gets no template of ours, and gives the one that it has instead, if any.
func (g *nodeGroup) keptTemplate() (id pulumi.Input, keeps bool) {
	switch record := g.adoption; {
	case record == nil || !record.KeepsTemplate:
		return nil, false
	case record.WithoutTemplate:
		return nil, true
	case record.LaunchTemplateID == "":
		return pulumi.UnsafeUnknownOutput(nil), true
	}
	return pulumi.String(g.adoption.LaunchTemplateID), true
}

// A group that keeps its template passes over the settings for one that nodeGroupDefaults has.

func (g *nodeGroup) hasCustomImage() bool {
	_, keeps := g.keptTemplate()
	return !keeps && g.inputs.At(prop.AmiID).Given()
}

func (g *nodeGroup) hasEFA() bool {
	_, keeps := g.keptTemplate()
	return !keeps && g.args.EFA
}

// operatingSystem is that of an adopted group's nodes, unless the program gives one.
func (g *nodeGroup) operatingSystem(given spec.NodeSettings) spec.OperatingSystem {
	if g.adoption != nil && given.OperatingSystem == "" && given.AmiType == "" {
		given.OperatingSystem = g.adoption.OperatingSystem
	}
	return given.OS()
}

func adoptionInputs(given lifecycle.Value, record *spec.AdoptionRecord) pulumi.Map {
	return pulumi.Map{"adopt": given.At(prop.Adopt).Input(), "keepLiveValues": trueOrOmitted(record != nil)}
}

// adoptedInputs take the component's defaults back from a managed group that was adopted.
func (g *nodeGroup) adoptedInputs(clusterVersion pulumi.Input) pulumi.Map {
	inputs := adoptionInputs(g.inputs, g.adoption)
	if g.adoption == nil {
		return inputs
	}
	inputs["operatingSystem"] = g.inputs.At(prop.OperatingSystem).Input()
	if behind := g.adoption.BehindVersion; behind != "" && clusterVersion != nil {
		followed := derive(clusterVersion, func(version string) (any, error) {
			if version == behind {
				return nil, nil
			}
			return version, nil
		})
		inputs["kubernetesVersion"] = g.inputs.At(prop.Version).Or(followed)
	}
	return inputs
}

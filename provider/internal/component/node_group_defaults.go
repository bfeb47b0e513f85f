package component

import (
	"context"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// clusterArgs keeps the defaults out of spec.Cluster, so that all else sees merged groups only.
type clusterArgs struct {
	spec.Cluster
	// What the groups in nodeGroups share. Defaults to nothing. A change does what it would do in each group.
	NodeGroupDefaults *spec.NodeGroupDefaults `json:"nodeGroupDefaults,omitempty" is:"plain"`
}

// MergeDefaults puts nodeGroupDefaults into each group.
func (clusterArgs) MergeDefaults(ctx context.Context, given property.Map) (property.Map, spec.InheritedInputs, error) {
	inputs := property.New(given)
	defaults, groups := shape.ValueAt(inputs, prop.NodeGroupDefaults), shape.ValueAt(inputs, prop.NodeGroups)
	ofDefaults := shape.Validate(reflect.TypeFor[clusterArgs](), given.Delete(prop.NodeGroups.String()))
	if !shape.ValueAt(defaults, prop.Adopt).IsNull() {
		return given, nil, prop.NodeGroupDefaults.Field(prop.Adopt).Errorf("it names one group. Move it to that group")
	} else if !defaults.IsMap() || !groups.IsMap() {
		return given, nil, nil
	} else if len(ofDefaults) > 0 {
		return given, nil, ofDefaults
	}
	var inherited spec.InheritedInputs
	var all []groupWithDefaults
	for key, own := range groups.AsMap().AllStable {
		if !own.IsMap() {
			continue
		}
		g := inheritDefaults(own, withKeyInNamePrefix(defaults, key))
		inputs = shape.WithValueAt(inputs, prop.NodeGroups.Key(key), g.Merged())
		for _, path := range g.Inherited() {
			inherited.AddPart(key, path, shape.ValueAt(g.Defaults, path).IsMap())
		}
		all = append(all, g)
	}
	for _, path := range unusedDefaults(all) {
		report.Warn(ctx, "%s: it fits none of the groups, and so does nothing", prop.NodeGroupDefaults.Field(path))
	}
	problems := shape.Validate(reflect.TypeFor[clusterArgs](), inputs.AsMap())
	return inputs.AsMap(), inherited, inherited.AsWritten(problems).Err()
}

// withKeyInNamePrefix keeps the groups' names apart.
func withKeyInNamePrefix(defaults property.Value, key string) property.Value {
	prefix := shape.ValueAt(defaults, prop.NamePrefix)
	if !prefix.IsString() {
		return defaults
	}
	return shape.WithValueAt(defaults, prop.NamePrefix, property.WithGoValue(prefix, prefix.AsString()+"-"+key))
}

// groupWithDefaults is a group, and the defaults that it takes.
type groupWithDefaults struct {
	shape.Inheritance
	// leftOut are the defaults that do not fit it.
	leftOut []prop.Path
}

func inheritDefaults(own, defaults property.Value) groupWithDefaults {
	g := groupWithDefaults{Inheritance: shape.NewInheritance(reflect.TypeFor[spec.NodeGroup](), own, defaults)}
	for g.leaveOutSome() { // One that is left out can make another useless.
	}
	return g
}

// leaveOutSome goes by the first reason that has any effect, since the later ones judge what the earlier ones leave.
func (g *groupWithDefaults) leaveOutSome() bool {
	// A value of the wrong type stays zero here, and validation then names it.
	own, _ := shape.DecodeAsSet[spec.NodeGroup](g.Own)
	defaults, _ := shape.DecodeAsSet[spec.NodeGroupDefaults](g.Defaults)
	merged, _ := shape.DecodeAsSet[spec.NodeGroup](g.Merged())
	var inOwnTemplate []prop.Path
	if merged.LaunchTemplate != nil {
		inOwnTemplate = fieldsOf[spec.LaunchTemplateSettings]()
	}
	misfits := merged.Misfits()
	ofOtherKind := slices.DeleteFunc(shape.Paths(reflect.TypeFor[spec.NodeGroup]()), func(path prop.Path) bool {
		return !slices.Contains(misfits, path.String())
	})
	return g.leaveOut(defaults.DisplacedBy(own)) || g.leaveOut(inOwnTemplate) ||
		g.leaveOut(ofOtherKind) || g.leaveOut(merged.Unusable())
}

// leaveOut passes over what the group gives itself, which is refused where it stands.
func (g *groupWithDefaults) leaveOut(paths []prop.Path) bool {
	before := len(g.leftOut)
	for _, path := range paths {
		if !shape.ValueAt(g.Defaults, path).IsNull() && !givesValue(shape.ValueAt(g.Own, path)) {
			g.Defaults = shape.WithValueAt(g.Defaults, path, property.Value{})
			g.leftOut = append(g.leftOut, path)
		}
	}
	return len(g.leftOut) > before
}

// givesValue is false for an object with nothing in it.
func givesValue(v property.Value) bool { return !v.IsNull() && (!v.IsMap() || v.AsMap().Len() > 0) }

func unusedDefaults(groups []groupWithDefaults) []prop.Path {
	if len(groups) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(groups[0].leftOut), func(path prop.Path) bool {
		return slices.ContainsFunc(groups, func(g groupWithDefaults) bool { return !slices.Contains(g.leftOut, path) })
	})
}

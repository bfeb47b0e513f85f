package component

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// childList is the children that one line of the order adds.
type childList = []*lifecycle.Child

// builder is a component under construction, and the cluster that it adds children to.
type builder struct {
	*lifecycle.Builder
	// ctx is the Construct call's, for lookups that wait for another resource's output.
	ctx         context.Context
	partition   string
	clusterName pulumi.Input
	// clusterRefInputs is the inputs that name the cluster to an EKS child.
	clusterRefInputs pulumi.Map
	tags             lifecycle.Value
	// defaultSubnetIDs is for compute that names no subnets. It is nil where that takes the control plane's.
	defaultSubnetIDs pulumi.Input
	// awsNameQualifier tells the names in AWS of a component from those of the Cluster's own children.
	awsNameQualifier string
	adoptions        spec.AdoptionRecords
}

func newBuilder(ctx context.Context, b *lifecycle.Builder) (builder, error) {
	caller, err := b.AWS.Caller(ctx)
	return builder{Builder: b, ctx: ctx, partition: caller.Partition}, err
}

// builderForExistingCluster is for a component that joins a cluster from outside. Its names in AWS differ from another
// stack's.
func builderForExistingCluster(ctx context.Context, base *lifecycle.Builder) (builder, error) {
	b, err := newBuilder(ctx, base)
	b.clusterName = b.Inputs.At(prop.ClusterName).Input()
	b.clusterRefInputs = b.Inputs.Pick(fieldsOf[incluster.ClusterRef]()...)
	b.awsNameQualifier = b.Name + "-" + ownership.Digest(b.Pulumi.Project(), b.Pulumi.Stack())[:4]
	return b, err
}

// fieldsOf names the inputs that a shared struct declares, so that a new one reaches its child by itself.
func fieldsOf[T any]() []prop.Path {
	var names []prop.Path
	for _, f := range shape.Fields(reflect.TypeFor[T]()) {
		names = append(names, f.Path())
	}
	return names
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func valuesByKey[V any](entries map[string]V) (values []V) {
	for _, key := range sortedKeys(entries) {
		values = append(values, entries[key])
	}
	return values
}

// formerSuffix starts the names that children had before their key was renamed. It is empty if it was not.
func formerSuffix(kind, renamedFrom string) string {
	if renamedFrom == "" {
		return ""
	}
	return kind + "-" + renamedFrom
}

// extendFormer adds to a former suffix, if there is one.
func extendFormer(former, more string) string {
	if former == "" {
		return ""
	}
	return former + more
}

func (b *builder) withClusterName(render func(name string) string) pulumi.Input {
	return derive(b.clusterName, func(name string) (any, error) { return render(name), nil })
}

// madeFor is the value of the MadeForTag. It tells the component from others of the same cluster.
func (b *builder) madeFor() pulumi.Input {
	if b.awsNameQualifier == "" {
		return b.clusterName
	}
	digest := ownership.Digest(b.awsNameQualifier)[:8]
	return b.withClusterName(func(name string) string { return name + "-" + digest })
}

func (b *builder) awsNamePrefix(purpose string) pulumi.Input {
	if b.awsNameQualifier != "" {
		purpose = b.awsNameQualifier + "-" + purpose
	}
	return b.withClusterName(func(name string) string { return name + "-" + purpose })
}

// addBarrier adds a barrier that checks again whenever something that it comes after has changed.
func (b *builder) addBarrier(stage ordering.BarrierStage, inputs pulumi.Map, after childList) *lifecycle.Child {
	revisions := pulumi.Array{}
	for _, child := range after {
		if child != nil {
			revisions = append(revisions, child.Revision)
		}
	}
	return b.Add(lifecycle.ChildSpec{
		Type: "Barrier", Suffix: "barrier-" + string(stage), DependsOn: after,
		Inputs: []pulumi.Map{
			b.clusterRefInputs,
			b.Inputs.At(prop.Readiness).Pick(fieldsOf[spec.ReadinessPolicy]()...),
			inputs,
			{"stage": pulumi.String(stage), "guards": revisions},
		},
	})
}

func (b *builder) timeout(stage prop.Path) pulumi.Input {
	return b.Inputs.At(prop.Readiness.Field(prop.Timeouts).Field(stage)).Input()
}

// outputsAfter holds outputs back until the last child is done. With --continue-on-error, one taken straight from an
// early child would arrive although a barrier has failed.
func outputsAfter(last *lifecycle.Child, outputs pulumi.Map) pulumi.Map {
	held := pulumi.Map{}
	for name, output := range outputs {
		held[name] = pulumi.All(output, last.ClusterName).ApplyT(func(resolved []any) any { return resolved[0] })
	}
	return held
}

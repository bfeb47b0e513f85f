package lifecycle

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// Under --continue-on-error the SDK makes every output of a resource that has failed unknown. The engine skips what
// depends on it, and answers for that with a preview, in the middle of the real run. See dryRunOutputs in
// https://github.com/pulumi/pulumi/blob/v3.277.0/pkg/resource/deploy/step.go

// skips takes whether a call looks like one of a preview, and reports whether it is for a resource that is skipped.
// What such a call would say is not going to happen.
func (h *providerState) skips(likeAPreview bool) bool {
	return likeAPreview && (h.run.updated.Load() || h.outcomes.forReal.Load())
}

// outcomes is what has become of the children of components in a run that is no preview.
type outcomes struct {
	// forReal is true once a component's construction has been more than a preview.
	forReal atomic.Bool
	held    runstate.Map[resource.URN, heldOutputs]
}

// heldOutputs is what state holds for a child, as far as components pass it on.
type heldOutputs struct {
	outputs property.Map
	// complete says that an empty output is really empty, and not just missing so far.
	complete bool
	// notDone says that the child has failed, or was skipped.
	notDone bool
}

// eachOutput visits the outputs that a Child declares.
func (c *Child) eachOutput(visit func(name string, output *pulumi.AnyOutput)) {
	for field, value := range reflect.ValueOf(c).Elem().Fields() {
		if output, ok := value.Addr().Interface().(*pulumi.AnyOutput); ok {
			visit(field.Tag.Get("pulumi"), output)
		}
	}
}

func passedOn(state property.Map) property.Map {
	kept := map[string]property.Value{}
	new(Child).eachOutput(func(name string, _ *pulumi.AnyOutput) { kept[name] = state.Get(name) })
	return property.NewMap(kept)
}

// record has the methods keep held up to date.
func (o *outcomes) record(served p.Provider) p.Provider {
	before := func(urn resource.URN, state property.Map) {
		if o.forReal.Load() {
			o.held.Set(urn, heldOutputs{outputs: passedOn(state)})
		}
	}
	after := func(urn resource.URN, preview bool, partial *p.InitializationFailed, state property.Map, err error) {
		o.held.Update(urn, func(held *heldOutputs) {
			if held.notDone = preview || err != nil; partial != nil {
				held.outputs = passedOn(state)
			}
		})
	}
	inner := served
	served.Diff = func(ctx context.Context, req p.DiffRequest) (p.DiffResponse, error) {
		before(req.Urn, req.State)
		return inner.Diff(ctx, req)
	}
	served.Create = func(ctx context.Context, req p.CreateRequest) (p.CreateResponse, error) {
		response, err := inner.Create(ctx, req)
		after(req.Urn, req.DryRun, response.PartialState, response.Properties, err)
		return response, err
	}
	served.Update = func(ctx context.Context, req p.UpdateRequest) (p.UpdateResponse, error) {
		before(req.Urn, req.State)
		response, err := inner.Update(ctx, req)
		after(req.Urn, req.DryRun, response.PartialState, response.Properties, err)
		return response, err
	}
	return served
}

// TakeOutputsFromState is called after the last child is added, and waits for them all. It gives each child that has
// failed or was skipped the outputs that state holds for it, and does the same for copies of those outputs.
func (b *Builder) TakeOutputsFromState(ctx context.Context, copies ...*pulumi.Input) {
	if b.Pulumi.DryRun() {
		return
	}
	for _, child := range b.children {
		registered, err := internals.UnsafeAwaitOutput(ctx, child.URN())
		urn, _ := registered.Value.(pulumi.URN)
		held := b.outcomes.held.Get(resource.URN(urn))
		if err != nil || !held.notDone {
			continue
		}
		b.anyNotDone = true
		// A control plane that has never been ACTIVE would give a kubeconfig with no server.
		held.complete = held.outputs.Len() > 0 && (resource.URN(urn).Type().Name() != "ControlPlane" ||
			!isEmpty(held.outputs.Get(prop.Endpoint.String())))
		child.eachOutput(func(name string, output *pulumi.AnyOutput) {
			taken := held.take(name, *output)
			// What uses an output that the engine could not give, or one of a child that was never made, must wait.
			if given, _ := internals.UnsafeAwaitOutput(ctx, *output); !given.Known || held.outputs.Len() == 0 {
				taken = pulumi.OutputWithDependencies(ctx, taken, &blocker{dependency{urn: resource.URN(urn)}})
			}
			for _, copied := range copies {
				if given, ok := (*copied).(pulumi.AnyOutput); ok && given == *output {
					*copied = taken
				}
			}
			*output = taken.(pulumi.AnyOutput)
		})
	}
}

// take is the output as state holds it, or the one given if it has no value yet.
func (h heldOutputs) take(name string, given pulumi.Output) pulumi.Output {
	value := h.outputs.Get(name)
	plain := shape.ToPlainValue(value)
	switch {
	case !h.complete && isEmpty(value):
		return given
	case value.HasSecrets():
		return pulumi.ToSecret(pulumi.Any(plain))
	}
	return pulumi.Any(plain)
}

func isEmpty(value property.Value) bool {
	return value.IsNull() || value.IsString() && value.AsString() == ""
}

// blocker is a child that is not done, for whose sake the engine is to skip whatever uses an output.
type blocker struct{ dependency }

// blockedOutputs has the blockers of a component's outputs, by the output's name.
type blockedOutputs map[string][]resource.URN

func (b *Builder) blockedOutputs(ctx context.Context, outputs pulumi.Map) blockedOutputs {
	if !b.anyNotDone {
		return nil
	}
	blocked := blockedOutputs{}
	for name, output := range outputs {
		resolved, _ := internals.UnsafeAwaitOutput(ctx, pulumi.ToOutput(output)) // The SDK reports a failure.
		for _, source := range resolved.Dependencies {
			if child, ok := source.(*blocker); ok && !slices.Contains(blocked[name], child.urn) {
				blocked[name] = append(blocked[name], child.urn)
			}
		}
	}
	return blocked
}

// addTo makes the blockers dependencies. The framework drops those that the SDK has found.
func (b blockedOutputs) addTo(state property.Map) property.Map {
	for name, urns := range b {
		state = state.Set(name, state.Get(name).WithDependencies(urns))
	}
	return state
}

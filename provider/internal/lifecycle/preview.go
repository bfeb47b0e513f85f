package lifecycle

import (
	"context"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// checkNameAvailable is silent while the identity is not known, and for a replacement, which its Diff has judged.
func (c *custom[A, S]) checkNameAvailable(ctx context.Context, op *Op, state *S) error {
	checker, ok := c.resource.(NameConflictChecker[S])
	unknown := func(f shape.Field) bool {
		return (f.Is(shape.Identity) || f.Is(shape.Replaces) || f.Path() == prop.Adopt) && !op.Known(f.Path())
	}
	if !ok || op.InState() || slices.ContainsFunc(shape.Fields(c.args()), unknown) {
		return nil
	}
	return checker.CheckNameAvailable(ctx, op, state)
}

// preview keeps every output known that the change cannot move: a kubeconfig that went unknown would have
// pulumi-kubernetes plan to replace everything.
func (c *custom[A, S]) preview(ctx context.Context, op *Op, state *S, stored property.Map) (property.Map, error) {
	if err := c.noteImpact(ctx, op, state, stored); err != nil {
		return property.Map{}, err
	}
	if previewer, ok := c.resource.(Previewer[A, S]); ok {
		want, err := shape.Decode[A](op.inputs)
		if err != nil {
			return property.Map{}, err
		}
		if err := previewer.Preview(ctx, op, state, want); err != nil {
			return property.Map{}, err
		}
	}
	c.noteOtherWrite(op)
	op.reportOwnImpact(ctx, shape.Secrets(c.args(), op.inputs))
	inputs, outputs := shape.Fields(c.args()), map[string]property.Value{}
	for _, f := range shape.Fields(reflect.TypeFor[S]()) {
		given := op.inputs.Get(f.Name)
		isInput := slices.ContainsFunc(inputs, func(input shape.Field) bool { return input.Name == f.Name })
		switch {
		case f.Path() == prop.Unfinished: // An update that succeeds leaves none.
		case state != nil && f.Is(shape.Fixed):
			outputs[f.Name] = stored.Get(f.Name)
		case !op.predictedOutputs.Get(f.Name).IsNull():
			outputs[f.Name] = op.predictedOutputs.Get(f.Name).WithSecret(stored.Get(f.Name).Secret() || given.Secret())
		case isInput && (!given.IsNull() || !f.Is(shape.Computed)):
			outputs[f.Name] = given
		case state == nil || f.Is(shape.Volatile) && !slices.Contains(op.unchangedOutputs, f.Name):
			outputs[f.Name] = property.New(property.Computed)
		default:
			outputs[f.Name] = stored.Get(f.Name)
		}
		if outputs[f.Name].IsNull() {
			delete(outputs, f.Name)
		}
	}
	return property.NewMap(outputs), nil
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// AdoptionPreviewer is a resource whose Create may take over an object. It is asked in the preview of a create that is
// no replacement, refuses what the Create would, and calls Op.NoteAdoption. The state holds the inputs.
type AdoptionPreviewer[S any] interface {
	PreviewAdoption(ctx context.Context, op *Op, state *S) error
}

// PredecessorFinder is an AdoptionPreviewer that is also asked under --replace, where the engine does not say whether
// state has the resource.
type PredecessorFinder interface{ FindsPredecessor() }

// LiveValueKeeper names the inputs that get no default, since they keep the live value of an adopted object.
type LiveValueKeeper[A any] interface {
	InputsWithoutDefault(op *Op, args A) []prop.Path
}

func (c *custom[A, S]) previewAdoption(ctx context.Context, op *Op, state *S) error {
	previewer, ok := c.resource.(AdoptionPreviewer[S])
	_, findsPredecessor := c.resource.(PredecessorFinder)
	if !ok || op.InState() || op.ReplacedOnRequest() && !findsPredecessor {
		return nil
	}
	return previewer.PreviewAdoption(ctx, op, state)
}

// NoteAdoption puts an object that this resource takes over into the summary.
func (op *Op) NoteAdoption(cluster string, adoption impact.Adoption) {
	op.adopts = true
	op.NoteImpact(cluster, func(*impact.Plan) {})
	op.run.notes.reporters.Update(op.reporter(), func(noted *reporter) {
		noted.adoptions.Objects = append(noted.adoptions.Objects, adoption)
	})
}

// Adopts reports whether the preview of a create has found an object to take over.
func (op *Op) Adopts() bool { return op.adopts }

// NoteLostClaim has a Diff ask for the update that puts the provider's tags back on an adopted object.
func (op *Op) NoteLostClaim() { op.lostClaim = true }

// ReplacedState points to the state of what a create replaces. It is nil where the engine has shown none.
func (op *Op) ReplacedState() any { return op.Replacement().state }

// Edit words a change of an input for Adoption.Changes. It shows no value that is secret or not known.
func (op *Op) Edit(input prop.Path, from, to any) string {
	switch {
	case !op.Known(input):
		return input.String() + " (not known yet)"
	case op.inputs.Get(input.Keys()[0]).HasSecrets():
		return input.String()
	}
	return fmt.Sprintf("%s %v to %v", input, from, to)
}

// noteOtherWrite keeps the summary of an adoption from saying that only tags change while a sibling is made or updated.
func (c *custom[A, S]) noteOtherWrite(op *Op) {
	_, holdsObject := c.resource.(Importer[S])
	appliesObjects := slices.ContainsFunc(shape.Fields(c.args()), func(f shape.Field) bool {
		return f.Is(shape.Documents) && !f.Is(shape.Relayed)
	})
	onlyTags := !op.Creating && !slices.ContainsFunc(op.changed, func(name string) bool {
		return name != prop.Tags.String()
	})
	if op.adopts || onlyTags || op.Component() == "" || c.DeleteIsHarmless || !holdsObject && !appliesObjects {
		return
	}
	name := strings.TrimPrefix(op.URN.Name(), op.Component()+"-")
	op.run.notes.reporters.Update(op.reporter(), func(noted *reporter) {
		if op.Creating {
			noted.adoptions.Made = append(noted.adoptions.Made, name)
		} else {
			noted.adoptions.Updated = append(noted.adoptions.Updated, name)
		}
	})
}

// PredictOutputs tells a preview the values that outputs will have. They are the fields of a struct.
func (op *Op) PredictOutputs(outputs any) error {
	values, err := shape.Encode(outputs)
	for _, f := range shape.Fields(reflect.TypeOf(outputs)) {
		if value := values.Get(f.Name); !value.IsNull() {
			op.predictedOutputs = op.predictedOutputs.Set(f.Name, value)
		} else if f.Type.Kind() == reflect.Map {
			op.predictedOutputs = op.predictedOutputs.Set(f.Name, property.New(property.Map{}))
		}
	}
	return err
}

// A component's adoptions are unfinished until its last child is done. Until then a Delete lets go of the objects.

// CanFinishAdoptions reports whether the resource is in a component whose last child calls FinishAdoptions.
func (op *Op) CanFinishAdoptions() bool {
	return op.Component() != "" && (op.ChildOf("Cluster") || op.ChildOf("NodeGroup"))
}

type adoptionFinishers = map[string]func(context.Context) error

// NoteUnfinishedAdoption has the component's last child call finish, once for each id.
func (op *Op) NoteUnfinishedAdoption(id string, finish func(context.Context) error) {
	op.run.unfinishedAdoptions.Update(op.reporter(), func(all *adoptionFinishers) {
		more := adoptionFinishers{id: finish}
		maps.Copy(more, *all)
		*all = more
	})
}

// HasUnfinishedAdoptions reports whether FinishAdoptions has anything to do.
func (op *Op) HasUnfinishedAdoptions() bool {
	return len(op.run.unfinishedAdoptions.Get(op.reporter())) > 0
}

// FinishAdoptions is for the last child of a component.
func (op *Op) FinishAdoptions(ctx context.Context) (err error) {
	all := op.run.unfinishedAdoptions.Get(op.reporter())
	for _, id := range slices.Sorted(maps.Keys(all)) {
		err = errors.Join(err, all[id](ctx))
	}
	return err
}

package lifecycle

import (
	"context"
	"slices"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// Diff is what a change of inputs would do.
type Diff struct {
	changes []shape.Change
	// oldInputs and state are what the engine has from the last run.
	inputs, oldInputs, state property.Map
	concealed                []prop.Path
	forcedReplace            bool
	allRelayed, inComponent  bool
	// DeleteBeforeReplace is for replacements that would collide with the old object.
	DeleteBeforeReplace bool
}

func replaces(change shape.Change) bool {
	return change.Field.Is(shape.Replaces) && !change.SecrecyOnly
}

// Replaces reports whether any change needs a new object.
func (d *Diff) Replaces() bool { return slices.ContainsFunc(d.changes, replaces) }

// Changed reports whether any of the inputs has another value, or may have.
func (d *Diff) Changed(inputs ...prop.Path) bool {
	return slices.ContainsFunc(d.changes, func(c shape.Change) bool {
		return !c.SecrecyOnly && slices.Contains(inputs, c.Field.Path())
	})
}

// Dropped reports whether the last run gave an input and this one does not, even where that changes nothing.
func (d *Diff) Dropped(input prop.Path) bool {
	return !d.oldInputs.Get(input.String()).IsNull() && d.inputs.Get(input.String()).IsNull()
}

// ForceUpdate asks for an update on account of an output, where no input has changed.
func (d *Diff) ForceUpdate(output prop.Path) {
	d.changes = append(d.changes, shape.Change{Field: shape.Field{Name: output.String()}})
}

// ForceReplace asks for a replacement where no input has changed.
func (d *Diff) ForceReplace() { d.forcedReplace = true }

// Ignore drops the change of an input.
func (d *Diff) Ignore(input prop.Path) {
	d.changes = slices.DeleteFunc(d.changes, func(c shape.Change) bool { return c.Field.Path() == input })
}

// ChangesSecrecy reports whether an input becomes secret, or stops being so. It goes by the old inputs, since an output
// can be secret although its input is not.
func (d *Diff) ChangesSecrecy(input prop.Path) bool {
	return d.oldInputs.Get(input.String()).HasSecrets() != d.inputs.Get(input.String()).HasSecrets()
}

// TreatAllAsRelayed is for a resource whose inputs are all copies of those that others show.
func (d *Diff) TreatAllAsRelayed() { d.allRelayed = true }

// Conceal shows the change of an input as one of the revision, unless it was secret as a whole.
func (d *Diff) Conceal(input prop.Path) {
	if !d.oldInputs.Get(input.String()).Secret() {
		d.concealed = append(d.concealed, input)
	}
}

func (d *Diff) immutableChangeError() error {
	var problems prop.Problems
	for _, change := range d.changes {
		if change.Field.Is(shape.Fixed) && !change.Unknown && !change.SecrecyOnly {
			problems.Add(change.Field.Path(), "EKS cannot change this in place, and no edit replaces a cluster. "+
				"Put the old value back, or declare a second cluster and move to it")
		}
	}
	return problems.Err()
}

// Diff compares with state and not with the old inputs: state has the drift that a refresh found, and lacks what a
// failed update did not achieve.
func (c *custom[A, S]) Diff(ctx context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	op, state, err := c.begin(&ctx, req.Urn, req.State, req.Inputs)
	if err != nil {
		return p.DiffResponse{}, redacted(ctx, err)
	}
	op.run.locked(func() { op.run.diffed[req.Urn] = true })
	if checker, ok := c.resource.(RecreateChecker[S]); ok {
		broken, err := checker.NeedsRecreate(ctx, op, state)
		if err != nil {
			return p.DiffResponse{}, redacted(ctx, err)
		}
		if broken {
			report.Info(ctx, "AWS no longer has this in working order, so it will be made again")
			diff := &Diff{forcedReplace: true}
			op.noteReplacement(state, diff)
			return diff.response(), nil
		}
	}
	changes := c.changes(commonStateOf(state), req.State, req.OldInputs, req.Inputs)
	diff := &Diff{inputs: req.Inputs, oldInputs: req.OldInputs, state: req.State, inComponent: op.inComponent()}
	diff.changes = slices.DeleteFunc(changes, func(change shape.Change) bool {
		return change.SecrecyOnly && !diff.ChangesSecrecy(change.Field.Path())
	})
	if op.lostClaim && op.InProgram() {
		report.Warn(ctx, "another tool has removed the provider's tags, and this update puts them back. "+
			"Take the object out of that tool's state")
		diff.ForceUpdate(prop.Revision)
	}
	if adjuster, ok := c.resource.(DiffAdjuster[A, S]); ok {
		want, err := shape.Decode[A](req.Inputs)
		if err == nil {
			err = adjuster.AdjustDiff(ctx, op, state, want, diff)
		}
		if err != nil {
			return p.DiffResponse{}, redacted(ctx, err)
		}
	}
	op.run.locked(func() { op.run.diffed[req.Urn] = len(diff.changes) > 0 })
	op.noteReplacement(state, diff)
	return diff.response(), diff.immutableChangeError()
}

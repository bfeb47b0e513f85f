package lifecycle

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// The preview is the contract: an update writes the inputs that its diff showed, and no others.

// changes are the inputs that differ from state, or that a failed operation left in doubt.
func (c *custom[A, S]) changes(record *CommonState, stored, oldInputs, inputs property.Map) []shape.Change {
	changes := shape.Diff(c.args(), stored, inputs)
	for _, f := range shape.Fields(c.args()) {
		hasNewValue := func(c shape.Change) bool { return c.Field.Name == f.Name && !c.SecrecyOnly }
		switch {
		case slices.ContainsFunc(changes, hasNewValue):
		case f.Is(shape.Reverts) && inputs.Get(f.Name).IsNull() && !oldInputs.Get(f.Name).IsNull():
			changes = append(changes, shape.Change{Field: f, Removed: true})
		case slices.Contains(record.Unfinished, f.Name):
			changes = append(changes, shape.Change{Field: f})
		}
	}
	return changes
}

// writable keeps the names of the inputs that an update can write.
func (c *custom[A, S]) writable(keep func(shape.Field) bool) (names []string) {
	if _, holdsObject := c.resource.(Importer[S]); !holdsObject {
		return nil
	}
	for _, f := range shape.Fields(c.args()) {
		if !f.Is(shape.Replaces) && !f.Is(shape.Fixed) && !f.Is(shape.Initial) && keep(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (c *custom[A, S]) writableInputsWithValues(inputs property.Map) []string {
	return c.writable(func(f shape.Field) bool { return !inputs.Get(f.Name).IsNull() })
}

// planUpdate tells the operation which inputs it may write.
func (c *custom[A, S]) planUpdate(op *Op, record *CommonState, changes []shape.Change) {
	for _, change := range changes {
		if !change.SecrecyOnly {
			op.changed = append(op.changed, change.Field.Name)
		}
	}
	op.partlyWritten = record.Unfinished
	// Format 1 did not record what a failed operation left. An update with no diff is the engine resuming one.
	if op.formatOneState && op.Resumes() {
		op.changed = c.writableInputsWithValues(op.inputs)
	}
	if op.formatOneState {
		op.partlyWritten = op.changed
	}
}

// Changes reports whether the operation may write an input: it is a create, or the diff showed that input.
func (op *Op) Changes(input prop.Path) bool {
	return op.Creating || slices.Contains(op.changed, input.String())
}

// PassOver takes an input out of Changes, where its edit asks nothing of AWS. State still takes the new value.
func (op *Op) PassOver(input prop.Path) {
	op.changed = slices.DeleteFunc(slices.Clone(op.changed), func(name string) bool { return name == input.String() })
}

// MayBeUnwritten reports whether AWS may lack what state says of an input, since it is being made or its last write
// failed.
func (op *Op) MayBeUnwritten(input prop.Path) bool {
	return op.Creating || slices.Contains(op.partlyWritten, input.String())
}

// LiveWithDiffedInputs is what an update is to bring about: the wanted value of each input that the diff showed, and
// the live value of all others. Compared with the same read that live came from, it asks for no other write.
func LiveWithDiffedInputs[A any](op *Op, want, live A) A {
	copyFields(&live, want, func(f shape.Field, _ reflect.Value) bool { return op.Changes(f.Path()) })
	return live
}

// CopyNonZeroFields copies the fields that are set, for computed inputs that an update has just applied.
func CopyNonZeroFields[T any](state *T, want T) {
	copyFields(state, want, func(_ shape.Field, given reflect.Value) bool { return !given.IsZero() })
}

func copyFields(target, source any, wanted func(shape.Field, reflect.Value) bool) {
	to, from := reflect.ValueOf(target).Elem(), reflect.ValueOf(source)
	for _, f := range shape.Fields(from.Type()) {
		if value := from.FieldByName(f.GoName); wanted(f, value) {
			to.FieldByName(f.GoName).Set(value)
		}
	}
}

// recordSuccess copies the inputs into the state, except those that only AWS can tell. What the update saw of drift
// does not get there, or the next update would undo it with no refresh.
func recordSuccess[A, S any](op *Op, state *S, want A) {
	copyFields(state, want, func(f shape.Field, given reflect.Value) bool {
		return !f.Is(shape.Computed) || !given.IsZero() && !op.Changes(f.Path())
	})
	commonStateOf(state).Unfinished = nil
}

// recordFailure keeps the recorded inputs, and notes which may have been written. Shared collections also get the
// entries that may have been added, so that a revert takes them back.
func (c *custom[A, S]) recordFailure(op *Op, state *S, recorded, want A) {
	unfinished := c.writable(func(f shape.Field) bool { return op.Changes(f.Path()) })
	copyFields(state, recorded, func(f shape.Field, _ reflect.Value) bool {
		return !f.Is(shape.Computed) || !op.inputs.Get(f.Name).IsNull()
	})
	to, from := reflect.ValueOf(state).Elem(), reflect.ValueOf(want)
	for _, f := range shape.Fields(c.args()) {
		if (f.Is(shape.Shared) || f.Is(shape.Tags)) && slices.Contains(unfinished, f.Name) {
			addEntries(to.FieldByName(f.GoName), from.FieldByName(f.GoName))
		}
	}
	commonStateOf(state).Unfinished = unfinished
}

// addEntries adds to a list or a map what it lacks of another. The key of an object is only a label, so two under one
// key are both kept.
func addEntries(to, from reflect.Value) {
	holds := func(entry reflect.Value) bool {
		for _, have := range to.Seq2() {
			if reflect.DeepEqual(have.Interface(), entry.Interface()) {
				return true
			}
		}
		return false
	}
	for key, entry := range from.Seq2() {
		switch {
		case to.Kind() == reflect.Slice:
			if !holds(entry) {
				to.Set(reflect.Append(to, entry))
			}
			continue
		case to.IsNil():
			to.Set(reflect.MakeMap(to.Type()))
		}
		for entry.Kind() == reflect.Struct && to.MapIndex(key).IsValid() && !holds(entry) {
			key = reflect.ValueOf(key.String() + "+")
		}
		if !to.MapIndex(key).IsValid() {
			to.SetMapIndex(key, entry)
		}
	}
}

// Package shape reads the tags of input and state structs, and derives from them everything that must agree: the
// schema, validation, conversion to and from Pulumi's values, and Diff.
//
// A field is declared once. Its comment is its description in the schema, and its tags say the rest:
//
//	json     its name; omitempty or omitzero makes it optional
//	is       its traits, separated by commas
//	default  its default, as JSON or a bare string
//	min, max bounds of a number, or of the length of a string, list or map
//	form     the named syntax of a string, or of each string in a list
//	keys     the named syntax of a map's keys
package shape

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Trait says how a field behaves.
type Trait string

const (
	// Plain decides which children exist, so it cannot be unknown.
	Plain Trait = "plain"
	// Set is a list whose order and repeats mean nothing.
	Set Trait = "set"
	// Replaces the resource when it changes.
	Replaces Trait = "replaces"
	// Fixed cannot change: an edit is refused.
	Fixed Trait = "fixed"
	// Initial is read at creation only: an edit is ignored.
	Initial Trait = "initial"
	// Computed is filled in by AWS when left out, and then left alone.
	Computed Trait = "computed"
	// Reverts is Computed, except that AWS's default comes back when the program stops giving it.
	Reverts Trait = "reverts"
	// Shared is a collection that others add to as well. Only the entries that the program lists are ours.
	Shared Trait = "shared"
	// Volatile is an output that any update may change.
	Volatile Trait = "volatile"
	// Identity shows in the resource's id and outputs, which are secret if it is.
	Identity Trait = "identity"
	// Tags is Shared, and receives the provider's default tags.
	Tags Trait = "tags"
	// Documents holds Kubernetes objects, or names them. Messages give their kinds and names even if it is secret as
	// a whole, and it can be far too long to quote.
	Documents Trait = "documents"
	// Relayed only tells a resource of others. Within a component, a diff leaves its change for those to show.
	Relayed Trait = "relayed"
	// Policy is a string, or a map of strings, holding an IAM policy; it is compared by meaning.
	Policy Trait = "policy"
)

// Field is one property of a struct.
type Field struct {
	Name     string
	GoName   string
	Type     reflect.Type
	Required bool
	tag      reflect.StructTag
	traits   []string
	// keepsZero is set for pointers, where false and 0 differ from "not set".
	keepsZero bool
}

// Path leads to the field from its struct.
func (f Field) Path() prop.Path { return prop.Path(f.Name) }

// Is reports whether the field has the trait.
func (f Field) Is(t Trait) bool { return slices.Contains(f.traits, string(t)) }

// Default is the declared default, if there is one.
func (f Field) Default() (any, bool) {
	text, ok := f.tag.Lookup("default")
	if !ok {
		return nil, false
	}
	var value any
	if f.Type.Kind() == reflect.String || json.Unmarshal([]byte(text), &value) != nil {
		return text, true
	}
	return value, true
}

// Holds names the inputs whose values an output keeps, from its tag holds. It is secret if any of them is.
func (f Field) Holds() []string { return strings.Fields(f.tag.Get("holds")) }

// Enum is a string type with a closed list of values.
type Enum interface{ Values() []string }

// Described is a type with a description for the schema.
type Described interface{ Description() string }

// Fields lists the properties of a struct, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		fields = append(fields, Field{
			Name: name, GoName: f.Name, Type: deref(f.Type), Required: options == "",
			tag: f.Tag, traits: strings.Split(f.Tag.Get("is"), ","), keepsZero: f.Type.Kind() == reflect.Pointer,
		})
	}
	return fields
}

func deref(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func enumValues(t reflect.Type) []string {
	if enum, ok := reflect.Zero(t).Interface().(Enum); ok {
		return enum.Values()
	}
	return nil
}

package stub

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Object and List are literals for Value.
type (
	Object = map[string]any
	List   = []any
)

// Unknown is an output that a preview cannot tell.
var Unknown = property.New(property.Computed)

// Secret marks a literal secret.
func Secret(literal any) property.Value { return Value(literal).WithSecret(true) }

// Map turns a literal into properties.
func Map(literal Object) property.Map { return Value(literal).AsMap() }

// Value turns a literal into a property. A property inside it stays as it is.
func Value(literal any) property.Value {
	switch literal := literal.(type) {
	case nil:
		return property.Value{}
	case property.Value:
		return literal
	case bool:
		return property.New(literal)
	case int:
		return property.New(float64(literal))
	case float64:
		return property.New(literal)
	case string:
		return property.New(literal)
	case List:
		items := make([]property.Value, len(literal))
		for i, item := range literal {
			items[i] = Value(item)
		}
		return property.New(items)
	case Object:
		entries := map[string]property.Value{}
		for key, entry := range literal {
			entries[key] = Value(entry)
		}
		return property.New(entries)
	}
	panic(fmt.Sprintf("%T is no literal", literal))
}

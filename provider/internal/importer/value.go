package importer

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

type kind int

const (
	// output is a property of the Cluster. The zero kind is a scalar.
	output kind = iota + 1
	list
	// mapping has keys of the user's, and object the properties of a type.
	mapping
	object
)

// clusterOutput is an input that is taken from the Cluster's output of this name.
type clusterOutput prop.Path

// value is a part of a program, in no language. Its Go type is spec's, from which the schema and the SDKs derive too.
type value struct {
	kind   kind
	of     reflect.Type
	scalar any
	// plain and optional are as in the schema.
	plain, optional bool
	entries         []entry
	// comments follow the entries.
	comments []comment
}

// entry has no key in a list.
type entry struct {
	key   string
	value value
}

// comment is a text, and inputs that it offers as code that is commented out.
type comment struct {
	text   string
	inputs []entry
}

// valueOf leaves out the optional properties that are not set.
func valueOf(given any) value { return convert(reflect.ValueOf(given), false) }

func convert(from reflect.Value, plain bool) value {
	for from.Kind() == reflect.Pointer || from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	v := value{of: from.Type(), plain: plain}
	switch from.Kind() {
	case reflect.Struct:
		v.kind, v.entries = object, properties(from)
	case reflect.Slice:
		v.kind = list
		for _, item := range from.Seq2() {
			v.entries = append(v.entries, entry{value: convert(item, plain)})
		}
	case reflect.Map:
		v.kind = mapping
		byKey := map[string]value{}
		for key, item := range from.Seq2() {
			byKey[key.String()] = convert(item, plain)
		}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			v.entries = append(v.entries, entry{key, byKey[key]})
		}
	case reflect.String:
		if v.scalar = from.String(); v.of == reflect.TypeFor[clusterOutput]() {
			v.kind = output
		}
	default:
		v.scalar = from.Interface()
	}
	return v
}

// properties are in the order of their declaration, after adopt, which says what the others are about.
func properties(from reflect.Value) (entries []entry) {
	for _, field := range reflect.VisibleFields(from.Type()) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		given := from.FieldByIndex(field.Index)
		isCollection := given.Kind() == reflect.Map || given.Kind() == reflect.Slice
		if name == "" || options != "" && given.IsZero() || options == "omitempty" && isCollection && given.Len() == 0 {
			continue
		}
		v := convert(given, slices.Contains(strings.Split(field.Tag.Get("is"), ","), "plain"))
		v.optional = options != ""
		at := len(entries)
		if name == prop.Adopt.String() {
			at = 0
		}
		entries = slices.Insert(entries, at, entry{name, v})
	}
	return entries
}

// annotate puts a comment into the deepest object or mapping on the way to its path, so that none is ever lost.
func (v *value) annotate(keys []string, c comment) {
	for i := range v.entries {
		inner := &v.entries[i].value
		if len(keys) > 0 && v.entries[i].key == keys[0] && (inner.kind == object || inner.kind == mapping) {
			inner.annotate(keys[1:], c)
			return
		}
	}
	v.comments = append(v.comments, c)
}

func (v value) isCollection() bool { return v.kind >= list }

func (v value) hasComments() bool {
	return len(v.comments) > 0 || slices.ContainsFunc(v.entries, func(e entry) bool { return e.value.hasComments() })
}

// enumMember is the name that the schema gives the value, and empty unless the SDKs have it as a member of an enum.
func (v value) enumMember() string {
	if !isEnum(v.of) {
		return ""
	}
	return prop.MemberName(v.scalar.(string))
}

type enum interface{ Values() []string }

func isEnum(t reflect.Type) bool { return t.Implements(reflect.TypeFor[enum]()) }

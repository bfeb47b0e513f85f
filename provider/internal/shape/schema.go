package shape

import (
	"reflect"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Types derives schema properties from structs, and gathers the named types that they use.
type Types struct {
	// Prefix is put before each type's name to make its token.
	Prefix string
	Specs  map[string]schema.ComplexTypeSpec
	// Descriptions are by package, type and field, as in spec.Cluster.SubnetIDs.
	Descriptions map[string]string
}

// Inputs describes a struct as inputs, with their defaults and what a change does.
func (ts Types) Inputs(t reflect.Type) schema.ObjectTypeSpec { return ts.object(t, true) }

// Outputs describes a struct as outputs.
func (ts Types) Outputs(t reflect.Type) schema.ObjectTypeSpec { return ts.object(t, false) }

func (ts Types) object(t reflect.Type, input bool) schema.ObjectTypeSpec {
	object := schema.ObjectTypeSpec{Type: "object", Properties: map[string]schema.PropertySpec{}}
	for _, f := range Fields(t) {
		spec := schema.PropertySpec{TypeSpec: ts.typeSpec(f.Type, input && f.Is(Plain)), Description: ts.describe(t, f)}
		if input {
			spec.Description += behaviour(f)
		}
		object.Properties[f.Name] = spec
		if f.Required || !input && f.Is(Computed) {
			object.Required = append(object.Required, f.Name)
		}
	}
	return object
}

// describe looks a field up under the struct that declares it, which may be embedded in t.
func (ts Types) describe(t reflect.Type, f Field) string {
	declared, _ := t.FieldByName(f.GoName)
	for _, embedded := range declared.Index[:len(declared.Index)-1] {
		t = t.Field(embedded).Type
	}
	return ts.Descriptions[t.String()+"."+f.GoName]
}

// behaviour states defaults in words only: one that the SDKs filled in could not be told from the user's own value.
func behaviour(f Field) string {
	var text string
	if value, ok := f.tag.Lookup("default"); ok {
		text += " Defaults to `" + value + "`."
	}
	switch {
	case f.Is(Replaces):
		text += " A change replaces the resource."
	case f.Is(Fixed):
		text += " It cannot change: an edit is refused in preview."
	case f.Is(Initial):
		text += " It is read at creation only: a later change does nothing."
	}
	if f.Is(Plain) && f.Type.Kind() != reflect.Map && f.Type.Kind() != reflect.Struct {
		text += " It must be a plain value, not an output."
	}
	return text
}

func (ts Types) typeSpec(t reflect.Type, plain bool) schema.TypeSpec {
	switch t.Kind() {
	case reflect.Bool:
		return schema.TypeSpec{Type: "boolean", Plain: plain}
	case reflect.Int32:
		return schema.TypeSpec{Type: "integer", Plain: plain}
	case reflect.Slice:
		return schema.TypeSpec{Type: "array", Items: new(ts.typeSpec(t.Elem(), plain)), Plain: plain}
	case reflect.Map:
		return schema.TypeSpec{Type: "object", AdditionalProperties: new(ts.typeSpec(t.Elem(), plain)), Plain: plain}
	case reflect.Interface:
		return schema.TypeSpec{Ref: "pulumi.json#/Any"}
	case reflect.Struct:
		return ts.named(t, schema.ComplexTypeSpec{ObjectTypeSpec: ts.object(t, true)}, plain)
	}
	values := enumValues(t)
	if values == nil {
		return schema.TypeSpec{Type: "string", Plain: plain}
	}
	enum := schema.ComplexTypeSpec{ObjectTypeSpec: schema.ObjectTypeSpec{Type: "string"}}
	for _, value := range values {
		enum.Enum = append(enum.Enum, schema.EnumValueSpec{Name: prop.MemberName(value), Value: value})
	}
	return ts.named(t, enum, plain)
}

func (ts Types) named(t reflect.Type, spec schema.ComplexTypeSpec, plain bool) schema.TypeSpec {
	spec.Description = reflect.Zero(t).Interface().(Described).Description()
	ts.Specs[ts.Prefix+t.Name()] = spec
	return schema.TypeSpec{Ref: "#/types/" + ts.Prefix + t.Name(), Plain: plain}
}

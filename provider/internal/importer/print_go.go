package importer

import (
	"fmt"
	"go/format"
	"reflect"
	"slices"
	"strings"
)

func capitalized(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// goScalar is for a value that is not in a collection of Go's own strings.
func goScalar(v value) string {
	code, wrapper := literal(v.scalar), "Int"
	switch given := v.scalar.(type) {
	case string:
		code, wrapper = quote(given), "String"
	case bool:
		wrapper = "Bool"
	case float64:
		if !isWhole(given) {
			wrapper = "Float64"
		}
	}
	member := v.enumMember()
	switch {
	case v.kind == output:
		return "cluster." + capitalized(v.scalar.(string))
	case member != "" && v.plain && v.optional:
		return "new(eksready." + v.of.Name() + member + ")"
	case member != "":
		return "eksready." + v.of.Name() + member
	case v.plain && v.optional:
		return "pulumi." + wrapper + "Ref(" + code + ")"
	case v.plain:
		return code
	}
	return "pulumi." + wrapper + "(" + code + ")"
}

func holdsStrings(v value) bool {
	return (v.kind == list || v.kind == mapping) && v.of.Elem() == reflect.TypeFor[string]()
}

// withBareStrings marks the strings that pulumi.ToStringArray and pulumi.ToStringMap take as they are.
func withBareStrings(v value) value {
	bare := func(entries []entry) []entry {
		entries = slices.Clone(entries)
		for i := range entries {
			entries[i].value = withBareStrings(entries[i].value)
			entries[i].value.plain = entries[i].value.plain || holdsStrings(v)
		}
		return entries
	}
	v.entries, v.comments = bare(v.entries), slices.Clone(v.comments)
	for i := range v.comments {
		v.comments[i].inputs = bare(v.comments[i].inputs)
	}
	return v
}

// goBrackets name a value's type as Pulumi's generator does for the schema.
func goBrackets(parent, v value) (opening, closing string) {
	if v.kind == object {
		switch name := "eksready." + v.of.Name() + "Args{"; {
		case v.plain && parent.kind != object:
			return "{", "}"
		case v.plain && v.optional:
			return "&" + name, "}"
		default:
			return name, "}"
		}
	}
	native, suffix, item := "[]", "Array", v.of.Elem()
	if v.kind == mapping {
		native, suffix = "map[string]", "Map"
	}
	switch {
	case holdsStrings(v) && v.plain:
		return native + "string{", "}"
	case holdsStrings(v):
		return "pulumi.ToString" + suffix + "(" + native + "string{", "})"
	case item.Kind() == reflect.Interface:
		return "pulumi." + suffix + "{", "}"
	case v.plain:
		return native + "eksready." + item.Name() + "Args{", "}"
	}
	return "eksready." + item.Name() + suffix + "{", "}"
}

func goBody(p Program) []string {
	s := syntax{
		indent: "\t", commentMark: "//", scalar: goScalar, brackets: goBrackets,
		key: func(parent value, key string) string {
			if parent.kind == object {
				return capitalized(key) + ": "
			}
			return quote(key) + ": "
		},
	}
	lines := []string{
		"package main", "",
		"import (", `"github.com/pulumi/pulumi/sdk/v3/go/pulumi"`, "",
		`"github.com/eksready/pulumi-eksready/sdk/go/eksready"`, ")", "",
		"func main() {", "pulumi.Run(func(ctx *pulumi.Context) error {",
	}
	for i, r := range p.resources() {
		assignment := "_, err ="
		if i == 0 {
			assignment = "cluster, err :="
		}
		start := fmt.Sprintf("%s eksready.New%s(ctx, %s, &eksready.%[2]sArgs{", assignment, r.typeName, quote(r.name))
		lines = slices.Concat(lines, []string{start}, s.inside(withBareStrings(r.inputs), "\t\t\t"),
			[]string{"})", "if err != nil {", "return err", "}", ""})
	}
	for _, name := range exported() {
		lines = append(lines, "ctx.Export("+quote(name)+", cluster."+capitalized(name)+")")
	}
	return append(lines, "return nil", "})", "}")
}

func gofmt(source string) (string, error) {
	formatted, err := format.Source([]byte(source))
	if err != nil {
		return "", fmt.Errorf("formatting the program: %w", err)
	}
	return string(formatted), nil
}

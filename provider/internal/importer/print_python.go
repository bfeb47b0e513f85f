package importer

import (
	"regexp"
	"slices"
	"strings"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
}

func pythonScalar(v value) string {
	switch given := v.scalar.(type) {
	case bool:
		return capitalized(literal(given))
	case string:
		if v.kind == output {
			return "cluster." + snakeCase(given)
		} else if member := v.enumMember(); member != "" {
			return "eksready." + v.of.Name() + "." + strings.ToUpper(snakeCase(member))
		}
		return quote(given)
	}
	return literal(v.scalar)
}

func pythonBody(p Program) []string {
	lines := []string{"import pulumi", "import pulumi_eksready as eksready", ""}
	for i, r := range p.resources() {
		s := syntax{
			indent: "    ", commentMark: "#", scalar: pythonScalar,
			key: func(parent value, key string) string {
				if parent.of == r.inputs.of {
					return snakeCase(key) + "="
				} else if parent.kind == object {
					key = snakeCase(key)
				}
				return quote(key) + ": "
			},
			brackets: func(_, v value) (string, string) {
				if v.kind == list {
					return "[", "]"
				}
				return "{", "}"
			},
		}
		start := "eksready." + r.typeName + "("
		if i == 0 {
			start = "cluster = " + start
		}
		lines = slices.Concat(lines, []string{start, s.indent + quote(r.name) + ","},
			s.inside(r.inputs, s.indent), []string{")", ""})
	}
	for _, name := range exported() {
		lines = append(lines, "pulumi.export("+quote(name)+", cluster."+snakeCase(name)+")")
	}
	return lines
}

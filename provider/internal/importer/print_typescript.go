package importer

import (
	"regexp"
	"slices"
)

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func quoteTypeScript(text string) string { return quoteWith(text, `\u{%x}`) }

func typeScriptBody(p Program) []string {
	s := syntax{
		indent: "    ", commentMark: "//",
		scalar: func(v value) string {
			text, isText := v.scalar.(string)
			switch {
			case v.kind == output:
				return "cluster." + text
			case isText:
				return quoteTypeScript(text)
			}
			return literal(v.scalar)
		},
		key: func(_ value, key string) string {
			if identifier.MatchString(key) {
				return key + ": "
			}
			return quoteTypeScript(key) + ": "
		},
		brackets: func(_, v value) (string, string) {
			if v.kind == list {
				return "[", "]"
			}
			return "{ ", " }"
		},
	}
	lines := []string{`import * as eksready from "@eksready/pulumi-eksready";`, ""}
	for i, r := range p.resources() {
		start := "new eksready." + r.typeName + "(" + quoteTypeScript(r.name) + ", {"
		if i == 0 {
			start = "const cluster = " + start
		}
		lines = slices.Concat(lines, []string{start}, s.inside(r.inputs, s.indent), []string{"});", ""})
	}
	for _, name := range exported() {
		lines = append(lines, "export const "+name+" = cluster."+name+";")
	}
	return lines
}

package importer

import (
	"regexp"
	"slices"
	"strings"
)

var (
	bareYAML = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_./-]*$`)
	// https://yaml.org/type/bool.html
	yamlKeyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// quoteYAML keeps a text from YAML's guesses at its type, and from Pulumi's interpolation, which reads $$ as $.
// https://www.pulumi.com/docs/iac/languages-sdks/yaml/yaml-language-reference/
func quoteYAML(text string) string {
	if bareYAML.MatchString(text) && !yamlKeyword.MatchString(text) {
		return text
	}
	if strings.Contains(text, "${") || strings.Contains(text, "$$") {
		text = strings.ReplaceAll(text, "$", "$$")
	}
	return quote(text)
}

// hasReservedKey reports whether Pulumi may take a key in the value for a function or a merge. No quoting stops it.
func hasReservedKey(v value) bool {
	return slices.ContainsFunc(v.entries, func(e entry) bool {
		key := strings.ToLower(e.key)
		isAsset := strings.HasSuffix(key, "asset") || strings.HasSuffix(key, "archive")
		isCall := strings.HasPrefix(key, "fn::") && (len(v.entries) == 1 || isAsset)
		return isCall || key == "<<" || e.value.kind != object && hasReservedKey(e.value)
	})
}

func yamlFlow() syntax {
	return syntax{
		scalar: func(v value) string {
			text, isText := v.scalar.(string)
			switch {
			case v.kind == output:
				return `"${cluster.` + text + `}"`
			case isText:
				return quoteYAML(text)
			}
			return literal(v.scalar)
		},
		key: func(_ value, key string) string { return quoteYAML(key) + ": " },
		brackets: func(_, v value) (string, string) {
			if v.kind == list {
				return "[", "]"
			}
			return "{", "}"
		},
	}
}

// yamlBlock gives the entries of a collection. One of scalars alone stays on a line if it fits.
func yamlBlock(v value, indent string) (lines []string) {
	flow := yamlFlow()
	for _, e := range v.entries {
		start := indent + flow.keyOf(v, e)
		if v.kind == list {
			start += "- "
		}
		line := start + flow.oneLine(v, e.value)
		isNested := slices.ContainsFunc(e.value.entries, func(e entry) bool { return e.value.isCollection() })
		if len(e.value.entries) > 0 && (isNested || e.value.hasComments() || width(line) > lineWidth-2) {
			line = strings.TrimSuffix(start, " ")
		} else {
			e.value.entries = nil
		}
		code := append([]string{line}, yamlBlock(e.value, indent+"  ")...)
		if v.kind == list && len(e.value.entries) > 0 && !strings.HasPrefix(strings.TrimSpace(code[1]), "#") {
			code[1] = start + strings.TrimSpace(code[1])
			code = code[1:]
		}
		lines = append(lines, code...)
	}
	for _, c := range v.comments {
		lines = slices.Concat(lines, commentLines("#", indent, c.text),
			commentedOut("#", indent, yamlBlock(value{kind: object, entries: c.inputs}, indent)))
	}
	return lines
}

// withoutReservedKeys comments out each input that Pulumi YAML cannot say.
func withoutReservedKeys(v value) value {
	all := v.entries
	v.entries, v.comments = nil, slices.Clone(v.comments)
	for _, e := range all {
		if v.kind == object && e.value.kind != object && hasReservedKey(e.value) {
			v.comments = append(v.comments, comment{inputs: []entry{e},
				text: "Pulumi YAML keeps the keys << and fn::… for itself, so this is left out:"})
			continue
		}
		v.entries = append(v.entries, entry{e.key, withoutReservedKeys(e.value)})
	}
	return v
}

func yamlBody(p Program) []string {
	lines := []string{"name: " + quoteYAML(p.name), "runtime: yaml", "", "resources:"}
	// A component gives its children the version. Without it here, the engine starts a second plugin for them, which
	// does not know their component.
	var options []string
	if p.PluginVersion != "" {
		options = []string{"    options: {version: " + quoteYAML(p.PluginVersion) + "}"}
	}
	for i, r := range p.resources() {
		start := []string{"  " + quoteYAML(r.name) + ":"}
		if i == 0 {
			start = []string{"  cluster:", "    name: " + quoteYAML(r.name)}
		}
		lines = slices.Concat(lines, start, []string{"    type: eksready:" + r.typeName}, options,
			[]string{"    properties:"}, yamlBlock(withoutReservedKeys(r.inputs), "      "), []string{""})
	}
	lines = append(lines, "outputs:")
	for _, name := range exported() {
		lines = append(lines, "  "+name+": ${cluster."+name+"}")
	}
	return lines
}

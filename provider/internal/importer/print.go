package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Language is one that a Program can be printed in.
type Language string

// The languages.
const (
	TypeScript Language = "typescript"
	Python     Language = "python"
	Go         Language = "go"
	YAML       Language = "yaml"
)

// Languages lists them all.
func Languages() []Language { return []Language{TypeScript, Python, Go, YAML} }

// Print gives the whole file: index.ts, __main__.py, main.go or Pulumi.yaml.
func (p Program) Print(language Language) (string, error) {
	switch language {
	case TypeScript:
		return p.file("//", typeScriptBody(p)), nil
	case Python:
		return p.file("#", pythonBody(p)), nil
	case Go:
		return gofmt(p.file("//", goBody(p)))
	case YAML:
		return p.file("#", yamlBody(p)), nil
	}
	return "", fmt.Errorf("there is no language %q", language)
}

// file puts the code between the comments that open and close a program.
func (p Program) file(mark string, body []string) string {
	var lines []string
	for _, paragraph := range p.header {
		lines = append(lines, commentLines(mark, "", paragraph)...)
	}
	lines = slices.Concat(lines, []string{""}, body, []string{""})
	for _, line := range p.handover {
		lines = append(lines, strings.TrimRight(mark+" "+printable(line), " "))
	}
	return strings.Join(lines, "\n") + "\n"
}

const lineWidth = 120

func width(line string) int { return len(line) + 3*strings.Count(line, "\t") }

// commentLines wraps a text at its spaces.
func commentLines(mark, indent, text string) (lines []string) {
	start := indent + mark
	line := start
	for word := range strings.SplitSeq(printable(text), " ") {
		if line != start && width(line+" "+word) > lineWidth {
			lines, line = append(lines, line), start
		}
		line += " " + word
	}
	return append(lines, strings.TrimRight(line, " "))
}

// commentedOut takes lines that start with indent.
func commentedOut(mark, indent string, code []string) (lines []string) {
	for _, line := range code {
		lines = append(lines, indent+mark+" "+strings.TrimPrefix(line, indent))
	}
	return lines
}

// printable spells out whatever could end a comment or hide in it, in escapes that Go, Python and YAML share.
func printable(text string) string { return escape(text, `\U%08x`) }

// quote makes a literal for Go, Python or YAML.
func quote(text string) string { return quoteWith(text, `\U%08x`) }

var quoteEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoteWith(text, wideEscape string) string {
	return `"` + escape(quoteEscapes.Replace(text), wideEscape) + `"`
}

// escape is given the format for characters beyond the first 65536, in which the languages differ.
func escape(text, wideEscape string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			escaped.WriteString(`\n`)
		case r == '\t':
			escaped.WriteString(`\t`)
		case unicode.IsPrint(r):
			escaped.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			fmt.Fprintf(&escaped, wideEscape, r)
		}
	}
	return escaped.String()
}

// isWhole is false for a number that has a fraction, or that a float does not hold exactly.
func isWhole(number float64) bool {
	return number > -1<<53 && number < 1<<53 && number == float64(int64(number))
}

// literal is a number or a boolean, as all but Python spell it.
func literal(scalar any) string {
	if number, ok := scalar.(float64); ok && isWhole(number) {
		return strconv.FormatInt(int64(number), 10)
	}
	return fmt.Sprint(scalar)
}

// syntax is what the languages that nest values in brackets differ in.
type syntax struct {
	indent, commentMark string
	scalar              func(value) string
	// key includes what parts it from the value.
	key func(parent value, key string) string
	// brackets may end and start with the spaces that they have on one line.
	brackets func(parent, v value) (opening, closing string)
}

func (s syntax) keyOf(parent value, e entry) string {
	if parent.kind == list {
		return ""
	}
	return s.key(parent, e.key)
}

func (s syntax) oneLine(parent, v value) string {
	if !v.isCollection() {
		return s.scalar(v)
	}
	var items []string
	for _, e := range v.entries {
		items = append(items, s.keyOf(v, e)+s.oneLine(v, e.value))
	}
	opening, closing := s.brackets(parent, v)
	if len(items) == 0 {
		return strings.TrimSpace(opening) + strings.TrimSpace(closing)
	}
	return opening + strings.Join(items, ", ") + closing
}

// inside gives what stands between a value's brackets, an entry to a line if it fits.
func (s syntax) inside(v value, indent string) (lines []string) {
	for _, e := range v.entries {
		start := indent + s.keyOf(v, e)
		line := start + s.oneLine(v, e.value) + ","
		// Three columns are kept for a comment mark.
		if !e.value.isCollection() || !e.value.hasComments() && width(line) <= lineWidth-3 {
			lines = append(lines, line)
			continue
		}
		opening, closing := s.brackets(v, e.value)
		lines = slices.Concat(lines, []string{start + strings.TrimSpace(opening)},
			s.inside(e.value, indent+s.indent), []string{indent + strings.TrimSpace(closing) + ","})
	}
	for _, c := range v.comments {
		offered := v
		offered.entries, offered.comments = c.inputs, nil
		lines = slices.Concat(lines, commentLines(s.commentMark, indent, c.text),
			commentedOut(s.commentMark, indent, s.inside(offered, indent)))
	}
	return lines
}

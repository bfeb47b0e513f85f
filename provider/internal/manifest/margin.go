package manifest

import (
	"regexp"
	"strings"
)

// A manifest in a program's string is indented with the program, by spaces or tabs. That indentation is its margin.

func cutIndent(line string) (indent, content string) {
	content = strings.TrimLeft(line, " \t")
	return line[:len(line)-len(content)], content
}

func isBlankOrComment(content string) bool {
	return content == "" || content[0] == '\n' || content[0] == '#'
}

// marginOf is the least indentation of the lines before the first separator that has none, and their length.
func marginOf(text string) (margin string, length int) {
	for line := range strings.Lines(text) {
		indent, content := cutIndent(line)
		switch {
		case isBlankOrComment(content):
		case indent == "":
			if _, found := cutSeparator(content); found {
				return margin, length
			}
			return "", 0
		case margin == "" || len(indent) < len(margin):
			margin = indent
		}
		length += len(line)
	}
	return margin, length
}

// keyLine is a key that does not start a block scalar.
var keyLine = regexp.MustCompile(`^\w+:(\n|[ \t]+[^|> \t])`)

// marginAfterQuote is the margin that a first line lacks because it follows the string's opening quote. That shows in
// the object's other keys: none is as far left, and its kind or apiVersion is at the margin of the rest.
func marginAfterQuote(first, rest string) string {
	margin, length := marginOf(rest)
	if margin == "" || !keyLine.MatchString(first) {
		return ""
	}
	for line := range strings.Lines(rest[:length]) {
		key := strings.TrimPrefix(line, margin)
		if strings.HasPrefix(key, "kind:") || strings.HasPrefix(key, "apiVersion:") {
			return margin
		}
	}
	return ""
}

// endsInClosingQuote reports whether the last line is only the indentation of a string's closing quote, which a block
// scalar would take in. In a text that looks like a file, such a line is kept, as kubectl keeps it.
func endsInClosingQuote(text, lastMargin string) bool {
	indent, content := cutIndent(text[strings.LastIndexByte(text, '\n')+1:])
	return indent != "" && content == "" && (lastMargin != "" || text[0] == '\n' || indent[0] == '\t')
}

// dedent takes the margin off each line.
func dedent(text, margin string) string {
	if margin == "" {
		return text
	}
	var result strings.Builder
	result.Grow(len(text))
	for line := range strings.Lines(text) {
		indent, content := cutIndent(line)
		line = strings.TrimPrefix(line, margin)
		// Editors leave blank lines and comments short of the margin, or a tab past it. Neither is in a block scalar.
		if isBlankOrComment(content) && (strings.HasPrefix(margin, indent) || line[0] == '\t') {
			line = content
		}
		result.WriteString(line)
	}
	return result.String()
}

package handover

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// width leaves room for a comment mark in 120 columns.
const width = 116

// split gives the lines of a text, which may begin on a line of its own.
func split(text string) []string { return strings.Split(strings.TrimPrefix(text, "\n"), "\n") }

func shell(script string) []string {
	lines := split(script)
	for i := range lines {
		lines[i] = Indent + lines[i]
	}
	return lines
}

// quote makes one word of bash or zsh, on one line, so that a name can leave neither its command nor its comment.
func quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@+"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&escaped, `\x%02x`, b)
	}
	return "$'" + escaped.String() + "'"
}

func quoteAll(texts []string) []string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return quoted
}

// wrap joins words into lines, of which the first starts with first and the others with next.
func wrap(first, next string, words []string, separator string) []string {
	lines := []string{first}
	for i, word := range words {
		switch last := &lines[len(lines)-1]; {
		case i == 0:
			*last += word
		case len(*last)+len(separator)+len(word) < width:
			*last += separator + word
		default:
			*last += strings.TrimRight(separator, " ")
			lines = append(lines, next+word)
		}
	}
	return lines
}

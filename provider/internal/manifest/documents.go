package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// document is a part of a text, with the line on which its content starts.
type document struct {
	text string
	line int
}

// split leaves out documents that have no content, and stops once it has more than MaxObjects.
//
// The reader of apimachinery does not serve: it gives no lines, refuses content after ---, sees no indented ---, and
// drops what follows "...".
func split(text string) []document {
	text = normalizeLines(text)
	if values := splitJSON(text); values != nil {
		return values
	}
	s := splitter{text: strings.TrimSuffix(text, "\n") + "\n"} // kubectl ends the last line too.
	for line := range strings.Lines(s.text) {
		if s.read(line); len(s.documents) > MaxObjects {
			return s.documents
		}
	}
	if endsInClosingQuote(text, s.margin) {
		s.offset = strings.LastIndexByte(text, '\n') + 1
	}
	s.endDocument()
	return s.documents
}

// splitter finds each document's margin: the indentation that its lines share, as in a string inside a program.
// Documents that were joined from several strings have different ones.
type splitter struct {
	text      string
	documents []document
	// offset and lines say how much of the text has been read.
	offset, lines int

	// The document that is being read: its first line without indentation, and where its other lines start.
	first               string
	firstLine, restFrom int
	firstIndent, margin string
}

func (s *splitter) read(line string) {
	indent, content := cutIndent(line)
	// Further right than the margin, a separator is a part of a value.
	if rest, found := cutSeparator(content); found && (s.first == "" || len(indent) <= len(s.margin)) {
		s.endDocument()
		content = rest
	}
	s.offset += len(line)
	s.lines++
	switch {
	case isBlankOrComment(content):
	case s.first != "":
		if len(indent) < len(s.margin) {
			s.margin = indent
		}
	case content[0] != '%': // Not a directive.
		if indent == "" {
			indent = marginAfterQuote(content, s.text[s.offset:])
		}
		s.first, s.firstLine, s.restFrom = content, s.lines, s.offset
		s.firstIndent, s.margin = indent, indent
	}
}

func (s *splitter) endDocument() {
	if s.first == "" {
		return
	}
	rest := s.text[s.restFrom:s.offset]
	text := dedent(s.firstIndent+s.first+rest, s.margin)
	s.documents = append(s.documents, document{text, s.firstLine})
	s.first = ""
}

// cutSeparator gives what follows the mark, if the line is one that ends a document.
func cutSeparator(content string) (rest string, found bool) {
	if strings.HasPrefix(content, "%YAML ") || strings.HasPrefix(content, "%TAG ") {
		return "\n", true
	}
	if !strings.HasPrefix(content, "---") && !strings.HasPrefix(content, "...") {
		return "", false
	}
	space, rest := cutIndent(content[3:])
	return rest, space != "" || rest == "\n" || strings.HasPrefix(content, "---#")
}

// normalizeLines ends every line with \n, and drops the byte order marks that files, joined or not, start with.
func normalizeLines(text string) string {
	const bom = "\ufeff"
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\n"+bom, "\n")
}

// splitJSON is nil unless the text is JSON values, one after another.
func splitJSON(text string) (documents []document) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for line, counted := 1, 0; len(documents) <= MaxObjects; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		start := int(decoder.InputOffset()) - len(value)
		line += strings.Count(text[counted:start], "\n")
		counted = start
		documents = append(documents, document{text[start : start+len(value)], line})
	}
	return documents
}

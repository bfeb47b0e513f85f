package manifest

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
)

var (
	errTextAfterEnd = errors.New("more text follows the end of the document. Put --- between objects, and indent " +
		"no line less than the first")

	syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// countedFromZero matches the errors that the library reports one line too early.
	countedFromZero = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-'|',')`)
	// unfinished matches the errors about a key or a quoted value whose mistake is where it starts.
	unfinished = regexp.MustCompile(`line \d+: (could not find expected ':'|found unexpected end of stream)`)
	// quotedAnchor may be a password that starts with *.
	quotedAnchor = regexp.MustCompile(`anchor '.*'`)
)

// explain words a syntax error.
func (d document) explain(err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return d.errorAt(1, errTooDeep)
	}
	parts := syntaxError.FindStringSubmatch(d.locate(err).Error())
	line, _ := strconv.Atoi(parts[1]) // None is given for the first line.
	reason := quotedAnchor.ReplaceAllString(parts[2], "anchor")
	if line == 0 || countedFromZero.MatchString(reason) {
		line++
	}
	if strings.Contains(reason, "<document start>") {
		reason = errTextAfterEnd.Error()
	}
	if hint := likelyCause(d.text); hint != "" {
		reason += ". " + hint
	}
	return d.errorAt(min(line, strings.Count(d.text, "\n")), errors.New(reason))
}

// locate asks version 2 of the parser, which names the line of the mistake. Version 3 names the start of the block
// around it, which may be thousands of lines earlier.
func (d document) locate(err error) error {
	if unfinished.MatchString(err.Error()) {
		return err
	}
	decoder := yamlv2.NewDecoder(strings.NewReader(d.text))
	for {
		if located := decoder.Decode(new(syntaxOnly)); errors.Is(located, io.EOF) {
			return err
		} else if _, isType := errors.AsType[*yamlv2.TypeError](located); located != nil && !isType {
			return located
		}
	}
}

// syntaxOnly takes any document without expanding its aliases.
type syntaxOnly struct{}

func (*syntaxOnly) UnmarshalYAML(func(any) error) error { return nil }

// likelyCause names what is suspect in a document that is not YAML, and is hard to see.
func likelyCause(text string) string {
	_, rest, _ := strings.Cut(text, "\n")
	someLineStarts := func(with string) bool { return strings.Contains("\n"+text, "\n"+with) }
	switch margin, _ := marginOf(rest); {
	case strings.HasPrefix(text, "- ") && margin != "" && margin != "  ":
		return "If the text starts right after a string's opening quote, start it on the next line"
	case someLineStarts("```"):
		return "Remove the code fence (```)"
	case someLineStarts("\t"):
		return "Start every line with the same tabs or spaces, and indent further with spaces only"
	case strings.Contains(text, "\u00a0"):
		return "The document holds a no-break space (U+00A0), which YAML does not take for a space"
	}
	return ""
}

package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// expandedLimit bounds a NodeConfig, in bytes, once it is unzipped and its aliases are written out.
const expandedLimit = 16 * Limit

// fault is something wrong with a part's text. Its reason quotes no value, since the part may be secret.
type fault struct {
	// line is 0 for the text as a whole.
	line   int
	reason string
}

func tooLarge() *fault {
	return &fault{reason: fmt.Sprintf("comes to more than %d KiB once it is unzipped and its aliases are written out",
		expandedLimit/1024)}
}

// unpack undoes base64, and then gzip, where the content has them, as nodeadm does.
// https://github.com/awslabs/amazon-eks-ami/blob/0f342ac3db56b636aed18ac79b53aa591c14be28/nodeadm/internal/configprovider/encoding.go
func unpack(content string) (string, *fault) {
	if decoded, err := base64.StdEncoding.DecodeString(content); err == nil {
		content = string(decoded)
	}
	if strings.HasPrefix(content, "\x1f\x8b") {
		var unzipped []byte
		reader, err := gzip.NewReader(strings.NewReader(content))
		if err == nil {
			unzipped, err = io.ReadAll(io.LimitReader(reader, expandedLimit+1))
		}
		if err != nil {
			return "", &fault{reason: "starts as gzip, but cannot be unzipped"}
		}
		content = string(unzipped)
	}
	if len(content) > expandedLimit {
		return "", tooLarge()
	}
	return content, nil
}

// parse reads a text as Kubernetes' universal decoder does, which nodeadm uses: as JSON if it starts with a brace, and
// else as the first document of YAML 1.1.
// https://github.com/awslabs/amazon-eks-ami/blob/81c6bde7f354b24b2ef957a04ac6e218d55d06bd/nodeadm/internal/api/bridge/decode.go
func parse(text string) (value any, _ *fault) {
	data := []byte(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		var aliased any // Its aliases share their strings, so that it is small even if the JSON would not be.
		err := yamlv2.Unmarshal(data, &aliased)
		if err == nil && expandedSize(aliased) > expandedLimit {
			return nil, tooLarge()
		}
		if err == nil {
			data, err = yaml.YAMLToJSON(data)
		}
		if err != nil {
			return nil, yamlFault(text, err)
		}
	}
	if syntax, isWrong := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); isWrong {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, &fault{line, "is not JSON, which nodeadm takes a text that starts with { for"}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It is valid JSON.
	return value, nil
}

func expandedSize(value any) int {
	size := 1
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			size += expandedSize(item)
		}
	case map[any]any:
		for key, item := range value {
			size += expandedSize(key) + expandedSize(item)
		}
	}
	return size
}

var (
	// syntaxError matches those errors of the YAML library that hold nothing of the text.
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?` +
		`((?:did not find|could not find|found|mapping \w+ are|block sequence entries|control characters) .*)$`)
	// countsFromZero matches the errors of its parser, whose lines, unlike its scanner's, start at 0.
	countsFromZero = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document)`)
	unknownAnchor  = regexp.MustCompile(`^yaml: unknown anchor '(.*)' referenced`)
	tabIndent      = regexp.MustCompile(`^ *\t`)
	indentedMarker = regexp.MustCompile(`^\s+---\s*$`)
)

func yamlFault(text string, err error) *fault {
	if strings.Contains(err.Error(), "excessive aliasing") {
		return &fault{reason: "has more aliases than nodeadm's YAML reader expands"}
	}
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		return &fault{1 + strings.Count(before, "\n"),
			"is not YAML: an alias has no anchor. Put a value that starts with * in quotes"}
	}
	match := syntaxError.FindStringSubmatch(err.Error())
	if match == nil {
		return &fault{reason: "is not YAML that nodeadm can read. Look for a key that is not text, such as {{ }} " +
			"left by a template, or a wrong tag, alias or merge"}
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	line, _ := strconv.Atoi(match[1])
	if countsFromZero.MatchString(match[2]) {
		line++
	}
	if line == 0 && strings.HasPrefix(match[2], "control characters") {
		return &fault{reason: "is not YAML: " + match[2]}
	}
	line = min(max(line, 1), len(lines))
	if cause := indentationFault(lines[:line]); cause != nil {
		return cause
	}
	return &fault{line, "is not YAML: " + match[2]}
}

// indentationFault finds what indenting a string in a program does to YAML, in the lines that end with a syntax error.
func indentationFault(lines []string) *fault {
	last := len(lines)
	if tabIndent.MatchString(lines[last-1]) {
		return &fault{last, "is indented with a tab, which YAML does not allow. " +
			"Indent with spaces, also inside a program's string and on its last line"}
	}
	var numbers []int // Of the lines that hold more than a comment.
	for i, line := range lines {
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
			numbers = append(numbers, i+1)
		}
	}
	if len(numbers) != 2 {
		return nil
	}
	first, second := lines[numbers[0]-1], lines[numbers[1]-1]
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	switch {
	case indentedMarker.MatchString(first):
		return &fault{numbers[0], "has an indented ---, which YAML takes for text. Remove that line"}
	case indent(first) != indent(second):
		return &fault{numbers[1], "is not indented like the first line. " +
			"In a program's string, start the text on a new line, and indent all of it alike"}
	}
	return nil
}

package userdata

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// fieldPath leads to a field of a NodeConfig. A step is a key, or the index of an item.
type fieldPath []any

func (p fieldPath) with(step any) fieldPath { return append(slices.Clip(p), step) }

// fieldName matches a key that is safe to show. Any other may be a secret value that a slip has made a key.
var fieldName = regexp.MustCompile(`^[\pL_][\pL\d_./-]*$`)

// longestFieldName is not in the expression, where it would cost 2 MB at each start.
const longestFieldName = 63

func (p fieldPath) String() string {
	var text strings.Builder
	for _, step := range p {
		switch key, isKey := step.(string); {
		case !isKey:
			fmt.Fprintf(&text, "[%d]", step)
		case fieldName.MatchString(key) && utf8.RuneCountInString(key) <= longestFieldName:
			text.WriteString("." + key)
		default:
			text.WriteString(".(a key)")
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// outline knows where things stand in a text, which the reader that nodeadm uses does not tell.
type outline struct {
	// root is an empty node if the two readers differ on whether the text is YAML.
	root *yaml.Node
	// secondDocument is the line at which a further document starts, or 0.
	secondDocument int
}

func outlineOf(text string) outline {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first yaml.Node
	if decoder.Decode(&first) != nil || len(first.Content) == 0 {
		return outline{root: &yaml.Node{}}
	}
	found := outline{root: first.Content[0]}
	for found.secondDocument == 0 {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return found
		case err != nil:
			found.secondDocument = lineAfter(found.root)
		case next.Content[0].Tag != "!!null":
			found.secondDocument = next.Line
		}
	}
	return found
}

func lineAfter(node *yaml.Node) int {
	for len(node.Content) > 0 {
		node = node.Content[len(node.Content)-1]
	}
	return node.Line + 1
}

// lineOf is the line of a field, or of the nearest one above it if the field is absent or comes from an alias.
func (o outline) lineOf(path fieldPath) int {
	node, line := o.root, o.root.Line
	for _, step := range path {
		parent := node
		if i, isIndex := step.(int); isIndex && parent.Kind == yaml.SequenceNode && i < len(parent.Content) {
			node, line = parent.Content[i], parent.Content[i].Line
		}
		for i := 0; parent.Kind == yaml.MappingNode && i < len(parent.Content); i += 2 {
			if key := parent.Content[i]; key.Value == step { // The last of a repeated key counts.
				node, line = parent.Content[i+1], key.Line
			}
		}
		if node == parent {
			break
		}
	}
	return line
}

// visitRepeatedKeys calls visit with each key that its mapping has had before, and the lines of the two.
func visitRepeatedKeys(at fieldPath, node *yaml.Node, visit func(path fieldPath, earlier, later int)) {
	const deepest = 20 // Each path is a copy, and no NodeConfig comes near.
	if len(at) > deepest {
		return
	}
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			visitRepeatedKeys(at.with(i), child, visit)
		} else if i%2 == 1 {
			key := node.Content[i-1]
			if earlier, seen := lines[key.Value]; seen && key.Tag != "!!merge" {
				visit(at.with(key.Value), earlier, key.Line)
			}
			lines[key.Value] = key.Line
			visitRepeatedKeys(at.with(key.Value), child, visit)
		}
	}
}

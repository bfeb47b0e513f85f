package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	k8sjson "sigs.k8s.io/json"
)

// converter turns a parsed document into the values that sigs.k8s.io/yaml, and so kubectl, gives. That library cannot
// tell a repeated key from one that overrides a merge key, and expands aliases before their size can be known.
type converter struct {
	document
	// sizes has what each anchor stands for, once its end has been reached.
	sizes map[*yaml.Node]int
}

var errRepeatedKey = errors.New("already set")

// aliasSize is how many characters the aliases in a node stand for. It expands none.
func (c converter) aliasSize(node *yaml.Node) (int, error) {
	aliased := 0
	var size func(*yaml.Node) (int, error)
	size = func(node *yaml.Node) (int, error) {
		if node.Kind == yaml.AliasNode {
			total, ended := c.sizes[node.Alias]
			if !ended {
				return 0, c.errorAt(node.Line, errors.New("an anchor's value contains itself"))
			}
			aliased = min(aliased+total, MaxAliasCharacters+1)
			return total, nil
		}
		total := aliasOverhead + utf8.RuneCountInString(node.Value)
		for _, child := range node.Content {
			n, err := size(child)
			if err != nil {
				return 0, err
			}
			total = min(total+n, MaxAliasCharacters+1) // Nested aliases would overflow.
		}
		if node.Anchor != "" {
			c.sizes[node] = total
		}
		return total, nil
	}
	_, err := size(node)
	return aliased, err
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// value makes a copy for each alias, so that a change to one object reaches no other.
func (c converter) value(node *yaml.Node, depth int) (any, error) {
	switch node = followAlias(node); {
	case node.Kind == yaml.ScalarNode:
		return c.scalar(node)
	case node.Kind == yaml.MappingNode:
		fields := make(map[string]any, len(node.Content)/2)
		return fields, c.fill(fields, node, depth)
	case depth >= MaxDepth:
		return nil, c.errorAt(node.Line, errTooDeep)
	}
	items := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		if items[i], err = c.value(child, depth+1); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// fill sets a mapping's keys in order. So, as in kubectl, a merge key overrides the keys above it.
func (c converter) fill(fields map[string]any, mapping *yaml.Node, depth int) error {
	if depth >= MaxDepth {
		return c.errorAt(mapping.Line, errTooDeep)
	}
	written := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Tag == "!!merge" && pair[0].Value == "<<" {
			if err := c.merge(fields, pair[1], depth+1); err != nil {
				return err
			}
			continue
		}
		key, err := c.key(pair[0])
		if err != nil {
			return err
		}
		if written[key] {
			return c.errorAt(pair[0].Line, repeatedKey(key, depth))
		}
		written[key] = true
		if fields[key], err = c.value(pair[1], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func repeatedKey(key string, depth int) error {
	err := fmt.Errorf("key %q %w in map", clip(key, maxKeyLength), errRepeatedKey)
	if depth == 0 {
		return fmt.Errorf("%w. If another object starts here, put --- before it", err)
	}
	return err
}

// merge takes a map, or a list of maps of which the earlier ones win.
func (c converter) merge(fields map[string]any, from *yaml.Node, depth int) error {
	sources := []*yaml.Node{from}
	if from.Kind == yaml.SequenceNode {
		sources = from.Content
	}
	for _, source := range slices.Backward(sources) {
		mapping := followAlias(source)
		if mapping.Kind != yaml.MappingNode {
			return c.errorAt(source.Line, errors.New("the value of << must be a map or a list of maps"))
		}
		if err := c.fill(fields, mapping, depth); err != nil {
			return err
		}
	}
	return nil
}

func (c converter) key(node *yaml.Node) (string, error) {
	if scalar := followAlias(node); scalar.Kind == yaml.ScalarNode {
		switch key, _ := resolve(scalar); key := key.(type) {
		case string:
			return strings.ToValidUTF8(key, "\ufffd"), nil
		case bool, int, int64:
			return fmt.Sprint(key), nil
		case float64:
			return floatKey(key), nil
		}
	}
	return "", c.errorAt(node.Line, errors.New("invalid map key. Put it in quotes, or render the template first"))
}

func floatKey(key float64) string {
	switch text := strconv.FormatFloat(key, 'g', -1, 32); text {
	case "+Inf":
		return ".inf"
	case "-Inf":
		return "-.inf"
	case "NaN":
		return ".nan"
	default:
		return text
	}
}

func (c converter) scalar(node *yaml.Node) (any, error) {
	value, err := resolve(node)
	if err != nil { // It would quote the value.
		return nil, c.errorAt(node.Line, errors.New("the value does not fit its !! tag"))
	}
	switch typed := value.(type) {
	case nil, bool:
		return value, nil
	case int:
		return int64(typed), nil
	case string:
		if utf8.ValidString(typed) {
			return value, nil
		}
	}
	// kubectl goes through JSON, which makes 1e3 a whole number and the largest whole numbers inexact.
	var converted any
	data, err := json.Marshal(value)
	if err != nil || k8sjson.UnmarshalCaseSensitivePreserveInts(data, &converted) != nil {
		return nil, c.errorAt(node.Line, errors.New("JSON has no such number. Put it in quotes"))
	}
	return converted, nil
}

// signedOctal is a number only to version 3 of the parser.
var signedOctal = regexp.MustCompile(`^0_*o_*[-+]`)

// resolve reads a scalar by YAML 1.1, in which more words are booleans. A timestamp stays as it is written.
func resolve(node *yaml.Node) (value any, err error) {
	if isPlain := node.Style == 0; isPlain || node.Tag == "!!bool" {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" || signedOctal.MatchString(node.Value) {
		return node.Value, nil
	}
	var decoded any
	err = node.Decode(&decoded)
	return decoded, err
}

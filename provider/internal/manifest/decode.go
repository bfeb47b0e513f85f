package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
	k8sjson "sigs.k8s.io/json"
)

// decoded is the value of a document, or what is wrong with it.
type decoded struct {
	value any
	err   error
}

// decodeAll fails as a whole only when the documents' aliases are over their limit.
func decodeAll(documents []document) ([]decoded, error) {
	results := make([]decoded, len(documents))
	var aliasCharacters atomic.Int64
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, d := range documents {
		if aliasCharacters.Load() > MaxAliasCharacters {
			break
		}
		group.Go(func() error {
			value, err := d.decode(&aliasCharacters)
			results[i] = decoded{value, err}
			if errors.Is(err, errAliases) {
				return err
			}
			return nil
		})
	}
	return results, group.Wait()
}

// decode gives the values that kubectl gives, and adds what the aliases stand for to aliasCharacters. Unlike kubectl it
// refuses a repeated key and text after the end, which usually mean a missing --- and would drop an object in silence.
func (d document) decode(aliasCharacters *atomic.Int64) (any, error) {
	if data := []byte(d.text); json.Valid(data) {
		return d.decodeJSON(data)
	}
	return d.decodeYAML(aliasCharacters)
}

func (d document) decodeJSON(data []byte) (value any, err error) {
	repeated, err := k8sjson.UnmarshalStrict(data, &value, k8sjson.DisallowDuplicateFields)
	if err != nil { // The syntax is valid, and the error would quote the number.
		return nil, d.errorAt(1, errors.New("a number in this JSON value is out of range"))
	}
	if _, err := measure(value, 0); err != nil {
		return nil, d.errorAt(1, err)
	}
	if len(repeated) == 0 {
		return value, nil
	}
	// Only the YAML parser knows lines. It reads JSON, but for some escapes.
	if _, err := d.decodeYAML(new(atomic.Int64)); errors.Is(err, errRepeatedKey) {
		return nil, err
	}
	return nil, d.errorAt(1, fmt.Errorf("a key of this JSON value is %w: %w", errRepeatedKey, repeated[0]))
}

func (d document) decodeYAML(aliasCharacters *atomic.Int64) (any, error) {
	var root, next yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(d.text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, d.explain(err)
	}
	if err := decoder.Decode(&next); err == nil {
		return nil, d.errorAt(next.Line, errTextAfterEnd)
	} else if !errors.Is(err, io.EOF) {
		return nil, d.explain(err)
	}
	c := converter{document: d, sizes: map[*yaml.Node]int{}}
	size, err := c.aliasSize(&root)
	if err != nil {
		return nil, err
	}
	if aliasCharacters.Add(int64(size)) > MaxAliasCharacters {
		return nil, errAliases
	}
	return c.value(root.Content[0], 0)
}

// errorAt takes a line of the document, and names that of the whole text.
func (d document) errorAt(line int, err error) error {
	return fmt.Errorf("line %d: %w", d.line+line-1, err)
}

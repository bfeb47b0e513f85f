package manifest

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// Documents that a YAML library wrote come apart where they were joined, whatever their values hold.
func FuzzSplit(f *testing.F) {
	f.Add("a\n---\nb\n", "...\n", uint8(0))
	f.Add("# no comment\n\n", "%YAML\n  x", uint8(4))
	f.Add("\ufeff\r\n", "<<: *a", uint8(1))
	f.Fuzz(func(t *testing.T, first, second string, indent uint8) {
		var texts []string
		var want []any
		for _, value := range []string{first, second} {
			data, err := yaml.Marshal(map[string]string{"value": value})
			var alone any
			if err != nil || yaml.Unmarshal(data, &alone) != nil {
				t.Skip("the library cannot write it")
			}
			texts = append(texts, string(data))
			want = append(want, alone)
		}
		documents := split(indented(strings.Join(texts, "---\n"), strings.Repeat(" ", int(indent%8))))
		require.Len(t, documents, 2)
		for i, line := range []int{1, strings.Count(texts[0], "\n") + 2} {
			got, err := documents[i].decode(new(atomic.Int64))
			require.NoError(t, err)
			assert.Equal(t, want[i], got)
			assert.Equal(t, line, documents[i].line)
		}
	})
}

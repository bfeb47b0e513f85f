package importer

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeys(t *testing.T) {
	long := strings.Repeat("a", 63)
	for _, want := range []map[string]string{
		{"web": "web", "Web_Nodes": "web-nodes", "gpu-20260101120000000000000001": "gpu"},
		{"web": "web", "Web": "web-DIGEST", "web_": "web-DIGEST"},
		{long: strings.Repeat("a", 33) + "-DIGEST"},
		{"雪": "DIGEST"},
	} {
		got := keysFor(slices.Collect(maps.Keys(want)), wholeName)
		for name, key := range want {
			assert.Regexp(t, "^"+strings.Replace(key, "DIGEST", "[0-9a-z]{6}", 1)+"$", got[name])
		}
	}
}

func TestKeysAreValidDistinctAndIndependentOfOrder(t *testing.T) {
	pieces := []string{"a", "A", "-", "_", " ", "é", "1", strings.Repeat("b", 25), "20260101120000000000000001"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var names []string
		for range 8 {
			var name string
			for range 1 + random.IntN(3) {
				name += pieces[random.IntN(len(pieces))]
			}
			names = append(names, name)
		}
		names = sorted(names)
		keys := keysFor(names, wholeName)
		assert.Len(t, sorted(slices.Collect(maps.Values(keys))), len(names), "seed %d: %v", seed, keys)
		for _, key := range keys {
			assert.Regexp(t, `^[a-z0-9][a-z0-9-]{0,39}$`, key, "seed %d", seed)
		}
		slices.Reverse(names)
		assert.Equal(t, keys, keysFor(names, wholeName), "seed %d", seed)
	}
}

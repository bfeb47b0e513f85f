package apply

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The flag exists, and the command line is parsed after this.
	m.Run()
}

func TestChangedFields(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"a: {b: [{c: 1, d: 1}]}", "a: {b: [{c: 2, d: 1}]}", []string{"a.b[0].c"}},
		{"a: [1]", "a: [1, 2]", []string{"a"}},
		{"a: 1", "b: {c.d: 1}", []string{"a", `b["c.d"]`}},
		{"a: 1", "a: {b: 1}", []string{"a"}},
		{"{}", "a: {}", []string{"a"}},
		{"{status: {a: 1}, metadata: {generation: 1}}", "metadata: {annotations: {eksready.io/borrowed: x}}", nil},
	} {
		var before, after map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(c.before), &before))
		require.NoError(t, yaml.Unmarshal([]byte(c.after), &after))
		assert.Equal(t, c.want, changedFields(before, after), c)
	}
	assert.Empty(t, changedFields(map[string]any{"a": int64(1)}, map[string]any{"a": 1.0}))
}

func fieldsOfDepth(depth int) *rapid.Generator[map[string]any] {
	values := []*rapid.Generator[any]{rapid.Int64Range(0, 1).AsAny(), rapid.Just("").AsAny()}
	if depth > 0 {
		inner := fieldsOfDepth(depth - 1).AsAny()
		values = append(values, inner, rapid.SliceOfN(inner, 0, 2).AsAny())
	}
	return rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.OneOf(values...))
}

func TestAFieldIsNamedIfAndOnlyIfObjectsDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := fieldsOfDepth(2).Draw(t, "before"), fieldsOfDepth(2).Draw(t, "after")
		assert.Equal(t, assert.ObjectsAreEqual(before, after), len(changedFields(before, after)) == 0)
		assert.Equal(t, changedFields(before, after), changedFields(after, before))
		assert.Empty(t, changedFields(before, before))
	})
}

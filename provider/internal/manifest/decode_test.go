package manifest

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // The command line, which is read later, can choose another.
}

func readError(text string) error {
	_, problems := Read(spec.ManifestContent{Yaml: text})
	return problems.Err()
}

func mustRead(t require.TestingT, text string) (all []map[string]any) {
	objects, problems := Read(spec.ManifestContent{Yaml: text})
	require.Empty(t, problems, text)
	for _, object := range objects {
		all = append(all, object.Object)
	}
	return all
}

// readAsKubectl uses the decoder that kubectl uses.
func readAsKubectl(text string) (all []map[string]any, err error) {
	decoder := k8syaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		var fields map[string]any
		if err := k8sjson.Unmarshal(raw, &fields); err != nil {
			return nil, err
		}
		all = append(all, fields)
	}
}

var likeKubectl = []string{
	"[y, Y, yes, Yes, YES, yEs, n, no, NO, on, On, off, OFF, true, True, 'yes', \"on\", !!str no, !!bool yes]",
	"[0755, 0o755, 0o+7, 089, 0x1F, 0b11, -0b11, 1_000, +1, -0, -0.0, 1e3, 1E-3, 1.0, 1.10, .5, 1., 1:30]",
	"[1.2.3, 1e999]",
	"[9007199254740993, 9223372036854775807, 9223372036854775808, 123456789012345678901234567890, 1.2345678901e18]",
	"[2001-12-14, 2001-12-14T21:59:43.10-05:00, 2001-12-14 21:59:43, !!timestamp 2001-1-2]",
	"[~, null, Null, '', !!null '', <<, =, !!float 1, !!int '1', !!binary aGk=, !!binary /w==, !Ref 1, !!set {a}]",
	"{8080: a, 0x10: b, 1.50: c, on: d, no: e, 2001-12-14: f, '<<': g, .inf: h, 0.123456789: i, '': j}",
	"{a: &a {x: 1, z: [2]}, b: *a, c: {<<: *a, x: 3}, d: {x: 3, <<: *a}}",
	"{a: &a {x: 1}, b: &b {x: 2, z: 2}, c: {<<: [*a, *b]}, d: {<<: *a, <<: *b}, e: {<<: {<<: *b, z: 3}, x: 4}}",
	"{a: &k key, *k : &k other, b: *k}",
	"|\n  no line end",
	"|+\n  a\n\n     ",
	"\"a\\x41\\u00e9\\n\n  b\" # note",
}

func TestValuesAreThoseOfKubectl(t *testing.T) {
	for _, value := range likeKubectl {
		text := shop + "spec: " + value
		want, err := readAsKubectl(text)
		require.NoError(t, err, value)
		assert.Equal(t, want, mustRead(t, text), value)
	}
}

// What is read is what the library of kubectl reads, and what that library reads is refused only on purpose.
func FuzzDecode(f *testing.F) {
	for _, value := range likeKubectl {
		f.Add("spec: " + value)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = "top: 1\n" + text + "\n"
		got, err := document{text, 1}.decodeYAML(new(atomic.Int64))
		if errors.Is(err, errAliases) || errors.Is(err, errRepeatedKey) || errors.Is(err, errTooDeep) {
			return
		}
		var want any
		data, wantErr := yaml.YAMLToJSON([]byte(text))
		if wantErr != nil || strings.Contains(text, "!") { // The parser does not pass on a lone ! as a tag.
			return
		}
		require.NoError(t, k8sjson.Unmarshal(data, &want))
		if err == nil {
			assert.Equal(t, want, got)
		} else if len(split(text)) == 1 && !strings.Contains(text, "...") && !strings.Contains(text, "---") {
			assert.Regexp(t, "more text follows|JSON has no such number|invalid map key|directive", err.Error())
		}
	})
}

func TestNoObjectIsLostInSilence(t *testing.T) {
	const (
		merging  = "apiVersion: v1\nkind: A\nmetadata: {name: a}\nspec: {<<: {x: 1}, x: 2}\n"
		inScalar = "apiVersion: v1\nkind: A\nmetadata: {name: a}\ndata:\n  k: |\n    <<: *default\n"
		flow     = "{apiVersion: v1, kind: A, metadata: {name: a}}\n"
		list     = shop + "---\napiVersion: v1\nkind: List\n"
	)
	for _, c := range []struct{ text, want string }{
		{merging + shop, `line 5: key "apiVersion" already set in map. If another object starts here, put ---`},
		{inScalar + shop, `line 7: key "apiVersion" already set`},
		{"# <<: a\n" + shop + shop, `line 6: key "apiVersion" already set`},
		{merging + "data:\n  a: b\n  a: c\n", `line 7: key "a" already set`},
		{shop + "data:\n  80: a\n  '80': b\n", `line 7: key "80" already set`},
		{shop + "  ---\n" + shop, "line 5"},
		{shop + "--\n" + shop, "line 5"},
		{shopJSON + "\n{\"a\": {\"b\": 1,\n\t\"b\": 2}}", `yaml (document 2): line 3: key "b" already set`},
		{`{"a": "\ud83d\ude00", "a": 1}`, `line 1: a key of this JSON value is already set: duplicate field "a"`},
		{flow + flow, "line 2: more text follows the end of the document"},
		{flow + shop, "line 2: more text follows the end of the document"},
		{"---\n" + shopJSON + "\n" + settingsJSON, "line 3: more text follows the end of the document"},
		{shopJSON + ",\n" + settingsJSON, "line 1: more text follows the end of the document"},
		{indented(merging, "  ") + "\n" + shop, "line 6: more text follows the end of the document"},
		{merging + "\u2028---\u2028" + shop, "more text follows the end of the document"},
		{list, "yaml (document 2, line 6): a List needs items"},
		{list + "items: a\n", "a List needs items"},
		{list + "items:\n  kind: A\n", "a List needs items"},
		{shop + "  namespace: 123\n", "metadata.namespace must be a string"},
		{shop + "  namespace: no\n", "metadata.namespace must be a string"},
		{"{apiVersion: a/b/c, kind: A, metadata: {name: a}}", "apiVersion must be a version"},
	} {
		assert.ErrorContains(t, readError(c.text), c.want, c.text)
	}
}

func TestEverySeparatorAndListGivesTheSameObjects(t *testing.T) {
	const namespaces = "apiVersion: v1\nkind: NamespaceList\nitems:"
	for _, text := range []string{
		settings + "---#note\n" + shop,
		settings + "---\t \n" + shop + "---",
		settings + "... # end\n" + shop,
		settings + "%YAML 1.2\n---\n" + shop,
		settings + "--- !!map\n" + shop,
		settings + "--- " + shop,
		"  ---\n" + clean,
		clean + "  namespace:\n---\napiVersion: v1\nkind: List\nitems:\n---\n" + namespaces + "\n---\n[]",
		settings + "---\n" + namespaces + "\n- metadata: {name: shop}\n",
	} {
		objects := mustRead(t, text)
		require.Len(t, objects, 2, text)
		delete(objects[0]["metadata"].(map[string]any), "namespace")
		assert.Equal(t, mustRead(t, clean), objects, text)
	}
}

func TestASyntaxErrorNamesTheLineOfTheMistake(t *testing.T) {
	assert.ErrorContains(t, readError(shop+"data:\n  a: 1\n  b: 2\n c: 3\n"), "line 8: did not find expected key")
	assert.ErrorContains(t, readError(shop+"data:\n  a: 1\n  b: c: d\n"), "line 7: mapping values are not allowed")
	assert.ErrorContains(t, readError("```yaml\n"+shop+"```\n"), "Remove the code fence")
	assert.ErrorContains(t, readError(strings.Replace(shop, " ", "\u00a0", 1)), "no-break space")
}

func TestWhatJSONCannotHoldIsRefusedWithoutItsValue(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: .inf":          "line 2: JSON has no such number",
		"a: 1\n~: 4242":          "line 2: invalid map key",
		"a: 1\nb: {{ .V4242 }}":  "line 2: invalid map key",
		"a: 1\n<<: 4242":         "line 2: the value of << must be a map",
		"a: 1\nb: &4242 [*4242]": "line 2: an anchor's value contains itself",
		`{"a": 4242e4242}`:       "line 1: a number in this JSON value is out of range",
	} {
		err := readError(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "4242")
	}
}

func TestObjectsShareNothingThroughAnAlias(t *testing.T) {
	objects := mustRead(t, "- {apiVersion: v1, kind: A, metadata: &m {name: a}}\n"+
		"- {apiVersion: v1, kind: B, metadata: *m}")
	clear(objects[0]["metadata"].(map[string]any))
	assert.Equal(t, map[string]any{"name": "a"}, objects[1]["metadata"])
}

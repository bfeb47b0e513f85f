package manifest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// numbered repeats a text, with its number in place of each #.
func numbered(count int, text string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

// laughs has anchors that each stand for ten of the one before, which are put in the format.
func laughs(levels int, format string) string {
	text := "a0: &a0 {k: v}\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d %s\n", i+1, fmt.Sprintf(format, numbered(10, fmt.Sprintf("*a%d, ", i))))
	}
	return text
}

// nested is an object of so many levels, in JSON.
func nested(levels int) string {
	return strings.TrimSuffix(shopJSON, "}") + `, "spec": ` +
		strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
}

const tinyObject = "{apiVersion: v1, kind: A, metadata: {name: a#}}"

func TestPastALimitAManifestIsRefusedInLittleMemory(t *testing.T) {
	const (
		size    = "yaml: is over the size limit of 10000000 characters"
		objects = "yaml: is over the limit of 10000 objects"
		depth   = "is over the nesting limit of 200 levels"
		aliases = "yaml: is over the alias expansion limit of 10000000 characters"
	)
	big := "k: &big " + strings.Repeat("x", 100_000) + "\n"
	open, shut := strings.Repeat("[", MaxDepth/2), strings.Repeat("]", MaxDepth/2)
	for name, c := range map[string]struct{ text, want string }{
		"size":                   {shop + strings.Repeat("#", MaxCharacters), size},
		"tiny documents":         {strings.Repeat("a\n---\n", 1_500_000), objects},
		"tiny JSON values":       {strings.Repeat("{}", 4_000_000), objects},
		"items":                  {"[" + numbered(MaxObjects+1, tinyObject+",") + "]", objects},
		"items of several lists": {strings.Repeat("["+strings.Repeat("[],", 6000)+"]\n---\n", 2), objects},
		"deep JSON":              {nested(MaxDepth + 1), depth},
		"deep YAML":              {nested(MaxDepth+1) + " # YAML", depth},
		"deep flow":              {strings.Repeat("[", 5_000_000), depth},
		"deep blocks":            {strings.Repeat("- ", 2_000_000), depth},
		"deep by an alias":       {"a: &a " + open + shut + "\nb: " + open + "*a" + shut, depth},
		"a long value, aliased":  {big + numbered(10_000, "k#: *big\n"), aliases},
		"a billion laughs":       {laughs(30, "[%s]"), aliases},
		"merge keys":             {laughs(30, "{<<: [%s]}"), aliases},
		"spread over documents":  {strings.Repeat(laughs(4, "[%s]")+"---\n", 5000), aliases},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found, problems := Read(spec.ManifestContent{Yaml: c.text})
		runtime.ReadMemStats(&after)
		assert.Empty(t, found, name)
		require.Len(t, problems, 1, name)
		assert.ErrorContains(t, problems, c.want, name)
		assert.Less(t, (after.TotalAlloc-before.TotalAlloc)>>20, uint64(100), "MiB for %s", name)
	}
}

func TestAManifestAtTheLimitsIsRead(t *testing.T) {
	assert.Len(t, mustRead(t, numbered(MaxObjects, "---\n"+tinyObject+"\n")), MaxObjects)
	assert.NoError(t, readError(shop+"#"+strings.Repeat("é", MaxCharacters-len(shop)-1)))
	assert.NoError(t, readError(nested(MaxDepth)))
	assert.NoError(t, readError(nested(MaxDepth)+" # YAML"))
	assert.NoError(t, readError(shop+"k: &big "+strings.Repeat("x", 100_000)+"\n"+numbered(99, "k#: *big\n")))
}

func TestTheLimitsHoldForObjects(t *testing.T) {
	deep := map[string]any{}
	for range MaxDepth {
		deep = map[string]any{"a": deep}
	}
	half := map[string]any{"a": []any{strings.Repeat("x", MaxCharacters/2)}}
	for want, objects := range map[string][]map[string]any{
		"objects: is over the size limit":       {half, half},
		"objects: is over the limit of 10000":   make([]map[string]any, MaxObjects+1),
		"objects[0]: is over the nesting limit": {deep},
	} {
		_, problems := Read(spec.ManifestContent{Objects: objects})
		assert.ErrorContains(t, problems.Err(), want)
	}
}

func TestProblemsFitOnAScreen(t *testing.T) {
	_, problems := Read(spec.ManifestContent{Yaml: strings.Repeat("a: b\n---\n", 500)})
	require.Len(t, problems, prop.MostShown+1)
	assert.Equal(t, "yaml: and 490 more", problems[prop.MostShown].String())

	for _, text := range []string{
		strings.Repeat("a: b\n", 50_000),
		strings.Repeat("? "+strings.Repeat("k", 50_000)+"\n", 2),
		strings.Repeat("[", MaxDepth) + "a" + strings.Repeat("]", MaxDepth),
	} {
		assert.Less(t, len(readError(text).Error()), 500)
	}
}

func BenchmarkRead(b *testing.B) {
	const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-#
  labels: {app: web-#}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web-#}
  template:
    metadata:
      labels: {app: web-#}
    spec:
      containers:
      - name: web
        image: example.com/web:1.2.3
        ports:
        - containerPort: 8080
`
	const definition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kind#.example.com
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
`
	properties := numbered(1600, `          field#:
            description: |-
              What this field means, at the length that
              the authors of an operator tend to write.
            type: string
`)
	for _, c := range []struct{ name, text string }{
		{"200 objects", numbered(200, deployment)},
		{"2000 objects", numbered(2000, deployment)},
		{"3 MB of CRDs", numbered(10, definition+properties)},
		{"a map of 100000 keys", shop + "data:\n" + numbered(100_000, "  k#: v\n")},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				require.NoError(b, readError(c.text))
			}
		})
		b.Run(c.name+" as kubectl", func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				_, err := readAsKubectl(c.text)
				require.NoError(b, err)
			}
		})
	}
}

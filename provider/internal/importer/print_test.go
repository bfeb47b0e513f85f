package importer

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// The handover has golden files of its own. With EKSREADY_RECORD set, this writes the files instead.
func TestGoldenPrograms(t *testing.T) {
	for name, languages := range map[string][]Language{"usual": Languages(), "rare": {TypeScript, YAML}} {
		for _, language := range languages {
			program := Adopt(fixture(t, name))
			require.NotEmpty(t, program.handover)
			program.handover = []string{"The handover.", "", "  ends here"}
			text, err := program.Print(language)
			require.NoError(t, err)
			path := fmt.Sprintf("testdata/%s.%s.txt", name, language)
			if os.Getenv("EKSREADY_RECORD") != "" {
				require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
			}
			golden, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(golden), text, "%s. If this is meant, record it with EKSREADY_RECORD=1", path)
		}
	}
}

func TestAnUnknownLanguageIsRefused(t *testing.T) {
	_, err := Adopt(fixture(t, "usual")).Print("java")
	assert.ErrorContains(t, err, `"java"`)
}

func TestQuoting(t *testing.T) {
	for text, want := range map[string][3]string{ // In Go and Python, in TypeScript, and in YAML.
		"web":         {`"web"`, `"web"`, `web`},
		"":            {`""`, `""`, `""`},
		"No":          {`"No"`, `"No"`, `"No"`},
		"010":         {`"010"`, `"010"`, `"010"`},
		"a: b":        {`"a: b"`, `"a: b"`, `"a: b"`},
		"$5":          {`"$5"`, `"$5"`, `"$5"`},
		"${a} $$":     {`"${a} $$"`, `"${a} $$"`, `"$${a} $$$$"`},
		"\"\\\n\a":    {`"\"\\\n\u0007"`, `"\"\\\n\u0007"`, `"\"\\\n\u0007"`},
		"é\u2028":     {`"é\u2028"`, `"é\u2028"`, `"é\u2028"`},
		"🙂\U000e0001": {`"🙂\U000e0001"`, `"🙂\u{e0001}"`, `"🙂\U000e0001"`},
	} {
		assert.Equal(t, want, [3]string{quote(text), quoteTypeScript(text), quoteYAML(text)})
	}
}

func randomText(random *rand.Rand) string {
	pieces := []string{
		`"`, `'`, `\`, "`", "\n", "\r", "\t", " ", "  ", "$", "${", "}", "{", "*/", "//", "#", ": ", "- ", ",", "]",
		"yes", "null", "010", "1e3", "a", "é", "🙂", "\x00", "\x7f", "\u0085", "\u2028", "\ufeff", "\U000e0001",
		`\u0041`, strings.Repeat("long ", 30),
	}
	var text strings.Builder
	for range 1 + random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// TestAnyTextStaysText reads Go and YAML back with their parsers. The end-to-end tests run all four languages.
func TestAnyTextStaysText(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		key, text := randomText(random), randomText(random)
		program := Program{name: "prod", header: []string{text}, handover: []string{text}}
		program.cluster.Tags = map[string]string{key: text}
		offered := valueOf(spec.Cluster{ClusterTags: map[string]string{text: key}}).entries
		program.notes = []note{{prop.Root, comment{text, offered}}}
		in := func(language Language) string {
			source, err := program.Print(language)
			require.NoError(t, err, "seed %d", seed)
			hides := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
			assert.False(t, strings.ContainsFunc(source, hides), "seed %d: %q", seed, source)
			return source
		}

		file, err := parser.ParseFile(token.NewFileSet(), "", in(Go), 0)
		require.NoError(t, err, "seed %d", seed)
		var literals []string
		for node := range ast.Preorder(file.Decls[1]) {
			if literal, ok := node.(*ast.BasicLit); ok {
				unquoted, _ := strconv.Unquote(literal.Value)
				literals = append(literals, unquoted)
			}
		}
		assert.Equal(t, []string{"prod", key, text, "name", "kubeconfig"}, literals, "seed %d", seed)

		var project struct {
			Resources map[string]struct{ Properties map[string]map[string]any }
		}
		require.NoError(t, yaml.Unmarshal([]byte(in(YAML)), &project), "seed %d", seed)
		properties, interpolated := project.Resources["cluster"].Properties, strings.NewReplacer("$$", "$", "${", "!")
		require.Len(t, properties, 1, "seed %d", seed)
		require.Len(t, properties["tags"], 1, "seed %d", seed)
		for gotKey, got := range properties["tags"] {
			assert.Equal(t, key, interpolated.Replace(gotKey), "seed %d", seed)
			assert.Equal(t, text, interpolated.Replace(got.(string)), "seed %d", seed)
		}

		for language, mark := range map[Language]string{TypeScript: "//", Python: "#"} {
			code := slices.DeleteFunc(strings.Split(in(language), "\n"), func(line string) bool {
				return line == "" || strings.HasPrefix(strings.TrimSpace(line), mark)
			})
			lengths := map[Language][]int{TypeScript: {6, 8}, Python: {8, 10}} // With the tags on one line, or three.
			assert.Contains(t, lengths[language], len(code), "seed %d", seed)
		}
	}
}

func sdkSource(t *testing.T, pattern string) string {
	paths, err := filepath.Glob("../../../sdk/" + pattern)
	require.NoError(t, err)
	var all []byte
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		all = append(all, source...)
	}
	return string(all)
}

// TestEveryNameIsTheSDKs holds the rules by which names are derived against what Pulumi's generators wrote.
func TestEveryNameIsTheSDKs(t *testing.T) {
	inGo, inPython := sdkSource(t, "go/eksready/*.go"), sdkSource(t, "python/pulumi_eksready/*.py")
	inGo = regexp.MustCompile(` +`).ReplaceAllString(inGo, " ")
	section := func(source, start, end string) string {
		_, after, found := strings.Cut(source, start)
		require.True(t, found, start)
		body, _, _ := strings.Cut(after, end)
		return body
	}
	var walk func(of reflect.Type, name string)
	walk = func(of reflect.Type, name string) {
		fieldsInGo := section(inGo, "\ntype "+name+"Args struct {", "\n}")
		fieldsInPython := section(inPython, "\nclass "+name+"Args:", `"""`)
		for _, field := range reflect.VisibleFields(of) {
			property, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property == "" {
				continue
			}
			assert.True(t, strings.Contains(fieldsInGo, "\t"+capitalized(property)+" "), "%s.%s in Go", name, property)
			assert.Contains(t, fieldsInPython, " "+snakeCase(property)+": ")
			inner := field.Type
			for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, inner.Kind()) {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				walk(inner, inner.Name())
			} else if isEnum(inner) {
				members := section(inPython, "\nclass "+inner.Name()+"(", "\n\n\n")
				for _, member := range reflect.Zero(inner).Interface().(enum).Values() {
					v := value{of: inner, scalar: member}
					constant := strings.TrimPrefix(goScalar(v), "eksready.")
					declared := fmt.Sprintf("%s = %s(%q)", constant, inner.Name(), member)
					assert.True(t, strings.Contains(inGo, declared), declared)
					assert.Contains(t, members, fmt.Sprintf(" %s = %q", strings.Split(pythonScalar(v), ".")[2], member))
				}
			}
		}
	}
	walk(reflect.TypeFor[spec.Cluster](), "Cluster")
	walk(reflect.TypeFor[associationInputs](), "PodIdentityAssociation")
}

func TestWhichKeysYAMLCannotHave(t *testing.T) {
	for keys, reserved := range map[string]bool{
		"fn::join": true, "FN::aws:s3:get": true, "fn::fileAsset a": true, "<< a": true,
		"fn::join a": false, "a::fn": false, "dataset": false,
	} {
		inner := map[string]any{}
		for key := range strings.FieldsSeq(keys) {
			inner[key] = "x"
		}
		assert.Equal(t, reserved, hasReservedKey(valueOf(map[string]any{"a": []any{inner}})), keys)
	}
}

package userdata

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"pgregory.net/rapid"
)

type decodedNodeConfig struct{ nodeConfig }

func (*decodedNodeConfig) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (d *decodedNodeConfig) DeepCopyObject() runtime.Object { return d }

// decodeAsNodeadm uses the decoder that nodeadm uses.
func decodeAsNodeadm(text string) error {
	scheme := runtime.NewScheme()
	kind := schema.FromAPIVersionAndKind(nodeConfigAPIVersion, nodeConfigKind)
	scheme.AddKnownTypeWithName(kind, &decodedNodeConfig{})
	_, _, err := serializer.NewCodecFactory(scheme).UniversalDeserializer().Decode([]byte(text), nil, nil)
	return err
}

func drawSlip(t *rapid.T, line string) string {
	key, _, _ := strings.Cut(line, ":")
	value := rapid.SampledFrom([]string{"", "1", "1.5", "yes", "a", "[a]", "[1]", "{a: b}", "~", "'", "*a", "|"})
	return rapid.SampledFrom([]string{
		"", line + "\n" + line, " " + line, "  " + line, "\t" + line, strings.TrimPrefix(line, "  "), line + "\r",
		strings.ToUpper(key) + line[len(key):], "---\n" + line, "{" + line, key + ": " + value.Draw(t, "value"),
	}).Draw(t, "slip")
}

// What decodes is refused only for what would fail after that, or leave nothing.
func TestRefusalsAgreeWithKubernetesDecoder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.Split(whole, "\n")
		for range rapid.IntRange(0, 3).Draw(t, "slips") {
			i := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			lines[i] = drawSlip(t, lines[i])
		}
		text := strings.Join(lines, "\n")
		problems, _ := checkNodeConfig(text)
		if err := decodeAsNodeadm(text); err != nil {
			require.NotEmpty(t, problems, "%v in\n%s", err, text)
			return
		}
		for _, problem := range problems {
			require.Regexp(t, "is not TOML|is no flag|is not under spec", problem.reason, text)
		}
	})
}

func FuzzCheckParts(f *testing.F) {
	for _, text := range append(awkwardTexts, whole, zipped(whole), "{") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		problems, _ := check(nodeConfigMediaType, text)
		if unpacked, _ := unpack(text); len(problems) == 0 {
			require.NoError(t, decodeAsNodeadm(unpacked))
		}
	})
}

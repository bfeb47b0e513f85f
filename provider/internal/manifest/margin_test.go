package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAManifestInAProgramsStringKeepsItsValues(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"
	for _, margin := range []string{"        ", "\t\t"} {
		half := margin[:len(margin)/2]
		start := "\n" + indented(head, margin)
		body := func(text string) string { return strings.NewReplacer("M", margin, "H", half).Replace(text) }
		for _, c := range []struct{ name, text, want string }{
			{"a closing quote further left", start + body("  k: |-\nM    abc\nH"), "abc"},
			{"a closing quote further right", start + body("  k: |+\nM    abc\nMMM"), "abc\n"},
			{"a closing quote after the text", start + body("  k: |\nM    abc"), "abc\n"},
			{"a blank line short of the margin", start + body("  k: |\nM    a\nH\nM    b\n"), "a\n\nb\n"},
			{"a blank line with a tab", start + body("  k: >\nM    a\nM\t\nM    b\n"), "a\nb\n"},
			{"a comment left of the margin", start + body("  k: |\nM    a\nH# note\n"), "a\n"},
			{"a comment after a tab", start + body("  k: |\nM    a\nM\t# note\n"), "a\n"},
			{"# in a block scalar", start + body("  k: |\nM    #!/bin/sh\nM    \t# a\n"), "#!/bin/sh\n\t# a\n"},
			{"text after the opening quote", strings.TrimSpace(start) + body("\nM  k: |-\nM    abc\nH"), "abc"},
			{"only the closing quote indented", "\n" + head + body("  k: |\n    abc\nM"), "abc\n"},
		} {
			assert.Equal(t, map[string]any{"k": c.want}, mustRead(t, c.text)[0]["data"], "%s, by %q", c.name, margin)
		}
	}
}

func TestIndentationThatCannotBeReadIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"- apiVersion: v1\n      kind: A\n    - apiVersion: v1\n": "start it on the next line",
		"\n\t\tkind: A\n\t\tmetadata:\n\t\t\tname: a\n":           "indent further with spaces only",
		"\n    kind: A\n    data:\n      k: |\n        a\nb: c\n": "line 6: more text follows the end of the document",
	} {
		assert.ErrorContains(t, readError(text), want)
	}
}

// drawFile draws a ConfigMap with block scalars, blank lines and comments, as it would be saved in a file.
func drawFile(t *rapid.T, name int) string {
	lines := []string{"apiVersion: v1", "kind: ConfigMap", fmt.Sprintf("metadata: {name: c%d}", name), "data:"}
	inBlock := rapid.SampledFrom([]string{
		"    text", "      deeper", "    # no comment", "    ---", "    ...", "    \ttab", "    kind: A", "    <<: *a",
		"", "  ", "    ", "       ",
	})
	between := rapid.SampledFrom([]string{"", " ", "# note", "  # note"})
	for i := range rapid.IntRange(1, 3).Draw(t, "keys") {
		header := rapid.SampledFrom([]string{"|", "|-", "|+", ">", ">-", ">+", "|2"}).Draw(t, "header")
		lines = append(lines, fmt.Sprintf("  k%d: %s", i, header), "    first")
		lines = append(lines, rapid.SliceOfN(inBlock, 0, 4).Draw(t, "block")...)
		lines = append(lines, rapid.SliceOfN(between, 0, 2).Draw(t, "between")...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// drawString indents a file as an editor would, which may leave empty lines and comments short of the margin.
func drawString(t *rapid.T, file string) string {
	unit := rapid.SampledFrom([]string{" ", "    ", "\t"}).Draw(t, "unit")
	levels := rapid.IntRange(1, 4).Draw(t, "levels")
	var text strings.Builder
	for line := range strings.Lines(file) {
		indent := levels
		if line == "\n" || line[0] == '#' {
			indent = rapid.IntRange(0, levels).Draw(t, "indent")
		}
		text.WriteString(strings.Repeat(unit, indent) + line)
	}
	if rapid.Bool().Draw(t, "starts after the quote") {
		return strings.TrimLeft(text.String(), unit)
	}
	return "\n" + text.String()
}

func TestIndentingChangesNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var files, literals []string
		for i := range rapid.IntRange(1, 3).Draw(t, "documents") {
			files = append(files, drawFile(t, i))
			literals = append(literals, drawString(t, files[i]))
		}
		file := strings.Join(files, "---\n")
		want, err := readAsKubectl(file)
		require.NoError(t, err)
		closing := rapid.SampledFrom([]string{"", "  ", "\t", strings.Repeat(" ", 30)}).Draw(t, "closing quote")

		assert.Equal(t, want, mustRead(t, file), "as a file")
		assert.Equal(t, want, mustRead(t, drawString(t, file)+closing), "as one string")
		for i := 1; i < len(literals); i++ {
			literals[i] = strings.TrimPrefix(literals[i], "\n")
		}
		assert.Equal(t, want, mustRead(t, strings.Join(literals, "---\n")+closing), "as strings that were joined")
	})
}

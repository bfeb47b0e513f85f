package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// configMapText takes its data as indented lines.
func configMapText(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: " + name + "}\ndata:\n" + data
}

func (c *manifestCluster) testForgottenSeparator(t *testing.T) {
	rails := configMapText("rails", "  database.yml: |\n    production:\n      <<: *default\n")
	declare := c.newManifestStack(t)
	declare(object{"yaml": rails}).Up(t)
	assertKept := c.watchUIDs(t, configMap("default/rails", ""))

	stack := declare(object{"yaml": rails + configMapText("after-rails", "  value: added\n")})
	secondObject := fmt.Sprint("line ", strings.Count(rails, "\n")+1)
	assertLine(t, diagnosePreview(t, stack).refusal(t), secondObject)
	assertLine(t, diagnoseUp(t, stack).refusal(t), secondObject)
	assertKept()
	c.assertAbsent(t, configMap("default/after-rails", ""))
}

func (c *manifestCluster) testIndentedText(t *testing.T) {
	const data = "  script: |\n    if ready; then\n    \tstart\n\n      wait\n    fi\n  token: |-\n    abc\n"
	want := object{"script": "if ready; then\n\tstart\n\n  wait\nfi\n", "token": "abc"}
	// The closing quote of a string stands on a line of its own, one level to the left of the text.
	styles := map[string]struct{ margin, closing string }{
		"clean":  {},
		"spaces": {strings.Repeat(" ", 12), strings.Repeat(" ", 8)},
		"tabs":   {"\t\t", "\t"},
	}
	keys := object{}
	for name, style := range styles {
		text := "\n"
		for line := range strings.Lines(configMapText("indented-"+name, data)) {
			if line != "\n" {
				text += style.margin
			}
			text += line
		}
		keys[name] = object{"yaml": text + style.closing}
	}
	c.declareKeys(t, keys).Up(t)
	for name := range styles {
		assert.Equal(t, want, c.field(t, configMap("default/indented-"+name, ""), "/data"), name)
	}
}

func (c *manifestCluster) testAliasBomb(t *testing.T) {
	// These 239 kB stand for a gigabyte.
	var data strings.Builder
	data.WriteString("  k: &big " + strings.Repeat("x", 100_000) + "\n")
	for i := range 10_000 {
		fmt.Fprintf(&data, "  k%d: *big\n", i)
	}
	stack := c.declareKeys(t, object{"bomb": object{"yaml": configMapText("bomb", data.String())}})
	errors := diagnosePreview(t, stack).refusal(t)
	assertLine(t, errors, "manifests.bomb")
	assert.Less(t, len(strings.Join(errors, "\n")), 4000, "the length of the refusal")
}

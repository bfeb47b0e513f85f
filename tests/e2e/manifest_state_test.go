package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c *manifestCluster) testStateSize(t *testing.T) {
	content := func(version string) object {
		objects := []object{configMap("default/large-version", version)}
		for i := range 10 {
			objects = append(objects, configMap(fmt.Sprint("default/large-", i), strings.Repeat("0123456789", 10_000)))
		}
		return asYAML(objects...)
	}
	before := len(c.stack.State(t).JSON)
	c.declareKeys(t, object{"large": content("1")}).Up(t)
	growth := float64(len(c.stack.State(t).JSON)-before) / float64(len(content("1")["yaml"].(string)))
	assert.LessOrEqual(t, growth, 2.5, "the growth of the state, over the manifest's size")

	plan := c.declareKeys(t, object{"large": content("2")}).Preview(t)
	assert.Len(t, plan.OfType("Manifest").Changes("update"), 1)
	require.NotEmpty(t, plan.OfType("Preflight"))
	assert.Empty(t, plan.OfType("Preflight").Changes())
	assert.Empty(t, plan.Removals(), "an edit that drops nothing replaces nothing")
}

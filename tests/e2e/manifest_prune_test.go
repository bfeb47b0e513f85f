package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c *manifestCluster) testTargetedRunDeletesNothing(t *testing.T) {
	stays, moves := configMap("default/targeted-stays", "1"), namespaceObject("targeted")
	goes := configMap("default/targeted-goes", "1")
	c.declareKeys(t, object{"a": asObjects(stays, moves, goes)}).Up(t)
	assertKept := c.watchUIDs(t, moves)

	stack := c.declareKeys(t, object{"a": asObjects(stays), "b": asObjects(moves)})
	assertSays(t, stack.Up(t, "--target", "**manifest-a", "--target", "**prune"), nameOf(goes))
	assertKept()
	assert.NotNil(t, c.find(t, goes))

	stack.Up(t)
	assertKept()
	c.assertAbsent(t, goes)
	stack.Up(t, "--expect-no-changes")
}

func (c *manifestCluster) testRespeltObject(t *testing.T) {
	role := func(path string) object { return kubeObject("rbac.authorization.k8s.io/v1", "ClusterRole", path, "") }
	c.declareKeys(t, object{"a": asObjects(role("chart/respelt"))}).Up(t)
	assertKept := c.watchUIDs(t, role("respelt"))
	stack := c.declareKeys(t, object{"a": asObjects(role("respelt"))})
	stack.Up(t)
	stack.Up(t, "--expect-no-changes")
	stack.Up(t, "--replace", "**manifest-a")
	assertKept()
}

func (c *manifestCluster) testProtectedClusterPrunes(t *testing.T) {
	stays, goes := configMap("default/protected-stays", "1"), configMap("default/protected-goes", "1")
	for _, objects := range [][]object{{stays, goes}, {stays}} {
		described := c.program(object{"manifests": object{"a": asObjects(objects...)}})
		described.Resources[0].Protect, described.Resources[0].RetainOnDelete = true, true
		c.stack.SetProgram(t, described)
		c.stack.Up(t)
	}
	c.assertAbsent(t, goes)
	c.declareKeys(t, object{"a": asObjects(stays)}).Up(t)
}

func (c *manifestCluster) testDropInEarlierState(t *testing.T) {
	stays, goes := configMap("default/first-stays", "1"), configMap("default/first-goes", "1")
	moves, holder := configMap("default/first-moves", "1"), namespaceObject("first-goes")
	keys := object{"a": asObjects(stays, goes, moves, holder)}
	c.declareKeys(t, keys).Up(t)
	var resources []object
	require.NoError(t, json.Unmarshal([]byte(c.stack.State(t).PortableJSON(t)), &resources))
	c.stack.ReplaceResources(t, string(must(json.Marshal(asEarlierRelease(resources, secretContents{keys: keys})))(t)))
	assertKept := c.watchUIDs(t, moves)

	outside := inCluster("Manifest", "outside", asObjects(moves))
	assertSays(t, c.declareKeys(t, object{"a": asObjects(stays)}, outside).PreviewFails(t), nameOf(moves))

	stack := c.declareKeys(t, object{"a": asObjects(stays), "b": asObjects(moves)})
	assertSays(t, stack.Up(t), nameOf(holder))
	c.assertAbsent(t, goes)
	assert.NotNil(t, c.find(t, holder))
	stack.Up(t)
	c.assertAbsent(t, holder)
	assertKept()
}

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

func (c *manifestCluster) testMovesBetweenKeys(t *testing.T) {
	of := func(name string) object { return configMap("default/keys-"+name, "1") }
	shop, orders := namespaceObject("shop"), configMap("shop/orders", "1")
	c.declareKeys(t, object{
		"whole":   asObjects(of("whole"), of("split")),
		"left":    asObjects(of("left")),
		"right":   asObjects(of("merged")),
		"old":     asObjects(of("renamed")),
		"ping":    asObjects(of("to-pong")),
		"pong":    asObjects(of("to-ping")),
		"early":   beforeCompute(asObjects(of("early"), of("to-late"))),
		"late":    asObjects(of("late"), of("to-early")),
		"objects": asObjects(of("respelt-as-yaml"), of("to-yaml")),
		"yaml":    asYAML(of("respelt-as-objects"), of("to-objects")),
		"one":     asObjects(of("one"), shop),
		"two":     asObjects(of("two")),
	}).Up(t)
	c.applyAs(t, "shop", orders)
	moved := []object{
		of("split"), of("merged"), of("renamed"), of("to-pong"), of("to-ping"), of("to-late"), of("to-early"),
		of("to-yaml"), of("to-objects"),
	}
	assertMovedKept := c.watchUIDs(t, moved...)
	assertOthersKept := c.watchUIDs(t, shop, orders, of("whole"), of("left"), of("early"), of("late"),
		of("respelt-as-yaml"), of("respelt-as-objects"))

	two := asObjects(append(eightNamespaces("team"), of("two"), shop)...)
	c.declareKeys(t, object{
		"whole":   asObjects(of("whole")),
		"part":    asObjects(of("split")),
		"left":    asObjects(of("left"), of("merged")),
		"new":     asObjects(of("renamed")),
		"ping":    asObjects(of("to-ping")),
		"pong":    asObjects(of("to-pong")),
		"early":   beforeCompute(asObjects(of("early"), of("to-early"))),
		"late":    asObjects(of("late"), of("to-late")),
		"objects": asYAML(of("respelt-as-yaml"), of("to-objects")),
		"yaml":    asObjects(of("respelt-as-objects"), of("to-yaml")),
		"one":     asObjects(of("one")),
		"two":     two,
	}).Up(t)
	assertMovedKept()
	assertOthersKept()
	assertNoDrift(t, c.stack)

	dropping := diagnoseUp(t, c.declareKeys(t, object{
		"whole":   asObjects(of("whole")),
		"left":    asObjects(of("left")),
		"early":   beforeCompute(asObjects(of("early"))),
		"late":    asObjects(of("late")),
		"objects": asYAML(of("respelt-as-yaml")),
		"yaml":    asObjects(of("respelt-as-objects")),
		"two":     two,
	})).succeeded(t)
	c.assertAbsent(t, append(moved, of("one"))...)
	assertOthersKept()
	assert.NotEmpty(t, dropping.Plan.OfType("Prune").Removals(), "Prune is replaced")
}

func (c *manifestCluster) testMovesToAndFromKeys(t *testing.T) {
	of := func(name string) object { return configMap("default/beside-"+name, "1") }
	beside := func(name string, objects ...object) program.Resource {
		return inCluster("Manifest", name, asObjects(objects...))
	}
	moved := []object{of("to-manifest"), of("to-key"), of("of-dropped-manifest")}
	c.declareKeys(t, object{"app": asObjects(of("key"), of("to-manifest"))},
		beside("stays", of("manifest"), of("to-key")), beside("goes", of("of-dropped-manifest"))).Up(t)
	assertKept := c.watchUIDs(t, moved...)

	c.declareKeys(t, object{"app": asObjects(of("key"), of("to-key"), of("of-dropped-manifest"))},
		beside("stays", of("manifest")), beside("new", of("new"), of("to-manifest"))).Up(t)
	assertKept()

	c.declareKeys(t, object{"app": asObjects(of("key"))},
		beside("stays", of("manifest")), beside("new", of("new"))).Up(t)
	c.assertAbsent(t, moved...)
}

func (c *manifestCluster) testMovesBetweenManifests(t *testing.T) {
	stack := c.account.NewStack(t, program.New())
	up := func(one, two []object) {
		stack.SetProgram(t, program.New(
			c.standalone("one", asObjects(append(one, configMap("default/first-manifest", "1"))...)),
			c.standalone("two", asObjects(append(two, configMap("default/second-manifest", "1"))...)),
		))
		stack.Up(t)
	}
	depot, stock := namespaceObject("depot"), configMap("depot/stock", "1")
	moved := configMap("default/between-manifests", "1")
	up([]object{depot, moved}, nil)
	c.applyAs(t, "depot", stock)
	assertKept := c.watchUIDs(t, depot, stock, moved)

	up(nil, append(eightNamespaces("crew"), depot, moved))
	assertKept()

	up(nil, append(eightNamespaces("crew"), depot))
	c.assertAbsent(t, moved)
}

func (c *manifestCluster) testMoveToDependentManifest(t *testing.T) {
	base, top := configMap("default/base", "1"), configMap("default/top", "1")
	moved := configMap("default/to-dependent", "1")
	described := func(first, second object) program.Program {
		return program.New(c.standalone("first", first), c.standalone("second", second).After("first"))
	}
	stack := c.account.NewStack(t, described(asObjects(base, moved), asObjects(top)))
	stack.Up(t)
	stack.SetProgram(t, described(asObjects(base), asObjects(top, moved)))
	assertLine(t, diagnosePreview(t, stack).refusal(t), nameOf(moved))
}

func (c *manifestCluster) testFailedRunDeletesNothing(t *testing.T) {
	stays := configMap("default/failed-run-stays", "1")
	dropped := []object{configMap("default/failed-run-object", "1"), configMap("default/failed-run-key", "1")}
	c.declareKeys(t, object{"stays": asObjects(stays, dropped[0]), "goes": asObjects(dropped[1])}).Up(t)
	assertKept := c.watchUIDs(t, dropped...)

	// It uses the Cluster's outputs, so it fails once all of the Cluster is done.
	invalid := serviceObject("default/failed-run", 99999)
	keys := object{"stays": asObjects(stays)}
	failing := c.declareKeys(t, keys, inCluster("Manifest", "invalid", asObjects(invalid)))
	assertSays(t, failing.UpFails(t), nameOf(invalid))
	assertKept()

	c.declareKeys(t, keys).Up(t)
	c.assertAbsent(t, dropped...)
}

func (c *manifestCluster) testListedContents(t *testing.T) {
	const group = "listed.example.com"
	stays := configMap("default/listed-stays", "1")
	holders := []object{namespaceObject("listed"), widgetDefinition(group)}
	contents := []object{configMap("listed/settings", "1"), widgetObject(group, "default/listed", "size: 1")}
	keys := func(base ...object) object {
		return object{"base": beforeCompute(asObjects(append(base, stays)...)), "app": asObjects(contents...)}
	}
	c.declareKeys(t, keys(holders...)).Up(t)
	assertKept := c.watchUIDs(t, slices.Concat(holders, contents)...)

	warnings := diagnosePreview(t, c.declareKeys(t, keys())).succeeded(t).Warnings
	up := diagnoseUp(t, c.stack)
	assertKept()
	warnings = append(warnings, up.succeeded(t).Warnings...)
	for _, holder := range holders {
		assertLine(t, warnings, nameOf(holder))
	}
}

func (c *manifestCluster) testListedNamespaceResource(t *testing.T) {
	toKey, toManifest := namespaceObject("to-key"), namespaceObject("to-manifest")
	contents := []object{configMap("to-key/data", "1"), configMap("to-manifest/data", "1")}
	c.declare(t, nil,
		inCluster("Namespace", "to-key", object{"name": "to-key"}),
		inCluster("Namespace", "to-manifest", object{"name": "to-manifest"})).Up(t)
	c.applyAs(t, "tenant", contents...)
	assertKept := c.watchUIDs(t, append(contents, toKey, toManifest)...)

	c.declareKeys(t, object{"spaces": asObjects(toKey)}, inCluster("Manifest", "spaces", asObjects(toManifest))).Up(t)
	assertKept()
}

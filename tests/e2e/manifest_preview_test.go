package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (c *manifestCluster) testPreviewLines(t *testing.T) {
	web, same, dropped := namespaceObject("web"), configMap("web/same", "1"), configMap("web/dropped", "1")
	edited := func(version string) []object {
		return []object{
			deploymentObject("web/api", "api:"+version, "replicas: 0"),
			configMap("no-namespace", version),
			kubeObject("rbac.authorization.k8s.io/v1", "ClusterRole", "web-reader",
				`rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: [api-%s]}]`, version),
		}
	}
	c.declareKeys(t, object{"web": asYAML(append(edited("1"), web, same, dropped)...)}).Up(t)
	assertUnwritten := c.watchVersions(t, same, dropped, edited("1")[2])

	added, ofNewKey := configMap("web/added", "1"), configMap("web/of-new-key", "1")
	c.declareKeys(t, object{"web": asYAML(append(edited("2"), web, same, added)...), "new": asObjects(ofNewKey)})
	said := diagnosePreview(t, c.stack).succeeded(t).Diagnostics
	assertLine(t, said, "Deployment web/api: spec.template.spec.containers[0].image")
	assertLine(t, said, "ConfigMap no-namespace: data.value")
	assertLine(t, said, "ClusterRole web-reader: rules")
	for _, o := range []object{added, ofNewKey, dropped} {
		assertLine(t, said, nameOf(o))
	}
	assert.Empty(t, linesWith(said, nameOf(same)))
	assertUnwritten()
	c.assertAbsent(t, added, ofNewKey)
}

func (c *manifestCluster) testDeletionWarnings(t *testing.T) {
	const group = "counted.example.com"
	namespace, definition := namespaceObject("counted"), widgetDefinition(group)
	claim := claimObject("default/ledger", "ReadWriteOnce")
	stays, other := configMap("default/holders-stay", "1"), configMap("default/other-key", "1")
	c.declareKeys(t, object{"holders": asObjects(stays, namespace, definition, claim), "other": asObjects(other)}).Up(t)
	for i := range 3 {
		c.applyAs(t, "tenant", configMap(fmt.Sprint("counted/data-", i), "1"))
	}
	c.applyAs(t, "tenant", widgetObject(group, "default/one", "size: 1"), widgetObject(group, "default/two", "size: 2"))

	assertWarns := func(keys object) {
		t.Helper()
		warnings := diagnosePreview(t, c.declareKeys(t, keys)).succeeded(t).Warnings
		assertLine(t, warnings, nameOf(namespace), "3 ConfigMaps")
		assertLine(t, warnings, nameOf(definition), "2 Widgets")
		assertLine(t, warnings, nameOf(claim))
	}
	assertWarns(object{"holders": asObjects(stays), "other": asObjects(other)})
	assertWarns(object{"other": asObjects(other)})

	assertSilent := func(keys object) {
		t.Helper()
		warnings := diagnosePreview(t, c.declareKeys(t, keys)).succeeded(t).Warnings
		for _, o := range []object{namespace, definition, claim} {
			assert.Empty(t, linesWith(warnings, nameOf(o)), "a warning about an object that only moves")
		}
	}
	receiving := asObjects(other, namespace, definition, claim)
	assertSilent(object{"holders": asObjects(stays), "other": receiving})
	assertSilent(object{"other": receiving})
}

package e2e

import (
	"encoding/base64"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func (c *manifestCluster) testUnchangedObjects(t *testing.T) {
	edited := func(value string) object { return configMap("default/unchanged-edited", value) }
	same, dropped := configMap("default/unchanged", "1"), configMap("default/unchanged-dropped", "1")
	scaled := deploymentObject("default/unchanged", "app:1", "replicas: 1")
	c.declareKeys(t, object{"app": asObjects(edited("1"), same, scaled, dropped)}).Up(t)
	c.scaleAs(t, "kubectl", scaled, 6)
	assertUnwritten := c.watchVersions(t, same)

	c.declareKeys(t, object{"app": asObjects(edited("2"), same, scaled, dropped)}).Up(t)
	assert.Equal(t, "2", c.field(t, edited("2"), "/data/value"))
	assertEditedUnwritten := c.watchVersions(t, edited("2"))

	c.declareKeys(t, object{"app": asObjects(edited("2"), same, scaled)}).Up(t)
	c.assertAbsent(t, dropped)
	assertUnwritten()
	assertEditedUnwritten()
	assert.EqualValues(t, 6, c.field(t, scaled, "/spec/replicas"))
}

func logSettings(path, format string) object {
	return kubeObject("v1", "ConfigMap", path, "data: {level: info, format: %s}", format)
}

func (c *manifestCluster) testForcedConflict(t *testing.T) {
	before, after := logSettings("default/forced", "text"), logSettings("default/forced", "json")
	declare := c.newManifestStack(t)
	declare(asObjects(before)).Up(t)
	c.setAs(t, "log-tuner", before, "/data/level", "debug")
	c.setAs(t, "log-tuner", before, "/data/sampling", "all")

	stack := declare(asObjects(after))
	assertLine(t, diagnosePreview(t, stack).succeeded(t).Warnings, nameOf(after), "data.level", "log-tuner")
	stack.Up(t)
	assert.Equal(t, object{"level": "info", "format": "json", "sampling": "all"}, c.field(t, after, "/data"))
	c.assertHarmed(t, harm.ForeignChange, `^ConfigMap default/forced data\.level$`)
}

func (c *manifestCluster) testRefusedConflict(t *testing.T) {
	before, after := logSettings("default/refused", "text"), logSettings("default/refused", "json")
	refusing := func(o object) object { return object{"app": with(asObjects(o), object{"onConflict": "refuse"})} }
	c.declareKeys(t, refusing(before)).Up(t)
	c.setAs(t, "log-tuner", before, "/data/level", "debug")
	assertUnwritten := c.watchVersions(t, before)

	c.declareKeys(t, refusing(after))
	assertLine(t, diagnosePreview(t, c.stack).refusal(t), nameOf(after), "data.level", "log-tuner")
	assertLine(t, diagnoseUp(t, c.stack).refusal(t), nameOf(after), "data.level", "log-tuner")
	assertUnwritten()

	// Another manager that holds the listed value is no conflict.
	c.setAs(t, "log-tuner", before, "/data/level", "info")
	c.stack.Up(t)
	assert.Equal(t, "json", c.field(t, after, "/data/format"))
}

func (c *manifestCluster) testAutoscaledReplicas(t *testing.T) {
	app := func(image, spec string) object { return deploymentObject("default/autoscaled", image, spec) }
	autoscaler := kubeObject("autoscaling/v2", "HorizontalPodAutoscaler", "default/autoscaler",
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: autoscaled}}")
	workload, declare := app("app:1", "replicas: 1"), c.newManifestStack(t)
	declare(asObjects(workload, autoscaler)).Up(t)
	c.scaleAs(t, "kube-controller-manager", workload, 6)

	stack := declare(asObjects(app("app:2", "replicas: 1"), autoscaler))
	stack.Up(t)
	assert.Equal(t, "app:2", c.field(t, workload, "/spec/template/spec/containers/0/image"))
	assert.EqualValues(t, 6, c.field(t, workload, "/spec/replicas"))
	c.scaleAs(t, "kube-controller-manager", workload, 7)
	assertNoDrift(t, stack)
	c.assertUnharmed(t)

	declare(asObjects(app("app:2", "replicas: 2"), autoscaler)).Up(t)
	assert.EqualValues(t, 2, c.field(t, workload, "/spec/replicas"))
	c.assertHarmed(t, harm.ForeignChange, `^Deployment default/autoscaled spec\.replicas$`)
}

// caBundle is a real certificate, as a CRD demands.
func (c *manifestCluster) caBundle() string {
	return base64.StdEncoding.EncodeToString(c.config.CAData)
}

// injectedField is a field of an object that a controller fills.
type injectedField struct {
	object object
	path   string
}

func injectedFields(name string) []injectedField {
	const service = "service: {namespace: default, name: absent}"
	definition := widgetDefinition(name + ".example.com")
	definition["spec"].(object)["conversion"] = yamlObject(`{strategy: Webhook,
		webhook: {conversionReviewVersions: [v1], clientConfig: {%s, caBundle: %s}}}`, service, placeholderBundle)
	apiService := kubeObject("apiregistration.k8s.io/v1", "APIService", "v1.api."+name+".example.com",
		"spec: {group: api.%s.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, %s, "+
			"caBundle: %s}", name, service, placeholderBundle)
	certificate := kubeObject("v1", "Secret", "default/"+name,
		`type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}`)
	return []injectedField{
		{webhookConfiguration("Validating", name), "/webhooks/0/clientConfig/caBundle"},
		{webhookConfiguration("Mutating", name), "/webhooks/0/clientConfig/caBundle"},
		{definition, "/spec/conversion/webhook/clientConfig/caBundle"},
		{apiService, "/spec/caBundle"},
		{certificate, "/data/tls.crt"},
	}
}

func (c *manifestCluster) awaitAggregatedRules(t *testing.T, role object) {
	t.Helper()
	harness.Eventually(t, "the rules of "+nameOf(role), func() bool { return c.field(t, role, "/rules/0") != nil })
}

func (c *manifestCluster) testInjectedValues(t *testing.T, name string, options object) {
	fields := injectedFields(name)
	aggregated := kubeObject("rbac.authorization.k8s.io/v1", "ClusterRole", name,
		"rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: %s}}]}", name)
	part := withLabels(kubeObject("rbac.authorization.k8s.io/v1", "ClusterRole", name+"-part",
		`rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`), object{"part-of": name})
	filled := []object{aggregated}
	for _, field := range fields {
		filled = append(filled, field.object)
	}
	// An APIService with no backend keeps every Namespace of the cluster from going.
	defer c.deleteByHand(t, filled...)
	declare := c.newManifestStack(t)
	up := func(version string) *harness.Stack {
		objects := []object{part}
		for _, o := range filled {
			objects = append(objects, withLabels(o, object{"version": version}))
		}
		stack := declare(with(asYAML(objects...), options))
		stack.Up(t)
		return stack
	}

	up("1")
	c.awaitAggregatedRules(t, aggregated)
	for _, field := range fields {
		c.setAs(t, "cainjector", field.object, field.path, c.caBundle())
	}
	stack := up("2")
	for _, o := range filled {
		assert.Equal(t, "2", c.field(t, o, "/metadata/labels/version"), nameOf(o))
	}
	// The controller would put the rules back, so only the harm witness can tell that they stayed.
	for _, field := range fields {
		assert.True(t, c.field(t, field.object, field.path) == c.caBundle(), "%s lost its value", nameOf(field.object))
	}
	assertNoDrift(t, stack)
}

func (c *manifestCluster) testHandEdit(t *testing.T) {
	edited, deleted := configMap("default/hand-edited", "1"), configMap("default/hand-deleted", "1")
	scaled := deploymentObject("default/hand-scaled", "app:1", "replicas: 0")
	webhook := webhookConfiguration("Validating", "hand-edited")
	stack := c.newManifestStack(t)(asObjects(edited, deleted, scaled, webhook))
	stack.Up(t)
	c.setAs(t, "kubectl-edit", edited, "/data/value", "by hand")
	c.deleteByHand(t, deleted)
	c.scaleAs(t, "kubectl", scaled, 1)
	c.setAs(t, "cainjector", webhook, "/webhooks/0/clientConfig/caBundle", c.caBundle())
	c.setAs(t, "kubectl-edit", webhook, "/webhooks/0/timeoutSeconds", 9)

	stack.Refresh(t)
	stack.Up(t)
	assert.Equal(t, "1", c.field(t, edited, "/data/value"))
	assert.Equal(t, "1", c.field(t, deleted, "/data/value"))
	assert.EqualValues(t, 0, c.field(t, scaled, "/spec/replicas"))
	assert.EqualValues(t, 3, c.field(t, webhook, "/webhooks/0/timeoutSeconds"))
	c.assertHarmed(t, harm.ForeignChange, `^ConfigMap default/hand-edited data\.value$`,
		`^Deployment default/hand-scaled spec\.replicas$`, `Configuration hand-edited .*\.timeoutSeconds$`)
}

func (c *manifestCluster) testRevertedFailure(t *testing.T) {
	assertRevertRestores := func(name string, declare func(content object) *harness.Stack) {
		settings := func(value string) object { return configMap("default/"+name, value) }
		failing := failingLate(name + ".example.com")
		declare(asObjects(settings("1"))).Up(t)
		assertSays(t, declare(asObjects(append(failing, settings("2"))...)).UpFails(t), nameOf(failing[1]))
		require.Equal(t, "2", c.field(t, settings("2"), "/data/value"), "the update failed before it wrote")

		declare(asObjects(settings("1"))).Up(t)
		assert.Equal(t, "1", c.field(t, settings("1"), "/data/value"), name)
		c.assertAbsent(t, failing[0])
	}
	assertRevertRestores("reverted-manifest", c.newManifestStack(t))
	assertRevertRestores("reverted-key", func(content object) *harness.Stack {
		return c.declareKeys(t, object{"app": content})
	})
}

func (c *manifestCluster) testDroppedSecretKey(t *testing.T) {
	secrets := func(keys string) []object {
		return []object{
			kubeObject("v1", "Secret", "default/login", "stringData: {%s}", keys),
			kubeObject("v1", "Secret", "default/earlier-login", "stringData: {%s}", keys),
		}
	}
	before, declare := secrets("current: a, revoked: b"), c.newManifestStack(t)
	declare(asObjects(before...)).Up(t)
	// An earlier release sent stringData as it was written, so its field manager holds no key of data.
	annotations := object{"annotations": c.field(t, before[1], "/metadata/annotations")}
	c.applyAs(t, "eksready", with(before[1], object{"metadata": with(before[1]["metadata"].(object), annotations)}))
	for _, secret := range before {
		c.setAs(t, "rotator", secret, "/data/token", "Yw==")
	}

	stack := declare(asObjects(secrets("current: a")...))
	stack.Up(t)
	for _, secret := range before {
		data, _ := c.field(t, secret, "/data").(object)
		assert.Equal(t, []string{"current", "token"}, slices.Sorted(maps.Keys(data)), nameOf(secret))
	}
	assertNoDrift(t, stack)
}

func (c *manifestCluster) testRecreateStrategy(t *testing.T) {
	app := func(spec string) object { return deploymentObject("default/strategy", "app:1", "replicas: 0, "+spec) }
	declare := c.newManifestStack(t)
	declare(asObjects(app(""))).Up(t)
	assertKept := c.watchUIDs(t, app(""))

	declare(asObjects(app("strategy: {type: Recreate}"))).Up(t, "--skip-preview=false")
	assert.Equal(t, object{"type": "Recreate"}, c.field(t, app(""), "/spec/strategy"))
	assertKept()
}

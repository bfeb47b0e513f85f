package e2e

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func (c *manifestCluster) testWebhookWithNoEndpoints(t *testing.T) {
	c.applyAs(t, "policy", serviceObject("default/no-endpoints", 443))
	c.testDeadWebhook(t, "no-endpoints", "service: {namespace: default, name: no-endpoints}")
}

func (c *manifestCluster) testHangingWebhook(t *testing.T) {
	// The kernel takes the connections, and nothing reads them.
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	c.testDeadWebhook(t, "hanging", fmt.Sprintf("url: 'https://%s'", listener.Addr()))
}

// isAdmitted reports whether the API server would take an object within a second.
func (c *manifestCluster) isAdmitted(t *testing.T, o object) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	api, name := c.api(o)
	options := metav1.ApplyOptions{FieldManager: "probe", Force: true, DryRun: []string{metav1.DryRunAll}}
	_, err := api.Apply(ctx, name, &unstructured.Unstructured{Object: o}, options)
	return err == nil
}

func (c *manifestCluster) testDeadWebhook(t *testing.T, name, clientConfig string) {
	// To wait out the webhook's five seconds for each object takes twice the limit.
	const guardedCount, limit = 10, 25 * time.Second
	guarded := func(value string) (objects []object) {
		for i := range guardedCount {
			path := fmt.Sprint("default/", name, "-", i)
			objects = append(objects, withLabels(configMap(path, value), object{"guarded-by": name}))
		}
		return objects
	}
	unguarded := configMap("default/"+name+"-unguarded", "1")
	declare := c.newManifestStack(t)
	content := func(value string) object { return asObjects(append(guarded(value), unguarded)...) }
	stack := declare(content("1"))
	stack.Up(t)

	webhookName := name + ".policy.example.com"
	webhook := kubeObject("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, `webhooks: [{
		name: %s, failurePolicy: Fail, timeoutSeconds: 5, sideEffects: None, admissionReviewVersions: [v1],
		objectSelector: {matchLabels: {guarded-by: %s}}, clientConfig: {%s},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}]`,
		webhookName, name, clientConfig)
	c.applyAs(t, "policy", webhook)
	defer c.deleteByHand(t, webhook)
	harness.Eventually(t, "the webhook to be called", func() bool { return !c.isAdmitted(t, guarded("2")[0]) })
	c.setAs(t, "kubectl-edit", unguarded, "/data/value", "by hand")

	refresh := diagnoseWithin(t, limit, stack, "refresh", "--yes", "--skip-preview").succeeded(t)
	assertLine(t, refresh.Diagnostics, webhookName)
	assertLine(t, diagnoseWithin(t, limit, declare(content("2")), "preview").succeeded(t).Warnings, webhookName)

	// With no other refresh, `up` mends only what that one found.
	c.deleteByHand(t, webhook)
	harness.Eventually(t, "the webhook to go", func() bool { return c.isAdmitted(t, guarded("2")[0]) })
	declare(content("1")).Up(t)
	assert.Equal(t, "1", c.field(t, unguarded, "/data/value"))
	c.assertHarmed(t, harm.ForeignChange, "^"+nameOf(unguarded)+` data\.value$`)
}

package e2e

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// startAdmissionServer admits everything. It gives its URL, and the caBundle without which nobody trusts it.
func startAdmissionServer(t *testing.T) (url, caBundle string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server.URL, inBase64(string(certificate))
}

// operatorInstall is the text of testdata/operator, with some words replaced.
type operatorInstall struct{ replacements []string }

func (i operatorInstall) text(t *testing.T, files ...string) string {
	t.Helper()
	var texts []string
	for _, file := range files {
		texts = append(texts, string(must(os.ReadFile(filepath.Join("testdata", "operator", file+".yaml")))(t)))
	}
	return strings.NewReplacer(i.replacements...).Replace(strings.Join(texts, "---\n"))
}

func (i operatorInstall) content(t *testing.T, files ...string) object {
	t.Helper()
	return object{"yaml": i.text(t, files...)}
}

func (i operatorInstall) replacing(pairs ...string) operatorInstall {
	return operatorInstall{slices.Concat(i.replacements, pairs)}
}

func (c *manifestCluster) testOperator(t *testing.T) {
	url, caBundle := startAdmissionServer(t)
	install := operatorInstall{}.replacing("https://127.0.0.1:9443", url)
	files := []string{"controller", "crds", "rbac", "resources", "webhooks"}
	var objects []object
	for document := range strings.SplitSeq(install.text(t, files...), "---\n") {
		objects = append(objects, yamlObject("%s", document))
	}
	named := func(name string) object {
		return objects[slices.IndexFunc(objects, func(o object) bool { return nameOf(o) == name })]
	}
	job, queue := named("Job broker-system/broker-migrate"), named("Queue broker-system/dead-letters")
	controller := named("Deployment broker-system/broker-controller")
	certificate := named("Secret broker-system/broker-webhook-tls")
	injected := []injectedField{
		{named("ValidatingWebhookConfiguration broker"), "/webhooks/0/clientConfig/caBundle"},
		{named("MutatingWebhookConfiguration broker"), "/webhooks/0/clientConfig/caBundle"},
		{named("CustomResourceDefinition topics.broker.example.com"), "/spec/conversion/webhook/clientConfig/caBundle"},
		{certificate, "/data/tls.crt"},
		{certificate, "/data/tls.key"},
	}

	c.declareKeys(t, object{"broker": install.content(t, files...)}).Up(t, "--skip-preview=false")
	c.awaitAggregatedRules(t, named("ClusterRole broker-controller"))
	for _, field := range injected {
		c.setAs(t, "broker-certificates", field.object, field.path, caBundle)
	}
	harness.Eventually(t, "the webhook to answer", func() bool { return c.isAdmitted(t, queue) })
	c.setAs(t, "broker-controller", queue, "/status", object{"phase": "Open"}, "status")
	c.setAs(t, "broker-controller", queue, "/spec/partitions", 3)
	c.setAs(t, "kubectl-rollout", controller, "/spec/template/metadata/annotations", object{"restartedAt": "noon"})
	c.applyAs(t, "broker-controller", kubeObject("coordination.k8s.io/v1", "Lease", "broker-system/leader", "spec: {}"))
	c.deleteByHand(t, job) // As its TTL would.

	isJob := func(o object) bool { return nameOf(o) == nameOf(job) }
	assertKept := c.watchUIDs(t, slices.DeleteFunc(slices.Clone(objects), isJob)...)
	assertSettled := func(step string) {
		t.Helper()
		assertNoDrift(t, c.stack)
		assertKept()
		c.assertAbsent(t, job)
		for _, field := range injected {
			kept := c.field(t, field.object, field.path) == caBundle
			assert.True(t, kept, "%s lost %s", nameOf(field.object), field.path)
		}
		assert.EqualValues(t, 3, c.field(t, queue, "/spec/partitions"))
		c.assertUnharmed(t)
		if t.Failed() {
			t.Fatalf("the step that failed: %s", step)
		}
	}
	assertSettled("the controllers' work")

	// The version is a label of most objects, as in a chart's output.
	install = install.replacing("1.0.0", "1.1.0", "retentionHours: 24", "retentionHours: 48")
	c.declareKeys(t, object{"broker": install.content(t, files...)}).Up(t, "--skip-preview=false")
	assert.Equal(t, "broker/controller:1.1.0", c.field(t, controller, "/spec/template/spec/containers/0/image"))
	assert.EqualValues(t, 48, c.field(t, queue, "/spec/retentionHours"))
	assertSettled("the edit")

	c.declareKeys(t, object{
		"broker":     install.content(t, "controller", "rbac"),
		"broker-api": install.content(t, "crds", "resources", "webhooks"),
	}).Up(t, "--skip-preview=false")
	assertSettled("the split")

	c.declareKeys(t, object{}).Up(t, "--skip-preview=false")
	for _, o := range objects {
		assert.True(t, c.find(t, o) == nil, "%s is left", nameOf(o))
	}
	assertNoDrift(t, c.stack)
}

package apply

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (s *apiServer) preview(a *Applier, previous, wanted string) error {
	changes := Changes(objects(s.t, previous), objects(s.t, wanted), nil)
	err := a.Plan(s.ctx, changes, true)
	if err == nil {
		a.Describe(s.ctx, changes)
	}
	assert.Empty(s.t, s.writes, "a preview wrote")
	return err
}

func TestAPreviewNamesObjectsAndFields(t *testing.T) {
	api := func(image string) string {
		return deployment("replicas: 1, template: {spec: {containers: [{name: a, image: " + image + "}]}}")
	}
	secret := func(pin string) string { return object("v1", "Secret", "login", "stringData: {a.pin: "+pin+"}") }
	before := joined(api("one"), secret("hunter1"), configMap("same", "k: v"))
	after := joined(api("two"), secret("hunter2"), configMap("same", "k: v"), configMap("new", ""))
	withServer(t, "by a dry run", func(t *testing.T, s *apiServer) {
		s.deploy(before)
		s.patchAs("kubectl", api(""), "spec: {replicas: 6}")
		require.NoError(t, s.preview(s.applier(), before, after))
		assert.Equal(t, `Secret login: data["a.pin"]
Deployment api: spec.replicas, spec.template.spec.containers[0].image
ConfigMap new: to be created
Deployment api: takes spec.replicas from the field manager "kubectl"`, s.said())
	})
	withServer(t, "by the text, with no API server", func(t *testing.T, s *apiServer) {
		a := s.applier()
		a.Kube = nil
		require.NoError(t, s.preview(a, before, after))
		assert.Contains(t, s.said(),
			"Deployment api: spec.template.spec.containers[0].image\nConfigMap new: to be created")
	})
	withServer(t, "on a screen or two", func(t *testing.T, s *apiServer) {
		many := configMap("first", "")
		for i := range 199 {
			many += "\n---\n" + configMap(fmt.Sprint("c", i), "")
		}
		require.NoError(t, s.preview(s.applier(), "", many))
		assert.True(t, strings.HasSuffix(s.said(), ": to be created\nand 150 more"), s.said())
	})
}

func TestOnlyWhatTheRunCannotMendIsRefusedInPreview(t *testing.T) {
	policy := object("example.com/v1", "Policy", "x", "")
	for name, c := range map[string]struct {
		document string
		answer   error
		refused  bool
		warning  string
	}{
		"a wrong value":               {configMap("x", ""), invalid("data", 1, "wrong"), true, ""},
		"a namespace that is to come": {configMap("x", ""), errNotFound, false, ""},
		"a CRD that may change":       {policy, invalid("spec", 1, "wrong"), false, "wrong"},
		"a policy that may change":    {configMap("x", ""), invalid("data", 1, "denied request"), false, "denied"},
		"a webhook that is down":      {policy, errors.New(`webhook "w"`), false, `webhook "w"`},
		"a kind that may come":        {object("example.net/v1", "Widget", "x", ""), nil, false, "does not serve"},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.refuseFor(time.Hour, http.MethodPatch, c.answer)
			err := s.preview(s.applier(), "", c.document)
			assert.Equal(t, c.refused, err != nil, err)
			assert.Equal(t, c.warning != "", strings.Contains(s.said(), "dry run"), s.said())
			assert.Contains(t, s.said(), c.warning)
		})
	}
}

// fixSize refuses every edit of spec.size, and the size 0 in any object.
func fixSize(old, next *unstructured.Unstructured) error {
	size := func(o *unstructured.Unstructured) string { return o.GetLabels()["size"] }
	if size(next) == "0" {
		return invalid("metadata.labels", 0, "must be positive")
	} else if old != nil && size(old) != size(next) {
		return invalid("metadata", size(next), "updates are forbidden")
	}
	return nil
}

func TestAnImmutableField(t *testing.T) {
	const recreate = spec.ImmutableRecreate
	sized := func(apiVersion, kind, fields string) func(string) string {
		return func(size string) string { return object(apiVersion, kind, "x, labels: {size: '"+size+"'}", fields) }
	}
	class, secret := sized("storage.k8s.io/v1", "StorageClass", ""), sized("v1", "Secret", "")
	for name, c := range map[string]struct {
		document func(size string) string
		prepare  func(*apiServer)
		policy   spec.OnImmutableChange
		size     string
		refusal  string
	}{
		"is refused by name":       {class, nil, "", "2", "x: metadata.labels.size is immutable"},
		"is made again on request": {class, nil, recreate, "2", ""},
		"is not a wrong value":     {class, nil, recreate, "0", "must be positive"},
		"of a claim":               {sized("v1", "PersistentVolumeClaim", ""), nil, recreate, "2", "holds data"},
		"of a Namespace":           {sized("v1", "Namespace", ""), nil, recreate, "2", "holds data"},
		"of a custom resource":     {sized("example.com/v1", "Policy", ""), nil, recreate, "2", "may hold data"},
		"of a StatefulSet with claims": {
			sized("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{}]}"), nil, recreate, "2", "holds data",
		},
		"of a Secret that others filled": {
			secret, func(s *apiServer) { s.patchAs("rotator", secret("1"), "data: {key: YQ==}") },
			recreate, "2", "others have written",
		},
		"of what was there before": {
			class, func(s *apiServer) { annotate(s, class("1"), annotations{ours: "C", borrowed: "true"}) },
			recreate, "2", "was there before",
		},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(c.document("1"))
			if c.prepare != nil {
				c.prepare(s)
			}
			a := s.applier()
			a.OnImmutableChange, s.admit, s.writes = c.policy, fixSize, nil
			wanted := configMap("beside", "") + "\n---\n" + c.document(c.size)
			previewed, updated := s.preview(a, c.document("1"), wanted), s.update(a, c.document("1"), wanted)
			if c.refusal != "" {
				assert.ErrorContains(t, previewed, c.refusal)
				assert.ErrorContains(t, updated, c.refusal)
				assert.Empty(t, s.writes)
				return
			}
			require.NoError(t, errors.Join(previewed, updated))
			assert.Contains(t, s.said(), "StorageClass x is deleted and made again")
			assert.ElementsMatch(t, []string{"write beside", "delete x", "write x"}, s.writes)
		})
	}
}

func TestDrift(t *testing.T) {
	x, job := configMap("x", "k: v"), object("batch/v1", "Job", "once", "")
	edit := func(patch string) func(*apiServer) { return func(s *apiServer) { s.patchAs("kubectl", x, patch) } }
	stamp := func(_, next *unstructured.Unstructured) error {
		next.SetLabels(map[string]string{"seen": fmt.Sprint(time.Now().Unix())})
		return nil
	}
	for name, c := range map[string]struct {
		change  func(*apiServer)
		drifted []string
	}{
		"nothing":                  {func(*apiServer) {}, nil},
		"a listed field":           {edit("data: {k: w}"), []string{"ConfigMap x"}},
		"another field":            {edit("data: {l: w}"), nil},
		"a lost claim":             {func(s *apiServer) { annotate(s, x, nil) }, []string{"ConfigMap x"}},
		"objects that are gone":    {func(s *apiServer) { clear(s.objects) }, []string{"ConfigMap x"}},
		"a webhook's moving stamp": {func(s *apiServer) { s.admit = stamp }, nil},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(x, job)
			c.change(s)
			drifted, err := s.applier().Drifted(s.ctx, objects(t, x, job), nil)
			require.NoError(t, err)
			assert.Equal(t, c.drifted, drifted)
			assert.Empty(t, s.writes)
		})
	}
	withServer(t, "an outage keeps the last verdict", func(t *testing.T, s *apiServer) {
		s.deploy(x, job)
		s.refuseFor(time.Hour, http.MethodGet, apierrors.NewServiceUnavailable("down"))
		drifted, err := s.applier().Drifted(s.ctx, objects(t, x, job), []string{"Job once"})
		require.NoError(t, err)
		assert.Equal(t, []string{"Job once"}, drifted)
		assert.Contains(t, s.said(), "not refreshed")
	})
	withServer(t, "so does a conversion webhook that hangs", func(t *testing.T, s *apiServer) {
		s.deploy(strings.Replace(crd, "names:", "conversion: {webhook: {}}, names:", 1), shopPolicy("a"))
		s.intercept = func(r *http.Request) error {
			if strings.Contains(r.URL.Path, "/policies/") {
				<-r.Context().Done()
			}
			return nil
		}
		start := time.Now()
		drifted, err := s.applier().Drifted(s.ctx, objects(t, shopPolicy("a")), nil)
		require.NoError(t, err)
		assert.Equal(t, webhookPatience, time.Since(start))
		assert.Empty(t, drifted)
		assert.Contains(t, s.said(), "the conversion webhook of policies.example.com")
	})
	withServer(t, "a webhook that hangs costs one short wait", func(t *testing.T, s *apiServer) {
		var documents []string
		for i := range 50 {
			name := fmt.Sprintf("n%d, labels: {guarded: 'yes'}", i)
			documents = append(documents, object("v1", "Namespace", name, ""))
		}
		documents = append(documents, x)
		s.deploy(documents...)
		s.patchAs("kubectl", x, "data: {k: w}")
		s.applyAs("other", object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "policy",
			`webhooks: [{name: other}, {name: slow.example.com, rules: [{apiGroups: [""], resources: ["*"]}],
				objectSelector: {matchLabels: {guarded: "yes"}}}]`))
		s.intercept = func(r *http.Request) error {
			if r.Method == http.MethodPatch && !strings.Contains(r.URL.Path, "configmaps") {
				<-r.Context().Done()
			}
			return nil
		}
		start := time.Now()
		drifted, err := s.applier().Drifted(s.ctx, objects(t, documents...), nil)
		require.NoError(t, err)
		assert.Equal(t, webhookPatience, time.Since(start))
		assert.Equal(t, []string{"ConfigMap x"}, drifted)
		assert.Regexp(t, "45 more not refreshed: a webhook does not answer: slow.example.com$", s.said())
	})
}

func TestARefusalOfUpdatesAloneDeletesNothing(t *testing.T) {
	for _, reason := range []string{"policy 'no-changes' denied request", "may not be specified when value is set"} {
		withServer(t, reason, func(t *testing.T, s *apiServer) {
			s.deploy(deployment(""))
			s.admit = func(old, _ *unstructured.Unstructured) error {
				if old == nil {
					return nil
				}
				return invalid("spec", 1, reason)
			}
			a := s.applier()
			a.OnImmutableChange = spec.ImmutableRecreate
			assert.ErrorContains(t, s.update(a, deployment(""), deployment("paused: true")), reason)
			assert.Empty(t, s.writes)
		})
	}
}

func TestAFieldOfTheNextVersionIsOnlyWarnedOf(t *testing.T) {
	withServer(t, "upgrading", func(t *testing.T, s *apiServer) {
		a, next := s.applier(), deployment("newField: true")
		require.ErrorContains(t, s.preview(a, "", next), "field not declared in schema")
		a.Upgrading = true
		require.NoError(t, s.preview(a, "", next))
		assert.Contains(t, s.said(), "field not declared in schema")
	})
}

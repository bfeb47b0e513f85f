package apply

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

type annotations = map[string]string

const (
	ours     = "eksready.io/held-by-web"
	theirs   = "eksready.io/held-by-api"
	borrowed = "eksready.io/borrowed"
)

// A kind that ends in a slash has namespaces.
var servedKinds = map[string][]string{
	"v1": {
		"Namespace", "PersistentVolume", "ConfigMap/", "Secret/", "PersistentVolumeClaim/",
	},
	"apps/v1":                         {"Deployment/", "StatefulSet/"},
	"batch/v1":                        {"Job/"},
	"autoscaling/v2":                  {"HorizontalPodAutoscaler/"},
	"storage.k8s.io/v1":               {"StorageClass"},
	"rbac.authorization.k8s.io/v1":    {"ClusterRole"},
	"admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"},
	"apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
	"example.com/v1":                  {"Policy/"},
	"example.org/v1":                  {"Policy/"},
}

// apiServer keeps objects in memory, and their managedFields with the real API server's code. It also takes the
// messages for the user.
type apiServer struct {
	t   *testing.T
	ctx context.Context
	// intercept may refuse a request, or hold it up.
	intercept func(*http.Request) error
	// admit sees each object before it is stored, and may change or refuse it. old is nil for a new one.
	admit func(old, next *unstructured.Unstructured) error

	mu            sync.Mutex
	objects       map[string]*unstructured.Unstructured
	revision      int
	calls, writes []string
	messages      []string
}

func (s *apiServer) InfoStatus(string) {}
func (s *apiServer) Info(line string)  { s.Warning(line) }
func (s *apiServer) Warning(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, line)
}

func (s *apiServer) said() string { return strings.Join(s.messages, "\n") }

// withServer runs a test on a fake clock.
func withServer(t *testing.T, name string, test func(*testing.T, *apiServer)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &apiServer{t: t, objects: map[string]*unstructured.Unstructured{}}
			var cancel context.CancelFunc
			s.ctx, cancel = context.WithTimeout(report.WithSink(t.Context(), s, nil), 5*time.Minute)
			defer cancel()
			test(t, s)
		})
	})
}

// applier is the manifest named web with the claim C, in a run of its own.
func (s *apiServer) applier() *Applier {
	config := &rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1}
	client, err := kube.NewClient(config)
	if err != nil {
		panic(err)
	}
	owner := manifest.Owner{Name: "web", Claim: "C"}
	return &Applier{Kube: client, Owner: owner, Listings: &manifest.Listings{}, Locks: &runstate.Locks{}}
}

func joined(documents ...string) string { return strings.Join(documents, "\n---\n") }

func objects(t *testing.T, documents ...string) []manifest.Object {
	t.Helper()
	if len(documents) == 0 || documents[0] == "" {
		return nil
	}
	read, problems := manifest.Read(spec.ManifestContent{Yaml: joined(documents...)})
	require.Empty(t, problems)
	return read
}

// object is a document with the fields, which are YAML of the flow style.
func object(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, fields)
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

// update takes a manifest from one text to the next, as an `up` does.
func (s *apiServer) update(a *Applier, previous, wanted string) error {
	changes := Changes(objects(s.t, previous), objects(s.t, wanted), nil)
	if err := a.Plan(s.ctx, changes, previous != ""); err != nil {
		return err
	}
	return a.Write(s.ctx, changes)
}

// deploy applies a text for the first time, and forgets the calls.
func (s *apiServer) deploy(documents ...string) {
	require.NoError(s.t, s.update(s.applier(), "", joined(documents...)))
	s.calls, s.writes, s.messages = nil, nil, nil
}

// applyAs is another client's forced apply.
func (s *apiServer) applyAs(manager, document string) {
	o := objects(s.t, document)[0]
	_, err := s.store(keyOf(o.Reference()), true, func(live *unstructured.Unstructured) (any, error) {
		return fieldManagerOf(o.GroupVersionKind()).Apply(live, o.Unstructured, manager, true)
	})
	require.NoError(s.t, err)
}

// patchAs is another client's merge patch, in YAML.
func (s *apiServer) patchAs(manager, document, patch string) {
	var fields map[string]any
	require.NoError(s.t, yaml.Unmarshal([]byte(patch), &fields))
	_, err := s.patch(keyOf(objects(s.t, document)[0].Reference()), manager, fields)
	require.NoError(s.t, err)
	s.writes = nil
}

func (s *apiServer) live(document string) *unstructured.Unstructured {
	return s.objects[keyOf(objects(s.t, document)[0].Reference())]
}

// field gives a live value as JSON.
func (s *apiServer) field(document string, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(s.live(document).Object, path...)
	text, _ := json.Marshal(value)
	return string(text)
}

func resourceName(kind string) string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: strings.TrimSuffix(kind, "/")})
	return plural.Resource
}

// keyOf is apiVersion, resource, namespace and name.
func keyOf(r manifest.ObjectReference) string {
	namespace := ""
	if slices.Contains(servedKinds[r.APIVersion], r.Kind+"/") {
		namespace = r.NamespaceOrDefault()
	}
	return strings.Join([]string{r.APIVersion, resourceName(r.Kind), namespace, r.Name}, " ")
}

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

func fieldManagerOf(kind schema.GroupVersionKind) *managedfields.FieldManager {
	if !scheme.Scheme.Recognizes(kind) {
		return managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), kind)
	}
	return managedfieldstest.NewFakeFieldManager(builtInTypes(), kind)
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	var answer any
	var err error
	if s.intercept != nil {
		err = s.intercept(r)
	}
	if r.Context().Err() != nil {
		return nil, r.Context().Err()
	} else if err == nil {
		answer, err = s.answer(r)
	}
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := apierrors.NewInternalError(err).Status()
		if known, ok := err.(apierrors.APIStatus); ok {
			status = known.Status()
		}
		status.APIVersion, status.Kind = "v1", "Status"
		answer = status
		recorder.WriteHeader(int(status.Code))
	}
	err = json.NewEncoder(recorder).Encode(answer)
	return recorder.Result(), err
}

var errNotFound = apierrors.NewNotFound(schema.GroupResource{}, "")

func (s *apiServer) answer(r *http.Request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, r.Method+" "+r.URL.Path)
	parts := strings.Split(r.URL.Path, "/")[1:]
	if parts[0] == "apis" && len(parts) > 1 {
		parts = append([]string{"", parts[1] + "/" + parts[2]}, parts[3:]...)
	}
	if len(parts) <= 2 {
		return discover(parts)
	}
	version, namespace, parts := parts[1], "", append(parts[2:], "")
	if parts[0] == "namespaces" && len(parts) > 3 {
		namespace, parts = parts[1], parts[2:]
	}
	key := strings.Join([]string{version, parts[0], namespace, parts[1]}, " ")
	var body map[string]any
	if r.Body != nil {
		text, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(text, &body)
	}
	switch live := s.objects[key]; {
	case r.Method == http.MethodPost:
		return nil, s.tryCreate(&unstructured.Unstructured{Object: body})
	case parts[1] == "":
		return s.list(version+" "+parts[0]+" "+namespace, r.Header.Get("Accept")), nil
	case r.Header.Get("Content-Type") == "application/apply-patch+yaml":
		return s.apply(key, r, &unstructured.Unstructured{Object: body})
	case live == nil:
		return nil, errNotFound
	case r.Method == http.MethodPatch:
		return s.patch(key, r.URL.Query().Get("fieldManager"), body)
	case r.Method == http.MethodDelete:
		return live, s.delete(key, body)
	default:
		return live, nil
	}
}

func discover(path []string) (any, error) {
	if len(path) == 1 && path[0] == "api" {
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	} else if len(path) == 1 {
		return metav1.APIGroupList{Groups: []metav1.APIGroup{{
			Name:     "example.com",
			Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: "example.com/v1", Version: "v1"}},
		}}}, nil
	}
	list := metav1.APIResourceList{GroupVersion: path[1]}
	for _, kind := range servedKinds[path[1]] {
		resource := metav1.APIResource{Name: resourceName(kind), Verbs: []string{"list", "delete"}}
		resource.Kind, resource.Namespaced = strings.CutSuffix(kind, "/")
		status := metav1.APIResource{Name: resource.Name + "/status", Kind: resource.Kind}
		list.APIResources = append(list.APIResources, status, resource)
	}
	if len(list.APIResources) == 0 {
		return nil, errNotFound
	}
	return list, nil
}

func (s *apiServer) list(prefix, accept string) any {
	list := map[string]any{}
	if strings.Contains(accept, "PartialObjectMetadataList") {
		list["apiVersion"], list["kind"] = "meta.k8s.io/v1", "PartialObjectMetadataList"
	}
	var items []any
	for key, live := range s.objects {
		if strings.HasPrefix(key, prefix) {
			items = append(items, live)
		}
	}
	list["items"] = items
	return list
}

func (s *apiServer) tryCreate(sent *unstructured.Unstructured) error {
	if s.admit != nil {
		if err := s.admit(nil, sent); err != nil {
			return err
		}
	}
	return apierrors.NewAlreadyExists(schema.GroupResource{}, sent.GetName())
}

func (s *apiServer) checkRevision(key string, revision any) error {
	if revision != nil && revision != "" && revision != s.objects[key].GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, key, nil)
	}
	return nil
}

func (s *apiServer) apply(key string, r *http.Request, sent *unstructured.Unstructured) (any, error) {
	if err := s.checkRevision(key, sent.GetResourceVersion()); err != nil {
		return nil, err
	}
	query := r.URL.Query()
	return s.store(key, !query.Has("dryRun"), func(live *unstructured.Unstructured) (any, error) {
		manager := fieldManagerOf(sent.GroupVersionKind())
		return manager.Apply(live, sent, query.Get("fieldManager"), query.Get("force") == "true")
	})
}

func (s *apiServer) patch(key, manager string, patch map[string]any) (any, error) {
	revision, _, _ := unstructured.NestedFieldNoCopy(patch, "metadata", "resourceVersion")
	if err := s.checkRevision(key, revision); err != nil {
		return nil, err
	}
	return s.store(key, true, func(live *unstructured.Unstructured) (any, error) {
		next := live.DeepCopy()
		merge(next.Object, patch)
		return fieldManagerOf(live.GroupVersionKind()).Update(live, next, manager)
	})
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		inner, isMap := into[key].(map[string]any)
		if part, patchesMap := value.(map[string]any); isMap && patchesMap {
			merge(inner, part)
		} else if into[key] = value; value == nil {
			delete(into, key)
		}
	}
}

func (s *apiServer) store(key string, keep bool, edit func(*unstructured.Unstructured) (any, error)) (any, error) {
	old, parts := s.objects[key], strings.Split(key, " ")
	live := old.DeepCopy()
	if old == nil {
		kinds := servedKinds[parts[0]]
		kind := kinds[slices.IndexFunc(kinds, func(kind string) bool { return resourceName(kind) == parts[1] })]
		live = &unstructured.Unstructured{Object: map[string]any{"apiVersion": parts[0]}}
		live.SetKind(strings.TrimSuffix(kind, "/"))
	}
	edited, err := edit(live)
	if err != nil {
		return nil, err
	}
	next := edited.(*unstructured.Unstructured)
	texts, _, _ := unstructured.NestedStringMap(next.Object, "stringData")
	for key, text := range texts {
		_ = unstructured.SetNestedField(next.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
	}
	delete(next.Object, "stringData")
	if s.admit != nil {
		if err := s.admit(old, next); err != nil {
			return nil, err
		}
	}
	s.revision++
	next.SetNamespace(parts[2])
	next.SetResourceVersion(strconv.Itoa(s.revision))
	if old == nil {
		next.SetUID(k8stypes.UID(next.GetResourceVersion()))
	}
	if keep {
		s.objects[key], s.writes = next, append(s.writes, "write "+next.GetName())
	}
	return next, nil
}

func (s *apiServer) delete(key string, options map[string]any) error {
	live := s.objects[key]
	conditions, _, _ := unstructured.NestedStringMap(options, "preconditions")
	if conditions["uid"] != string(live.GetUID()) || conditions["resourceVersion"] != live.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, key, nil)
	}
	s.writes = append(s.writes, "delete "+live.GetName())
	if len(live.GetFinalizers()) > 0 {
		live.SetDeletionTimestamp(new(metav1.Now()))
	} else {
		delete(s.objects, key)
	}
	return nil
}

// refuseFor refuses the requests of one method for a while.
func (s *apiServer) refuseFor(duration time.Duration, method string, refusal error) {
	start := time.Now()
	s.intercept = func(r *http.Request) error {
		if r.Method == method && time.Since(start) < duration {
			return refusal
		}
		return nil
	}
}

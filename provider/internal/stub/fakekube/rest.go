package fakekube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// restPath captures the namespace, the resource, the name and the subresource.
var restPath = regexp.MustCompile(
	`^/(?:api|apis/[^/]+)/v[^/]+(?:/namespaces/([^/]+))??/([^/]+)(?:/([^/]+))?(?:/(eviction|finalize))?$`)

// discoveryDocuments offer ConfigMaps, Events, pods, Deployments and Jobs.
var discoveryDocuments = map[string]any{
	"/api":  metav1.APIVersions{Versions: []string{"v1"}},
	"/apis": metav1.APIGroupList{},
	"/apis/apps/v1": metav1.APIResourceList{APIResources: []metav1.APIResource{
		{Name: "deployments", Kind: "Deployment", Namespaced: true},
	}},
	"/apis/batch/v1": metav1.APIResourceList{APIResources: []metav1.APIResource{
		{Name: "jobs", Kind: "Job", Namespaced: true},
	}},
	"/api/v1": metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, Verbs: []string{"list", "delete"}},
		{Name: "events", Namespaced: true, Verbs: []string{"list", "delete"}},
		{Name: "pods", Kind: "Pod", Namespaced: true, Verbs: []string{"list", "delete"}},
	}},
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, err := s.answer(r)
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewInternalError(err)
		}
		status := refusal.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(status.Details.RetryAfterSeconds))
		}
		w.WriteHeader(int(status.Code))
		answer = status
	}
	_ = json.NewEncoder(w).Encode(answer) // The caller may have gone.
}

func (s *Server) intercept(call Call) error {
	time.Sleep(s.Latency[call.Verb])
	if s.Intercept == nil {
		return nil
	}
	s.intercepting.Lock()
	defer s.intercepting.Unlock()
	return s.Intercept(call)
}

func (s *Server) answer(r *http.Request) (any, error) {
	if document, ok := discoveryDocuments[r.URL.Path]; ok {
		return document, nil
	}
	call := callOf(r)
	if r.Method != http.MethodGet {
		s.mu.Lock()
		s.writes = append(s.writes, call.String())
		s.mu.Unlock()
	}
	if err := s.intercept(call); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if call.Verb == "list" {
		return s.list(call, r.URL)
	}
	object := s.find(call.Resource, call.Namespace, call.Name)
	if object == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: call.Resource}, call.Name)
	}
	if call.Verb == "get" {
		return object.DeepCopy(), nil
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = change(object, call, body)
	}
	specFinalizers, _, _ := unstructured.NestedSlice(object.Object, "spec", "finalizers")
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers())+len(specFinalizers) == 0 {
		s.remove(object)
	}
	return object.DeepCopy(), err
}

func callOf(r *http.Request) Call {
	parts := restPath.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		return Call{Verb: "get", Name: r.URL.Path}
	}
	call := Call{Verb: strings.ToLower(r.Method), Namespace: parts[1], Resource: parts[2], Name: parts[3]}
	switch {
	case parts[4] != "":
		call.Verb = parts[4]
	case r.Method == http.MethodPut:
		call.Verb = "update"
	case r.Method == http.MethodGet && call.Name == "":
		call.Verb = "list"
	}
	return call
}

// list serves a custom resource only while it has objects.
func (s *Server) list(call Call, target *url.URL) (any, error) {
	query := target.Query()
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, err
	}
	kind := builtInKinds()[groupVersionPath.FindString(target.Path)+call.Resource]
	list := &unstructured.UnstructuredList{}
	for _, object := range s.objects {
		if resourceOf(object.GroupVersionKind()) != call.Resource {
			continue
		}
		kind = object.GroupVersionKind()
		node, _, _ := unstructured.NestedString(object.Object, "spec", "nodeName")
		phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
		cordoned, _, _ := unstructured.NestedBool(object.Object, "spec", "unschedulable")
		selected := byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(fields.Set{
			"metadata.name": object.GetName(), "spec.nodeName": node, "status.phase": phase,
			"spec.unschedulable": fmt.Sprint(cordoned),
		})
		if selected && (call.Namespace == "" || call.Namespace == object.GetNamespace()) {
			list.Items = append(list.Items, *object.DeepCopy())
		}
	}
	if kind.Empty() {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: call.Resource}, "")
	}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list, nil
}

var groupVersionPath = regexp.MustCompile(`^/(api|apis/[^/]+)/[^/]+/`)

// builtInKinds are by their path, since several groups have a resource such as events.
var builtInKinds = sync.OnceValue(func() map[string]schema.GroupVersionKind {
	kinds := map[string]schema.GroupVersionKind{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		root := "/apis/"
		if kind.Group == "" {
			root = "/api/"
		}
		kinds[root+kind.GroupVersion().String()+"/"+resourceOf(kind)] = kind
	}
	return kinds
})

func change(object *unstructured.Unstructured, call Call, body []byte) error {
	switch call.Verb {
	case "update":
		return object.UnmarshalJSON(body)
	case "patch":
		var patch map[string]any
		err := json.Unmarshal(body, &patch)
		merge(object.Object, patch)
		return err
	case "finalize":
		unstructured.RemoveNestedField(object.Object, "spec", "finalizers")
		return nil
	case "eviction":
		eviction := policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{}}
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &eviction); err != nil {
			return err
		}
		return beginDeletion(object, *eviction.DeleteOptions)
	}
	var options metav1.DeleteOptions
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &options); err != nil {
		return err
	}
	return beginDeletion(object, options)
}

func beginDeletion(object *unstructured.Unstructured, options metav1.DeleteOptions) error {
	if want := options.Preconditions; want != nil && want.UID != nil && *want.UID != object.GetUID() {
		return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), errors.New("the UID differs"))
	}
	if object.GetDeletionTimestamp() == nil {
		object.SetDeletionTimestamp(new(metav1.Now()))
	}
	return nil
}

// merge applies a JSON merge patch.
func merge(target, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case map[string]any:
			inner, ok := target[key].(map[string]any)
			if !ok {
				inner = map[string]any{}
				target[key] = inner
			}
			merge(inner, value)
		default:
			target[key] = value
		}
	}
}

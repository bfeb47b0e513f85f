package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// contentsOf counts what goes with an object that holds data. live holds nil if it could not be read.
func (a *Applier) contentsOf(ctx context.Context, live kube.Object) []string {
	var contents []string
	err := errNoAPI
	switch {
	case live.Unstructured == nil:
	case live.GetKind() == manifest.Namespace:
		contents, err = a.namespaceContents(ctx, live.GetName())
	case live.GetKind() == manifest.CRD:
		contents, err = a.customResources(ctx, live.Unstructured)
	case live.GetKind() == manifest.PersistentVolume:
		contents, err = a.volume(ctx, live.GetName())
	default:
		name, _, _ := unstructured.NestedString(live.Object, "spec", "volumeName")
		contents, err = a.volume(ctx, name)
	}
	if err != nil {
		contents = append(contents, fmt.Sprintf("whatever could not be counted (%v)", err))
	}
	return contents
}

// namespaceContents puts the claims first, since their data goes too.
func (a *Applier) namespaceContents(ctx context.Context, namespace string) ([]string, error) {
	lists, discoveryErr := a.Kube.Discovery().ServerPreferredNamespacedResources()
	var resources []metav1.APIResource
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The API server wrote it.
		for _, resource := range list.APIResources {
			if resource.Group, resource.Version = version.Group, version.Version; resource.Name != "events" {
				resources = append(resources, resource)
			}
		}
	}
	var mu sync.Mutex
	counts := map[string]string{}
	err := sideBySide(ctx, resources, func(ctx context.Context, resource metav1.APIResource) error {
		count, err := a.count(ctx, resource, namespace)
		mu.Lock()
		defer mu.Unlock()
		if count > 0 && resource.Kind == manifest.PersistentVolumeClaim {
			counts[""] = counted(count, resource)
		} else if count > 0 {
			counts[resource.Kind+"."+resource.Group] = counted(count, resource)
		}
		return err
	})
	var contents []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		contents = append(contents, counts[key])
	}
	return contents, cmp.Or(err, discoveryErr)
}

func (a *Applier) customResources(ctx context.Context, crd *unstructured.Unstructured) ([]string, error) {
	var resource metav1.APIResource
	resource.Name, resource.Group, _ = strings.Cut(crd.GetName(), ".")
	resource.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	items, _ := versions.([]any)
	for _, item := range items {
		// The stored version needs no conversion webhook.
		version, _ := item.(map[string]any)
		if version["served"] == true && (resource.Version == "" || version["storage"] == true) {
			resource.Version, _ = version["name"].(string)
		}
	}
	count, err := a.count(ctx, resource, metav1.NamespaceAll)
	if err != nil || count == 0 {
		return nil, err
	}
	return []string{counted(count, resource)}, nil
}

// count leaves out what Kubernetes puts into every namespace.
func (a *Applier) count(ctx context.Context, resource metav1.APIResource, namespace string) (count int, _ error) {
	automatic := map[string]string{"configmaps": "kube-root-ca.crt", "serviceaccounts": "default"}[resource.Name]
	listed := schema.GroupVersionResource{Group: resource.Group, Version: resource.Version, Resource: resource.Name}
	err := a.Kube.EachMetadata(ctx, listed, namespace, func(object *metav1.PartialObjectMetadata) {
		if object.Name != automatic {
			count++
		}
	})
	return count, err
}

// counted gives, for example, "2 NetworkPolicies": the resource's name is the plural, and the kind has the capitals.
func counted(count int, resource metav1.APIResource) string {
	if count == 1 {
		return "1 " + resource.Kind
	}
	stem := resource.Kind
	for !strings.HasPrefix(resource.Name, strings.ToLower(stem)) {
		stem = stem[:len(stem)-1]
	}
	return fmt.Sprintf("%d %s%s", count, stem, resource.Name[len(stem):])
}

func (a *Applier) volume(ctx context.Context, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	volume, err := a.Kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreGone(err)
	}
	outcome := "and its data"
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		outcome = "which is only released, since its reclaim policy is Retain"
	}
	return []string{fmt.Sprintf("1 PersistentVolume, %s of %s, %s", name, volume.Spec.Capacity.Storage(), outcome)}, nil
}

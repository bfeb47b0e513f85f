package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// contents is what goes with an object that holds data.
type contents struct {
	counts []string
	// annotated names those that a manifest has applied, and that are not going.
	annotated []string
	// err is why there may be more.
	err error
}

func (c contents) String() string {
	if c.err != nil {
		c.counts = append(slices.Clip(c.counts), fmt.Sprintf("whatever could not be counted (%v)", c.err))
	}
	return strings.Join(c.counts, ", ")
}

// contentsOf looks into an object. live holds nil if it could not be read.
func (a *Applier) contentsOf(ctx context.Context, live kube.Object) contents {
	switch {
	case live.Unstructured == nil:
		return contents{err: errNoAPI}
	case live.GetKind() == manifest.Namespace:
		resources, err := a.Kube.NamespacedResources(ctx)
		slices.SortFunc(resources, claimsFirst)
		found := a.count(ctx, resources, live.GetName())
		found.err = cmp.Or(found.err, err)
		return found
	case live.GetKind() == manifest.CRD:
		return a.count(ctx, []metav1.APIResource{definedResource(live.Unstructured)}, metav1.NamespaceAll)
	case live.GetKind() == manifest.PersistentVolume:
		return a.volume(ctx, live.GetName())
	}
	name, _, _ := unstructured.NestedString(live.Object, "spec", "volumeName")
	return a.volume(ctx, name)
}

// claimsFirst orders resources by kind, after the claims, whose data goes too.
func claimsFirst(a, b metav1.APIResource) int {
	rank := func(r metav1.APIResource) string { return strings.TrimPrefix(r.Kind, manifest.PersistentVolumeClaim) }
	return strings.Compare(rank(a), rank(b))
}

// definedResource prefers the stored version, which needs no conversion webhook.
func definedResource(crd *unstructured.Unstructured) (resource metav1.APIResource) {
	resource.Name, resource.Group, _ = strings.Cut(crd.GetName(), ".")
	resource.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	items, _ := versions.([]any)
	for _, item := range items {
		version, _ := item.(map[string]any)
		if version["served"] == true && (resource.Version == "" || version["storage"] == true) {
			resource.Version, _ = version["name"].(string)
		}
	}
	return resource
}

// count leaves out what Kubernetes puts into every namespace.
func (a *Applier) count(ctx context.Context, resources []metav1.APIResource, namespace string) (found contents) {
	var mu sync.Mutex
	counts := map[*metav1.APIResource]int{}
	var each []*metav1.APIResource
	for i := range resources {
		each = append(each, &resources[i])
	}
	// One resource that cannot be listed does not stop the others.
	_ = sideBySide(ctx, each, func(ctx context.Context, resource *metav1.APIResource) error {
		automatic := map[string]string{"configmaps": "kube-root-ca.crt", "serviceaccounts": "default"}[resource.Name]
		err := a.Kube.EachMetadata(ctx, kube.NameOf(*resource), namespace, func(object *metav1.PartialObjectMetadata) {
			mu.Lock()
			defer mu.Unlock()
			if object.Name != automatic {
				counts[resource]++
			}
			if isApplied(object) {
				found.annotated = append(found.annotated, resource.Kind+" "+path.Join(object.Namespace, object.Name))
			}
		})
		mu.Lock()
		defer mu.Unlock()
		found.err = cmp.Or(found.err, kube.IgnoreGone(err))
		return nil
	})
	for _, resource := range each {
		if counts[resource] > 0 {
			found.counts = append(found.counts, counted(counts[resource], *resource))
		}
	}
	slices.Sort(found.annotated)
	return found
}

// isApplied goes by the field manager, since a controller copies annotations, as from a Deployment to its ReplicaSets.
func isApplied(object metav1.Object) bool {
	isOwner := func(key string) bool { return isOwnerAnnotation(key, "") }
	if object.GetDeletionTimestamp() != nil ||
		!slices.ContainsFunc(slices.Collect(maps.Keys(object.GetAnnotations())), isOwner) {
		return false
	}
	own, _ := managersOf(object)
	return own.applies()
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

func (a *Applier) volume(ctx context.Context, name string) contents {
	if name == "" {
		return contents{}
	}
	volume, err := a.Kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return contents{err: kube.IgnoreGone(err)}
	}
	outcome := "and its data"
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		outcome = "which is only released, since its reclaim policy is Retain"
	}
	size := volume.Spec.Capacity.Storage()
	return contents{counts: []string{fmt.Sprintf("1 PersistentVolume, %s of %s, %s", name, size, outcome)}}
}

package apply

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// From this many objects of a kind, one list costs less than asking for each.
const leastWorthListing = 10

// listMetadata looks many objects up in few calls. The result has nil for an object that does not exist, and no entry
// for one that must be asked for by itself.
func (a *Applier) listMetadata(
	ctx context.Context, objects []manifest.ObjectReference,
) map[manifest.ObjectReference]metav1.Object {
	byKind := map[schema.GroupVersionKind][]manifest.ObjectReference{}
	for _, r := range objects {
		byKind[r.GroupVersionKind()] = append(byKind[r.GroupVersionKind()], r)
	}
	found := map[manifest.ObjectReference]metav1.Object{}
	for kind, ofKind := range byKind {
		if len(ofKind) < leastWorthListing {
			continue
		}
		resource, err := a.Kube.ResourceFor(ctx, kind)
		if err != nil {
			continue
		}
		namespace := ofKind[0].NamespaceOrDefault()
		isElsewhere := func(r manifest.ObjectReference) bool { return r.NamespaceOrDefault() != namespace }
		if slices.ContainsFunc(ofKind, isElsewhere) {
			namespace = metav1.NamespaceAll
		}
		// One page bounds the cost by the manifest, however much the cluster holds.
		page := metav1.ListOptions{Limit: int64(max(500, 4*len(ofKind)))}
		api := a.Kube.Metadata.Resource(resource.GroupVersionResource).Namespace(resource.Scope(namespace))
		brief, cancel := context.WithTimeout(ctx, webhookPatience) // A conversion webhook can hold a list up.
		list, err := api.List(brief, page)
		cancel()
		if err != nil || list.Continue != "" {
			continue
		}
		live := map[[2]string]metav1.Object{}
		for i, item := range list.Items {
			live[[2]string{item.Namespace, item.Name}] = &list.Items[i]
		}
		for _, r := range ofKind {
			found[r] = live[[2]string{resource.Scope(r.NamespaceOrDefault()), r.Name}]
		}
	}
	return found
}

// SplitByClaim tells the objects that bear this manifest's claim from those that are gone, going or not its own.
func (a *Applier) SplitByClaim(
	ctx context.Context, objects []manifest.ObjectReference,
) (claimed, lost []manifest.ObjectReference, err error) {
	var mu sync.Mutex
	found := a.listMetadata(ctx, objects)
	unlisted := slices.DeleteFunc(slices.Clone(objects), func(r manifest.ObjectReference) bool {
		_, listed := found[r]
		return listed
	})
	err = sideBySide(ctx, unlisted, func(ctx context.Context, r manifest.ObjectReference) error {
		live, err := a.find(ctx, r)
		if live.Unstructured != nil {
			mu.Lock()
			defer mu.Unlock()
			found[r] = live
		}
		return kube.IgnoreUnserved(err)
	})
	if err != nil {
		return nil, nil, err
	}
	for _, r := range objects {
		if live := found[r]; live != nil && live.GetDeletionTimestamp() == nil && a.owns(live) {
			claimed = append(claimed, r)
		} else {
			lost = append(lost, r)
		}
	}
	return claimed, lost, nil
}

package controlplane

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to a Kubernetes object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Cache is a watched copy of all objects of one kind. Callers must not change what it returns.
type Cache[T Object] struct{ store cache.Store }

// listThenWatch opts out of streaming lists, which older etcd versions cannot serve.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Watch keeps a cache of a resource, such as "pods", until ctx ends.
func Watch[T Object](ctx context.Context, client cache.Getter, resource string, example T) Cache[T] {
	source := listThenWatch{cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())}
	informer := cache.NewSharedInformer(source, example, 0)
	// A broken watch is retried. The setter fails only on an informer that already runs.
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	go informer.RunWithContext(ctx)
	return Cache[T]{informer.GetStore()}
}

// List returns every object, sorted by name.
func (c Cache[T]) List() []T {
	var objects []T
	for _, object := range c.store.List() {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// Get returns one object, or nil. A cluster-scoped one has the namespace "".
func (c Cache[T]) Get(namespace, name string) T {
	object, _, _ := c.store.GetByKey(cache.NewObjectName(namespace, name).String())
	found, _ := object.(T)
	return found
}

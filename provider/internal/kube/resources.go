package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrUnserved is the error for a kind that the API server does not know.
var ErrUnserved = errors.New(
	"the cluster does not serve this kind. Check apiVersion and kind, or install its CRD first")

// IgnoreUnserved is for a caller to whom a kind that is not served has no objects.
func IgnoreUnserved(err error) error {
	if errors.Is(err, ErrUnserved) {
		return nil
	}
	return err
}

// Resource is what serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Scope is the namespace to ask for an object in, which is none for a kind that has none.
func (r Resource) Scope(namespace string) string {
	if r.Namespaced {
		return namespace
	}
	return ""
}

// servedResources has the resources of each group version, as last asked for.
type servedResources struct {
	mu     sync.Mutex
	listed map[schema.GroupVersion][]metav1.APIResource
}

// ResourceFor asks only for the kind's own group, so that an APIService that is down holds up no other. It asks again
// for a kind that it has not found.
func (c *Client) ResourceFor(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	c.served.mu.Lock()
	defer c.served.mu.Unlock()
	version := kind.GroupVersion()
	serves := func(resource metav1.APIResource) bool {
		isSubresource := strings.Contains(resource.Name, "/")
		return resource.Kind == kind.Kind && !isSubresource
	}
	if !slices.ContainsFunc(c.served.listed[version], serves) {
		resources, err := c.resourcesOf(ctx, version)
		if err != nil {
			return Resource{}, ClassifyError(err)
		}
		if c.served.listed == nil {
			c.served.listed = map[schema.GroupVersion][]metav1.APIResource{}
		}
		c.served.listed[version] = resources
	}
	i := slices.IndexFunc(c.served.listed[version], serves)
	if i < 0 {
		return Resource{}, ErrUnserved
	}
	found := c.served.listed[version][i]
	return Resource{version.WithResource(found.Name), found.Namespaced}, nil
}

// Find gets an object of any kind. The result holds nil if there is none.
func (c *Client) Find(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (Object, error) {
	resource, err := c.ResourceFor(ctx, kind)
	if err != nil {
		return Object{}, err
	}
	api := c.Dynamic.Resource(resource.GroupVersionResource).Namespace(resource.Scope(namespace))
	live, err := api.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Object{API: api}, IgnoreGone(err)
	}
	return Object{live, api}, nil
}

// EachMetadata visits the metadata of a resource's objects, in one namespace or in all.
func (c *Client) EachMetadata(
	ctx context.Context, resource schema.GroupVersionResource, namespace string,
	visit func(*metav1.PartialObjectMetadata),
) error {
	return each(ctx, c.Metadata.Resource(resource).Namespace(namespace).List, metav1.ListOptions{}, visit)
}

// NameOf is the name by which a resource is listed.
func NameOf(resource metav1.APIResource) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: resource.Group, Version: resource.Version, Resource: resource.Name}
}

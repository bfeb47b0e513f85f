package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// ErrGroupDown is part of the error for an API group whose APIService is unavailable.
var ErrGroupDown = errors.New("an API is unavailable")

// discoveryCalls is how many group versions are asked for at once.
const discoveryCalls = 8

// resourcesOf lists nothing for a group version that is not served. Its error is not classified.
func (c *Client) resourcesOf(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := c.CoreV1().RESTClient().Get().AbsPath(apiRoot(version.Group), version.String()).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return list.APIResources, err
}

// servedVersions has each group's preferred version before its others.
func (c *Client) servedVersions(ctx context.Context) ([]schema.GroupVersion, error) {
	var groups metav1.APIGroupList
	if err := c.CoreV1().RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return nil, ClassifyError(err)
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		for _, served := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			version := schema.GroupVersion{Group: group.Name, Version: served.Version}
			if served.Version != "" && !slices.Contains(versions, version) {
				versions = append(versions, version)
			}
		}
	}
	return versions, nil
}

// NamespacedResources are those whose objects go with a namespace, less its events. With ErrGroupDown it gives those
// of the other groups.
func (c *Client) NamespacedResources(ctx context.Context) (resources []metav1.APIResource, _ error) {
	versions, err := c.servedVersions(ctx)
	if err != nil {
		return nil, err
	}
	lists, failures := make([][]metav1.APIResource, len(versions)), make([]error, len(versions))
	var calls errgroup.Group
	calls.SetLimit(discoveryCalls)
	for i, version := range versions {
		calls.Go(func() error {
			lists[i], failures[i] = c.resourcesOf(ctx, version)
			if version.Group != "" && apierrors.IsServiceUnavailable(failures[i]) {
				return nil
			}
			return failures[i]
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, ClassifyError(err)
	}
	var down []string
	seen := map[schema.GroupResource]bool{}
	for i, version := range versions {
		if failures[i] != nil {
			down = append(down, version.String())
		}
		for _, resource := range lists[i] {
			resource.Group, resource.Version = version.Group, version.Version
			if name := NameOf(resource).GroupResource(); goesWithNamespace(resource) && !seen[name] {
				seen[name] = true
				resources = append(resources, resource)
			}
		}
	}
	if len(down) > 0 {
		return resources, fmt.Errorf("%w: %s", ErrGroupDown, report.JoinFew(down))
	}
	return resources, nil
}

func goesWithNamespace(resource metav1.APIResource) bool {
	return resource.Namespaced && resource.Name != "events" && !strings.Contains(resource.Name, "/") &&
		slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "delete")
}

package kube

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// watchSeconds ends each request before the client's own timeout does. The next resumes where it ended.
const watchSeconds = 25

var errCannotWatch = errors.New("the objects cannot be watched")

// Watch is for wait.For.Watches. It follows the objects that the options select, in one namespace or in all. It asks
// for their metadata alone, and keeps nothing. Where the caller may not watch, the wait polls.
func (c *Client) Watch(resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) wait.Watch {
	return func(ctx context.Context, changed func()) error {
		if c.Metadata == nil {
			return errCannotWatch
		}
		err := follow(ctx, c.Metadata.Resource(resource).Namespace(namespace), options, changed)
		if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			return errCannotWatch
		}
		return wait.NotYet("the watch broke: %v", err)
	}
}

// WatchNodes follows the nodes that match a label selector.
func (c *Client) WatchNodes(selector string) wait.Watch {
	return c.Watch(corev1.SchemeGroupVersion.WithResource("nodes"), "", metav1.ListOptions{LabelSelector: selector})
}

// WatchPods follows the pods that the options select.
func (c *Client) WatchPods(namespace string, options metav1.ListOptions) wait.Watch {
	return c.Watch(corev1.SchemeGroupVersion.WithResource("pods"), namespace, options)
}

// WatchKind follows the objects of a kind. The namespace is ignored for a kind that has none.
func (c *Client) WatchKind(kind schema.GroupVersionKind, namespace string, options metav1.ListOptions) wait.Watch {
	return func(ctx context.Context, changed func()) error {
		resource, err := c.ResourceFor(ctx, kind)
		if err != nil {
			return err
		}
		return c.Watch(resource.GroupVersionResource, resource.Scope(namespace), options)(ctx, changed)
	}
}

// follow returns only with an error. It starts from the version of a short list, since a watch that starts from none
// is first sent every object.
// https://kubernetes.io/docs/reference/using-api/api-concepts/#semantics-for-watch
func follow(ctx context.Context, api metadata.ResourceInterface, options metav1.ListOptions, changed func()) error {
	list, err := api.List(ctx, metav1.ListOptions{Limit: 1}) // With a selector, it might read them all to find one.
	if err != nil {
		return err
	}
	options.ResourceVersion = list.ResourceVersion
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, new(int64(watchSeconds))
	for first := true; ; first = false {
		began := time.Now()
		stream, err := api.Watch(ctx, options)
		if err != nil {
			return err
		}
		if first {
			changed()
		}
		if err := relay(stream, &options.ResourceVersion, changed); err != nil {
			return err
		}
		if time.Since(began) < watchSeconds*time.Second/2 { // As behind a proxy that allows no streams.
			return errors.New("it ended early")
		}
	}
}

// relay reads a stream to its end, and keeps the version to resume from.
func relay(stream watch.Interface, version *string, changed func()) error {
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object, err := meta.Accessor(event.Object)
		if err != nil {
			return err
		}
		if *version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			changed()
		}
	}
	return nil
}

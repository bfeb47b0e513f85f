package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// AwaitObjects waits until each object has been ready once, by the rules of kstatus.
func (c *Checker) AwaitObjects(ctx context.Context, objects []manifest.ObjectReference) error {
	if len(objects) == 0 {
		return nil
	}
	if c.Kube == nil {
		report.Warn(ctx, "not checked, for want of the API server: that %d objects are ready", len(objects))
		return nil
	}
	remaining := slices.Clone(objects)
	look := func(ctx context.Context) error {
		var unready []manifest.ObjectReference
		var reasons []string
		for _, r := range remaining {
			live, err := c.Kube.Find(ctx, r.GroupVersionKind(), r.NamespaceOrDefault(), r.Name)
			if kube.IgnoreUnserved(err) != nil {
				return err
			}
			reason, failed := judgeObject(r, live.Unstructured)
			if reason == "" {
				continue
			}
			if len(reasons) < maxPodFailures || failed {
				reason += c.podFailure(ctx, live.Unstructured)
			}
			if failed {
				return fmt.Errorf("%s: %s", r, reason)
			}
			unready, reasons = append(unready, r), append(reasons, fmt.Sprintf("%s: %s", r, reason))
		}
		if remaining = unready; len(remaining) > 0 {
			return wait.NotYet("%s", report.JoinFew(reasons))
		}
		return nil
	}
	if err := look(ctx); !wait.Transient(err) { // Most are ready at once, and need no watch.
		return err
	}
	ready := wait.For{What: "objects to be ready", Timeout: c.Timeout, Advice: mendAdvice, Watches: c.watch(remaining)}
	return ready.Until(ctx, look)
}

// watch has one watch for each kind, which is confined to a namespace if all its objects are in one.
func (c *Checker) watch(objects []manifest.ObjectReference) (watches []wait.Watch) {
	namespaces := map[schema.GroupVersionKind]string{}
	for _, r := range objects {
		namespace := r.NamespaceOrDefault()
		if other, seen := namespaces[r.GroupVersionKind()]; seen && other != namespace {
			namespace = metav1.NamespaceAll
		}
		namespaces[r.GroupVersionKind()] = namespace
	}
	for kind, namespace := range namespaces {
		watches = append(watches, c.Kube.WatchKind(kind, namespace, metav1.ListOptions{}))
	}
	return watches
}

// judgeObject says why an object, which is nil if it does not exist, is not ready, and whether waiting is in vain.
func judgeObject(r manifest.ObjectReference, live *unstructured.Unstructured) (reason string, failed bool) {
	if live == nil && r.IsJob() {
		return "", false
	} else if live == nil {
		return "it does not exist. Run `pulumi up --refresh` to make it again", true
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return fmt.Sprintf("its status cannot be read: %v", err), false
	case result.Status == status.CurrentStatus:
		return "", false
	}
	return cmp.Or(result.Message, result.Status.String()), result.Status == status.FailedStatus
}

// podFailure adds why a pod of a workload does not run, since the workload's own status only counts them.
func (c *Checker) podFailure(ctx context.Context, workload *unstructured.Unstructured) (detail string) {
	if workload == nil {
		return ""
	}
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if len(selector) == 0 {
		return ""
	}
	ofWorkload := metav1.ListOptions{LabelSelector: labels.FormatLabels(selector)}
	// It only adds detail, so a failure to list the pods is ignored.
	_ = c.Kube.EachPod(ctx, workload.GetNamespace(), ofWorkload, func(pod *corev1.Pod) {
		if reason := kube.PodNotRunningReason(pod); reason != "" && detail == "" {
			detail = " (" + reason + ")"
		}
	})
	return detail
}

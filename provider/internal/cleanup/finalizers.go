package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const noFinalizersPatch = `{"metadata":{"finalizers":null}}`

// clearOrphanedFinalizers clears the finalizers of orphaned objects and, once the namespace is empty, its own.
func (n *Namespace) clearOrphanedFinalizers(ctx context.Context, live *corev1.Namespace, status string) error {
	objects, err := n.remainingObjects(ctx)
	if err != nil {
		return err
	}
	orphans, awaited, err := n.findAbandonedObjects(ctx, objects)
	if err != nil {
		return err
	}
	notYet := wait.NotYet("%s", report.JoinFew(append(awaited, status)))
	if n.ReportOnly {
		held := slices.DeleteFunc(orphans, func(o kube.Object) bool { return o.GetDeletionTimestamp() == nil })
		if len(held) > 0 || len(awaited) == 0 && controllerCannotFinish(live) {
			return n.stuckError(status, held)
		}
		return notYet
	}
	for _, orphan := range orphans {
		if err := forceDeleteObject(ctx, orphan); err != nil {
			return err
		}
	}
	if len(objects) > 0 {
		return notYet
	}
	return n.clearOwnFinalizers(ctx, live, status)
}

// remainingObjects lists what is still in the namespace. An API that is down hides its objects, and no one can delete
// those.
func (n *Namespace) remainingObjects(ctx context.Context) (all []kube.Object, err error) {
	resources, err := n.Kube.NamespacedResources(ctx)
	if err != nil && !errors.Is(err, kube.ErrGroupDown) {
		return nil, err
	}
	for _, resource := range resources {
		found, err := n.Kube.List(ctx, kube.NameOf(resource), n.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b kube.Object) int { return strings.Compare(a.String(), b.String()) })
	return all, nil
}

// findAbandonedObjects picks the objects that nothing else will remove, and describes the rest.
func (n *Namespace) findAbandonedObjects(
	ctx context.Context, objects []kube.Object,
) (orphans []kube.Object, awaited []string, err error) {
	for _, object := range objects {
		reason, err := n.reasonToWait(ctx, object)
		if err != nil {
			return nil, nil, err
		}
		if reason != "" {
			awaited = append(awaited, fmt.Sprintf("%s (%s)", object, reason))
		} else {
			orphans = append(orphans, object)
		}
	}
	return orphans, awaited, nil
}

// clearOwnFinalizers clears both lists of a namespace: that in its spec, and that in its metadata.
func (n *Namespace) clearOwnFinalizers(ctx context.Context, live *corev1.Namespace, status string) error {
	report.Warn(ctx, "clearing the finalizers %v %v of the empty namespace %s: %s",
		live.Spec.Finalizers, live.Finalizers, n.Name, status)
	api := n.Kube.CoreV1().Namespaces()
	live.Spec.Finalizers = nil
	err := n.Kube.CoreV1().RESTClient().Put().
		Resource("namespaces").Name(n.Name).SubResource("finalize").Body(live).Do(ctx).Error()
	if err == nil && len(live.Finalizers) > 0 {
		_, err = api.Patch(ctx, n.Name, k8stypes.MergePatchType, []byte(noFinalizersPatch), metav1.PatchOptions{})
	}
	return cmp.Or(kube.IgnoreGone(err), wait.NotYet("%s", status))
}

// controllerCannotFinish tells a namespace that is stuck from one whose controller has yet to make its next pass.
func controllerCannotFinish(live *corev1.Namespace) bool {
	failed := slices.ContainsFunc(live.Status.Conditions, func(c corev1.NamespaceCondition) bool {
		return c.Status == corev1.ConditionTrue && strings.HasSuffix(string(c.Type), "Failure")
	})
	return failed || live.DeletionTimestamp != nil && !slices.Contains(live.Spec.Finalizers, corev1.FinalizerKubernetes)
}

// forceDeleteObject takes the next step: it deletes the object, clears its finalizers, or ends its grace period.
func forceDeleteObject(ctx context.Context, orphan kube.Object) error {
	name, finalizers := orphan.GetName(), orphan.GetFinalizers()
	if orphan.GetDeletionTimestamp() == nil {
		return kube.IgnoreGone(orphan.API.Delete(ctx, name, metav1.DeleteOptions{}))
	}
	if len(finalizers) == 0 { // A pod that a dead kubelet will never confirm.
		return kube.IgnoreGone(orphan.API.Delete(ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
	_, err := orphan.API.Patch(ctx, name, k8stypes.MergePatchType, []byte(noFinalizersPatch), metav1.PatchOptions{})
	if err != nil {
		return kube.IgnoreGone(err)
	}
	message := fmt.Sprintf("cleared the finalizers %v of %s, whose controller is gone", finalizers, orphan)
	if slices.ContainsFunc(finalizers, func(finalizer string) bool { return strings.Contains(finalizer, "aws") }) {
		message += ". What it made in AWS may be left; getLeftovers shows it, " +
			"and the cluster's sweep removes load balancers"
	}
	report.Warn(ctx, "%s", message)
	return nil
}

package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// How long a PodDisruptionBudget may wait for a pod that cannot be scheduled: briefly, unless something launches nodes.
const (
	schedulingTimeout = 20 * time.Second
	nodeLaunchTimeout = 2 * time.Minute
)

// podEvictor takes pods off compute that is going.
type podEvictor struct {
	kube *kube.Client
	// plan is nil where PodDisruptionBudgets protect nothing, and pods are deleted.
	plan *reschedulePlan
	// stalledSince is when a PodDisruptionBudget began to wait for a pod that cannot be scheduled.
	stalledSince time.Time
	// kept says why a pod must stay for now. It is waited for as if its PodDisruptionBudget had refused.
	kept map[k8stypes.UID]string
	// refused are the pods whose eviction the last pass was refused.
	refused []*corev1.Pod
	// pdbs are only for naming those that refuse. They were listed at pdbsListedAt.
	pdbs         []policyv1.PodDisruptionBudget
	pdbsListedAt time.Time
}

// remove asks once for each pod to go, and says which are still there.
func (e *podEvictor) remove(ctx context.Context, pods []*corev1.Pod) error {
	var blocked, refused []*corev1.Pod
	var refusals, stopping []string
	for _, pod := range pods {
		name := "pod " + podName(pod)
		if why := e.kept[pod.UID]; why != "" {
			blocked = append(blocked, pod)
			refusals = append(refusals, name+" "+why)
			continue
		}
		err := e.removePod(ctx, pod)
		switch {
		case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			// Nothing can be created in such a namespace, not even an eviction. Its controller deletes the pod.
			stopping = append(stopping, name+" goes with its namespace, which is terminating")
		case apierrors.IsTooManyRequests(err):
			blocked, refused = append(blocked, pod), append(refused, pod)
			refusals = append(refusals, name+" cannot be evicted: "+evictionRefusalMessage(err))
		case err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget"): // A 500 that stays.
			return fmt.Errorf("%s cannot be evicted: %s Leave it one PodDisruptionBudget, and run the command again",
				name, err.Error())
		case kube.IgnoreGone(err) != nil:
			return fmt.Errorf("removing %s: %w", name, kube.ClassifyError(err))
		default:
			stopping = append(stopping, name+" is stopping")
		}
	}
	e.refused = refused
	if len(stopping) > 0 || len(blocked) == 0 {
		e.stalledSince = time.Time{}
	} else if err := e.checkStalled(ctx, blocked, refusals); err != nil {
		return err
	}
	if len(refusals)+len(stopping) > 0 {
		return wait.NotYet("%s", report.JoinFew(append(refusals, stopping...)))
	}
	return nil
}

// removePod evicts a pod, or deletes it where its PodDisruptionBudget protects nothing. A later pod of the same name,
// such as a StatefulSet's, is safe.
func (e *podEvictor) removePod(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	evict := e.plan != nil && !e.plan.isAddonPodOnLastCompute(pod)
	return removePod(ctx, e.kube, pod.Namespace, pod.Name, pod.UID, evict)
}

func removePod(ctx context.Context, client *kube.Client, namespace, name string, uid k8stypes.UID, evict bool) error {
	onlyThisOne := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
	if !evict {
		return client.CoreV1().Pods(namespace).Delete(ctx, name, onlyThisOne)
	}
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name},
		DeleteOptions: &onlyThisOne,
	}
	request := client.CoreV1().RESTClient().Post().
		Namespace(namespace).Resource("pods").Name(name).SubResource("eviction").
		Body(eviction).
		MaxRetries(0) // The client would otherwise sit out each refusal by itself.
	return request.Do(ctx).Error()
}

// checkStalled ends a drain that waiting will not finish: the pods that were evicted first have found no node.
func (e *podEvictor) checkStalled(ctx context.Context, blocked []*corev1.Pod, refusals []string) error {
	if e.plan == nil {
		return nil
	}
	pending, err := e.unschedulablePeer(ctx, blocked)
	if pending == "" {
		e.stalledSince = time.Time{}
		return err
	}
	if e.stalledSince.IsZero() {
		e.stalledSince = time.Now()
	}
	timeout := schedulingTimeout
	if e.plan.hasNodeProvisioner || e.plan.autoscaled {
		timeout = nodeLaunchTimeout
	}
	if time.Since(e.stalledSince) < timeout {
		return nil
	}
	onlyAddons := !slices.ContainsFunc(blocked, e.plan.isWorkloadPod)
	if !e.plan.hasNodes() && e.plan.hasNodeProvisioner && onlyAddons {
		e.plan.hasNodeProvisioner = false // It launches nothing for them, and add-ons alone do not keep the last group.
		return nil
	}
	return fmt.Errorf("%s. Those that have left have nowhere to go: %s. %s",
		report.JoinFew(refusals), pending, pdbAdvice)
}

// unschedulablePeer says why a pod with the same controller as one of these has no node, or nothing.
func (e *podEvictor) unschedulablePeer(ctx context.Context, pods []*corev1.Pod) (why string, err error) {
	controllers := map[k8stypes.UID]bool{}
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(pod); owner != nil {
			controllers[owner.UID] = true
		}
	}
	withoutNode := metav1.ListOptions{FieldSelector: "spec.nodeName="}
	err = e.kube.EachPod(ctx, "", withoutNode, func(pod *corev1.Pod) {
		unschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable
		})
		owner := metav1.GetControllerOf(pod)
		if unschedulable && owner != nil && controllers[owner.UID] {
			why = kube.PodNotRunningReason(pod)
		}
	})
	return why, err
}

// evictionRefusalMessage digs out the cause, which names the PodDisruptionBudget.
func evictionRefusalMessage(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return cause.Message
	}
	return err.Error()
}

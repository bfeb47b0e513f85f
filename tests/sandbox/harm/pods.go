package harm

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fleet"
)

// addonManager is the field manager under which EKS applies managed add-ons.
const addonManager = "eks"

// NodeEnded judges the pods that are on a machine when it is terminated, or its Node is deleted.
func (k *Kubernetes) NodeEnded(ctx context.Context, m *fleet.Machine) {
	group := childName(nodeGroup, k.cluster, m.Nodegroup)
	names := []string{ec2Name(m.InstanceID), nodeName(k.cluster, m.NodeName), group}
	if m.Labels[fleet.ComputeTypeLabel] == "auto" {
		names = append(names, autoModeOf(k.cluster))
	}
	k.computeEnded(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.NodeName}, names...)
}

// ProfileEnded judges the pods of a Fargate profile, just before EKS deletes them.
func (k *Kubernetes) ProfileEnded(ctx context.Context, profile string) {
	pods := metav1.ListOptions{LabelSelector: fleet.ProfileLabel + "=" + profile}
	k.computeEnded(ctx, pods, childName(fargateProfile, k.cluster, profile))
}

func (k *Kubernetes) computeEnded(ctx context.Context, pods metav1.ListOptions, names ...string) {
	cause := k.witness.causeOfRemoval(k.cluster, names...)
	if cause == nil {
		return
	}
	k.podTurn.Lock()
	defer k.podTurn.Unlock()
	for _, subject := range k.endPods(ctx, k.listPods(ctx, "", pods)) {
		k.suspect(PodPastBudget, subject, cause)
	}
}

func (k *Kubernetes) listPods(ctx context.Context, namespace string, options metav1.ListOptions) []corev1.Pod {
	listed, err := k.plane.Kube.CoreV1().Pods(namespace).List(ctx, options)
	if k.report(ctx, err); err != nil {
		return nil
	}
	return listed.Items
}

// endPods counts pods as ended, one after the other, and describes each that its budget did not let go.
func (k *Kubernetes) endPods(ctx context.Context, pods []corev1.Pod) (subjects []string) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !k.serves(&pod) })
	if len(pods) == 0 {
		return nil
	}
	budgets, err := k.plane.Kube.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if k.report(ctx, err); err != nil {
		return nil
	}
	for _, pod := range pods {
		k.ended[pod.UID] = true
		for _, budget := range budgets.Items {
			if k.breaks(ctx, &pod, budget) && (!k.ofAddon(ctx, &pod) || k.hasOtherCompute(&pod)) {
				subjects = append(subjects, "pod "+pod.Namespace+"/"+pod.Name+" budget "+budget.Name)
			}
		}
	}
	return subjects
}

// serves does not go by status alone, which says Ready for a while after a node has gone.
func (k *Kubernetes) serves(pod *corev1.Pod) bool { return fleet.Ready(pod) && !k.ended[pod.UID] }

// breaks counts the pods itself, since a budget's status lags behind them.
func (k *Kubernetes) breaks(ctx context.Context, ended *corev1.Pod, budget policyv1.PodDisruptionBudget) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil || budget.Namespace != ended.Namespace || !selector.Matches(labels.Set(ended.Labels)) {
		return false
	}
	needed := budget.Status.DesiredHealthy
	if least := budget.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
		needed = least.IntVal
	}
	for _, pod := range k.listPods(ctx, budget.Namespace, metav1.ListOptions{LabelSelector: selector.String()}) {
		if k.serves(&pod) {
			needed--
		}
	}
	return needed > 0
}

func (k *Kubernetes) ofAddon(ctx context.Context, pod *corev1.Pod) bool {
	deployments, err := k.plane.Kube.AppsV1().Deployments(pod.Namespace).List(ctx, metav1.ListOptions{})
	if k.report(ctx, err); err != nil {
		return false
	}
	byEKS := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == addonManager }
	for _, deployment := range deployments.Items {
		selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) && slices.ContainsFunc(deployment.ManagedFields, byEKS) {
			return true
		}
	}
	return false
}

package impact

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// asksToEvict reports whether the pods leave by the eviction API, which alone heeds PodDisruptionBudgets. EKS scales in
// past them, and a profile that has no successor ends its pods at once.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_NodegroupScalingConfig.html
func (m *move) asksToEvict() bool {
	return m.Action != Evict && !m.picksAnyNodes() && (m.Action != Remove || m.Ref.Kind != compute.FargateProfile{})
}

// forced reports whether pods that cannot be evicted are deleted.
func (m *move) forced() bool {
	return m.Action == Roll && m.ForceUpdate || m.Action != Roll && m.ForceDelete
}

// refusingBudgets describes the PodDisruptionBudgets that would now refuse to evict a pod: those that stop the update,
// and those that it overrides.
func refusingBudgets(moves []move, budgets []policyv1.PodDisruptionBudget) (blocking, overridden []string) {
	type selecting struct {
		*policyv1.PodDisruptionBudget
		selector labels.Selector
	}
	byNamespace := map[string][]selecting{}
	for i := range budgets {
		if selector, err := metav1.LabelSelectorAsSelector(budgets[i].Spec.Selector); err == nil {
			namespace := budgets[i].Namespace
			byNamespace[namespace] = append(byNamespace[namespace], selecting{&budgets[i], selector})
		}
	}
	for _, m := range moves {
		if forcedScaleIn := m.Action == ScaleIn && m.forced(); !m.asksToEvict() && !forcedScaleIn {
			continue
		}
		for _, pod := range m.pods {
			var covering []*policyv1.PodDisruptionBudget
			for _, budget := range byNamespace[pod.Namespace] {
				if budget.selector.Matches(labels.Set(pod.Labels)) {
					covering = append(covering, budget.PodDisruptionBudget)
				}
			}
			switch refusal := RefusalOf(pod, covering); {
			case refusal == "":
			case m.forced():
				overridden = append(overridden, refusal)
			default:
				blocking = append(blocking, refusal)
			}
		}
	}
	return sortedSet(blocking), sortedSet(overridden)
}

// RefusalOf follows the eviction API, and is empty if the pod may go.
// https://kubernetes.io/docs/concepts/scheduling-eviction/api-eviction/#how-api-initiated-eviction-works
// https://kubernetes.io/docs/tasks/run-application/configure-pdb/#unhealthy-pod-eviction-policy
func RefusalOf(pod *corev1.Pod, covering []*policyv1.PodDisruptionBudget) string {
	if len(covering) == 0 || pod.Status.Phase == corev1.PodPending {
		return ""
	}
	var names []string
	for _, budget := range covering {
		names = append(names, budget.Namespace+"/"+budget.Name)
	}
	if len(names) > 1 {
		return strings.Join(sortedSet(names), " and ") + " (they overlap)"
	}
	status, policy := covering[0].Status, covering[0].Spec.UnhealthyPodEvictionPolicy
	ready := kube.PodReady(pod)
	met := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	if status.DisruptionsAllowed > 0 || !ready && (met || policy != nil && *policy == policyv1.AlwaysAllow) {
		return ""
	}
	return fmt.Sprintf("%s (needs %d healthy, has %d)", names[0], status.DesiredHealthy, status.CurrentHealthy)
}

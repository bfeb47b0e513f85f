package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

func (e *examination) judgeBudgets() {
	covering := map[*corev1.Pod][]*policyv1.PodDisruptionBudget{}
	for i := range e.budgets {
		budget := &e.budgets[i]
		pods := e.podsOf(budget.Namespace, budget.Spec.Selector)
		for _, pod := range pods {
			covering[pod] = append(covering[pod], budget)
		}
		e.judgeBudget(budget, pods)
	}
	for pod, budgets := range covering {
		if refusal := impact.RefusalOf(pod, budgets); len(budgets) > 1 && refusal != "" {
			e.find(areaUpgrade.finding(checkBudget,
				"PodDisruptionBudgets "+strings.TrimSuffix(refusal, " (they overlap)"),
				"they overlap, and a pod that has two budgets cannot be evicted", "Leave each pod one budget"))
		}
	}
}

// judgeBudget only remarks on one that a rollout has used up for now, or the trouble of an add-on.
func (e *examination) judgeBudget(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) {
	status := budget.Status
	refuses := func(pod *corev1.Pod) bool {
		return impact.RefusalOf(pod, []*policyv1.PodDisruptionBudget{budget}) != ""
	}
	about := func(why, fix string) Finding {
		return areaUpgrade.finding(checkBudget, "PodDisruptionBudget "+budget.Namespace+"/"+budget.Name,
			"it allows no eviction, so no node with its pods can be drained: "+why, fix)
	}
	// The controller allows nothing while it cannot find the scale of the pods' owner.
	// https://pkg.go.dev/k8s.io/api/policy/v1#SyncFailedReason
	if c := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); c != nil &&
		c.Reason == policyv1.SyncFailedReason {
		e.findIf(slices.ContainsFunc(pods, refuses) || !e.sawAllPods, about(
			"Kubernetes cannot count its pods: "+c.Message,
			"Give it a whole number as minAvailable, or have it select only pods whose controller can be scaled"))
		return
	}
	if status.DisruptionsAllowed > 0 || status.ExpectedPods == 0 ||
		status.CurrentHealthy == 0 && !slices.ContainsFunc(pods, refuses) {
		return
	}
	if status.DesiredHealthy >= status.ExpectedPods {
		e.find(about(fmt.Sprintf("it needs %d healthy, of %s", status.DesiredHealthy,
			report.Counted(int(status.ExpectedPods), "pod")),
			"Add a replica, or have it allow one pod to be unavailable"))
		return
	}
	lasting := e.troubleAmong(pods).cause != "" && budget.Namespace != metav1.NamespaceSystem
	e.findIf(lasting, about(fmt.Sprintf("it needs %d healthy, and has %d of %d", status.DesiredHealthy,
		status.CurrentHealthy, status.ExpectedPods), "Get its other pods Ready"))
}

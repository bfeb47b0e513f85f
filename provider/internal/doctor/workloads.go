package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// blameForPods reports whether an earlier finding is the cause of the trouble.
func (e *examination) blameForPods(symptom string, t podTrouble) bool {
	noReadyNode := e.sawNodes && !slices.ContainsFunc(e.nodes, func(node corev1.Node) bool { return isReady(&node) })
	switch {
	case t.refusal != "":
		return e.blameWebhooks(symptom, t.refusal)
	case t.unschedulable && noReadyNode, t.neverLaunched:
		return e.blame(symptom, func(f Finding) bool { return f.Area == areaNodes || isOfCNI(f) })
	case t.isCNI:
		return e.blame(symptom, isOfCNI)
	case t.mayLackAddress:
		return e.blame(symptom, func(f Finding) bool {
			return f.Check == checkFreeAddresses && f.Area == areaNodes || isOfCNI(f)
		})
	case t.image != "":
		e.find(areaWorkloads.finding(checkNodeImage, "image "+t.image,
			"pods crash on its nodes, and run on those of other images",
			"Stop the roll, and go back to the release before", symptom))
		return true
	}
	return false
}

// judgeWorkloads is for those of no managed add-on. One of the user's is a finding only if it is stuck altogether.
func (e *examination) judgeWorkloads() {
	var limping []string
	judge := func(object string, system, down bool, t podTrouble) {
		check := checkPods
		if t.isCNI {
			check = checkCNI
		}
		switch {
		case t.cause == "" || e.blameForPods(object+": "+t.cause, t):
		case system:
			e.findIf(!t.passing, areaAddons.finding(check, object, t.cause, t.fix))
		case down && (!t.unschedulable || t.neverLaunched):
			e.find(areaWorkloads.finding(check, object, t.cause, t.fix))
		default:
			limping = append(limping, object+": "+t.cause)
		}
	}
	for _, w := range e.workloads {
		if !slices.ContainsFunc(e.addons, func(a *addon) bool { return a.owns(w) }) {
			judge(w.String(), w.Namespace == metav1.NamespaceSystem, w.ready == 0, e.podTroubleOf(w))
		}
	}
	e.judgeSelfManagedAddons()
	var stuckAlone []*corev1.Pod
	var names []string
	for _, pod := range e.pods {
		if metav1.GetControllerOf(pod) == nil && pod.DeletionTimestamp == nil && isStuck(pod) {
			stuckAlone, names = append(stuckAlone, pod), append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	judge("pods of no controller: "+report.JoinFew(names), false, true, e.troubleAmong(stuckAlone))
	if len(limping) > 0 {
		e.remark(areaWorkloads.finding(checkPods, report.Counted(len(limping), "workload"), "some pods do not run",
			"See why with `kubectl describe pod`", limping...))
	}
}

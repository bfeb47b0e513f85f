package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// podTrouble is why a workload lacks pods. It is empty if they are only starting.
type podTrouble struct {
	cause, fix              string
	crashing, unschedulable bool
	// isCNI is for the VPC CNI, and refusal for pods that cannot be created.
	isCNI   bool
	refusal string
	// image is that of the nodes on which pods crash, if it is all that sets them apart from those that run.
	image string
	// passing is for pods that wait for nodes which are on their way, or for the first node of all.
	passing bool
}

func isStuck(pod *corev1.Pod) bool {
	return slices.ContainsFunc(kube.ContainerStatuses(pod), kube.ContainerIsStuck)
}

func isUnschedulable(pod *corev1.Pod) bool {
	return kube.PodCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func (f *facts) podTroubleOf(w *workload) podTrouble {
	if w.ready >= w.wanted {
		return podTrouble{}
	}
	if w.refusal != "" {
		return podTrouble{cause: "its pods cannot be created: " + w.refusal, fix: "Mend what refuses them",
			refusal: w.refusal}
	}
	t := f.troubleAmong(f.podsOf(w.Namespace, w.selector))
	t.isCNI = w.Name == awsNode && t.cause != ""
	return t
}

func (f *facts) troubleAmong(pods []*corev1.Pod) podTrouble {
	if at := slices.IndexFunc(pods, isStuck); at >= 0 {
		return f.crashOf(pods[at], pods)
	}
	at := slices.IndexFunc(pods, isUnschedulable)
	if at < 0 {
		return podTrouble{}
	}
	return podTrouble{
		cause: kube.PodNotReadyReason(pods[at]), fix: "Add a node that takes it, or change what it asks for",
		unschedulable: true, passing: f.sawNodes && len(f.nodes) == 0 || f.nodesAreComing(),
	}
}

func (f *facts) crashOf(stuck *corev1.Pod, pods []*corev1.Pod) podTrouble {
	t := podTrouble{cause: kube.PodNotReadyReason(stuck), crashing: true,
		fix: fmt.Sprintf("See why with `kubectl -n %s logs --previous %s`", stuck.Namespace, stuck.Name)}
	var failingOn, runningOn []string
	for _, pod := range pods {
		if isStuck(pod) {
			failingOn = withNew(failingOn, f.imageOf(pod.Spec.NodeName))
		} else if kube.PodReady(pod) {
			runningOn = withNew(runningOn, f.imageOf(pod.Spec.NodeName))
		}
	}
	switch {
	case len(failingOn) != 1 || slices.Contains(runningOn, failingOn[0]):
	case len(runningOn) > 0:
		t.image = failingOn[0]
	default:
		t.fix += ". All that fail are on nodes of image " + failingOn[0] + ": if that is new, go back to the one before"
	}
	return t
}

func (f *facts) nodesAreComing() bool {
	return slices.ContainsFunc(f.pools, func(p *pool) bool {
		c := f.censusOf(p)
		return p.health().Status == awsapi.Creating || len(c.missing) > 0 && !c.overdue(f.now)
	})
}

// blameForPods reports whether an earlier finding is the cause of the trouble.
func (e *examination) blameForPods(symptom string, t podTrouble) bool {
	noReadyNode := e.sawNodes && !slices.ContainsFunc(e.nodes, func(node corev1.Node) bool { return isReady(&node) })
	switch {
	case t.refusal != "":
		return e.blameWebhooks(symptom, t.refusal)
	case t.unschedulable && noReadyNode:
		return e.blame(symptom, func(f Finding) bool { return f.Area == areaNodes || isOfCNI(f) })
	case t.isCNI:
		return e.blame(symptom, isOfCNI)
	case t.image != "":
		e.find(areaWorkloads.finding(checkNodeImage, "image "+t.image,
			"pods are in CrashLoopBackOff, or otherwise stuck, on its nodes, and run on those of other images",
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
		case down && !t.unschedulable:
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
		e.remark(areaWorkloads.finding(checkPods, counted(len(limping), "workload"), "some pods do not run",
			"See why with `kubectl describe pod`", limping...))
	}
}

package doctor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
)

// podStartup is how long a pod may wait for a first node, or take to become Ready on one.
const podStartup = 10 * time.Minute

// podTrouble is why a workload lacks pods. It is empty if they are only starting.
type podTrouble struct {
	cause, fix              string
	crashing, unschedulable bool
	// mayLackAddress is for pods that have a node, and whose network has not been set up.
	mayLackAddress bool
	// isCNI is for the VPC CNI, and refusal for pods that cannot be created.
	isCNI   bool
	refusal string
	// image is that of the nodes on which pods crash, if it is all that sets them apart from those that run.
	image string
	// passing is for pods that wait for nodes which are on their way, or which nobody has asked for.
	passing bool
	// neverLaunched is for pods that have long waited in a cluster that should launch nodes, and has none.
	neverLaunched bool
}

func isStuck(pod *corev1.Pod) bool {
	return slices.ContainsFunc(kube.ContainerStatuses(pod), kube.ContainerIsStuck)
}

func isUnschedulable(pod *corev1.Pod) bool {
	return kube.PodCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func notReadySince(pod *corev1.Pod) time.Time {
	return cmp.Or(kube.PodCondition(pod, corev1.PodReady).LastTransitionTime,
		kube.PodCondition(pod, corev1.PodScheduled).LastTransitionTime, pod.CreationTimestamp).Time
}

// isStalled is true of a pod that has long had a node, and is not Ready. A node that is not Ready is judged itself.
func (f *facts) isStalled(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" || kube.PodReady(pod) || f.age(notReadySince(pod)) <= podStartup {
		return false
	}
	if !f.sawNodes { // The pods of a silent node keep this condition.
		return kube.PodCondition(pod, corev1.ContainersReady).Status != corev1.ConditionTrue
	}
	node := f.nodeNamed[pod.Spec.NodeName]
	return node != nil && isReady(node)
}

func mayLackAddress(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.Status.PodIP == "" && !pod.Spec.HostNetwork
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
	if at := slices.IndexFunc(pods, isCrashing); at >= 0 {
		return f.crashOf(pods[at], pods)
	}
	if at := slices.IndexFunc(pods, isStuck); at >= 0 {
		return podTrouble{cause: kube.PodNotReadyReason(pods[at]), fix: describeAdvice(pods[at])}
	}
	if at := slices.IndexFunc(pods, f.isStalled); at >= 0 {
		return f.stallOf(pods[at])
	}
	if at := slices.IndexFunc(pods, isUnschedulable); at >= 0 {
		return f.waitOf(pods[at])
	}
	return podTrouble{}
}

func describeAdvice(pod *corev1.Pod) string {
	return fmt.Sprintf("See why with `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
}

func (f *facts) stallOf(pod *corev1.Pod) podTrouble {
	state := kube.PodNotReadyReason(pod)
	for _, container := range kube.ContainerStatuses(pod) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
			state += ", in " + waiting.Reason
			break
		}
	}
	return podTrouble{
		cause: fmt.Sprintf("%s, and has been for %s", state, f.age(notReadySince(pod))), fix: describeAdvice(pod),
		mayLackAddress: mayLackAddress(pod),
	}
}

func (f *facts) waitOf(pod *corev1.Pod) podTrouble {
	t := podTrouble{
		cause: kube.PodNotReadyReason(pod), fix: "Add a node that takes it, or change what it asks for",
		unschedulable: true, passing: f.nodesAreComing(),
	}
	if t.passing || !f.sawNodes {
		return t
	}
	overdue := f.age(pod.CreationTimestamp.Time) > podStartup
	hasMachine := slices.ContainsFunc(f.nodes, func(node corev1.Node) bool { return !isFargate(&node) })
	if overdue && !hasMachine && f.launchesOnDemand() {
		t.neverLaunched = true
		t.fix = "No node has been launched for it. See why with `kubectl describe nodepools,nodeclaims`"
		return t
	}
	t.passing = len(f.nodes) == 0 && (!overdue || !f.hasComputeFor(pod))
	return t
}

// launchesOnDemand is true if Auto Mode or Karpenter should give a pod a node.
func (f *facts) launchesOnDemand() bool {
	return awsapi.AutoMode(f.cluster).Enabled || slices.ContainsFunc(f.workloads, func(w *workload) bool {
		return w.ready > 0 && (w.Name == "karpenter" || w.Labels["app.kubernetes.io/name"] == "karpenter")
	})
}

// hasComputeFor is false if every group is at size 0, and no Fargate profile selects the pod's namespace.
func (f *facts) hasComputeFor(pod *corev1.Pod) bool {
	selects := func(selector ekstypes.FargateProfileSelector) bool {
		matches, _ := path.Match(aws.ToString(selector.Namespace), pod.Namespace) // EKS allows only * and ?.
		return matches
	}
	return slices.ContainsFunc(f.pools, func(p *pool) bool {
		return p.desiredSize() > 0 || slices.ContainsFunc(awsapi.OrZero(p.profile).Selectors, selects)
	})
}

func (f *facts) nodesAreComing() bool {
	return slices.ContainsFunc(f.pools, func(p *pool) bool {
		c := f.censusOf(p)
		launching := p.scaling != nil && len(p.scaling.InService()) < p.desiredSize() &&
			len(p.failedLaunches) == 0 && !p.scaling.Suspends("Launch") && !readiness.Unhealthy(p.health())
		return p.health().Status == awsapi.Creating || launching || len(c.missing) > 0 && !c.overdue(f.now)
	})
}

package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

const computeTypeLabel = "eks.amazonaws.com/compute-type"

// nodeRemoval is how long a Node may outlast its machine.
const nodeRemoval = 10 * time.Minute

// cniDaemonSets are those of the common CNIs.
var cniDaemonSets = []string{awsNode, "cilium", "calico-node", "canal", "antrea-agent", "kube-flannel-ds", "weave-net"}

// nodeTrouble is why some nodes are not Ready.
type nodeTrouble struct {
	check      Check
	cause, fix string
	// passing is for what time should mend.
	passing bool
}

func (e *examination) judgeNotReadyNodes() {
	var troubles []nodeTrouble
	names := map[nodeTrouble][]string{}
	for i := range e.nodes {
		if node := &e.nodes[i]; !isReady(node) && !e.accountedFor[node.Name] && !e.isOutOfService(node) {
			trouble := e.troubleOf(node)
			troubles, names[trouble] = withNew(troubles, trouble), append(names[trouble], node.Name)
		}
	}
	for _, t := range troubles {
		symptom := fmt.Sprintf("%s not Ready (%s)", report.Counted(len(names[t]), "node"), report.JoinFew(names[t]))
		if t.check == checkCNI && e.blame(symptom, isOfCNI) {
			continue
		}
		object := "node " + names[t][0]
		if len(names[t]) > 1 {
			object = report.Counted(len(names[t]), "node")
		}
		e.findIf(!t.passing, areaNodes.finding(t.check, object, t.cause, t.fix, symptom))
	}
}

func isOfCNI(f Finding) bool { return f.Check == checkCNI }

// isOutOfService is true of a node that is warm, or that its group is taking away.
func (f *facts) isOutOfService(node *corev1.Node) bool {
	id := awsapi.LastSegment(node.Spec.ProviderID)
	group := awsapi.EC2Tags(f.instances[id].Tags)[awsapi.AutoScalingGroupTag]
	return node.DeletionTimestamp != nil || slices.ContainsFunc(f.pools, func(p *pool) bool {
		if p.scaling == nil {
			return false
		}
		belongs := p.scalingName == group || slices.Contains(p.scaling.InstanceIDs(), id)
		return belongs && (!slices.Contains(p.scaling.InService(), id) || p.health().Status == awsapi.Deleting)
	})
}

func (f *facts) troubleOf(node *corev1.Node) nodeTrouble {
	_, message := kube.NodeReady(node)
	id := awsapi.LastSegment(node.Spec.ProviderID)
	instance, exists := f.instances[id]
	isGone := f.sawInstances && !exists && strings.HasPrefix(id, "i-") && !isFargate(node)
	// Kubernetes removes the Node of a machine that is gone, but not at once.
	recent := f.age(readyChangedAt(node)) < nodeRemoval
	const remove = "Kubernetes should remove the Node within minutes. If it stays, run `kubectl delete node`"
	hasPod := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && pod.DeletionTimestamp == nil }
	lacksNetwork := strings.Contains(message, "NetworkPluginNotReady") || strings.Contains(message, "cni plugin")
	switch {
	case isGone && recent:
		return nodeTrouble{checkNotReady, "the instance is shutting down or gone", remove, true}
	case isGone:
		return nodeTrouble{checkNotReady, "the instance is gone, and its Node is still there", remove, false}
	case isFargate(node) && !slices.ContainsFunc(f.pods, hasPod) && f.sawAllPods && !readiness.IsJoining(node):
		return nodeTrouble{checkNotReady, "its pod has ended, so Fargate's machine is gone", remove, recent}
	case isFargate(node) && readiness.IsSilent(node):
		return nodeTrouble{checkNotReady, "Fargate's kubelet has stopped reporting",
			"Delete its pod, if it still has one, and else the Node", recent && !slices.ContainsFunc(f.pods, hasPod)}
	case exists && !isRunning(instance):
		return nodeTrouble{checkNotReady, "the instance is " + string(instance.State.Name),
			"Start it, or terminate it and delete the Node", false}
	case readiness.IsSilent(node):
		return nodeTrouble{checkNotReady, "the kubelet has stopped reporting",
			"Read the machine's log, with `aws ec2 get-console-output` for an instance, and then replace it", false}
	case lacksNetwork && f.sawWorkloads && !f.hasCNIFor(node):
		return nodeTrouble{checkCNI, "no CNI runs there, so pods have no network",
			"Install the add-on vpc-cni or another CNI, and see that its DaemonSet selects these nodes", false}
	case lacksNetwork:
		return nodeTrouble{checkCNI, "the CNI has not set up the pods' network",
			"That takes a minute. After that, read the log of the CNI's pod there", readiness.IsJoining(node)}
	}
	return nodeTrouble{checkNotReady, "the kubelet says: " + message, "Mend that, or replace the node",
		readiness.IsJoining(node)}
}

func isFargate(node *corev1.Node) bool { return node.Labels[computeTypeLabel] == "fargate" }

func readyChangedAt(node *corev1.Node) time.Time {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.LastTransitionTime.Time
		}
	}
	return node.CreationTimestamp.Time
}

// hasCNIFor is true of a node on which AWS runs the CNI itself.
func (f *facts) hasCNIFor(node *corev1.Node) bool {
	kind := node.Labels[computeTypeLabel]
	builtIn := kind == "auto" || isFargate(node) || node.Labels[corev1.LabelOSStable] == string(corev1.Windows)
	return builtIn || slices.ContainsFunc(cniDaemonSets, func(name string) bool {
		cni := f.daemonSet(name)
		return cni != nil && (name != awsNode || kind != "hybrid") &&
			labels.SelectorFromSet(cni.nodeSelector).Matches(labels.Set(node.Labels))
	})
}

// imageOf is empty if it is not known.
func (f *facts) imageOf(nodeName string) string {
	node := f.nodeNamed[nodeName]
	if node == nil {
		return ""
	}
	if instance, known := f.instances[awsapi.LastSegment(node.Spec.ProviderID)]; known {
		return aws.ToString(instance.ImageId)
	}
	return node.Labels["eks.amazonaws.com/nodegroup-image"]
}

package importer

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// systemKeys are the labels and taints that a node gets whatever its user data says. A * stands for any ending.
// https://kubernetes.io/docs/reference/labels-annotations-taints/
// Assumed: the keys of AWS's components and of other controllers.
const systemKeys = `
	kubernetes.io/arch kubernetes.io/os kubernetes.io/hostname
	beta.kubernetes.io/arch beta.kubernetes.io/os beta.kubernetes.io/instance-type
	failure-domain.beta.kubernetes.io/region failure-domain.beta.kubernetes.io/zone
	topology.kubernetes.io/region topology.kubernetes.io/zone
	node.kubernetes.io/instance-type node.kubernetes.io/windows-build

	node.kubernetes.io/not-ready node.kubernetes.io/unreachable node.kubernetes.io/unschedulable
	node.kubernetes.io/memory-pressure node.kubernetes.io/disk-pressure node.kubernetes.io/pid-pressure
	node.kubernetes.io/network-unavailable node.kubernetes.io/out-of-service
	node.cloudprovider.kubernetes.io/uninitialized node.cloudprovider.kubernetes.io/shutdown

	k8s.io/cloud-provider-aws topology.k8s.aws/zone-id topology.k8s.aws/network-node-layer-*
	topology.ebs.csi.aws.com/* topology.efs.csi.aws.com/* eks.amazonaws.com/compute-type
	vpc.amazonaws.com/has-trunk-attached vpc.amazonaws.com/eniConfig

	ToBeDeletedByClusterAutoscaler DeletionCandidateOfClusterAutoscaler aws-node-termination-handler/*
	alpha.eksctl.io/instance-id feature.node.kubernetes.io/* weave.works/kured-node-reboot
	nvidia.com/cuda.* nvidia.com/gfd.timestamp nvidia.com/gpu.compute.* nvidia.com/gpu.count nvidia.com/gpu.family
	nvidia.com/gpu.machine nvidia.com/gpu.memory nvidia.com/gpu.product nvidia.com/gpu.replicas
	nvidia.com/gpu-driver-upgrade-state`

func isOfSystem(key string) bool {
	return slices.ContainsFunc(strings.Fields(systemKeys), func(known string) bool {
		prefix, isOpen := strings.CutSuffix(known, "*")
		return key == known || isOpen && strings.HasPrefix(key, prefix)
	})
}

// labelsAndTaintsOf gives those that all the nodes have. It names the others, unless they are the system's.
func (a *author) labelsAndTaintsOf(path prop.Path, members []corev1.Node) (map[string]string, []spec.Taint) {
	labels, taints := map[string]string{}, map[spec.Taint]bool{}
	var doubtful []string
	for _, node := range members {
		for key, value := range node.Labels {
			differs := func(other corev1.Node) bool { got, has := other.Labels[key]; return !has || got != value }
			// Controllers set this one for the time of a drain, and users for good.
			isOfDrain := key == corev1.LabelNodeExcludeBalancers && node.Spec.Unschedulable
			switch {
			case isOfSystem(key):
			case isOfDrain || slices.ContainsFunc(members, differs):
				doubtful = append(doubtful, "the label "+key)
			default:
				labels[key] = value
			}
		}
		for _, taint := range node.Spec.Taints {
			isSame := func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value }
			lacks := func(other corev1.Node) bool { return !slices.ContainsFunc(other.Spec.Taints, isSame) }
			switch {
			case isOfSystem(taint.Key):
			case len(taint.Key) > 63 || slices.ContainsFunc(members, lacks):
				doubtful = append(doubtful, "the taint "+taint.Key)
			default:
				effect := spec.TaintEffect(strings.ToUpper(snakeCase(string(taint.Effect))))
				taints[spec.Taint{Key: taint.Key, Value: taint.Value, Effect: effect}] = true
			}
		}
	}
	if len(doubtful) > 0 {
		a.note(path, "A replacement would lack what differs between its nodes, may pass, or fits no input: %s.",
			strings.Join(sorted(doubtful), "; "))
	}
	return a.labelsOf(path, labels), sortedTaints(slices.Collect(maps.Keys(taints)))
}

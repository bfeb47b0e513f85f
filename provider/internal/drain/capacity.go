package drain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// capacity is the compute that remains once some has gone. It knows what the scheduler's first filters know:
// selectors, taints, volumes and requests. It ignores affinity between pods, and so errs towards "it fits".
type capacity struct {
	// schedulableNodes are the nodes in service, and outOfService says that there are others, which may come back.
	schedulableNodes []*nodeCapacity
	outOfService     bool
	plannedNodes     []compute.PlannedNodes
	profiles         []compute.ProfileSelectors
	// hasNodeProvisioner says that Auto Mode or Karpenter launches a node for any pod, and autoscaled that groups grow.
	hasNodeProvisioner, autoscaled bool
	// autoMode says that it is Auto Mode that launches them.
	autoMode bool
	// daemonSetRequests is what DaemonSets take of a new node.
	daemonSetRequests corev1.ResourceList
	// volumes are by the namespace and name of their claim.
	volumes map[string]*corev1.PersistentVolume
}

// nodeCapacity is a node, and what its pods leave of it.
type nodeCapacity struct {
	node *corev1.Node
	free corev1.ResourceList
}

// unschedulableReason is why a pod has no place.
type unschedulableReason int

const (
	fits unschedulableReason = iota
	// insufficientResources means that the nodes which would take it are full.
	insufficientResources
	// noNode means that none matches its selectors and tolerations.
	noNode
	// noVolume means that none of those which do can attach its volume.
	noVolume
	// noCompute means that the cluster has no node in service.
	noCompute
)

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// reserve and canFit pass over a resource that the node does not list, since a template lists few.
func (n *nodeCapacity) reserve(requests corev1.ResourceList) {
	for name, amount := range requests {
		if free, listed := n.free[name]; listed {
			free.Sub(amount)
			n.free[name] = free
		}
	}
}

func (n *nodeCapacity) canFit(requests corev1.ResourceList) bool {
	for name, amount := range requests {
		if free, listed := n.free[name]; listed && free.Cmp(amount) < 0 {
			return false
		}
	}
	return true
}

func newNodeCapacity(node *corev1.Node) *nodeCapacity {
	return &nodeCapacity{node, node.Status.Allocatable.DeepCopy()}
}

func matchesAffinityAndTaints(node *corev1.Node, pod *corev1.Pod) bool {
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, repels, false)
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // What cannot be read matches nothing.
	return matches && !repelled
}

// canAttach goes by labels alone, as the scheduler does.
func canAttach(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return true
	}
	labelled := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}}
	matches, err := schedulinghelpers.MatchNodeSelectorTerms(labelled, affinity.Required)
	return err == nil && matches
}

func (c *capacity) unattachableVolume(node *corev1.Node, pod *corev1.Pod) *corev1.PersistentVolume {
	for _, volume := range c.volumesOf(pod) {
		if !canAttach(node, volume) {
			return volume
		}
	}
	return nil
}

func (c *capacity) volumesOf(pod *corev1.Pod) (volumes []*corev1.PersistentVolume) {
	for _, mounted := range pod.Spec.Volumes {
		claim := mounted.PersistentVolumeClaim
		if claim == nil {
			continue
		}
		if volume := c.volumes[pod.Namespace+"/"+claim.ClaimName]; volume != nil {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// profileFor names the remaining profile that would get the pod, or nothing. Of several, the first by name gets it.
// https://docs.aws.amazon.com/eks/latest/userguide/fargate-profile.html
func (c *capacity) profileFor(pod *corev1.Pod) (first string) {
	selects := func(selector spec.FargateSelector) bool { return selector.Selects(pod.Namespace, pod.Labels) }
	for _, profile := range c.profiles {
		if slices.ContainsFunc(profile.Selectors, selects) {
			first = min(cmp.Or(first, profile.Name), profile.Name)
		}
	}
	return first
}

func (c *capacity) hasNodes() bool { return c.outOfService || c.hasNodesInService() }

func (c *capacity) hasNodesInService() bool {
	hasAny := func(planned compute.PlannedNodes) bool { return planned.Count > 0 }
	return len(c.schedulableNodes) > 0 || slices.ContainsFunc(c.plannedNodes, hasAny)
}

// ebsVolume is a volume of the pod that only the EBS CSI driver attaches, which runs neither on Fargate nor in
// Auto Mode.
// https://docs.aws.amazon.com/eks/latest/userguide/ebs-csi.html
func (c *capacity) ebsVolume(pod *corev1.Pod) *corev1.PersistentVolume {
	for _, volume := range c.volumesOf(pod) {
		inTree := volume.Spec.AWSElasticBlockStore != nil
		ofDriver := volume.Spec.CSI != nil && volume.Spec.CSI.Driver == "ebs.csi.aws.com"
		if inTree || ofDriver {
			return volume
		}
	}
	return nil
}

// couldRun reports whether a node or a profile would take the pod, if it had the resources free.
func (c *capacity) couldRun(pod *corev1.Pod) bool {
	templateMatches := func(node corev1.Node) bool { return matchesAffinityAndTaints(&node, pod) }
	plannedMatches := func(planned compute.PlannedNodes) bool {
		return planned.Count > 0 && slices.ContainsFunc(planned.Templates, templateMatches)
	}
	nodeMatches := func(n *nodeCapacity) bool { return matchesAffinityAndTaints(n.node, pod) }
	return c.profileFor(pod) != "" ||
		slices.ContainsFunc(c.plannedNodes, plannedMatches) ||
		slices.ContainsFunc(c.schedulableNodes, nodeMatches)
}

// simulateSchedule reserves the pod's requests on the first node that has them free, or says why there is none. With
// noVolume it gives the volume.
func (c *capacity) simulateSchedule(pod *corev1.Pod) (unschedulableReason, *corev1.PersistentVolume) {
	ebsVolume := c.ebsVolume(pod)
	onFargate := c.profileFor(pod) != ""
	onlyAutoMode := c.autoMode && !c.hasNodesInService()
	getsNewNode := c.hasNodeProvisioner && (ebsVolume == nil || !c.autoMode)
	switch {
	case ebsVolume != nil && (onFargate || onlyAutoMode):
		return noVolume, ebsVolume
	case onFargate, getsNewNode:
		return fits, nil
	case !c.hasNodesInService():
		return noCompute, nil
	}
	search := nodeSearch{capacity: c, pod: pod, requests: requestsOf(pod)}
	switch {
	case slices.ContainsFunc(c.schedulableNodes, search.try) || c.launch(search.try):
		return fits, nil
	case search.sawFullNode:
		return insufficientResources, nil
	case search.unattachable != nil:
		return noVolume, search.unattachable
	}
	return noNode, nil
}

// nodeSearch looks for a node for one pod, and remembers why those that match it turned it down.
type nodeSearch struct {
	capacity *capacity
	pod      *corev1.Pod
	requests corev1.ResourceList

	sawFullNode  bool
	unattachable *corev1.PersistentVolume
}

// try reserves the pod's requests on the node, if the node can take it.
func (s *nodeSearch) try(candidate *nodeCapacity) bool {
	if !matchesAffinityAndTaints(candidate.node, s.pod) {
		return false
	}
	if volume := s.capacity.unattachableVolume(candidate.node, s.pod); volume != nil {
		s.unattachable = volume
		return false
	}
	if !candidate.canFit(s.requests) {
		s.sawFullNode = true
		return false
	}
	candidate.reserve(s.requests)
	return true
}

// launch adds the first new node that try accepts.
func (c *capacity) launch(try func(*nodeCapacity) bool) bool {
	for i := range c.plannedNodes {
		planned := &c.plannedNodes[i]
		if planned.Count <= 0 {
			continue
		}
		for j := range planned.Templates {
			node := newNodeCapacity(&planned.Templates[j])
			node.reserve(c.daemonSetRequests)
			if try(node) {
				planned.Count--
				c.schedulableNodes = append(c.schedulableNodes, node)
				return true
			}
		}
	}
	return false
}

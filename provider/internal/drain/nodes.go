package drain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// nodeDrain empties a group's nodes.
type nodeDrain struct {
	*Group
	// together is set for a drain of several groups, in place of the Target.
	together compute.Owners
	// deleteBegun and refused, the pods that may not be evicted, are for such a drain too.
	deleteBegun func(compute.Ref) bool
	refused     map[k8stypes.UID]bool
	nodes       []corev1.Node
	// podsToEvict has, for each node that is not empty yet, the pods that were on it once it was cordoned. A pod that
	// tolerates the cordon comes back, and is not chased.
	podsToEvict map[string]map[k8stypes.UID]bool
	// instancesHoldingPodIPs are the instances whose DaemonSet pods hold addresses to the end.
	instancesHoldingPodIPs map[string]bool
	evictor                podEvictor
	exclusion              exclusion
	// unwatched says that the last pass waited for something that no watch follows: a load balancer, or a timer.
	unwatched atomic.Bool
}

func (d *nodeDrain) run(ctx context.Context) error {
	d.podsToEvict = map[string]map[k8stypes.UID]bool{}
	d.instancesHoldingPodIPs = map[string]bool{}
	d.evictor.kube = d.kube
	d.exclusion = newExclusion(d.Group)
	var failingSince time.Time
	ctx = wait.WithProgress(wait.WithProgress(ctx, d.emptiedNodes), d.evictor.blockingPDBs)
	left := d.waitForPodsToLeave()
	left.Watches = d.watches()
	err := left.Until(ctx, func(ctx context.Context) error {
		err := d.pass(ctx)
		d.unwatched.Store(len(d.exclusion.sets) > 0 || !d.evictor.stalledSince.IsZero())
		switch {
		case kube.FailureKindOf(err) == "":
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = time.Now()
		case d.IgnorePDBs && time.Since(failingSince) > kube.OptionalAPITimeout:
			// A dead webhook, say, is not worth more time. The bare text is not transient, and so ends the wait.
			return errors.New(err.Error())
		}
		return err
	})
	return d.evictor.withUnreadyPeers(ctx, err)
}

// watches spare the API server a pass while no pod and no PodDisruptionBudget changes.
func (d *nodeDrain) watches() []wait.Watch {
	watches := []wait.Watch{d.kube.WatchPods(metav1.NamespaceAll, metav1.ListOptions{})}
	if d.clusterGoes() {
		return watches
	}
	pdbs := d.kube.Watch(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), "", metav1.ListOptions{})
	return append(watches, pdbs, func(ctx context.Context, changed func()) error {
		for ticks := time.Tick(unwatchedPause); ctx.Err() == nil; {
			changed()
			for unwatched := false; !unwatched && ctx.Err() == nil; unwatched = d.unwatched.Load() {
				select {
				case <-ticks:
				case <-ctx.Done():
				}
			}
		}
		return ctx.Err()
	})
}

// unwatchedPause is below a wait's own pause, which therefore sets the pace.
const unwatchedPause = 150 * time.Millisecond

// pass cordons every node, takes nodes out of load balancers, and then asks once for each of their pods to go.
func (d *nodeDrain) pass(ctx context.Context) (err error) {
	if !d.IgnorePDBs && d.evictor.plan == nil {
		if d.evictor.plan, err = d.checkedReschedulePlan(ctx, d.kube); err != nil {
			return err
		}
	}
	if err := d.cordonAll(ctx); err != nil {
		return err
	}
	if d.together != nil {
		return d.removePods(ctx)
	}
	var pods []*corev1.Pod
	for _, node := range d.occupied() {
		if err := d.eachPodToLeave(ctx, func(pod *corev1.Pod) { pods = append(pods, pod) }, node); err != nil {
			return err
		}
	}
	next, err := d.exclusion.advance(ctx, d.nodes, pods)
	if err != nil {
		return err
	}
	d.evictor.kept = next.keptPods
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return next.heldNodes[pod.Spec.NodeName] != "" })
	if err := d.evictor.remove(ctx, pods); err != nil {
		return err
	}
	return next.notYet()
}

// cordonAll lists the nodes anew, and cordons them.
func (d *nodeDrain) cordonAll(ctx context.Context) (err error) {
	if d.together == nil {
		d.nodes, err = d.cluster().Nodes(ctx, d.kube, d.Target)
	} else {
		d.nodes, err = d.kube.Nodes(ctx, "")
		d.nodes = slices.DeleteFunc(d.nodes, func(node corev1.Node) bool {
			_, goes := d.together.Of(&node)
			return !goes
		})
	}
	if err != nil {
		return err
	}
	return forEachAtOnce(ctx, d.nodes, func(node *corev1.Node) error {
		group := *d.Group
		group.IgnorePDBs = d.IgnorePDBs && !d.mayBeSpared(node) // Otherwise it stays in load balancers.
		return group.cordon(ctx, node)
	})
}

// occupied are the nodes that have not yet been seen to be empty.
func (d *nodeDrain) occupied() (nodes []*corev1.Node) {
	for i := range d.nodes {
		if toEvict, listed := d.podsToEvict[d.nodes[i].Name]; !listed || len(toEvict) > 0 {
			nodes = append(nodes, &d.nodes[i])
		}
	}
	return nodes
}

// eachPodToLeave visits the pods that have yet to leave the nodes.
func (d *nodeDrain) eachPodToLeave(ctx context.Context, visit func(*corev1.Pod), nodes ...*corev1.Node) error {
	byName, remaining := map[string]*corev1.Node{}, map[string]map[k8stypes.UID]bool{}
	for _, node := range nodes {
		byName[node.Name], remaining[node.Name] = node, map[k8stypes.UID]bool{}
	}
	var selection metav1.ListOptions
	if len(nodes) == 1 {
		selection.FieldSelector = "spec.nodeName=" + nodes[0].Name
	}
	err := d.kube.EachPod(ctx, "", selection, func(pod *corev1.Pod) {
		node := byName[pod.Spec.NodeName]
		if node == nil {
			return
		}
		ready, _ := kube.NodeReady(node)
		toEvict, listedBefore := d.podsToEvict[node.Name]
		cameAfterCordon := listedBefore && !toEvict[pod.UID]
		switch {
		case isFinished(pod), stuckTerminating(pod, ready):
		case isDaemonSetOrStaticPod(pod), cameAfterCordon:
			if !pod.Spec.HostNetwork {
				d.instancesHoldingPodIPs[instanceOf(node)] = true
			}
		default:
			remaining[node.Name][pod.UID] = true
			visit(pod)
		}
	})
	if err == nil {
		maps.Copy(d.podsToEvict, remaining)
	}
	return err
}

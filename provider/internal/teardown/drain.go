package teardown

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// drain empties a group's nodes.
type drain struct {
	*Group
	nodes []corev1.Node
	// doomed has, for each node that is not empty yet, the pods that were on it once it was cordoned. A pod that
	// tolerates the cordon comes back, and is not chased.
	doomed map[string]map[k8stypes.UID]bool
	// staying are the instances whose DaemonSet pods hold addresses to the end.
	staying map[string]bool
	remover remover
}

func (d *drain) run(ctx context.Context) error {
	d.doomed, d.staying = map[string]map[k8stypes.UID]bool{}, map[string]bool{}
	d.remover.kube = d.kube
	var failing time.Time
	return wait.For{What: "the pods of node group " + d.Name + " to leave", Timeout: d.Settings.Timeout, Advice: budgetAdvice}.Until(ctx, func(ctx context.Context) error {
		err := d.pass(ctx)
		if kube.LayerOf(err) == "" {
			failing = time.Time{}
		} else if failing.IsZero() {
			failing = time.Now()
		} else if d.IgnoreBudgets && time.Since(failing) > apiPatience {
			return errors.New(err.Error()) // A dead webhook, say. It is not worth more time.
		}
		return err
	})
}

func (d *drain) pass(ctx context.Context) (err error) {
	if !d.IgnoreBudgets && d.remover.move == nil {
		if d.remover.move, err = planMove(ctx, d.AWS, d.Cluster, d.kube, d.Change()); err != nil {
			return err
		}
	}
	if d.nodes, err = d.kube.Nodes(ctx, kube.NodeGroupLabel+"="+d.Name); err != nil {
		return err
	}
	for i := range d.nodes {
		if err := cordon(ctx, d.kube, &d.nodes[i], d.Stack.Signature()); err != nil {
			return err
		}
	}
	var pods []*corev1.Pod
	for i := range d.nodes {
		onNode, err := d.podsOn(ctx, &d.nodes[i])
		if err != nil {
			return err
		}
		pods = append(pods, onNode...)
	}
	return d.remover.remove(ctx, pods)
}

func (d *drain) podsOn(ctx context.Context, node *corev1.Node) (pods []*corev1.Pod, err error) {
	doomed, listed := d.doomed[node.Name]
	if listed && len(doomed) == 0 {
		return nil, nil
	}
	ready, _ := kube.Ready(node)
	left := map[k8stypes.UID]bool{}
	err = d.kube.EachPod(ctx, "", metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name}, func(pod *corev1.Pod) {
		switch {
		case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed, overdue(pod, ready):
		case pinned(pod) || listed && !doomed[pod.UID]:
			if !pod.Spec.HostNetwork {
				d.staying[awsapi.LastSegment(node.Spec.ProviderID)] = true
			}
		default:
			left[pod.UID], pods = true, append(pods, pod)
		}
	})
	if err == nil {
		d.doomed[node.Name] = left
	}
	return pods, err
}

// pinned pods belong to their node: a DaemonSet's, and static ones.
func pinned(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// overdue pods will not finish by waiting: their kubelet is dead, or a finalizer holds them past their grace period.
func overdue(pod *corev1.Pod, nodeReady bool) bool {
	return pod.DeletionTimestamp != nil && (!nodeReady || time.Since(pod.DeletionTimestamp.Time) > 10*time.Second)
}

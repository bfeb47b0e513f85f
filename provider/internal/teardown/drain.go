package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const budgetAdvice = "Make room for the pods or relax the budget, and run the command again. To ignore budgets, set " + variablePrefix + "PODS=delete"

// drain empties a group's nodes.
type drain struct {
	*Group
	nodes []corev1.Node
	// doomed has, for each node that is not empty yet, the pods that were on it once it was cordoned. A pod that
	// tolerates the cordon comes back, and is not chased.
	doomed map[string]map[k8stypes.UID]bool
	// staying are the instances whose DaemonSet pods hold addresses to the end.
	staying map[string]bool
	// final means that the pods have nowhere to go, so that budgets protect nothing. A failed look never sets it.
	final bool
}

// nothingStays decides between evicting and deleting. The mark alone is not enough: `destroy --target-dependents` on
// one group sets it too, while the other groups carry on.
func nothingStays(nodes []corev1.Node, group string, marked bool) bool {
	return !slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		owner, managed := node.Labels[kube.NodeGroupLabel]
		vacated := node.Annotations[vacatedAnnotation] != "" && node.Spec.Unschedulable // `kubectl uncordon` leaves the annotation.
		fargate := node.Labels["eks.amazonaws.com/compute-type"] == "fargate"
		if marked {
			return managed && owner != group && !vacated && !broken(&node)
		}
		// A node that is not Ready may recover, and its budgets with it.
		return owner != group && !vacated && !fargate
	})
}

// broken nodes have not been Ready for longer than a restart or a blip would explain.
func broken(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > 5*time.Minute
	})
}

func (d *drain) run(ctx context.Context) error {
	d.doomed, d.staying = map[string]map[k8stypes.UID]bool{}, map[string]bool{}
	var failing time.Time
	return wait.For{What: "the pods of node group " + d.Name + " to leave", Timeout: d.Settings.Timeout, Advice: budgetAdvice}.Until(ctx, func(ctx context.Context) error {
		err := d.pass(ctx)
		if kube.LayerOf(err) == "" {
			failing = time.Time{}
		} else if failing.IsZero() {
			failing = time.Now()
		} else if d.final && time.Since(failing) > apiPatience {
			return errors.New(err.Error()) // A dead webhook, say. It is not worth more time.
		}
		return err
	})
}

// isFinal looks at a few nodes in service first, so that each group of a large cluster need not list all the others.
func (d *drain) isFinal(ctx context.Context) (bool, error) {
	if d.Settings.DeletePods {
		return true, nil
	}
	others, marked := kube.NodeGroupLabel+"!="+d.Name, Marked(d.Cluster, d.Stack)
	few, err := d.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: others, FieldSelector: "spec.unschedulable=false", Limit: 5})
	if err != nil || !nothingStays(few.Items, d.Name, marked) {
		return false, kube.Explain(err)
	}
	all, err := d.kube.Nodes(ctx, others)
	return err == nil && nothingStays(all, d.Name, marked), err
}

func (d *drain) pass(ctx context.Context) error {
	final, err := d.isFinal(ctx)
	if err == nil {
		d.final = final
		d.nodes, err = d.kube.Nodes(ctx, kube.NodeGroupLabel+"="+d.Name)
	}
	if err != nil {
		return err
	}
	for i := range d.nodes {
		if err := cordon(ctx, d.kube, &d.nodes[i], d.Stack); err != nil {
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
	return removePods(ctx, d.kube, pods, d.final)
}

// removePods asks once for each pod to go, and says which are still there.
func removePods(ctx context.Context, client *kube.Client, pods []*corev1.Pod, ignoreBudgets bool) error {
	var blocked, leaving []string
	for _, pod := range pods {
		name := "pod " + pod.Namespace + "/" + pod.Name
		switch err := removePod(ctx, client, pod, ignoreBudgets); {
		case apierrors.IsTooManyRequests(err):
			blocked = append(blocked, name+" cannot be evicted: "+refusal(err))
		case kube.IgnoreGone(err) != nil:
			return fmt.Errorf("removing %s: %w", name, kube.Explain(err))
		default:
			leaving = append(leaving, name+" is stopping")
		}
	}
	if len(blocked)+len(leaving) > 0 {
		return wait.NotYet("%s", report.Few(append(blocked, leaving...)))
	}
	return nil
}

// refusal digs out the cause, which names the budget.
func refusal(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return cause.Message
	}
	return err.Error()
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

func removePod(ctx context.Context, client *kube.Client, pod *corev1.Pod, ignoreBudgets bool) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	switch {
	case pod.DeletionTimestamp != nil:
		return nil
	case ignoreBudgets:
		return client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	}
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options}
	return client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(eviction).MaxRetries(0).Do(ctx).Error() // The client would otherwise sit out each refusal by itself.
}

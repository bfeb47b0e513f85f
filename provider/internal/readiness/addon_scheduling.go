package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

const (
	// schedulingGrace is how long an autoscaler gets to react to a pod that no node takes.
	schedulingGrace = 90 * time.Second
	// looksPerGrace spaces the looks at the pods.
	looksPerGrace = 9
	// NodeStartup is how long an instance may take from its launch to a Ready node.
	NodeStartup = 10 * time.Minute
)

// SchedulingWatch ends a wait for an add-on whose pods no node takes, while nothing is about to add one. Whatever it
// cannot see leaves the wait to its timeout.
type SchedulingWatch struct {
	Pods AddonPods
	// Timeout is the wait's. A short one shortens the grace too.
	Timeout time.Duration
	// NewPodsOnly leaves out the pods that are unschedulable at the first look.
	NewPodsOnly bool
	// FirstNodesMayFollow keeps the wait going while the cluster has no node at all.
	FirstNodesMayFollow bool

	// stuckSince is by pod, and ignored are the pods that NewPodsOnly leaves out.
	stuckSince map[types.UID]time.Time
	ignored    map[types.UID]*corev1.Pod
	lastLook   time.Time
}

func (w *SchedulingWatch) grace() time.Duration {
	return min(schedulingGrace, cmp.Or(w.Timeout/4, schedulingGrace))
}

// During runs a wait, and cancels it if Check fails.
func (w *SchedulingWatch) During(ctx context.Context, await func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	verdict := make(chan error, 1)
	go func() {
		defer cancel()
		var err error
		for err == nil && ctx.Err() == nil {
			if err = w.Check(ctx); err == nil {
				select {
				case <-ctx.Done():
				case <-time.After(w.grace() / looksPerGrace):
				}
			}
		}
		verdict <- err
	}()
	err := await(ctx)
	cancel()
	if hopeless := <-verdict; hopeless != nil && err != nil {
		return hopeless
	}
	return err
}

// Check fails once a pod has been unschedulable for the grace. It may be called as often as a wait polls.
func (w *SchedulingWatch) Check(ctx context.Context) error {
	if w.lastLook.IsZero() && !w.NewPodsOnly { // Most waits end before the first look.
		w.lastLook = time.Now()
	}
	if time.Since(w.lastLook) < w.grace()/looksPerGrace {
		return nil
	}
	w.lastLook = time.Now()
	stuck, err := w.unschedulablePods(ctx)
	if err == nil && w.NewPodsOnly && w.ignored == nil {
		w.ignored = stuck
	}
	earlier := w.stuckSince
	w.stuckSince = map[types.UID]time.Time{}
	if err != nil || len(stuck) == 0 || w.nodeMayCome(ctx, stuck) {
		return nil //nolint:nilerr // The wait goes on as it would without this.
	}
	for uid, pod := range stuck {
		w.stuckSince[uid] = cmp.Or(earlier[uid], time.Now())
		if w.ignored[uid] == nil && time.Since(w.stuckSince[uid]) >= w.grace() {
			return fmt.Errorf("add-on %s has nowhere to run, and nothing is about to add a node: %s. "+
				"Add a node that takes it, or set tolerations or nodeSelector in its configurationValues, "+
				"and run `pulumi up` again", w.Pods.Addon, strings.TrimSuffix(kube.PodNotRunningReason(pod), "."))
		}
	}
	return nil
}

func (w *SchedulingWatch) unschedulablePods(ctx context.Context) (map[types.UID]*corev1.Pod, error) {
	stuck := map[types.UID]*corev1.Pod{}
	deployments, err := w.Pods.deployments(ctx)
	for _, deployment := range deployments {
		err = cmp.Or(err, w.Pods.eachPod(ctx, deployment, func(pod *corev1.Pod) {
			refused := kube.PodCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
			// A nominated pod has a node once others have left it.
			if refused && pod.Status.NominatedNodeName == "" && pod.DeletionTimestamp == nil {
				stuck[pod.UID] = pod
			}
		}))
	}
	return stuck, err
}

// nodeMayCome is true in doubt.
func (w *SchedulingWatch) nodeMayCome(ctx context.Context, stuck map[types.UID]*corev1.Pod) bool {
	nodes, err := w.Pods.Kube.Nodes(ctx, "")
	if err != nil || len(nodes) == 0 && w.FirstNodesMayFollow || slices.ContainsFunc(nodes, isStarting) {
		return true
	}
	return w.autoscalerAnswered(ctx, stuck) || w.nodeIsClaimed(ctx) ||
		w.computeIsChanging(ctx, nodes) || w.instanceIsJoining(ctx, nodes)
}

// isStarting reports whether a node is new, and not Ready or still has a taint that an agent will lift.
func isStarting(node corev1.Node) bool {
	ready, _ := kube.NodeReady(&node)
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return IsStartupTaint(t.Key) })
	return time.Since(node.CreationTimestamp.Time) < NodeStartup && (!ready || tainted)
}

// IsStartupTaint knows the taints, such as ebs.csi.aws.com/agent-not-ready, that an agent lifts once it runs.
// https://github.com/kubernetes-sigs/aws-ebs-csi-driver/blob/master/docs/install.md#configure-node-startup-taint
func IsStartupTaint(key string) bool { return strings.Contains(key, "not-ready") }

// autoscalerAnswered looks for the events by which Cluster Autoscaler and Karpenter say that they act for a pod.
func (w *SchedulingWatch) autoscalerAnswered(ctx context.Context, stuck map[types.UID]*corev1.Pod) bool {
	for _, reason := range []string{"TriggeredScaleUp", "Nominated"} {
		options := metav1.ListOptions{FieldSelector: "reason=" + reason}
		events, err := w.Pods.Kube.CoreV1().Events(w.Pods.Namespace).List(ctx, options)
		if err != nil || slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
			return event.Reason == reason && stuck[event.InvolvedObject.UID] != nil
		}) {
			return true
		}
	}
	return false
}

// nodeIsClaimed looks for a NodeClaim of Karpenter or Auto Mode that has no node yet.
func (w *SchedulingWatch) nodeIsClaimed(ctx context.Context) bool {
	resource := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	claims, err := w.Pods.Kube.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return slices.ContainsFunc(claims.Items, func(claim unstructured.Unstructured) bool {
		node, _, _ := unstructured.NestedString(claim.Object, "status", "nodeName")
		return node == "" && time.Since(claim.GetCreationTimestamp().Time) < NodeStartup
	})
}

// computeIsChanging looks for a group that is being made or updated, or has fewer nodes than it wants.
func (w *SchedulingWatch) computeIsChanging(ctx context.Context, nodes []corev1.Node) bool {
	cluster := compute.Cluster{AWS: w.Pods.AWS, Name: w.Pods.Cluster}
	groups, err := cluster.List(ctx, compute.KindsWithNodes()...)
	return err != nil || slices.ContainsFunc(groups, func(group compute.State) bool {
		members, err := cluster.Members(ctx, group.Ref)
		var joined int32
		for _, node := range nodes {
			if members.Has(&node) {
				joined++
			}
		}
		status := group.Health.Status
		launches := status == awsapi.Active || status == awsapi.Degraded && !group.Ref.Kind.ManagedByEKS()
		growing := launches && joined < group.Size.Desired
		return err != nil || growing || status == awsapi.Creating || status == "UPDATING"
	})
}

// instanceIsJoining looks for a new instance of the cluster that is no node yet, whoever launched it.
func (w *SchedulingWatch) instanceIsJoining(ctx context.Context, nodes []corev1.Node) bool {
	ofCluster := awsapi.Filter("tag-key", "kubernetes.io/cluster/"+w.Pods.Cluster)
	instances, err := w.Pods.AWS.NonTerminatingInstances(ctx, ofCluster)
	for _, instance := range instances {
		isItsNode := func(n corev1.Node) bool { return strings.HasSuffix(n.Spec.ProviderID, *instance.InstanceId) }
		if time.Since(awsapi.OrZero(instance.LaunchTime)) < NodeStartup && !slices.ContainsFunc(nodes, isItsNode) {
			return true
		}
	}
	return awsapi.IgnoreDeniedOrGone(err) != nil
}

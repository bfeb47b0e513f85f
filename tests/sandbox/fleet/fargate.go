package fleet

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

const (
	fargateScheduler = "fargate-scheduler"
	// ProfileLabel on a pod names its Fargate profile.
	ProfileLabel = "eks.amazonaws.com/fargate-profile"
	// ComputeTypeLabel on a node is "fargate" or "auto", and absent on a plain instance.
	ComputeTypeLabel = "eks.amazonaws.com/compute-type"
)

// fargateNode is the node made for one pod.
type fargateNode struct {
	name, address string
	ready, bound  bool
}

func (f *Fleet) runFargate(ctx context.Context, pods []*corev1.Pod) {
	for _, pod := range pods {
		if pod.Spec.SchedulerName == fargateScheduler {
			f.report(ctx, "Fargate pod "+pod.Name, f.runFargatePod(ctx, pod))
		}
	}
	for uid, node := range f.fargateNodes {
		if containsPod(pods, uid) {
			continue
		}
		if err := f.kube.CoreV1().Nodes().Delete(ctx, node.name, metav1.DeleteOptions{}); err == nil || apierrors.IsNotFound(err) {
			delete(f.fargateNodes, uid)
			f.recordNode(node.name, "", "DELETED")
		}
	}
}

func (f *Fleet) runFargatePod(ctx context.Context, pod *corev1.Pod) error {
	node := f.fargateNodes[pod.UID]
	switch {
	case node == nil:
		if pod.DeletionTimestamp != nil || !f.elapsed(pod, fault.FargatePod, f.world.Faults.Duration(fault.FargatePod)) {
			return nil
		}
		return f.addFargateNode(ctx, pod)
	case !node.ready:
		registered := f.Nodes.Get("", node.name)
		if registered == nil {
			return nil
		}
		if err := f.markReady(ctx, registered); err != nil {
			return err
		}
		node.ready = true
		f.recordNode(node.name, "", "Ready")
		return nil
	case !node.bound:
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: node.name}}
		err := f.kube.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
		node.bound = err == nil
		return err
	}
	return f.runPod(ctx, pod, host{address: node.address, podAddress: func(*corev1.Pod) (string, error) { return node.address, nil }})
}

func (f *Fleet) addFargateNode(ctx context.Context, pod *corev1.Pod) error {
	f.fargateCount++
	address := fmt.Sprintf("10.0.%d.%d", 200+f.fargateCount/250%50, 4+f.fargateCount%250)
	name := fmt.Sprintf("fargate-ip-%s.%s.compute.internal", strings.ReplaceAll(address, ".", "-"), world.Region)
	zone := world.Region + "a"
	node := newNode(name, address, f.cluster.Version(), map[string]string{ComputeTypeLabel: "fargate", corev1.LabelTopologyZone: zone}, 1)
	node.Spec = corev1.NodeSpec{
		ProviderID: fmt.Sprintf("aws:///%s/%s/%s", zone, world.Hex(32), name),
		Taints:     []corev1.Taint{{Key: ComputeTypeLabel, Value: "fargate", Effect: corev1.TaintEffectNoSchedule}},
	}
	if _, err := f.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	f.fargateNodes[pod.UID] = &fargateNode{name: name, address: address}
	f.recordNode(name, "", "LAUNCHED")
	return nil
}

// DeleteProfilePods deletes the pods of a Fargate profile.
func (f *Fleet) DeleteProfilePods(ctx context.Context, profile string) {
	f.cluster.ProfileEnded(ctx, profile)
	for _, pod := range f.Pods.List() {
		if pod.Spec.SchedulerName == fargateScheduler && pod.Labels[ProfileLabel] == profile {
			f.report(ctx, "deleting pod "+pod.Name, f.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		}
	}
}

package canary

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// observation is one look at the pods that a canary answers for.
type observation struct {
	nodes int
	// pods are those on its nodes, and the successors elsewhere of those that were.
	pods map[workload][]*corev1.Pod
	// missing says of a workload that its evicted pods have no successors.
	missing map[workload]string
	// tried reports whether a pod that could run elsewhere is on its nodes.
	tried bool
	// listed counts all the cluster's pods, which is what a look costs.
	listed int
}

func (c Canary) observe(ctx context.Context, record *Record, group compute.Ref) (observation, error) {
	nodes, err := c.nodesOf(ctx, group)
	if err != nil {
		return observation{}, err
	}
	seen := observation{nodes: len(nodes), pods: map[workload][]*corev1.Pod{}, missing: map[workload]string{}}
	living := map[workload]int{}
	err = c.Kube.EachPod(ctx, "", metav1.ListOptions{}, func(pod *corev1.Pod) {
		seen.listed++
		w := workloadOf(pod)
		before := record.Workloads[w]
		if !counts(pod) || before.AllBroken {
			return
		}
		living[w]++
		onCanary := nodes.holds(pod)
		seen.tried = seen.tried || onCanary && !w.staysOnNode()
		// A pod with no node counted as broken before, so it counts now: it must not excuse another.
		if onCanary || before.Moves && record.predates(pod) || before.Broken > 0 && waitsForNode(pod, w) {
			seen.pods[w] = append(seen.pods[w], pod)
		}
	})
	if err != nil {
		return seen, err
	}
	for w, before := range record.Workloads {
		if !before.Moves || before.AllBroken || living[w] >= before.Pods {
			continue
		}
		wanted, err := c.replicas(ctx, w)
		if err != nil {
			return seen, err
		}
		if living[w] < min(wanted, before.Pods) {
			kind, namespace, name := w.parts()
			seen.missing[w] = fmt.Sprintf("%s %s/%s has only %d of its %d pods",
				kind, namespace, name, living[w], wanted)
		}
	}
	return seen, nil
}

// waitsForNode leaves out a DaemonSet's pod, which belongs to a node before it is bound to it.
func waitsForNode(pod *corev1.Pod, w workload) bool {
	return pod.Spec.NodeName == "" && !w.staysOnNode()
}

// replicas is how many pods a workload wants. It is zero for one that is gone, or of a kind that does not say.
func (c Canary) replicas(ctx context.Context, w workload) (int, error) {
	kind, namespace, name := w.parts()
	if kind != "Deployment" && kind != "StatefulSet" && kind != "ReplicaSet" {
		return 0, nil
	}
	scale, err := c.Kube.AppsV1().GetScale(ctx, strings.ToLower(kind)+"s", namespace, name)
	if err != nil {
		return 0, kube.IgnoreGone(err)
	}
	return int(scale.Spec.Replicas), nil
}

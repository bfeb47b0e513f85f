package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// workload is a Deployment, a DaemonSet, a StatefulSet, or a pod that has no controller.
type workload struct {
	kind string
	metav1.ObjectMeta
	selector      *metav1.LabelSelector
	nodeSelector  map[string]string
	wanted, ready int32
	// refusal is why its pods cannot be created.
	refusal string
}

func (w *workload) String() string { return w.kind + " " + w.Namespace + "/" + w.Name }

const (
	awsNode = "aws-node"
	// podsOfAll and podsOfOne bound a list of all pods, and one of a workload's.
	podsOfAll, podsOfOne = 500, 100
	unfinished           = "status.phase!=Succeeded,status.phase!=Failed"
)

// readWorkloads never lists all the pods of a large cluster, which would take minutes.
func (o *observer) readWorkloads(ctx context.Context, client *kube.Client) {
	var deployments, daemonSets, statefulSets []*workload
	var sawDeployments, sawDaemonSets, morePods bool
	pods := map[types.UID]*corev1.Pod{}
	listPods := func(namespace string, options metav1.ListOptions) (more bool) {
		options.FieldSelector = unfinished
		list, err := client.CoreV1().Pods(namespace).List(ctx, options)
		if !o.saw(ctx, "pods", kubernetesAccess, kube.ClassifyError(err)) {
			return false
		}
		o.locked(func() {
			for i := range list.Items {
				pods[list.Items[i].UID] = &list.Items[i]
			}
		})
		if namespace == metav1.NamespaceAll {
			o.sawAllPods = list.Continue == ""
		}
		return list.Continue != ""
	}
	together(
		func() {
			err := client.EachDeployment(ctx, func(d *appsv1.Deployment) {
				deployments = append(deployments,
					ofDeployment(d))
			})
			sawDeployments = o.saw(ctx, "Deployments", kubernetesAccess, err)
		},
		func() {
			err := client.EachDaemonSet(ctx, func(d *appsv1.DaemonSet) {
				daemonSets = append(daemonSets, &workload{
					kind: "DaemonSet", ObjectMeta: d.ObjectMeta, selector: d.Spec.Selector,
					nodeSelector: d.Spec.Template.Spec.NodeSelector,
					wanted:       d.Status.DesiredNumberScheduled, ready: d.Status.NumberReady,
				})
			})
			sawDaemonSets = o.saw(ctx, "DaemonSets", kubernetesAccess, err)
		},
		func() {
			o.saw(ctx, "StatefulSets", kubernetesAccess, client.EachStatefulSet(ctx, func(s *appsv1.StatefulSet) {
				statefulSets = append(statefulSets, &workload{
					kind: "StatefulSet", ObjectMeta: s.ObjectMeta, selector: s.Spec.Selector,
					wanted: aws.ToInt32(s.Spec.Replicas), ready: s.Status.ReadyReplicas,
				})
			}))
		},
		func() {
			if budgets, err := client.PodDisruptionBudgets(ctx); o.saw(ctx, "budgets", kubernetesAccess, err) {
				o.budgets = budgets
			}
		},
		func() { morePods = listPods(metav1.NamespaceAll, metav1.ListOptions{Limit: podsOfAll}) },
	)
	o.sawWorkloads, o.workloads = sawDeployments && sawDaemonSets, slices.Concat(daemonSets, deployments, statefulSets)
	if morePods {
		forEach(firstFew(o, "the pods of workloads that are not ready", o.worthALook()), func(w *workload) {
			listPods(w.Namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.selector),
				Limit: podsOfOne})
		})
	}
	for _, pod := range pods {
		o.pods = append(o.pods, pod)
	}
	slices.SortFunc(o.pods, func(a, b *corev1.Pod) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
}

func ofDeployment(d *appsv1.Deployment) *workload {
	w := &workload{
		kind: "Deployment", ObjectMeta: d.ObjectMeta, selector: d.Spec.Selector,
		wanted: aws.ToInt32(d.Spec.Replicas), ready: d.Status.ReadyReplicas,
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			w.refusal = condition.Message
		}
	}
	return w
}

// worthALook has the cluster's own workloads first. The CNI's pods always are, since they show whose role it uses.
func (f *facts) worthALook() []*workload {
	var system, others []*workload
	for _, w := range f.workloads {
		switch {
		case w.ready >= w.wanted && w.Name != awsNode:
		case w.Namespace == metav1.NamespaceSystem:
			system = append(system, w)
		default:
			others = append(others, w)
		}
	}
	return append(system, others...)
}

// podsOf gives those that were read, less any that are being deleted.
func (f *facts) podsOf(namespace string, given *metav1.LabelSelector) (pods []*corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	for _, pod := range f.pods {
		if err == nil && pod.Namespace == namespace && pod.DeletionTimestamp == nil &&
			selector.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// daemonSet is nil if there is none of that name, in any namespace.
func (f *facts) daemonSet(name string) *workload {
	for _, w := range f.workloads {
		if w.kind == "DaemonSet" && w.Name == name {
			return w
		}
	}
	return nil
}

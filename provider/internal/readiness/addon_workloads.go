package readiness

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// AddonPods is the way to the pods of an add-on.
type AddonPods struct {
	AWS                       *awsapi.Session
	Kube                      *kube.Client
	Cluster, Namespace, Addon string
}

// PodsOf makes no call.
func PodsOf(session *awsapi.Session, client *kube.Client, addon *ekstypes.Addon) AddonPods {
	return AddonPods{
		AWS: session, Kube: client, Cluster: aws.ToString(addon.ClusterName),
		Namespace: awsapi.NamespaceOfAddon(addon), Addon: aws.ToString(addon.AddonName),
	}
}

// workload is a Deployment or a DaemonSet.
type workload struct {
	name      string
	daemonSet bool
	selector  *metav1.LabelSelector
	template  corev1.PodSpec
	// wanted is how many pods it should have, and rolledOut whether all that it has are of its template.
	wanted    int32
	rolledOut bool
	// onDelete workloads replace no pod by themselves.
	onDelete bool
}

// namedAfterAddon are the add-ons whose workloads are known to bear their name.
var namedAfterAddon = []string{
	spec.VpcCni, spec.KubeProxy, spec.PodIdentityAgent, spec.CoreDNS, spec.EBSDriver, spec.EFSDriver,
	"metrics-server", "snapshot-controller",
}

// Owns takes an object for the add-on's if EKS applied it, and it has the add-on's name. Outside kube-system, an add-on
// whose names are not known has all that is not known to be another's.
// https://docs.aws.amazon.com/eks/latest/userguide/kubernetes-field-management.html
func (a AddonPods) Owns(object metav1.ObjectMeta) bool {
	byEKS := slices.ContainsFunc(object.ManagedFields, func(f metav1.ManagedFieldsEntry) bool {
		return f.Manager == "eks"
	})
	names := strings.Join(slices.AppendSeq([]string{object.Name}, maps.Values(object.Labels)), " ")
	bearsNameOf := func(addon string) bool { return strings.Contains(names, spec.AddonNamePart(addon)) }
	takesRest := a.Namespace != metav1.NamespaceSystem && !slices.Contains(namedAfterAddon, a.Addon)
	return byEKS && (bearsNameOf(a.Addon) || takesRest && !slices.ContainsFunc(namedAfterAddon, bearsNameOf))
}

func (a AddonPods) deployments(ctx context.Context) (found []workload, err error) {
	list, err := a.Kube.AppsV1().Deployments(a.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, kube.ClassifyError(err)
	}
	for _, d := range list.Items {
		if wanted := aws.ToInt32(d.Spec.Replicas); a.Owns(d.ObjectMeta) {
			current := d.Status.UpdatedReplicas >= wanted && d.Status.Replicas == d.Status.UpdatedReplicas
			found = append(found, workload{
				name: d.Name, selector: d.Spec.Selector, template: d.Spec.Template.Spec, wanted: wanted,
				rolledOut: d.Status.ObservedGeneration >= d.Generation && current,
			})
		}
	}
	return found, nil
}

func (a AddonPods) daemonSets(ctx context.Context) (found []workload, err error) {
	list, err := a.Kube.AppsV1().DaemonSets(a.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, kube.ClassifyError(err)
	}
	for _, d := range list.Items {
		if wanted := d.Status.DesiredNumberScheduled; a.Owns(d.ObjectMeta) {
			found = append(found, workload{
				name: d.Name, daemonSet: true, selector: d.Spec.Selector, template: d.Spec.Template.Spec,
				wanted:    wanted,
				rolledOut: d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedNumberScheduled >= wanted,
				onDelete:  d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
			})
		}
	}
	return found, nil
}

// eachPod leaves out the pods that have ended.
func (a AddonPods) eachPod(ctx context.Context, of workload, visit func(*corev1.Pod)) error {
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(of.selector)}
	return a.Kube.EachPod(ctx, a.Namespace, options, func(pod *corev1.Pod) {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			visit(pod)
		}
	})
}

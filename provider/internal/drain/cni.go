package drain

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// cniDaemonSet is the VPC CNI's.
const cniDaemonSet = "aws-node"

// computeTypeWithoutCNI is the one compute type that keeps the CNI off a node, and is true to its being an EC2
// instance. The AWS Load Balancer Controller finds no ENI for a "hybrid" node, and then changes no target at all. It
// looks for the pods of a "fargate" node on ENIs of their own. So a CNI that excludes only those is left running.
// https://github.com/kubernetes-sigs/aws-load-balancer-controller/issues/4525
// Assumed: EKS lets a managed node have this value.
const computeTypeWithoutCNI = "auto"

// stopCNI stops the CNI on these nodes alone, so that it makes no new ENI while they shut down. It is a precaution,
// and a failure only warns. That such ENIs leak is not documented; reported in
// https://github.com/aws/amazon-vpc-cni-k8s/issues/608
func (g *Group) stopCNI(ctx context.Context, nodes []corev1.Node) {
	stopped := wait.For{What: "the CNI to stop", Timeout: 30 * time.Second}
	err := stopped.Until(ctx, func(ctx context.Context) (err error) {
		nodes, err = g.stopCNIOnce(ctx, nodes)
		return err
	})
	if err != nil && ctx.Err() == nil {
		report.Warn(ctx, "going on: %v", err)
	}
}

// findCNI looks beyond kube-system only if it must, since the add-on may have been given another namespace.
func (g *Group) findCNI(ctx context.Context) (*appsv1.DaemonSet, error) {
	cni, err := g.kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, cniDaemonSet, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return cni, err
	}
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + cniDaemonSet}
	list, err := g.kube.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, named)
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// stopCNIOnce labels the nodes, and returns those that the CNI has not yet been seen to leave.
func (g *Group) stopCNIOnce(ctx context.Context, nodes []corev1.Node) ([]corev1.Node, error) {
	cni, err := g.findCNI(ctx)
	if cni == nil || err != nil {
		return nodes, kube.IgnoreGone(err)
	}
	terms := requiredNodeTerms(cni.Spec.Template.Spec.Affinity)
	if len(terms) == 0 || !everyTermExcludes(terms, computeTypeLabel, computeTypeWithoutCNI) {
		return nodes, nil
	}
	err = forEachAtOnce(ctx, nodes, func(node *corev1.Node) error {
		if isAwaited := node == &nodes[0]; !isAwaited && node.Labels[computeTypeLabel] == computeTypeWithoutCNI {
			return nil
		}
		return g.takeCNIOff(ctx, node)
	})
	if err != nil {
		return nodes, err
	}
	for i := range nodes {
		node := &nodes[i]
		if node.Labels[computeTypeLabel] != computeTypeWithoutCNI {
			continue
		}
		pods, err := g.kube.CoreV1().Pods(cni.Namespace).List(ctx, metav1.ListOptions{
			LabelSelector: metav1.FormatLabelSelector(cni.Spec.Selector),
			FieldSelector: "spec.nodeName=" + node.Name,
		})
		if err != nil {
			return nodes[i:], kube.ClassifyError(err)
		}
		if ready, _ := kube.NodeReady(node); ready && len(pods.Items) > 0 {
			return nodes[i:], wait.NotYet("it still runs on %s", node.Name)
		}
	}
	return nil, nil
}

// takeCNIOff spares a node that has a volume mounted. The label also takes off the CSI drivers, which must unmount it
// before another node can have it.
func (g *Group) takeCNIOff(ctx context.Context, node *corev1.Node) error {
	live, err := g.kube.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil || len(live.Status.VolumesInUse) > 0 {
		return kube.IgnoreGone(err)
	}
	live.ManagedFields, live.Status.Images = nil, nil // Most of a node's weight.
	*node = *live
	return g.setLabel(ctx, node, computeTypeLabel, computeTypeWithoutCNI)
}

func requiredNodeTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return nil
	}
	return required.NodeSelectorTerms
}

// everyTermExcludes reports whether a node with the label matches none of the terms, which are alternatives.
func everyTermExcludes(terms []corev1.NodeSelectorTerm, key, value string) bool {
	excludes := func(e corev1.NodeSelectorRequirement) bool {
		return e.Key == key && e.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(e.Values, value)
	}
	for _, term := range terms {
		if !slices.ContainsFunc(term.MatchExpressions, excludes) {
			return false
		}
	}
	return true
}

package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// each visits the items of a list in order, on the caller's goroutine. It holds two pages at most: the one that it
// visits, and the next. A list that expires is an error, and is never asked for in one piece.
func each[Item, List runtime.Object](
	ctx context.Context,
	list func(context.Context, metav1.ListOptions) (List, error),
	options metav1.ListOptions,
	visit func(Item),
) error {
	pages := pager.ListPager{
		PageSize:       pageSize,
		PageBufferSize: 0,
		PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return list(ctx, options)
		},
	}
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
	return ClassifyError(err)
}

// Nodes lists the nodes that match a label selector.
func (c *Client) Nodes(ctx context.Context, selector string) ([]corev1.Node, error) {
	var nodes []corev1.Node
	err := each(ctx, c.CoreV1().Nodes().List, metav1.ListOptions{LabelSelector: selector}, func(node *corev1.Node) {
		// These are most of a node's weight.
		node.ManagedFields = nil
		node.Status.Images = nil
		nodes = append(nodes, *node)
	})
	return nodes, err
}

// EachPod visits pods a page at a time, so that a large cluster is never held in memory.
func (c *Client) EachPod(
	ctx context.Context, namespace string, options metav1.ListOptions, visit func(*corev1.Pod),
) error {
	return each(ctx, c.CoreV1().Pods(namespace).List, options, visit)
}

// EachPersistentVolume visits the PersistentVolumes.
func (c *Client) EachPersistentVolume(ctx context.Context, visit func(*corev1.PersistentVolume)) error {
	return each(ctx, c.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, visit)
}

// EachDeployment visits the Deployments of all namespaces.
func (c *Client) EachDeployment(ctx context.Context, visit func(*appsv1.Deployment)) error {
	return each(ctx, c.AppsV1().Deployments(metav1.NamespaceAll).List, metav1.ListOptions{}, visit)
}

// EachDaemonSet visits the DaemonSets of all namespaces.
func (c *Client) EachDaemonSet(ctx context.Context, visit func(*appsv1.DaemonSet)) error {
	return each(ctx, c.AppsV1().DaemonSets(metav1.NamespaceAll).List, metav1.ListOptions{}, visit)
}

// EachStatefulSet visits the StatefulSets of all namespaces.
func (c *Client) EachStatefulSet(ctx context.Context, visit func(*appsv1.StatefulSet)) error {
	return each(ctx, c.AppsV1().StatefulSets(metav1.NamespaceAll).List, metav1.ListOptions{}, visit)
}

// PodDisruptionBudgets lists the PodDisruptionBudgets of all namespaces.
func (c *Client) PodDisruptionBudgets(ctx context.Context) ([]policyv1.PodDisruptionBudget, error) {
	var pdbs []policyv1.PodDisruptionBudget
	list := c.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List
	err := each(ctx, list, metav1.ListOptions{}, func(pdb *policyv1.PodDisruptionBudget) { pdbs = append(pdbs, *pdb) })
	return pdbs, err
}

// BlockingPDBs names the PodDisruptionBudgets that have pods and allow no eviction now.
func (c *Client) BlockingPDBs(ctx context.Context) (names []string, err error) {
	pdbs, err := c.PodDisruptionBudgets(ctx)
	for _, pdb := range pdbs {
		if pdb.Status.DisruptionsAllowed == 0 && pdb.Status.ExpectedPods > 0 {
			names = append(names, fmt.Sprintf("%s/%s (needs %d of its %d healthy pods)",
				pdb.Namespace, pdb.Name, pdb.Status.DesiredHealthy, pdb.Status.CurrentHealthy))
		}
	}
	return names, err
}

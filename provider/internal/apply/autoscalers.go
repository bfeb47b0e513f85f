package apply

import (
	"context"
	"slices"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

func replicasPath() fieldpath.Path { return pathOf("spec", "replicas") }

// autoscalerCache has the HorizontalPodAutoscalers of each namespace that was asked for.
type autoscalerCache struct {
	mu          sync.Mutex
	byNamespace map[string][]autoscalingv2.HorizontalPodAutoscaler
}

func (a *Applier) isAutoscaled(ctx context.Context, r manifest.ObjectReference) (bool, error) {
	cache, namespace := &a.autoscalers, r.NamespaceOrDefault()
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if _, asked := cache.byNamespace[namespace]; !asked {
		list, err := a.Kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsForbidden(err) {
			return false, nil
		} else if err != nil {
			return false, kube.ClassifyError(err)
		}
		if cache.byNamespace == nil {
			cache.byNamespace = map[string][]autoscalingv2.HorizontalPodAutoscaler{}
		}
		cache.byNamespace[namespace] = list.Items
	}
	return slices.ContainsFunc(cache.byNamespace[namespace], func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
		return hpa.Spec.ScaleTargetRef.Kind == r.Kind && hpa.Spec.ScaleTargetRef.Name == r.Name
	}), nil
}

// keepReplicasForAutoscaler goes on sending replicas that the manifest has dropped, until the autoscaler first sets
// them. With no manager they would fall to 1.
// https://kubernetes.io/docs/reference/using-api/server-side-apply/#transferring-ownership
func (a *Applier) keepReplicasForAutoscaler(
	ctx context.Context, c *Change, body, live *unstructured.Unstructured, own manager,
) error {
	_, listed := valueAt(c.Object.Object, replicasPath())
	replicas, isSet := valueAt(live.Object, replicasPath())
	if listed || !isSet || !own.fields.Has(replicasPath()) {
		return nil
	}
	autoscaled, err := a.isAutoscaled(ctx, c.Reference())
	if err == nil && (autoscaled || c.comesWithAutoscaler) {
		err = unstructured.SetNestedField(body.Object, replicas, "spec", "replicas")
	}
	return err
}

// autoscalerTargets are the identities of the workloads that a manifest's own autoscalers scale.
func autoscalerTargets(objects []manifest.Object) map[manifest.ObjectReference]bool {
	targets := map[manifest.ObjectReference]bool{}
	for _, o := range objects {
		if o.GetKind() == "HorizontalPodAutoscaler" {
			target, _, _ := unstructured.NestedStringMap(o.Object, "spec", "scaleTargetRef")
			r := manifest.ObjectReference{
				APIVersion: target["apiVersion"], Kind: target["kind"],
				Namespace: o.GetNamespace(), Name: target["name"],
			}
			targets[r.Identity()] = true
		}
	}
	return targets
}

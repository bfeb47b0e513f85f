package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// addonFieldManager applies the objects of EKS add-ons.
// https://docs.aws.amazon.com/eks/latest/userguide/kubernetes-field-management.html
const addonFieldManager = "eks"

// ownershipFields are how Helm, Argo CD, Flux and `kubectl apply` say that an object is theirs.
func ownershipFields() []fieldpath.Path {
	return []fieldpath.Path{
		pathOf("metadata", "labels", "app.kubernetes.io/managed-by"),
		pathOf("metadata", "labels", "kustomize.toolkit.fluxcd.io/name"),
		pathOf("metadata", "annotations", "meta.helm.sh/release-name"),
		pathOf("metadata", "annotations", "argocd.argoproj.io/tracking-id"),
		pathOf("metadata", "annotations", corev1.LastAppliedConfigAnnotation),
	}
}

// takenOverBy names whoever else now declares the object. One who scales it, labels it or fills a field in does not.
func takenOverBy(live metav1.Object) string {
	own, others := managersOf(live)
	controller := metav1.GetControllerOf(live)
	if controller != nil && !hasUnder(own.fields, pathOf("metadata", "ownerReferences")) {
		return controller.Kind + " " + controller.Name
	}
	ownContent := declared(own.fields)
	for _, other := range others {
		if other.Manager == "clusterrole-aggregation-controller" {
			continue
		}
		content := declared(other.fields)
		// An applier shares the fields that it declares as we do, and takes the rest.
		declaresToo := !content.Intersection(ownContent).Empty() || !hasContent(ownContent) && hasContent(content)
		if other.Manager == addonFieldManager || slices.ContainsFunc(ownershipFields(), other.fields.Has) ||
			other.applies() && other.Subresource == "" && declaresToo {
			return "the field manager " + strconv.Quote(other.Manager)
		}
	}
	return ""
}

// declared leaves out the fields that controllers apply to others' objects, and the keys by which they find them.
func declared(fields *fieldpath.Set) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for _, path := range leavesOf(fields) {
		name := lastField(path)
		isKey := len(path) > 1 && path[len(path)-2].Key != nil &&
			slices.ContainsFunc(*path[len(path)-2].Key, func(part value.Field) bool { return part.Name == name })
		if !isKey && name != "caBundle" && !path.Equals(replicasPath()) {
			kept.Insert(path)
		}
	}
	return kept
}

func hasUnder(fields *fieldpath.Set, prefix fieldpath.Path) bool {
	for _, step := range prefix {
		fields = fields.WithPrefix(step)
	}
	return !fields.Empty()
}

// hasContent reports whether any of the fields is outside metadata.
func hasContent(fields *fieldpath.Set) bool {
	return fields.Size() > fields.WithPrefix(pathOf("metadata")[0]).Size()
}

// ListedWorkloadOfAddon finds a workload that the program lists and that EKS has applied for an add-on. Nothing on an
// object names its add-on, so it goes by the name and the labels.
func ListedWorkloadOfAddon(
	ctx context.Context, client *kube.Client, workloads []manifest.ObjectReference, addon string,
) (string, error) {
	for _, r := range workloads {
		live, err := client.Find(ctx, r.GroupVersionKind(), r.NamespaceOrDefault(), r.Name)
		if err != nil {
			return "", err
		} else if live.Unstructured == nil {
			continue
		}
		_, others := managersOf(live)
		byEKS := slices.ContainsFunc(others, func(m manager) bool { return m.Manager == addonFieldManager })
		names := append(slices.Collect(maps.Values(live.GetLabels())), r.Name)
		isNamed := strings.Contains(strings.Join(names, " "), spec.AddonNamePart(addon))
		if byEKS && isNamed {
			return r.String(), nil
		}
	}
	return "", nil
}

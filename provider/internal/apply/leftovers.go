package apply

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// strategyField is the field of spec whose rollingUpdate the API server fills in, and refuses beside any other type.
var strategyField = map[string]string{"Deployment": "strategy", "StatefulSet": "updateStrategy"}

// leftoverFields are those that the API server derived from fields which the manifest has now dropped. They have no
// manager, so an apply would leave them.
func leftoverFields(r manifest.ObjectReference, body, live *unstructured.Unstructured) *fieldpath.Set {
	own, others := managersOf(live)
	leftovers := fieldpath.NewSet()
	add := func(path fieldpath.Path) {
		_, isListed := valueAt(body.Object, path)
		_, isLive := valueAt(live.Object, path)
		if isLive && !isListed && !slices.ContainsFunc(others, func(m manager) bool { return m.fields.Has(path) }) {
			leftovers.Insert(path)
		}
	}
	for _, path := range leavesOf(own.fields) {
		_, isListed := valueAt(body.Object, path)
		switch {
		case isListed || r.IsCustom():
		case r.Kind == manifest.Secret && len(path) == 2 && lastField(path[:1]) == "stringData":
			add(pathOf("data", lastField(path)))
		case lastField(path) == "serviceAccountName": // Its deprecated alias would bring it back.
			add(slices.Concat(path[:len(path)-1], pathOf("serviceAccount")))
		}
	}
	if field := strategyField[r.BuiltInKind()]; field != "" && !own.fields.Empty() {
		strategy, _, _ := unstructured.NestedString(body.Object, "spec", field, "type")
		if strategy != "" && strategy != "RollingUpdate" {
			add(pathOf("spec", field, "rollingUpdate"))
			for _, setting := range []string{"maxSurge", "maxUnavailable", "partition"} {
				add(pathOf("spec", field, "rollingUpdate", setting))
			}
		}
	}
	return leftovers
}

// claimLeftovers makes us their manager, so that the apply which follows removes them in the same step as it writes
// the rest. It changes no value.
func claimLeftovers(ctx context.Context, live kube.Object, leftovers *fieldpath.Set) (kube.Object, error) {
	own, _ := managersOf(live)
	fields, err := own.fields.Union(leftovers).ToJSON()
	if err != nil {
		return live, err
	}
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			entries[i].FieldsV1 = metav1.NewFieldsV1(string(fields))
		}
	}
	return patchMetadata(ctx, live, map[string]any{"managedFields": entries})
}

// patchMetadata fails if the object has changed since it was read.
func patchMetadata(ctx context.Context, live kube.Object, metadata map[string]any) (kube.Object, error) {
	metadata["resourceVersion"] = live.GetResourceVersion()
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err == nil {
		options := metav1.PatchOptions{FieldManager: fieldManager}
		live.Unstructured, err = live.API.Patch(ctx, live.GetName(), k8stypes.MergePatchType, patch, options)
	}
	return live, kube.ClassifyError(err)
}

package manifest

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ObjectReference names an object that was applied.
type ObjectReference struct {
	// The object's API version. A change replaces nothing.
	APIVersion string `json:"apiVersion"`
	// The object's kind. A change replaces nothing.
	Kind string `json:"kind"`
	// The object's namespace, if it names one. Defaults to `default`. A change replaces nothing.
	Namespace string `json:"namespace,omitempty"`
	// The object's name. A change replaces nothing.
	Name string `json:"name"`
}

// Description is for the schema.
func (ObjectReference) Description() string { return "A Kubernetes object." }

func (r ObjectReference) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// The built-in kinds that more than one rule names.
const (
	Namespace             = "Namespace"
	CRD                   = "CustomResourceDefinition"
	PersistentVolume      = "PersistentVolume"
	PersistentVolumeClaim = "PersistentVolumeClaim"
	Secret                = "Secret"
)

// GroupVersionKind is the object's type.
func (r ObjectReference) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// builtInGroups are Kubernetes's own API groups. Other names under k8s.io, such as the Gateway API's, are custom.
var builtInGroups = []string{
	"", "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "apps",
	"authentication.k8s.io", "authorization.k8s.io", "autoscaling", "batch", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "extensions", "flowcontrol.apiserver.k8s.io",
	"internal.apiserver.k8s.io", "lifecycle.k8s.io", "networking.k8s.io", "node.k8s.io", "policy",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
}

// BuiltInKind is the kind if it is Kubernetes's own, and empty for a custom resource, whose kind may have any name.
func (r ObjectReference) BuiltInKind() string {
	if slices.Contains(builtInGroups, r.GroupVersionKind().Group) {
		return r.Kind
	}
	return ""
}

// IsCustom reports whether the object is a custom resource.
func (r ObjectReference) IsCustom() bool { return r.BuiltInKind() == "" }

// IsJob reports whether the object may go by itself once it has done its work, and must not then be run again.
func (r ObjectReference) IsJob() bool { return r.Kind == "Job" }

// HoldsData reports whether deleting the object takes along what no manifest can bring back.
func (r ObjectReference) HoldsData() bool {
	kind := r.BuiltInKind()
	return kind == Namespace || kind == CRD || kind == PersistentVolumeClaim || kind == PersistentVolume
}

// NamespaceOrDefault is where the object is, if its kind has namespaces.
func (r ObjectReference) NamespaceOrDefault() string {
	return cmp.Or(r.Namespace, metav1.NamespaceDefault)
}

// Identity is the same under every API version of a kind.
func (r ObjectReference) Identity() ObjectReference {
	return ObjectReference{r.GroupVersionKind().Group + "/", r.Kind, r.NamespaceOrDefault(), r.Name}
}

// Reference names the object.
func (o Object) Reference() ObjectReference {
	return ObjectReference{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

// References names the objects.
func References(objects []Object) []ObjectReference {
	references := make([]ObjectReference, len(objects))
	for i, object := range objects {
		references[i] = object.Reference()
	}
	return references
}

// NamespaceReference names a Namespace.
func NamespaceReference(name string) ObjectReference {
	return ObjectReference{APIVersion: "v1", Kind: Namespace, Name: name}
}

// Names spells the references as messages do.
func Names(references []ObjectReference) []string {
	names := make([]string, len(references))
	for i, r := range references {
		names[i] = r.String()
	}
	return names
}

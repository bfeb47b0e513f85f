package apply

import (
	"context"
	"encoding/base64"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// normalized is a copy of an object, in the form that server-side apply treats as its writer expects.
func normalized(o manifest.Object) *unstructured.Unstructured {
	body := o.DeepCopy()
	switch o.Reference().BuiltInKind() {
	case manifest.Secret:
		moveStringData(body)
	case manifest.CRD:
		// From Kubernetes 1.31, a CRD with a bundle that is no certificate is not served.
		path := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
		if bundle, _, _ := unstructured.NestedString(body.Object, path...); bundle == caBundlePlaceholder {
			unstructured.RemoveNestedField(body.Object, path...)
		}
	}
	return body
}

// moveStringData does what the API server would. That records no manager for the keys of data, so one that is dropped
// would stay.
// https://kubernetes.io/docs/concepts/configuration/secret/#restriction-names-data
func moveStringData(secret *unstructured.Unstructured) {
	texts, _, err := unstructured.NestedNullCoercingStringMap(secret.Object, "stringData")
	given, isMap := secret.Object["data"].(map[string]any)
	if len(texts) == 0 || err != nil || !isMap && secret.Object["data"] != nil {
		return // The API server says what is malformed.
	}
	data := map[string]any{}
	maps.Copy(data, given)
	for key, text := range texts {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}

// bodyOfNew is the object as it is sent if there is none.
func (a *Applier) bodyOfNew(c *Change) *unstructured.Unstructured {
	body := normalized(c.Object)
	a.setOwnerAnnotations(body, nil)
	return body
}

// bodyFor is the object as it is sent, given the live one, which may be nil.
func (a *Applier) bodyFor(
	ctx context.Context, c *Change, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	body := normalized(c.Object)
	a.setOwnerAnnotations(body, live)
	if live == nil {
		return body, nil
	}
	own, others := managersOf(live)
	for _, other := range others {
		for _, path := range leavesOf(other.fields) {
			leave, err := a.isLeftToHolder(ctx, c, body, other, path)
			if err != nil {
				return nil, err
			}
			parent, _ := valueAt(body.Object, path[:len(path)-1])
			if fields, isMap := parent.(map[string]any); leave && isMap {
				delete(fields, lastField(path))
			}
		}
	}
	return body, a.keepReplicasForAutoscaler(ctx, c, body, live, own)
}

// isLeftToHolder reports whether a field that the manifest lists and another manager holds is that manager's to set.
func (a *Applier) isLeftToHolder(
	ctx context.Context, c *Change, body *unstructured.Unstructured, holder manager, path fieldpath.Path,
) (bool, error) {
	listed, isListed := valueAt(body.Object, path)
	if !isListed {
		return false, nil
	}
	if c.Reference().BuiltInKind() == "ClusterRole" && lastField(path) == "rules" {
		return body.Object["aggregationRule"] != nil, nil
	}
	isCABundle := lastField(path) == "caBundle"
	switch {
	case isCABundle && (isEmpty(listed) || listed == caBundlePlaceholder):
		return true, nil
	case c.edits(path, listed):
		return false, nil
	case isCABundle, listed == "":
		return true, nil
	case isEmpty(listed): // A person who fills an empty selector or list of rules changes what it allows.
		return !holder.isKubectl(), nil
	case c.edited && a.OnConflict == spec.ConflictRefuse:
		return false, nil
	case holder.Subresource == "scale" && !holder.isKubectl():
		return true, nil
	case path.Equals(replicasPath()):
		return a.isAutoscaled(ctx, c.Reference())
	}
	return false, nil
}

// isEmpty is for a value that a manifest lists for a controller to fill in.
func isEmpty(listed any) bool {
	switch listed := listed.(type) {
	case []any:
		return len(listed) == 0
	case map[string]any:
		return len(listed) == 0
	}
	return listed == nil || listed == ""
}

// caBundlePlaceholder is a line break, which charts list since older API servers required a value.
const caBundlePlaceholder = "Cg=="

// edits reports whether the program has just given a field this value.
func (c *Change) edits(path fieldpath.Path, listed any) bool {
	if c.previous == nil {
		return false
	}
	was, _ := valueAt(c.previous.Object, path)
	return !equal(was, listed)
}

// Package manifest reads Kubernetes objects as people write them, and puts them in an order that can be applied.
package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Object is a Kubernetes object, and where it was written.
type Object struct {
	*unstructured.Unstructured
	// Source is a property's path, with the document and the line for YAML.
	Source prop.Path
}

// identity is the same under every API version of a kind.
func (o Object) identity() string {
	kind := o.GroupVersionKind().GroupKind().String()
	return strings.Join([]string{kind, cmp.Or(o.GetNamespace(), "default"), o.GetName()}, "/")
}

// Read gives a manifest's objects in the order of applying.
func Read(content spec.ManifestContent) ([]Object, prop.Problems) {
	var r reader
	if content.Yaml != "" && len(content.Objects) > 0 {
		r.problems.Add(prop.Yaml, "cannot be given with objects. Make two manifests")
	}
	for i, fields := range content.Objects {
		r.add(prop.Objects.Index(i), fields)
	}
	for i, d := range split(content.Yaml) {
		source := prop.Yaml.Notef("document %d, line %d", i+1, d.line)
		if value, err := d.decode(); err != nil {
			r.problems.Add(prop.Yaml.Notef("document %d", i+1), "%v", err)
		} else if value != nil {
			r.add(source, value)
		}
	}
	if len(r.objects)+len(r.problems) == 0 { // A file that failed to render must not prune everything.
		r.problems.Add(prop.Yaml, "the manifest holds no object. To delete all its objects, remove the manifest itself")
	}
	slices.SortStableFunc(r.objects, func(a, b Object) int { return applyOrder(a) - applyOrder(b) })
	return r.objects, r.problems
}

type reader struct {
	objects []Object
	// sources has where each object was first written, by its identity.
	sources  map[string]prop.Path
	problems prop.Problems
}

func (r *reader) add(source prop.Path, value any) {
	fields, isObject := value.(map[string]any)
	object := Object{&unstructured.Unstructured{Object: fields}, source}
	items, isList := value.([]any)
	if isObject && (object.GetKind() == "List" || strings.HasSuffix(object.GetKind(), "List") && object.IsList()) {
		items, _ = fields["items"].([]any)
		isList = true
	}
	for i, item := range items {
		r.add(prop.Root.Key(fmt.Sprintf("%s, item %d", source, i+1)), item)
	}
	if isList {
		return
	}
	identity := object.identity()
	switch {
	case !isObject:
		r.problems.Add(source, "is not a Kubernetes object. Give the text of a file, not its name")
	case object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "":
		r.problems.Add(source, "needs apiVersion, kind and metadata.name, each a string")
	case r.sources[identity] != "":
		r.problems.Add(source, "is the same object as %s", r.sources[identity])
	default:
		if r.sources == nil {
			r.sources = map[string]prop.Path{}
		}
		r.sources[identity] = source
		r.checkMetadata(object)
		r.objects = append(r.objects, object)
	}
}

// checkMetadata also drops what `kubectl get` adds, which the server would refuse or take for a precondition.
func (r *reader) checkMetadata(o Object) {
	for _, field := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	metadata, _ := o.Object["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		_, _, err := unstructured.NestedNullCoercingStringMap(metadata, field)
		if err != nil && metadata[field] != nil {
			r.problems.Add(o.Source,
				"the values of metadata.%s must be strings. Put numbers, true and false in quotes", field)
		}
	}
}

// Package manifest reads Kubernetes objects as people write them, and puts them in an order that can be applied.
package manifest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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

// Read gives a manifest's objects in the order of applying. If there are problems, objects may be missing.
func Read(content spec.ManifestContent) ([]Object, prop.Problems) {
	r := reader{sources: map[ObjectReference]prop.Path{}}
	property := prop.Yaml
	var overLimit error
	switch {
	case len(content.Objects) == 0:
		overLimit = r.readText(content.Yaml)
	case content.Yaml == "":
		property = prop.Objects
		overLimit = r.readObjects(content.Objects)
	default:
		r.problems.Add(prop.Yaml, "cannot be given with objects. Make two manifests")
	}
	if overLimit != nil {
		r = reader{}
		r.problems.Add(property, "%v", overLimit)
	}
	if len(r.objects)+len(r.problems) == 0 { // A file that failed to render must not prune everything.
		r.problems.Add(prop.Yaml, "the manifest holds no object. To delete all its objects, remove the manifest itself")
	}
	slices.SortStableFunc(r.objects, func(a, b Object) int { return applyOrder(a) - applyOrder(b) })
	return r.objects, abridge(r.problems, property)
}

// reader collects objects and problems. Its methods return an error only when the manifest is over a limit.
type reader struct {
	objects []Object
	// sources has where each object was first written, by its identity.
	sources  map[ObjectReference]prop.Path
	problems prop.Problems
	// count includes what was refused.
	count int
}

func (r *reader) readObjects(objects []map[string]any) error {
	total := 0
	for i, fields := range objects {
		characters, err := measure(fields, 0)
		if total += characters; total > MaxCharacters {
			return errTooLarge
		}
		if err != nil {
			r.problems.Add(prop.Objects.Index(i), "%v", err)
		} else if err := r.add(prop.Objects.Index(i), fields); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readText(text string) error {
	if utf8.RuneCountInString(text) > MaxCharacters {
		return errTooLarge
	}
	documents := split(text)
	if len(documents) > MaxObjects {
		return errTooMany
	}
	results, err := decodeAll(documents)
	if err != nil {
		return err
	}
	for i, result := range results {
		if result.err != nil {
			r.problems.Add(prop.Yaml.Notef("document %d", i+1), "%v", result.err)
		} else if result.value != nil {
			source := prop.Yaml.Notef("document %d, line %d", i+1, documents[i].line)
			if err := r.add(source, result.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// add takes an object, or a list of them.
func (r *reader) add(source prop.Path, value any) error {
	items, isList := listItems(value)
	if len(items) == 0 {
		r.count++
	}
	if r.count > MaxObjects {
		return errTooMany
	}
	for i, item := range items {
		if err := r.add(prop.Root.Key(fmt.Sprintf("%s, item %d", source, i+1)), item); err != nil {
			return err
		}
	}
	if !isList {
		r.addObject(source, value)
	}
	return nil
}

// listItems opens an array, a List, or a list of one kind, such as a RoleList.
func listItems(value any) (items []any, isList bool) {
	fields, isMap := value.(map[string]any)
	if !isMap {
		items, isList = value.([]any)
		return items, isList
	}
	list := unstructured.Unstructured{Object: fields}
	itemKind, isListKind := strings.CutSuffix(list.GetKind(), "List")
	given, hasItems := fields["items"]
	items, isList = given.([]any)
	// A chart that has nothing to list leaves "items:". With a name, it may be a custom kind that ends in List.
	isEmpty := hasItems && given == nil && (itemKind == "" || list.GetName() == "")
	if !isListKind || !isList && !isEmpty {
		return nil, false
	}
	for _, item := range items {
		// The API server leaves the kind out of a list's items, and kubectl puts it back.
		if item, _ := item.(map[string]any); item != nil && item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = itemKind, list.GetAPIVersion()
		}
	}
	return items, true
}

func (r *reader) addObject(source prop.Path, value any) {
	fields, isObject := value.(map[string]any)
	object := Object{&unstructured.Unstructured{Object: fields}, source}
	identity := object.Reference().Identity()
	switch {
	case !isObject:
		r.problems.Add(source, "is not a Kubernetes object. Give the text of a file, not its name")
	case object.GetKind() == "List":
		r.problems.Add(source, "a List needs items, as a list of objects")
	case object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "":
		r.problems.Add(source, "needs apiVersion, kind and metadata.name, each a string")
	case object.GroupVersionKind().Version == "":
		r.problems.Add(source, "apiVersion must be a version or a group and a version, such as v1 or apps/v1")
	case r.sources[identity] != "":
		r.problems.Add(source, "is the same object as %s", r.sources[identity])
	default:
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
	if _, isString := metadata["namespace"].(string); !isString && metadata["namespace"] != nil {
		r.problems.Add(o.Source, "metadata.namespace must be a string. Put it in quotes")
	}
	for _, field := range []string{"labels", "annotations"} {
		_, _, err := unstructured.NestedNullCoercingStringMap(metadata, field)
		if err != nil && metadata[field] != nil {
			r.problems.Add(o.Source,
				"the values of metadata.%s must be strings. Put numbers, true and false in quotes", field)
		}
	}
}

package apply

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// changedFields names what differs between two versions of an object, as in spec.containers[0].image.
func changedFields(before, after map[string]any) []string {
	return appendChanges(nil, "", before, after, nil)
}

// changedListedFields leaves out the fields that the manifest does not list, such as a time that a webhook stamps.
func changedListedFields(before, after, listed map[string]any) []string {
	return appendChanges(nil, "", before, after, listed)
}

// isBookkeeping is for what the API server and our own annotations change.
func isBookkeeping(path string) bool {
	switch path {
	case "status", "metadata.managedFields", "metadata.resourceVersion", "metadata.generation":
		return true
	}
	return strings.HasPrefix(path, `metadata.annotations["eksready.io/`)
}

// appendChanges looks only at the keys of listed, unless that is nil.
func appendChanges(changes []string, path string, before, after any, listed map[string]any) []string {
	was, wasMap := before.(map[string]any)
	is, isMap := after.(map[string]any)
	wasItems, _ := before.([]any)
	items, _ := after.([]any)
	switch {
	case isBookkeeping(path):
	case (wasMap || before == nil) && (isMap || after == nil) && len(was)+len(is) > 0:
		keys := sets.KeySet(was).Insert(slices.Collect(maps.Keys(is))...)
		for _, key := range sets.List(keys) {
			inner, isListed := listed[key]
			if innerFields, _ := inner.(map[string]any); isListed || listed == nil {
				changes = appendChanges(changes, childPath(path, key), was[key], is[key], innerFields)
			}
		}
	case len(items) > 0 && len(items) == len(wasItems):
		for i := range items {
			changes = appendChanges(changes, path+"["+strconv.Itoa(i)+"]", wasItems[i], items[i], nil)
		}
	case !equal(before, after):
		changes = append(changes, path)
	}
	return changes
}

func childPath(path, key string) string {
	if strings.ContainsAny(key, `./[]" `) {
		return path + "[" + strconv.Quote(key) + "]"
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

// equal takes 1 and 1.0 for the same: YAML gives the one, and a program's objects the other.
func equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

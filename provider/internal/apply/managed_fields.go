package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// manager is an entry of an object's managedFields.
// https://kubernetes.io/docs/reference/using-api/server-side-apply/#field-management
type manager struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

func (m manager) applies() bool { return m.Operation == metav1.ManagedFieldsOperationApply }

func (m manager) isKubectl() bool { return strings.HasPrefix(m.Manager, "kubectl") }

// managersOf gives the entry of our own applies, which has no fields if there is none, and everybody else's.
func managersOf(live metav1.Object) (own manager, others []manager) {
	own.fields = fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		if entry.FieldsV1 == nil || entry.Subresource == "status" {
			continue
		}
		m := manager{entry, fieldpath.NewSet()}
		_ = m.fields.FromJSON(entry.FieldsV1.GetRawReader()) // The API server wrote it.
		if entry.Manager != fieldManager {
			others = append(others, m)
		} else if m.applies() {
			own = m
		}
	}
	return own, others
}

// takenFields names, for each other manager, the fields that it holds before an apply and not after. The API server
// takes a field from its manager only if the value changes.
func takenFields(before, after metav1.Object) (taken []string) {
	_, had := managersOf(before)
	_, have := managersOf(after)
	kept := fieldpath.NewSet()
	for _, m := range have {
		kept = kept.Union(m.fields)
	}
	lost := map[string][]string{}
	for _, m := range had {
		for _, path := range leavesOf(m.fields.Difference(kept)) {
			if text := strings.TrimPrefix(path.String(), "."); !strings.Contains(text, "eksready.io/") {
				lost[m.Manager] = append(lost[m.Manager], text)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		taken = append(taken, fmt.Sprintf("%s from the field manager %q", report.JoinFew(lost[name]), name))
	}
	return taken
}

// valueAt follows a path of managedFields into an object.
func valueAt(node any, path fieldpath.Path) (_ any, found bool) {
	for _, step := range path {
		fields, _ := node.(map[string]any)
		items, _ := node.([]any)
		switch {
		case step.FieldName != nil:
			node, found = fields[*step.FieldName]
		case step.Key != nil:
			i := slices.IndexFunc(items, func(item any) bool { return hasKey(item, *step.Key) })
			if found = i >= 0; found {
				node = items[i]
			}
		default:
			found = false
		}
		if !found {
			return nil, false
		}
	}
	return node, true
}

// hasKey lets an item leave out a part of the key, such as a port's protocol, which the API server fills in.
func hasKey(item any, key value.FieldList) bool {
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(key, func(part value.Field) bool {
		given, isGiven := fields[part.Name]
		return isGiven && !value.Equals(value.NewValueInterface(given), part.Value)
	})
}

// lastField is the name that a path ends in, or nothing if it ends in an item of a list.
func lastField(path fieldpath.Path) string {
	if name := path[len(path)-1].FieldName; name != nil {
		return *name
	}
	return ""
}

func pathOf(fields ...string) (path fieldpath.Path) {
	for _, name := range fields {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	return path
}

// leavesOf gives the fields of a set that have none below them.
func leavesOf(fields *fieldpath.Set) (leaves []fieldpath.Path) {
	fields.Leaves().Iterate(func(path fieldpath.Path) { leaves = append(leaves, path.Copy()) })
	return leaves
}

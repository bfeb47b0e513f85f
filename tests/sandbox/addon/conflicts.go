package addon

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// conflictingFields gives the paths that a refused apply names, such as `.spec.containers[name="coredns"].image`.
func conflictingFields(err error) (paths []string) {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && refusal.ErrStatus.Details != nil {
		for _, cause := range refusal.ErrStatus.Details.Causes {
			paths = append(paths, cause.Field)
		}
	}
	return paths
}

// dropFields removes the fields at the paths from the value, which is at path itself.
func dropFields(value any, path string, paths []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if slices.Contains(paths, path+"."+key) {
				delete(value, key)
			}
			dropFields(child, path+"."+key, paths)
		}
	case []any:
		for _, item := range value {
			if fields, ok := item.(map[string]any); ok {
				dropFields(item, fmt.Sprintf("%s[name=%q]", path, fields["name"]), paths)
			}
		}
	}
}

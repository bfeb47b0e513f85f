package manifest

import (
	"iter"
	"slices"
)

func applyOrder(o Object) int { return applyStage(o.Reference()) }

// applyStage puts first what others need, and last what could refuse others before its own pods run. Custom resources
// keep their place among the workloads, since either may need the other.
func applyStage(r ObjectReference) int {
	switch r.BuiltInKind() {
	case Namespace:
		return -4
	case CRD:
		return -3
	case "ServiceAccount", "ConfigMap", Secret, "Role", "ClusterRole", "LimitRange", "ResourceQuota",
		"PriorityClass", "StorageClass", "RuntimeClass", "IngressClass":
		return -2
	case "RoleBinding", "ClusterRoleBinding":
		return -1
	case "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 1
	}
	return 0
}

// removalStage has a controller outlive what it finalizes, and pods go before their volumes and their permissions.
func removalStage(r ObjectReference) int {
	switch r.BuiltInKind() {
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return -4
	case "":
		return -3
	case CRD, "APIService":
		return -2
	case "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "CronJob", "Job", "Pod":
		return 1
	case PersistentVolumeClaim:
		return 2
	case PersistentVolume:
		return 3
	}
	if stage := applyStage(r); stage < 0 {
		return 3 - stage
	}
	return 0
}

// ApplyBatches splits what is in the order of applying into runs that can be written side by side.
func ApplyBatches[T interface{ Reference() ObjectReference }](items []T) iter.Seq[[]T] {
	return batches(items, T.Reference, applyStage)
}

// RemovalBatches orders objects for deletion, in runs that can go side by side.
func RemovalBatches(applied []ObjectReference) iter.Seq[[]ObjectReference] {
	ordered := slices.Clone(applied)
	slices.Reverse(ordered)
	slices.SortStableFunc(ordered, func(a, b ObjectReference) int { return removalStage(a) - removalStage(b) })
	return batches(ordered, func(r ObjectReference) ObjectReference { return r }, removalStage)
}

// batches keeps each kind of custom resource apart, since what it needs is not known.
func batches[T any](items []T, reference func(T) ObjectReference, stage func(ObjectReference) int) iter.Seq[[]T] {
	together := func(a, b ObjectReference) bool {
		return a.GroupVersionKind() == b.GroupVersionKind() || !a.IsCustom() && !b.IsCustom() && stage(a) == stage(b)
	}
	return func(yield func([]T) bool) {
		for start, end := 0, 1; start < len(items); end++ {
			if end < len(items) && together(reference(items[start]), reference(items[end])) {
				continue
			}
			if !yield(items[start:end]) {
				return
			}
			start = end
		}
	}
}

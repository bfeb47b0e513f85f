package manifest

// applyOrder puts first what others need, and last what could refuse others before its own pods run.
func applyOrder(o Object) int {
	switch o.GetKind() {
	case "Namespace":
		return -3
	case "CustomResourceDefinition":
		return -2
	case "ServiceAccount", "ConfigMap", "Secret", "PriorityClass":
		return -1
	case "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 1
	}
	return 0
}

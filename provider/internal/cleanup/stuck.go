package cleanup

import (
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ordinaryTermination is how long a namespace may take to go while nothing is seen to hold it.
const ordinaryTermination = 10 * time.Minute

// Termination is what the namespace controller says of a namespace that is being deleted.
type Termination struct {
	Status string
	// Remaining are the resources that still have objects.
	Remaining []schema.GroupResource
	// Finalizers are those of these objects, and then the namespace's own, less the control plane's.
	Finalizers, OwnFinalizers []string
	// Failed means that the controller cannot finish, and Overdue that it should have by now.
	Failed, Overdue bool
}

// The controller words its conditions so.
// https://github.com/kubernetes/kubernetes/blob/master/pkg/controller/namespace/deletion/status_condition_utils.go
var (
	remainingResource  = regexp.MustCompile(`(\S+) has \d+ resource instances`)
	remainingFinalizer = regexp.MustCompile(`(\S+) in \d+ resource instances`)
)

// TerminationOf makes no call.
func TerminationOf(live *corev1.Namespace, now time.Time) Termination {
	t := Termination{
		Status:  terminationStatus(live, nil),
		Failed:  controllerCannotFinish(live),
		Overdue: live.DeletionTimestamp != nil && now.Sub(live.DeletionTimestamp.Time) > ordinaryTermination,
	}
	for _, match := range remainingResource.FindAllStringSubmatch(t.Status, -1) {
		t.Remaining = append(t.Remaining, schema.ParseGroupResource(match[1]))
	}
	for _, match := range remainingFinalizer.FindAllStringSubmatch(t.Status, -1) {
		t.Finalizers = append(t.Finalizers, match[1])
	}
	t.Finalizers = slices.DeleteFunc(t.Finalizers, isControlPlaneFinalizer)
	t.OwnFinalizers = slices.Clone(live.Finalizers)
	for _, finalizer := range live.Spec.Finalizers {
		if finalizer != corev1.FinalizerKubernetes {
			t.OwnFinalizers = append(t.OwnFinalizers, string(finalizer))
		}
	}
	return t
}

// Controllers names the Deployment that removes each of Finalizers. A name is empty where that is not known.
func (t Termination) Controllers() (names []string) {
	for _, finalizer := range t.Finalizers {
		names = append(names, deploymentFor(finalizer))
	}
	return names
}

package cleanup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWhatHoldsANamespaceIsReadFromItsConditions(t *testing.T) {
	live := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())},
		Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{"kubernetes", "example.com/own"}},
	}
	for _, message := range []string{
		"Some resources are remaining: pods. has 2 resource instances, dbs.example.com has 1 resource instances",
		"Some content in the namespace has finalizers remaining: karpenter.sh/termination in 1 resource instances, " +
			"kubernetes.io/pvc-protection in 1 resource instances",
	} {
		live.Status.Conditions = append(live.Status.Conditions,
			corev1.NamespaceCondition{Status: "True", Message: message})
	}
	seen := TerminationOf(live, time.Now())
	assert.Equal(t, []schema.GroupResource{{Resource: "pods"}, {Group: "example.com", Resource: "dbs"}}, seen.Remaining)
	assert.Equal(t, []string{"karpenter.sh/termination"}, seen.Finalizers)
	assert.Equal(t, []string{"karpenter"}, seen.Controllers())
	assert.Equal(t, []string{"example.com/own"}, seen.OwnFinalizers)
	assert.False(t, seen.Overdue)
	assert.True(t, TerminationOf(live, time.Now().Add(time.Hour)).Overdue)
}

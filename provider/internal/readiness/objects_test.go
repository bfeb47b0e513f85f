package readiness

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

func TestObjects(t *testing.T) {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "kube-system", Name: name} }
	deployment := func(name string, ready int32) *appsv1.Deployment {
		selector := metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
		available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}
		return &appsv1.Deployment{
			ObjectMeta: named(name),
			Spec:       appsv1.DeploymentSpec{Selector: &selector},
			Status: appsv1.DeploymentStatus{
				Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: ready, AvailableReplicas: ready,
				Conditions: []appsv1.DeploymentCondition{available},
			},
		}
	}
	pending := pod("stuck-1", corev1.PodPending)
	pending.Labels = map[string]string{"app": "stuck"}
	failed := &batchv1.Job{ObjectMeta: named("failed"), Status: batchv1.JobStatus{
		Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}},
	}}
	for _, c := range []struct {
		apiVersion, kind, name, want string
		takes                        time.Duration
	}{
		{"apps/v1", "Deployment", "ready", "", 0},
		{"apps/v1", "Deployment", "stuck", "stuck: Available: 0/1 (pod kube-system/stuck-1 is", time.Minute},
		{"apps/v1", "Deployment", "gone", "it does not exist", 0},
		{"batch/v1", "Job", "gone", "", 0},
		{"batch/v1", "Job", "failed", "Job kube-system/failed: Job Failed", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := fakekube.NewServer(t, deployment("ready", 1), deployment("stuck", 0), pending, failed)
			checker, start := &Checker{Kube: server.Client(), Timeout: time.Minute}, time.Now()
			r := manifest.ObjectReference{
				APIVersion: c.apiVersion, Kind: c.kind, Namespace: "kube-system", Name: c.name,
			}
			stub.AssertSays(t, stub.TextOf(checker.AwaitObjects(t.Context(), []manifest.ObjectReference{r})), c.want)
			assert.Equal(t, c.takes, time.Since(start), r)
		})
	}
}

func TestObjectsThatCannotBeSeenAreNotCalledReadyInSilence(t *testing.T) {
	ctx, warnings := stub.WithWarnings(t)
	assert.NoError(t, (&Checker{}).AwaitObjects(ctx, []manifest.ObjectReference{{}}))
	assert.Contains(t, warnings.String(), "not checked")
}

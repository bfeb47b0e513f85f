package readiness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// HealthTimeout is how long a refresh gives Kubernetes to say what is wrong.
const HealthTimeout = 10 * time.Second

// Unhealthy reports whether AWS finds fault with an object. One that is being made, changed or deleted is not judged.
func Unhealthy(live awsapi.ObjectStatus) bool {
	return live.Status == awsapi.Degraded || strings.HasSuffix(live.Status, "FAILED") ||
		live.Status == awsapi.Active && len(live.Issues) > 0
}

// WarnIfUnhealthy gives AWS's reasons, and then what details adds. That may be nil.
func WarnIfUnhealthy(ctx context.Context, what string, live awsapi.ObjectStatus, details func() []string) {
	if !Unhealthy(live) {
		return
	}
	text := fmt.Sprintf("%s is unhealthy: it is %s", what, live)
	if details != nil {
		if said := details(); len(said) > 0 {
			text += ". Kubernetes says: " + strings.Join(said, "; ")
		}
	}
	report.Warn(ctx, "%s", text)
}

// joinGrace is how long a new node may be not Ready before that counts against its group.
const joinGrace = 10 * time.Minute

// NodeFailures says what is wrong with the nodes of a group, which AWS counts as healthy for as long as their instances
// run. The nodes of a warm pool are stopped, so a group that has one needs only its minimum.
func NodeFailures(size compute.Size, nodes []corev1.Node, instances []string, hasWarmPool bool) []string {
	if err := CheckReadyNodeCount(int(size.Min), nodes, instances); err != nil {
		return []string{err.Error()}
	}
	var failures []string
	for i := range nodes {
		node := &nodes[i]
		ready, why := kube.NodeReady(node)
		leaving := node.Spec.Unschedulable || !slices.Contains(instances, awsapi.LastSegment(node.Spec.ProviderID))
		if !ready && !leaving && !hasWarmPool && !IsJoining(node) {
			failures = append(failures, fmt.Sprintf("%s is not Ready (%s)", node.Name, why))
		}
	}
	return failures
}

// IsJoining reports whether a node is so new that it may be not Ready yet.
func IsJoining(node *corev1.Node) bool {
	return !IsSilent(node) && time.Since(node.CreationTimestamp.Time) < joinGrace
}

// IsSilent reports whether a node's kubelet has stopped reporting.
func IsSilent(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}

package readiness

import (
	"context"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

func pod(name string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
		Status:     corev1.PodStatus{Phase: phase},
	}
}

func endpointSlice(service string, ready *bool) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem,
			Name:      service,
			Labels:    map[string]string{discoveryv1.LabelServiceName: service},
		},
		Endpoints: []discoveryv1.Endpoint{{Conditions: discoveryv1.EndpointConditions{Ready: ready}}},
	}
}

func TestAddons(t *testing.T) {
	client := fakekube.NewServer(t, pod("coredns-1", "Pending")).Client()
	for _, c := range []struct {
		rule   string
		status ekstypes.AddonStatus
		client *kube.Client
		want   string
	}{
		{"ACTIVE is enough", "ACTIVE", client, ""},
		{"pods explain DEGRADED", "DEGRADED", client, "is DEGRADED (pod kube-system/coredns-1 is Pending)"},
		{"without Kubernetes the status stands alone", "DEGRADED", nil, "is DEGRADED. Mend"},
		{"pods do not explain CREATING", "CREATING", client, "is CREATING. Mend"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			checker := newChecker(t, func(any) any {
				return &eks.DescribeAddonOutput{Addon: &ekstypes.Addon{Status: c.status}}
			})
			checker.Kube = c.client
			_, err := inFakeTime(t, func(ctx context.Context) error {
				return checker.AwaitAddons(ctx, []string{"coredns"})
			})
			assertOutcome(t, c.want, err)
		})
	}
}

func TestAddonPodFailuresNamesAFewOfTheAddonsOwnPods(t *testing.T) {
	server := fakekube.NewServer(t, pod("aws-node-1", "Running"), pod("aws-node-2", "Pending"))
	for i := range 5 {
		server.Put(pod(fmt.Sprint("ebs-csi-node-", i), "Pending"))
	}
	failures := func(addon string) []string {
		return AddonPodFailures(t.Context(), server.Client(), metav1.NamespaceSystem, addon)
	}
	assert.Equal(t, []string{"pod kube-system/aws-node-2 is Pending"}, failures("vpc-cni"))
	assert.Len(t, failures("aws-ebs-csi-driver"), 3)
	assert.Empty(t, failures("coredns"))
}

func TestDNS(t *testing.T) {
	ready := endpointSlice("kube-dns", new(true))
	afterOutage := fakekube.NewServer(t, ready)
	calls := 0
	afterOutage.Intercept = func(fakekube.Call) error {
		calls++
		if calls < 3 {
			return apierrors.NewServiceUnavailable("no")
		}
		return nil
	}
	otherService := fakekube.NewServer(t, endpointSlice("metrics", new(true)), pod("coredns-1", "Pending"))
	for _, c := range []struct {
		rule   string
		client *kube.Client
		want   string
	}{
		{"without Kubernetes it is not checked", nil, ""},
		{"one ready endpoint is enough", fakekube.NewServer(t, ready).Client(), ""},
		{"an outage is waited out", afterOutage.Client(), ""},
		{"another service's endpoint does not count", otherService.Client(),
			"it has no ready endpoint, pod kube-system/coredns-1 is Pending"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			checker := newChecker(t, func(any) any { return &eks.DescribeAddonOutput{Addon: &ekstypes.Addon{}} })
			checker.Kube = c.client
			_, err := inFakeTime(t, checker.AwaitDNS)
			assertOutcome(t, c.want, err)
		})
	}
}

func TestDNSIsLookedForInTheAddonsNamespace(t *testing.T) {
	checker := newChecker(t, func(any) any {
		config := &ekstypes.AddonNamespaceConfigResponse{Namespace: new("dns")}
		return &eks.DescribeAddonOutput{Addon: &ekstypes.Addon{NamespaceConfig: config}}
	})
	slice := endpointSlice("kube-dns", new(true))
	checker.Kube = fakekube.NewServer(t, slice).Client()
	_, err := inFakeTime(t, checker.AwaitDNS)
	assertOutcome(t, "it has no ready endpoint", err)
	slice.Namespace = "dns"
	checker.Kube = fakekube.NewServer(t, slice).Client()
	_, err = inFakeTime(t, checker.AwaitDNS)
	assertOutcome(t, "", err)
}

func TestAddonsThatShareANamespaceKeepTheirWorkloadsApart(t *testing.T) {
	owns := func(addon, workload string) bool {
		object := metav1.ObjectMeta{Name: workload, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "eks"}}}
		return AddonPods{Namespace: "platform", Addon: addon}.Owns(object)
	}
	assert.True(t, owns("aws-ebs-csi-driver", "ebs-csi-controller"))
	assert.False(t, owns("aws-ebs-csi-driver", "efs-csi-controller"))
	assert.False(t, owns("aws-ebs-csi-driver", "fluent-bit"))
	assert.True(t, owns("amazon-cloudwatch-observability", "fluent-bit"))
	assert.False(t, owns("amazon-cloudwatch-observability", "ebs-csi-controller"))
}

func TestDNSServesWithOneReadyEndpoint(t *testing.T) {
	slice := func(ready *bool) discoveryv1.EndpointSlice { return *endpointSlice("kube-dns", ready) }
	assert.False(t, HasReadyEndpoint([]discoveryv1.EndpointSlice{{}, slice(new(false))}))
	assert.True(t, HasReadyEndpoint([]discoveryv1.EndpointSlice{slice(new(false)), slice(new(true))}))
	assert.True(t, HasReadyEndpoint([]discoveryv1.EndpointSlice{slice(nil)}),
		"Kubernetes defines an unset condition as ready")
}

package readiness

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// AwaitAddons waits until the add-ons are ACTIVE.
func (c *Checker) AwaitAddons(ctx context.Context, names []string) error {
	watch := &SchedulingWatch{}
	return c.waitForEach(ctx, "add-ons", names, func(ctx context.Context, name string) error {
		return c.checkAddon(ctx, name, watch)
	})
}

func (c *Checker) checkAddon(ctx context.Context, name string, watch *SchedulingWatch) error {
	addon, err := c.AWS.Addon(ctx, c.clusterName(), name)
	if err != nil {
		return err
	}
	status := awsapi.AddonStatus(addon)
	if status.Status == awsapi.Degraded && c.Kube != nil {
		if watch.Pods.Addon != name {
			*watch = SchedulingWatch{Pods: PodsOf(c.AWS, c.Kube, addon), Timeout: c.Timeout}
		}
		if err := watch.Check(ctx); err != nil {
			return err
		}
		status.Issues = append(status.Issues, AddonPodFailures(ctx, c.Kube, watch.Pods.Namespace, name)...)
	}
	return c.requireActive("add-on "+name, status)
}

const maxPodFailures = 3

// AddonPodFailures says why pods of an add-on do not run. AWS only says that there are too few.
// Not documented; reported in
// https://github.com/pulumi/pulumi-eks/issues/1819
func AddonPodFailures(ctx context.Context, client *kube.Client, namespace, addon string) []string {
	namePart := spec.AddonNamePart(addon)
	var reasons []string
	// The reasons only add detail, so a failure to list the pods is ignored.
	_ = client.EachPod(ctx, namespace, metav1.ListOptions{}, func(pod *corev1.Pod) {
		reason := kube.PodNotRunningReason(pod)
		if reason != "" && strings.Contains(pod.Name, namePart) && len(reasons) < maxPodFailures {
			reasons = append(reasons, reason)
		}
	})
	return reasons
}

// AwaitDNS waits until the DNS service of the add-on coredns has a ready endpoint.
func (c *Checker) AwaitDNS(ctx context.Context) error {
	if c.Kube == nil {
		return nil
	}
	var namespace string
	service := []string{"kube-dns"}
	err := c.waitForEach(ctx, "CoreDNS", service, func(ctx context.Context, _ string) (err error) {
		namespace, err = c.AWS.InstalledAddonNamespace(ctx, c.clusterName(), spec.CoreDNS)
		if err == nil && namespace == "" {
			return wait.NotYet("its add-on is not visible")
		}
		return err
	})
	if err != nil {
		return err
	}
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service[0]}
	return c.waitForEach(ctx, "CoreDNS", service,
		func(ctx context.Context, _ string) error { return c.checkDNSService(ctx, namespace, ofService) },
		c.Kube.Watch(discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), namespace, ofService))
}

func (c *Checker) checkDNSService(ctx context.Context, namespace string, ofService metav1.ListOptions) error {
	list, err := c.Kube.DiscoveryV1().EndpointSlices(namespace).List(ctx, ofService)
	if err != nil {
		return kube.ClassifyError(err)
	}
	if HasReadyEndpoint(list.Items) {
		return nil
	}
	reasons := append([]string{"it has no ready endpoint"}, AddonPodFailures(ctx, c.Kube, namespace, spec.CoreDNS)...)
	return wait.NotYet("%s", report.JoinFew(reasons))
}

// HasReadyEndpoint reports whether a Service with these slices has anywhere to send a call.
func HasReadyEndpoint(endpointSlices []discoveryv1.EndpointSlice) bool {
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			if spec.TrueIfUnset(endpoint.Conditions.Ready) {
				return true
			}
		}
	}
	return false
}

package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
)

// webhook is one that is behind a Service.
type webhook struct {
	name, configuration string
	service             types.NamespacedName
	port                int32
	failsClosed         bool
	// backend is nil if it could not be read.
	backend *backend
}

type backend struct {
	// service is nil if there is none.
	service *corev1.Service
	ready   bool
}

func (o *observer) readWebhooks(ctx context.Context, client *kube.Client) {
	add := func(configuration, name string, to admissionv1.WebhookClientConfig, policy *admissionv1.FailurePolicyType) {
		failsClosed := awsapi.OrZero(policy) != admissionv1.Ignore
		if to.Service == nil {
			if failsClosed {
				o.locked(func() {
					o.report.miss("webhook "+name, "it is at a URL, which only the API server calls",
						"")
				})
			}
			return
		}
		o.webhooks = append(o.webhooks, webhook{
			name: name, configuration: configuration, port: awsapi.OrZero(to.Service.Port),
			service:     types.NamespacedName{Namespace: to.Service.Namespace, Name: to.Service.Name},
			failsClosed: failsClosed,
		})
	}
	api := client.AdmissionregistrationV1()
	mutating, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if o.saw(ctx, "webhooks", kubernetesAccess, kube.ClassifyError(err)) {
		for _, configuration := range mutating.Items {
			for _, w := range configuration.Webhooks {
				add("mutatingwebhookconfiguration "+configuration.Name, w.Name, w.ClientConfig, w.FailurePolicy)
			}
		}
	}
	validating, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if o.saw(ctx, "webhooks", kubernetesAccess, kube.ClassifyError(err)) {
		for _, configuration := range validating.Items {
			for _, w := range configuration.Webhooks {
				add("validatingwebhookconfiguration "+configuration.Name, w.Name, w.ClientConfig, w.FailurePolicy)
			}
		}
	}
	var services []types.NamespacedName
	for _, w := range o.webhooks {
		services = withNew(services, w.service)
	}
	forEach(services, func(service types.NamespacedName) {
		found, err := readBackend(ctx, client, service)
		if o.saw(ctx, "the Services of webhooks", kubernetesAccess, err) {
			for i := range o.webhooks {
				if o.webhooks[i].service == service {
					o.webhooks[i].backend = &found
				}
			}
		}
	})
}

func readBackend(ctx context.Context, client *kube.Client, name types.NamespacedName) (backend, error) {
	service, err := client.CoreV1().Services(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return backend{}, kube.IgnoreGone(err)
	}
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name.Name}
	list, err := client.DiscoveryV1().EndpointSlices(name.Namespace).List(ctx, ofService)
	return backend{service, err == nil && readiness.HasReadyEndpoint(list.Items)}, kube.ClassifyError(err)
}

// whyDead is empty for a webhook that may work.
func (w webhook) whyDead() string {
	hasPort := func(port corev1.ServicePort) bool { return port.Port == w.port }
	switch {
	case w.backend == nil:
	case w.backend.service == nil:
		return "does not exist"
	case w.backend.service.Spec.Type == corev1.ServiceTypeExternalName:
	case !w.backend.ready:
		return "has no ready endpoint"
	case w.port != 0 && !slices.ContainsFunc(w.backend.service.Spec.Ports, hasPort):
		return fmt.Sprint("has no port ", w.port)
	}
	return ""
}

func (e *examination) judgeWebhooks() {
	for _, w := range e.webhooks {
		why, outcome := w.whyDead(), "is skipped, after a delay"
		if why == "" {
			continue
		}
		if w.failsClosed {
			outcome = "fails"
		}
		cause := fmt.Sprintf("its Service %s %s, so every call of the webhook %s", w.service, why, outcome)
		fix := fmt.Sprintf("Bring back what serves it. If that is gone for good, run `kubectl delete %s`",
			w.configuration)
		e.findIf(w.failsClosed, areaWorkloads.finding(checkWebhook, w.configuration, cause, fix, "webhook "+w.name))
	}
}

// blameWebhooks makes a symptom of the dead webhooks that a refusal names.
func (e *examination) blameWebhooks(symptom, refusal string) bool {
	return e.blame(symptom, func(f Finding) bool {
		return f.Check == checkWebhook && slices.ContainsFunc(f.Affects, func(affected string) bool {
			name, isWebhook := strings.CutPrefix(affected, "webhook ")
			return isWebhook && strings.Contains(refusal, `"`+name+`"`)
		})
	})
}

func (e *examination) judgeAPIServices() {
	for _, service := range e.apiServices {
		conditions, _, _ := unstructured.NestedSlice(service.Object, "status", "conditions")
		for _, entry := range conditions {
			if c, _ := entry.(map[string]any); c["type"] == "Available" && c["status"] == "False" {
				e.find(areaWorkloads.finding(checkAPIService, "APIService "+service.GetName(),
					fmt.Sprintf("it is not available (%v: %v), and until it is no namespace can finish terminating",
						c["reason"], c["message"]),
					"Bring back what serves it, and let the control plane's security group reach its port. "+
						"If it is gone for good, run `kubectl delete apiservice "+service.GetName()+"`"))
			}
		}
	}
}

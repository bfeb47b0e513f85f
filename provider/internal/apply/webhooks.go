package apply

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// webhookPatience is how long a look ahead waits for an object that a webhook sees. The API server waits up to 30 s.
const webhookPatience = 4 * time.Second

// webhook is one for admission, of either kind, or for conversion.
type webhook struct {
	name                string
	rules               []admissionv1.RuleWithOperations
	objects, namespaces *metav1.LabelSelector
}

// request is what decides whether a webhook is called. namespace is nil where no namespace's labels count.
// https://kubernetes.io/docs/reference/access-authn-authz/extensible-admission-controllers/
type request struct {
	resource          kube.Resource
	object, namespace labels.Set
}

func (w webhook) sees(r request) bool {
	covers := func(patterns []string, name string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return p == name || p == "*" || p == "*/*" })
	}
	selects := func(given *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(given)
		return given == nil || err != nil || selector.Matches(set)
	}
	hasRule := slices.ContainsFunc(w.rules, func(rule admissionv1.RuleWithOperations) bool {
		return covers(rule.APIGroups, r.resource.Group) && covers(rule.Resources, r.resource.Resource)
	})
	return hasRule && selects(w.objects, r.object) && (r.namespace == nil || selects(w.namespaces, r.namespace))
}

// silentWebhooks are those that may have kept a dry run waiting.
type silentWebhooks struct {
	mu    sync.Mutex
	found []webhook
}

func (s *silentWebhooks) add(more ...webhook) (all []webhook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found = append(s.found, more...)
	return slices.Clone(s.found)
}

// pastSilentWebhooks runs the dry runs for one object. A webhook that hangs costs one short wait, however many objects
// it sees.
func (a *Applier) pastSilentWebhooks(
	ctx context.Context, o manifest.Object, dryRuns func(context.Context) error,
) error {
	silent := a.seeing(ctx, o, a.silentWebhooks.add())
	if len(silent) == 0 {
		brief, cancel := context.WithTimeout(ctx, webhookPatience)
		defer cancel()
		if err := dryRuns(brief); err == nil || brief.Err() == nil {
			return err
		}
		if silent = a.seeing(ctx, o, append(a.webhooks(ctx), a.conversionWebhook(ctx, o)...)); len(silent) == 0 {
			return dryRuns(ctx)
		}
		a.silentWebhooks.add(silent...)
	}
	names := sets.New[string]()
	for _, w := range silent {
		names.Insert(w.name)
	}
	return fmt.Errorf("a webhook does not answer: %s", report.JoinFew(sets.List(names)))
}

// seeing keeps the webhooks that the API server calls for an object.
func (a *Applier) seeing(ctx context.Context, o manifest.Object, webhooks []webhook) []webhook {
	if len(webhooks) == 0 {
		return nil
	}
	resource, err := a.Kube.ResourceFor(ctx, o.GroupVersionKind())
	if err != nil {
		return nil
	}
	r := request{resource: resource, object: o.GetLabels()}
	if o.Reference().BuiltInKind() == manifest.Namespace {
		r.namespace = labels.Merge(r.object, labels.Set{corev1.LabelMetadataName: o.GetName()})
	} else if resource.Namespaced {
		live, err := a.Kube.CoreV1().Namespaces().Get(ctx, o.Reference().NamespaceOrDefault(), metav1.GetOptions{})
		if err == nil {
			r.namespace = live.Labels
		}
	}
	return slices.DeleteFunc(webhooks, func(w webhook) bool { return !w.sees(r) })
}

// webhooks only adds detail to a failure, so it leaves out what it cannot list.
func (a *Applier) webhooks(ctx context.Context) (all []webhook) {
	api := a.Kube.AdmissionregistrationV1()
	if list, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, configuration := range list.Items {
			for _, w := range configuration.Webhooks {
				all = append(all, webhook{w.Name, w.Rules, w.ObjectSelector, w.NamespaceSelector})
			}
		}
	}
	if list, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, configuration := range list.Items {
			for _, w := range configuration.Webhooks {
				all = append(all, webhook{w.Name, w.Rules, w.ObjectSelector, w.NamespaceSelector})
			}
		}
	}
	return all
}

// conversionWebhook is that of a custom resource's CRD, if it has one. It holds up reads too.
func (a *Applier) conversionWebhook(ctx context.Context, o manifest.Object) []webhook {
	resource, err := a.Kube.ResourceFor(ctx, o.GroupVersionKind())
	if err != nil || !o.Reference().IsCustom() {
		return nil
	}
	name := resource.GroupResource().String()
	definition := manifest.ObjectReference{APIVersion: "apiextensions.k8s.io/v1", Kind: manifest.CRD, Name: name}
	crd, _ := a.find(ctx, definition)
	if crd.Unstructured == nil {
		return nil
	}
	if _, has := valueAt(crd.Object, pathOf("spec", "conversion", "webhook")); !has {
		return nil
	}
	rule := admissionv1.Rule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}}
	return []webhook{{name: "the conversion webhook of " + name, rules: []admissionv1.RuleWithOperations{{Rule: rule}}}}
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// webhookPatience is how long a look ahead waits for an object that a webhook sees. The API server waits up to 30 s.
const webhookPatience = 4 * time.Second

// webhook is an admission webhook of either kind.
type webhook struct {
	name  string
	rules []admissionv1.RuleWithOperations
}

func (w webhook) sees(resource kube.Resource) bool {
	covers := func(patterns []string, name string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return p == name || p == "*" || p == "*/*" })
	}
	return slices.ContainsFunc(w.rules, func(rule admissionv1.RuleWithOperations) bool {
		return covers(rule.APIGroups, resource.Group) && covers(rule.Resources, resource.Resource)
	})
}

// silentWebhooks are those that may have kept a dry run waiting.
type silentWebhooks struct {
	mu    sync.Mutex
	found []webhook
}

// errorFor names those that see a resource, after adding any of the suspects that do.
func (s *silentWebhooks) errorFor(resource kube.Resource, suspects ...webhook) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	passesOver := func(w webhook) bool { return !w.sees(resource) }
	s.found = append(s.found, slices.DeleteFunc(suspects, passesOver)...)
	var names []string
	for _, w := range slices.DeleteFunc(slices.Clone(s.found), passesOver) {
		names = append(names, w.name)
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("a webhook does not answer: %s", report.JoinFew(slices.Compact(names)))
}

// pastSilentWebhooks runs the dry runs for one object. A webhook that hangs costs one short wait, however many objects
// it sees.
func (a *Applier) pastSilentWebhooks(
	ctx context.Context, r manifest.ObjectReference, dryRuns func(context.Context) error,
) error {
	resource, err := a.Kube.ResourceFor(ctx, r.GroupVersionKind())
	if err == nil {
		err = a.silentWebhooks.errorFor(resource)
	}
	if err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, webhookPatience)
	defer cancel()
	if err := dryRuns(brief); err == nil || !errors.Is(brief.Err(), context.DeadlineExceeded) {
		return err
	}
	if err := a.silentWebhooks.errorFor(resource, a.webhooks(ctx)...); err != nil {
		return err
	}
	return dryRuns(ctx)
}

// webhooks only adds detail to a failure, so it leaves out what it cannot list.
func (a *Applier) webhooks(ctx context.Context) (all []webhook) {
	api := a.Kube.AdmissionregistrationV1()
	if list, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, configuration := range list.Items {
			for _, w := range configuration.Webhooks {
				all = append(all, webhook{w.Name, w.Rules})
			}
		}
	}
	if list, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, configuration := range list.Items {
			for _, w := range configuration.Webhooks {
				all = append(all, webhook{w.Name, w.Rules})
			}
		}
	}
	return all
}

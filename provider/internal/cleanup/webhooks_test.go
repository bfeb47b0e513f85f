package cleanup

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

func TestOnlyAWebhookThatCannotBeCalledIsExemptedFromAndOnlyForAWhile(t *testing.T) {
	const dead, denied = `failed calling webhook "dead": no endpoints`, `admission webhook "dead" denied the request`
	theirs := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "kubernetes.io/metadata.name", Operator: "NotIn", Values: []string{"app"}},
	}}
	configuration := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "policy"},
		Webhooks: []admissionv1.ValidatingWebhook{
			{Name: "dead"},
			{Name: "alive", NamespaceSelector: theirs},
		},
	}
	for name, c := range map[string]struct {
		refusal          string
		reportOnly       bool
		failure, warning string
	}{
		"a dead webhook": {refusal: dead, warning: "webhook dead does not answer, so namespace app is exempt"},
		"a report":       {refusal: dead, reportOnly: true, failure: "nothing was cleared: webhook dead does not"},
		"a policy":       {refusal: denied, failure: denied},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fakekube.NewServer(t, appNamespace(), configuration)
				client := server.Client()
				expressionCounts := func() (counts []int) {
					var live admissionv1.ValidatingWebhookConfiguration
					server.Load("validatingwebhookconfigurations", "", "policy", &live)
					for _, webhook := range live.Webhooks {
						counts = append(counts, len(awsapi.OrZero(webhook.NamespaceSelector).MatchExpressions))
					}
					return counts
				}
				server.Intercept = func(call fakekube.Call) error {
					if call.Verb == "delete" && !slices.Equal(expressionCounts(), []int{1, 1}) {
						return apierrors.NewBadRequest(c.refusal)
					}
					return nil
				}
				ctx, warned := stub.WithWarnings(t)
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				n := Namespace{Kube: client, Name: "app", Grace: time.Second, ReportOnly: c.reportOnly}
				stub.AssertSays(t, stub.TextOf(n.Delete(ctx)), c.failure)
				stub.AssertSays(t, warned.String(), c.warning)
				assert.Equal(t, []int{0, 1}, expressionCounts(), "the webhooks are as they were")
			})
		})
	}
}

func TestAnExemptionThatCannotBeRemovedIsWarnedOf(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`User "x" cannot list it`))
	for warning, refusal := range map[string]error{
		"a webhook may still exempt namespace app": errors.New("etcd is away"),
		"": forbidden,
	} {
		synctest.Test(t, func(t *testing.T) {
			server := fakekube.NewServer(t)
			server.Intercept = func(fakekube.Call) error { return refusal }
			ctx, warned := stub.WithWarnings(t)
			exemptions{kube: server.Client(), namespace: "app"}.removeAll(ctx)
			stub.AssertSays(t, warned.String(), warning)
		})
	}
}

package doctor

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

const crash = "CrashLoopBackOff"

func (w *world) degradeCoreDNS() {
	w.addon.AddonName, w.addon.Status = new("coredns"), "DEGRADED"
	w.Put(deployment("kube-system", "coredns", 0), pod("kube-system", "coredns", "", ""))
}

func TestAddonsAndWorkloads(t *testing.T) {
	tryEach(t, []breakage{
		{name: "nowhere to run", apply: (*world).degradeCoreDNS,
			finding: "coredns: it is DEGRADED: .*no node fits.*tolerations"},
		{name: "no node at all", finding: `node-access\].*add-on coredns: it is DEGRADED`, apply: func(w *world) {
			w.degradeCoreDNS()
			w.entry = nil
			w.loseOwnNode()
			w.Remove("nodes", "", "node-i-web")
		}},
		{name: "a conflict", finding: "ConfigurationConflict.*OVERWRITE", apply: func(w *world) {
			w.addon.Status = "UPDATE_FAILED"
			w.addon.Health = &ekstypes.AddonHealth{Issues: []ekstypes.AddonIssue{{Code: "ConfigurationConflict"}}}
		}},
		{name: "never made", apply: func(w *world) { w.addon.Status, w.addon.CreatedAt = "CREATING", anHourAgo() },
			finding: "it has been CREATING for 1h0m"},
		{name: "no OIDC provider", finding: "IAM does not have it", apply: func(w *world) {
			w.addon.ServiceAccountRoleArn, w.answers["GetOpenIDConnectProvider"] = new(nodeRoleArn), awsapi.ErrGone
		}},
		{name: "a role that Pod Identity cannot assume", finding: "does not let pods.eks.amazonaws.com",
			apply: func(w *world) {
				w.addon.PodIdentityAssociations = []string{"a"}
				w.answerWith(&eks.DescribePodIdentityAssociationOutput{
					Association: &ekstypes.PodIdentityAssociation{RoleArn: new(nodeRoleArn)},
				})
			}},
		{name: "CoreDNS scaled away", finding: "Deployment kube-system/coredns: it has no replica",
			apply: func(w *world) {
				none := deployment("kube-system", "coredns", 0)
				none.Spec.Replicas = new(int32(0))
				w.Put(none)
			}},
		{name: "an application that is down", finding: "Deployment shop/web: .*" + crash + ".*image ami-1",
			apply: func(w *world) { w.Put(deployment("shop", "web", 0), pod("shop", "web", "i-web", crash)) }},
		{name: "an application that limps", remark: "Deployment shop/web", apply: func(w *world) {
			w.Put(deployment("shop", "web", 1), pod("shop", "web", "i-web", crash), pod("shop", "web", "i-own", ""))
		}},
	})
}

func (w *world) addWebhook(policy admissionv1.FailurePolicyType) {
	w.Put(&admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "inject"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "a.example.com", FailurePolicy: &policy, ClientConfig: admissionv1.WebhookClientConfig{
				Service: &admissionv1.ServiceReference{Namespace: "mesh", Name: "hook", Port: new(int32(443))},
			},
		}},
	})
}

func (w *world) serveWebhook(port int32, ready bool) {
	w.addWebhook(admissionv1.Fail)
	named := metav1.ObjectMeta{Namespace: "mesh", Name: "hook",
		Labels: map[string]string{discoveryv1.LabelServiceName: "hook"}}
	w.Put(&corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}}},
		&discoveryv1.EndpointSlice{
			ObjectMeta: named,
			Endpoints:  []discoveryv1.Endpoint{{Conditions: discoveryv1.EndpointConditions{Ready: &ready}}},
		})
}

func (w *world) terminate(message string, finalizers ...corev1.FinalizerName) {
	w.Put(&corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: "old", DeletionTimestamp: new(ago(0))},
		Spec:       corev1.NamespaceSpec{Finalizers: append(finalizers, corev1.FinalizerKubernetes)},
		Status: corev1.NamespaceStatus{
			Phase: "Terminating", Conditions: []corev1.NamespaceCondition{{Status: "True", Message: message}},
		},
	})
}

func TestWebhooksAndNamespaces(t *testing.T) {
	const refusal = `failed calling webhook "a.example.com"`
	const ofController = "finalizers remaining: service.k8s.aws/resources in 1 resource instances"
	tryEach(t, []breakage{
		{name: "a webhook that works", apply: func(w *world) { w.serveWebhook(443, true) }},
		{name: "no endpoint", apply: func(w *world) { w.serveWebhook(443, false) },
			finding: "mesh/hook has no ready endpoint"},
		{name: "another port", apply: func(w *world) { w.serveWebhook(80, true) }, finding: "has no port 443"},
		{name: "one that fails open", apply: func(w *world) { w.addWebhook(admissionv1.Ignore) }, remark: "is skipped"},
		{name: "what a dead one holds up", finding: `webhook\].*Deployment shop/web.*namespace old is stuck`,
			apply: func(w *world) {
				w.addWebhook(admissionv1.Fail)
				w.terminate(refusal)
				refused := deployment("shop", "web", 0)
				refused.Status.Conditions = []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: "True",
					Message: refusal}}
				w.Put(refused)
			}},
		{name: "a dead APIService", finding: `api-service\].*namespace old is stuck`, apply: func(w *world) {
			w.terminate("Discovery failed for some groups, 1 failing: metrics.k8s.io/v1beta1: stale")
			w.Put(&unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
				"metadata": map[string]any{"name": "v1beta1.metrics.k8s.io"},
				"status":   map[string]any{"conditions": []any{map[string]any{"type": "Available", "status": "False"}}},
			}})
		}},
		{name: "a namespace on its way", apply: func(w *world) { w.terminate("") }, remark: "namespace old"},
		{name: "its own finalizer", apply: func(w *world) { w.terminate("", "example.com/own") },
			finding: "example.com/own"},
		{name: "a controller that is gone", apply: func(w *world) { w.terminate(ofController) },
			finding: "service.k8s.aws"},
		{name: "a controller at work", remark: "service.k8s.aws", apply: func(w *world) {
			w.terminate(ofController)
			w.Put(deployment("kube-system", "aws-load-balancer-controller", 2))
		}},
		{name: "Secrets are not read", finding: "example.com/hold", apply: func(w *world) {
			w.terminate("remaining: secrets. has 1 resource instances; example.com/hold in 1 resource instances")
			w.refuse("secrets", errForbidden)
		}},
	})
}

func budget(name string, desired, healthy, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selecting("web")},
		Status: policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: 2, DesiredHealthy: desired, CurrentHealthy: healthy, DisruptionsAllowed: allowed,
		},
	}
}

func TestBudgets(t *testing.T) {
	running, unsynced := pod("shop", "web", "i-web", ""), budget("a", 0, 0, 0)
	unsynced.Status = policyv1.PodDisruptionBudgetStatus{Conditions: []metav1.Condition{
		{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason, Message: "no scale"},
	}}
	tryEach(t, []breakage{
		{name: "room for one", apply: func(w *world) { w.Put(running, budget("a", 1, 2, 1)) }},
		{name: "never any room", apply: func(w *world) { w.Put(budget("a", 2, 2, 0)) },
			finding: "needs 2 healthy, of 2 pods"},
		{name: "a rollout", apply: func(w *world) { w.Put(running, budget("a", 1, 1, 0)) }, remark: "has 1 of 2"},
		{name: "a pod that crashes", finding: "has 1 of 2",
			apply: func(w *world) { w.Put(running, pod("shop", "web", "i-own", crash), budget("a", 1, 1, 0)) }},
		{name: "only Pending pods", apply: func(w *world) { w.Put(pod("shop", "web", "", ""), budget("a", 2, 0, 0)) }},
		{name: "a failed sync", apply: func(w *world) { w.Put(running, unsynced) },
			finding: "shop/a: .*cannot count its pods: no scale.*minAvailable"},
		{name: "a failed sync, and no pod that runs", apply: func(w *world) { w.Put(unsynced) }, remark: "no scale"},
		{name: "two for one pod", apply: func(w *world) { w.Put(running, budget("a", 1, 2, 1), budget("b", 1, 2, 1)) },
			finding: "shop/a and shop/b: they overlap"},
	})
}

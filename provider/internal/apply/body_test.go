package apply

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func deployment(fields string) string {
	return object("apps/v1", "Deployment", "api", "spec: {"+fields+"}")
}

const autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: api}, " +
	"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}}"

func webhooks(bundle string, timeout int) string {
	return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "checks", fmt.Sprintf(
		"webhooks: [{name: a.example.com, timeoutSeconds: %d, clientConfig: {caBundle: %q}}]", timeout, bundle))
}

func TestWhatAControllerFillsInStays(t *testing.T) {
	role := func(label string) string {
		return object("rbac.authorization.k8s.io/v1", "ClusterRole", "all",
			"rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "+label+"}}]}")
	}
	secret := func(note string) string {
		return object("v1", "Secret", "tls", "stringData: {tls.crt: '', note: "+note+"}")
	}
	const injected = "webhooks: [{name: a.example.com, timeoutSeconds: 1, clientConfig: {caBundle: b3Vycw==}}]"
	for name, c := range map[string]struct{ before, patch, after, field, want string }{
		"a placeholder bundle": {webhooks("Cg==", 1), injected, webhooks("Cg==", 2), "webhooks", "b3Vycw=="},
		"a chart's own bundle": {webhooks("b2xk", 1), injected, webhooks("b2xk", 2), "webhooks", "b3Vycw=="},
		"a bundle made empty":  {webhooks("b2xk", 1), injected, webhooks("", 2), "webhooks", "b3Vycw=="},
		"aggregated rules":     {role("a"), "rules: [{verbs: [get]}]", role("b"), "rules", "get"},
		"an empty certificate": {secret("a"), "data: {tls.crt: b3Vycw==}", secret("b"), "data", "b3Vycw=="},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(c.before)
			s.patchAs("controller", c.before, c.patch)
			drifted, err := s.applier().Drifted(s.ctx, objects(t, c.before), nil)
			require.NoError(t, err)
			assert.Empty(t, drifted)
			a := s.applier()
			a.OnConflict = spec.ConflictRefuse
			require.NoError(t, s.update(a, c.before, c.after))
			assert.Len(t, s.writes, 1)
			assert.Contains(t, s.field(c.after, c.field), c.want)
		})
	}
	withServer(t, "but a bundle that is edited is written", func(t *testing.T, s *apiServer) {
		s.deploy(webhooks("b2xk", 1))
		s.patchAs("controller", webhooks("", 1), injected)
		require.NoError(t, s.update(s.applier(), webhooks("b2xk", 1), webhooks("bmV3", 1)))
		assert.Contains(t, s.field(webhooks("", 1), "webhooks"), "bmV3")
	})
	withServer(t, "and a CRD gets no placeholder", func(t *testing.T, s *apiServer) {
		crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a.example.com",
			"spec: {conversion: {webhook: {clientConfig: {url: u, caBundle: Cg==}}}}")
		s.deploy(crd)
		assert.JSONEq(t, `{"url": "u"}`, s.field(crd, "spec", "conversion", "webhook", "clientConfig"))
	})
}

func TestReplicas(t *testing.T) {
	before, paused := deployment("replicas: 2"), deployment("replicas: 2, paused: true")
	unscaled := deployment("paused: true")
	for name, c := range map[string]struct {
		autoscaled, scaled bool
		policy             spec.OnConflict
		after, want, says  string
	}{
		"stay with an autoscaler":         {true, true, "", paused, "6", ""},
		"are taken from a person":         {false, true, "", paused, "2", `spec.replicas from the field manager "k`},
		"are taken if they are edited":    {true, true, "", deployment("replicas: 3"), "3", "took spec.replicas"},
		"are refused on request":          {true, true, spec.ConflictRefuse, paused, "6", "would take spec.replicas"},
		"wait for a new autoscaler":       {false, false, "", unscaled + "\n---\n" + autoscaler, "2", ""},
		"wait for an idle autoscaler":     {true, false, "", unscaled, "2", ""},
		"go if nothing else would set it": {false, false, "", unscaled, "null", ""},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(before)
			if c.autoscaled {
				s.applyAs("other", autoscaler)
			}
			if c.scaled {
				s.patchAs("kubectl", before, "spec: {replicas: 6}")
			}
			a := s.applier()
			a.OnConflict = c.policy
			err := s.update(a, before, c.after)
			assert.Equal(t, c.policy == spec.ConflictRefuse, err != nil, err)
			assert.Equal(t, c.want, s.field(before, "spec", "replicas"))
			assert.Contains(t, fmt.Sprint(err, s.said()), c.says)
		})
	}
}

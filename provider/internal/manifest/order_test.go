package manifest

import (
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ofKinds has an object of each kind. One that ends in * is a custom resource.
func ofKinds(t *testing.T, kinds string) []Object {
	var content spec.ManifestContent
	for i, kind := range strings.Fields(kinds) {
		apiVersion := "v1"
		if strings.HasSuffix(kind, "*") {
			apiVersion = "example.com/v1"
		}
		content.Objects = append(content.Objects, map[string]any{
			"apiVersion": apiVersion, "kind": strings.TrimSuffix(kind, "*"),
			"metadata": map[string]any{"name": string(rune('a' + i))},
		})
	}
	objects, problems := Read(content)
	require.Empty(t, problems)
	return objects
}

func kindsOf[T any](batches iter.Seq[[]T], kind func(T) string) (all []string) {
	for batch := range batches {
		var kinds []string
		for _, item := range batch {
			kinds = append(kinds, kind(item))
		}
		all = append(all, strings.Join(kinds, " "))
	}
	return all
}

func TestBatches(t *testing.T) {
	objects := ofKinds(t, "APIService Policy* Policy* Secret* Deployment Service PersistentVolumeClaim RoleBinding "+
		"Role ConfigMap CustomResourceDefinition Namespace ValidatingWebhookConfiguration")
	assert.Equal(t, []string{
		"Namespace", "CustomResourceDefinition", "Role ConfigMap", "RoleBinding", "Policy Policy", "Secret",
		"Deployment Service PersistentVolumeClaim", "APIService ValidatingWebhookConfiguration",
	}, kindsOf(ApplyBatches(objects), Object.GetKind))
	assert.Equal(t, []string{
		"ValidatingWebhookConfiguration", "Secret", "Policy Policy", "APIService CustomResourceDefinition", "Service",
		"Deployment", "PersistentVolumeClaim", "RoleBinding", "ConfigMap Role", "Namespace",
	}, kindsOf(RemovalBatches(References(objects)), func(r ObjectReference) string { return r.Kind }))
}

package e2e

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// yamlObject reads a literal of a test, in which tabs count as spaces.
func yamlObject(format string, args ...any) object {
	fields := object{}
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " ")
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return fields
}

// kubeObject has a path such as "default/settings" or "settings", and more fields in YAML's flow style.
func kubeObject(apiVersion, kind, path, fields string, args ...any) object {
	metadata := object{"name": path}
	if namespace, name, namespaced := strings.Cut(path, "/"); namespaced {
		metadata = object{"namespace": namespace, "name": name}
	}
	head := object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
	return with(head, yamlObject("{"+fields+"}", args...))
}

// nameOf is how messages name an object, such as "ConfigMap default/settings".
func nameOf(o object) string {
	named := unstructured.Unstructured{Object: o}
	return named.GetKind() + " " + strings.TrimPrefix(named.GetNamespace()+"/"+named.GetName(), "/")
}

func withLabels(o, labels object) object {
	return with(o, object{"metadata": with(o["metadata"].(object), object{"labels": labels})})
}

// asObjects is the content of a manifest.
func asObjects(objects ...object) object { return object{"objects": objects} }

// asYAML is the content of a manifest, with one document for each object.
func asYAML(objects ...object) object {
	var documents []string
	for _, o := range objects {
		document, _ := yaml.Marshal(o) // Literals always encode.
		documents = append(documents, string(document))
	}
	return object{"yaml": strings.Join(documents, "---\n")}
}

func beforeCompute(content object) object { return with(content, object{"phase": "beforeCompute"}) }

func configMap(path, value string) object {
	return kubeObject("v1", "ConfigMap", path, "data: {value: %q}", value)
}

func serviceObject(path string, port int) object {
	return kubeObject("v1", "Service", path, "spec: {ports: [{port: %d}]}", port)
}

// deploymentObject has more fields of its spec in YAML.
func deploymentObject(path, image, spec string) object {
	app := path[strings.Index(path, "/")+1:]
	return kubeObject("apps/v1", "Deployment", path, `spec: {selector: {matchLabels: {app: %s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: %[1]s, image: %[2]q}]}}, %[3]s}`,
		app, image, spec)
}

func claimObject(path, accessMode string) object {
	return kubeObject("v1", "PersistentVolumeClaim", path,
		`spec: {storageClassName: absent, accessModes: [%s], resources: {requests: {storage: 1Gi}}}`, accessMode)
}

// widgetDefinition defines the Widgets of a group. Their size is positive, and their shape is immutable.
func widgetDefinition(group string) object {
	return kubeObject("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets."+group, `spec: {
		group: %s, scope: Namespaced, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
			status: {type: object, x-kubernetes-preserve-unknown-fields: true},
			spec: {type: object, properties: {
				size: {type: integer, minimum: 1},
				shape: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}
			}}}}}}]}`, group)
}

func widgetObject(group, path, spec string) object {
	return kubeObject(group+"/v1", "Widget", path, "spec: {%s}", spec)
}

// failingLate makes an update fail after its first writes: no dry run can judge a Widget before its CRD is there.
func failingLate(group string) []object {
	return []object{widgetDefinition(group), widgetObject(group, "default/too-small", "size: 0")}
}

// placeholderBundle is the line break that installs carry until a controller injects its certificate authority.
const placeholderBundle = "Cg=="

// webhookConfiguration is "Validating" or "Mutating", and has no rules, so it is never called.
func webhookConfiguration(kind, name string) object {
	return kubeObject("admissionregistration.k8s.io/v1", kind+"WebhookConfiguration", name, `webhooks: [{
		name: %s.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 3,
		clientConfig: {service: {namespace: default, name: absent}, caBundle: %s}}]`, name, placeholderBundle)
}

// eightNamespaces keep a manifest busy, so that another manifest is done before it reaches what it lists next.
func eightNamespaces(prefix string) (namespaces []object) {
	for i := range 8 {
		namespaces = append(namespaces, namespaceObject(fmt.Sprint(prefix, "-", i)))
	}
	return namespaces
}

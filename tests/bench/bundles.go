package main

import (
	"bytes"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// bundle is a kind of manifest. Every name in its objects has the prefix, so that no two runs share one.
type bundle struct {
	title   string
	objects func(prefix string) []object
}

// oneObject measures what a tool costs whatever it applies.
var oneObject = bundle{"1 object", func(prefix string) []object { return []object{configMap("default", prefix)} }}

// bundlesOf has small objects at each size, in tenths of 2,000, and CRDs.
func bundlesOf(sizes []int) []bundle {
	bundles := []bundle{oneObject}
	for _, size := range sizes {
		count := 200 * size
		objects := func(prefix string) []object { return smallObjects(prefix, count) }
		bundles = append(bundles, bundle{fmt.Sprint(count, " objects"), objects})
	}
	return append(bundles, bundle{"10 CRDs", largeCRDs})
}

func newObject(apiVersion, kind, namespace, name string, fields object) object {
	metadata := object{"name": name, "labels": object{"app.kubernetes.io/part-of": "bench"}}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	fields["apiVersion"], fields["kind"], fields["metadata"] = apiVersion, kind, metadata
	return fields
}

func configMap(namespace, name string) object {
	data := object{"LOG_LEVEL": "info", "app.conf": "listen = 8080\nworkers = 4\nname = " + name + "\n"}
	return newObject("v1", "ConfigMap", namespace, name, object{"data": data})
}

// smallObjects is five namespaces, and applications spread over them.
func smallObjects(prefix string, count int) (objects []object) {
	namespaces := keys(prefix+"-", 5)
	for _, name := range namespaces {
		objects = append(objects, newObject("v1", "Namespace", "", name, object{}))
	}
	for i := 0; len(objects) < count; i++ {
		objects = append(objects, application(namespaces[i%len(namespaces)], fmt.Sprint("app-", i))...)
	}
	return objects[:count]
}

// application has no pods, and a Service that takes no address from the cluster's range.
func application(namespace, name string) []object {
	const rbac = "rbac.authorization.k8s.io"
	labels := object{"app": name}
	container := object{
		"name":      "app",
		"image":     "app:1.0",
		"ports":     []object{{"containerPort": 8080}},
		"envFrom":   []object{{"configMapRef": object{"name": name}}, {"secretRef": object{"name": name}}},
		"resources": object{"requests": object{"cpu": "100m", "memory": "128Mi"}},
	}
	pod := object{
		"metadata": object{"labels": labels},
		"spec":     object{"serviceAccountName": name, "containers": []object{container}},
	}
	return []object{
		newObject("v1", "ServiceAccount", namespace, name, object{}),
		configMap(namespace, name),
		newObject("v1", "Secret", namespace, name, object{"stringData": object{"TOKEN": "token-of-" + name}}),
		newObject(rbac+"/v1", "Role", namespace, name, object{
			"rules": []object{{"apiGroups": []string{""}, "resources": []string{"pods"}, "verbs": []string{"get"}}},
		}),
		newObject(rbac+"/v1", "RoleBinding", namespace, name, object{
			"roleRef":  object{"apiGroup": rbac, "kind": "Role", "name": name},
			"subjects": []object{{"kind": "ServiceAccount", "name": name, "namespace": namespace}},
		}),
		newObject("v1", "Service", namespace, name, object{
			"spec": object{"clusterIP": "None", "selector": labels, "ports": []object{{"port": 8080}}},
		}),
		newObject("apps/v1", "Deployment", namespace, name, object{
			"spec": object{"replicas": 0, "selector": object{"matchLabels": labels}, "template": pod},
		}),
	}
}

// largeCRDs come to 3 MB of YAML. As in those of real operators, most of it is descriptions and indentation.
func largeCRDs(prefix string) (objects []object) {
	group := prefix + ".example.com"
	for _, kind := range keys("Widget", 10) {
		plural := strings.ToLower(kind) + "s"
		properties := object{"spec": objectSchema(kind+".spec", 5), "status": objectSchema(kind+".status", 3)}
		version := object{
			"name":         "v1",
			"served":       true,
			"storage":      true,
			"subresources": object{"status": object{}},
			"schema":       object{"openAPIV3Schema": object{"type": "object", "properties": properties}},
		}
		spec := object{
			"group":    group,
			"scope":    "Namespaced",
			"names":    object{"kind": kind, "plural": plural},
			"versions": []object{version},
		}
		const apiVersion = "apiextensions.k8s.io/v1"
		crd := newObject(apiVersion, "CustomResourceDefinition", "", plural+"."+group, object{"spec": spec})
		objects = append(objects, crd)
	}
	return objects
}

// objectSchema has plain fields, and an object and a list of objects at each of depth more levels.
func objectSchema(path string, depth int) object {
	described := func(field string, schema object) object {
		schema["description"] = "Sets " + path + "." + field + ". If it is left out, the operator chooses a value " +
			"from the settings of the cluster. A change restarts the pods, one at a time. It needs no feature gate."
		return schema
	}
	properties := object{
		"name":     described("name", object{"type": "string", "maxLength": 253}),
		"enabled":  described("enabled", object{"type": "boolean"}),
		"replicas": described("replicas", object{"type": "integer", "format": "int32", "minimum": 0}),
		"interval": described("interval", object{"type": "string", "pattern": "^[0-9]+(ms|s|m|h)$"}),
		"policy":   described("policy", object{"type": "string", "enum": []string{"Always", "Never"}}),
		"labels":   described("labels", object{"type": "object", "additionalProperties": object{"type": "string"}}),
	}
	if depth > 0 {
		properties["template"] = described("template", objectSchema(path+".template", depth-1))
		rule := objectSchema(path+".rules", depth-1)
		properties["rules"] = described("rules", object{"type": "array", "items": rule})
	}
	return object{"type": "object", "required": []string{"name"}, "properties": properties}
}

// editLabel is the label that the edit adds to one object.
const editLabel = "example.com/edited"

func editOne(objects []object) error {
	return unstructured.SetNestedField(objects[len(objects)/2], "true", "metadata", "labels", editLabel)
}

func toYAML(objects []object) ([]byte, error) {
	var documents [][]byte
	for _, o := range objects {
		document, err := yaml.Marshal(o)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// immutableEdit is a change that Kubernetes does not take in place.
type immutableEdit struct {
	before, after object
	// field is what a refusal names.
	field string
}

func newImmutableEdit(field, before, after string, build func(value string) object) immutableEdit {
	return immutableEdit{before: build(before), after: build(after), field: field}
}

func sidesOf(edits []immutableEdit) (before, after []object) {
	for _, edit := range edits {
		before, after = append(before, edit.before), append(after, edit.after)
	}
	return before, after
}

func recreating(content object) object { return with(content, object{"onImmutableChange": "recreate"}) }

func immutableConfigMap(path, value string) object {
	return with(configMap(path, value), object{"immutable": true})
}

func editsOfWhatHoldsNoData() []immutableEdit {
	return []immutableEdit{
		newImmutableEdit("parameters", "gp2", "gp3", func(volumeType string) object {
			return kubeObject("storage.k8s.io/v1", "StorageClass", "fast",
				"provisioner: ebs.csi.aws.com, parameters: {type: %s}", volumeType)
		}),
		newImmutableEdit("spec.template", "migrate:1", "migrate:2", func(image string) object {
			return kubeObject("batch/v1", "Job", "default/migrate", `spec: {suspend: true,
				template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: %q}]}}}`, image)
		}),
		newImmutableEdit("spec.selector", "blue", "green", func(app string) object {
			return kubeObject("apps/v1", "Deployment", "default/reselected", `spec: {replicas: 0,
				selector: {matchLabels: {app: %s}},
				template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: app}]}}}`, app)
		}),
		newImmutableEdit("roleRef", "view", "edit", func(role string) object {
			return kubeObject("rbac.authorization.k8s.io/v1", "RoleBinding", "default/developers", `
				roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s},
				subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]`, role)
		}),
		newImmutableEdit("data", "1", "2", func(value string) object {
			return immutableConfigMap("default/frozen", value)
		}),
	}
}

func (c *manifestCluster) testImmutableChanges(t *testing.T) {
	edits := editsOfWhatHoldsNoData()
	before, after := sidesOf(edits)
	// It comes first in the order of applying, and can change in place.
	mutable := func(value string) object { return configMap("default/before-frozen", value) }
	c.declareKeys(t, object{"fixed": asObjects(slices.Insert(before, 0, mutable("1"))...)}).Up(t)
	oldUIDs := c.metadataOf(t, "uid", after...)
	assertKept, assertMutableKept := c.watchUIDs(t, after...), c.watchUIDs(t, mutable("1"))
	assertUnwritten := c.watchVersions(t, mutable("1"))

	edited := asObjects(append([]object{mutable("2")}, after...)...)
	c.declareKeys(t, object{"fixed": edited})
	inPreview, inUp := diagnosePreview(t, c.stack).refusal(t), diagnoseUp(t, c.stack).refusal(t)
	for _, edit := range edits {
		assertLine(t, inPreview, nameOf(edit.after), edit.field)
		assertLine(t, inUp, nameOf(edit.after), edit.field)
	}
	assertUnwritten()
	assertKept()

	said := diagnosePreview(t, c.declareKeys(t, object{"fixed": recreating(edited)})).succeeded(t).Diagnostics
	assertKept()
	c.stack.Up(t)
	for _, o := range after {
		assertLine(t, said, nameOf(o))
		assert.NotEqual(t, oldUIDs[nameOf(o)], c.field(t, o, "/metadata/uid"), "%s is made again", nameOf(o))
	}
	assert.Equal(t, "gp3", c.field(t, after[0], "/parameters/type"))
	assert.Equal(t, "2", c.field(t, mutable("2"), "/data/value"))
	assertMutableKept()
	assertNoDrift(t, c.stack)
}

// editsOfWhatHoldsData has no Namespace, since the API server refuses no edit of one as immutable.
func editsOfWhatHoldsData(widgetGroup string) []immutableEdit {
	return []immutableEdit{
		newImmutableEdit("spec", "ReadWriteOnce", "ReadWriteMany", func(mode string) object {
			return claimObject("default/archive", mode)
		}),
		newImmutableEdit("spec", "vol-1", "vol-2", func(handle string) object {
			return kubeObject("v1", "PersistentVolume", "archive", `spec: {capacity: {storage: 1Gi},
				accessModes: [ReadWriteOnce], csi: {driver: disks.example.com, volumeHandle: %s}}`, handle)
		}),
		newImmutableEdit("spec.scope", "Namespaced", "Cluster", func(scope string) object {
			definition := widgetDefinition("rescoped.example.com")
			definition["spec"].(object)["scope"] = scope
			return definition
		}),
		newImmutableEdit("spec", "1Gi", "2Gi", func(size string) object {
			return kubeObject("apps/v1", "StatefulSet", "default/database", `spec: {replicas: 0, serviceName: database,
				selector: {matchLabels: {app: database}},
				template: {metadata: {labels: {app: database}}, spec: {containers: [{name: app, image: app}]}},
				volumeClaimTemplates: [{metadata: {name: data},
					spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}]}`, size)
		}),
		newImmutableEdit("spec.shape", "round", "square", func(shape string) object {
			return widgetObject(widgetGroup, "default/shaped", "shape: "+shape)
		}),
	}
}

func (c *manifestCluster) testNeverRecreated(t *testing.T) {
	const group = "shaped.example.com"
	borrowed := newImmutableEdit("data", "1", "2", func(value string) object {
		return immutableConfigMap("default/there-before", value)
	})
	c.applyAs(t, "kubectl", widgetDefinition(group), borrowed.before)
	edits := append(editsOfWhatHoldsData(group), borrowed)
	before, after := sidesOf(edits)
	declare := c.newManifestStack(t)
	declare(asObjects(before...)).Up(t)
	assertKept := c.watchUIDs(t, before...)

	stack := declare(recreating(asObjects(after...)))
	inPreview, inUp := diagnosePreview(t, stack).refusal(t), diagnoseUp(t, stack).refusal(t)
	for _, edit := range edits {
		assertLine(t, inPreview, nameOf(edit.after), edit.field)
		assertLine(t, inUp, nameOf(edit.after), edit.field)
	}
	assertKept()
}

func (c *manifestCluster) testInvalidEdit(t *testing.T) {
	class := func(volumeType, policy string) object {
		return kubeObject("storage.k8s.io/v1", "StorageClass", "mistyped",
			"provisioner: ebs.csi.aws.com, parameters: {type: %s}, reclaimPolicy: %s", volumeType, policy)
	}
	service := func(port int) object { return serviceObject("default/mistyped", port) }
	declare := c.newManifestStack(t)
	declare(asObjects(service(80), class("gp2", "Delete"))).Up(t)
	assertKept := c.watchUIDs(t, service(80), class("gp2", "Delete"))

	invalid := declare(recreating(asObjects(service(99999), class("gp2", "Delete"))))
	assertLine(t, diagnoseUp(t, invalid).refusal(t), nameOf(service(80)), "port")
	assertKept()

	// The edit is immutable too, but what would take the object's place cannot be made.
	both := class("gp3", "Shred")
	assertLine(t, diagnoseUp(t, declare(recreating(asObjects(service(80), both)))).refusal(t), nameOf(both))
	assertKept()
}

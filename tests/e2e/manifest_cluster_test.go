package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

// manifestCluster is a sharedCluster whose subtests each start from a state with no manifests. What one leaves in
// Kubernetes stays there, so each has object names of its own.
type manifestCluster struct {
	*sharedCluster
	dynamic dynamic.Interface
	// firstState is a file with the state that has no manifests.
	firstState string
	// stackUsed is whether the running subtest has given the Cluster's stack a program.
	stackUsed bool
}

func startManifestCluster(t *testing.T, inputs object) *manifestCluster {
	t.Helper()
	c := &manifestCluster{sharedCluster: startSharedCluster(t, startQuickAccount(t), inputs)}
	c.dynamic = must(dynamic.NewForConfig(c.config))(t)
	c.firstState = c.stack.WriteFile(t, "first-state.json", c.stack.State(t).JSON)
	return c
}

func (c *manifestCluster) run(t *testing.T, name string, test func(t *testing.T)) {
	c.sharedCluster.run(t, name, func(t *testing.T) {
		defer c.restoreState(t)
		test(t)
	})
}

func (c *manifestCluster) restoreState(t *testing.T) {
	if c.stackUsed {
		c.stackUsed = false
		c.stack.Start(t, "stack", "import", "--file", c.firstState).Succeeds(t)
	}
}

func (c *manifestCluster) declare(t *testing.T, changes object, beside ...program.Resource) *harness.Stack {
	t.Helper()
	c.stackUsed = true
	return c.sharedCluster.declare(t, changes, beside...)
}

// declareKeys gives the Cluster these manifests.
func (c *manifestCluster) declareKeys(t *testing.T, manifests object, beside ...program.Resource) *harness.Stack {
	t.Helper()
	return c.declare(t, object{"manifests": manifests}, beside...)
}

// standalone is a Manifest that depends on nothing.
func (c *manifestCluster) standalone(name string, content object) program.Resource {
	return program.Custom("Manifest", name, with(content, object{"clusterName": c.name}))
}

// newManifestStack makes a stack of one Manifest, and returns a function that sets its content.
func (c *manifestCluster) newManifestStack(t *testing.T) func(content object) *harness.Stack {
	t.Helper()
	stack := c.account.NewStack(t, program.New())
	return func(content object) *harness.Stack {
		stack.SetProgram(t, program.New(c.standalone("app", content)))
		return stack
	}
}

// api gives the client for an object, and the object's name.
func (c *manifestCluster) api(o object) (dynamic.ResourceInterface, string) {
	named := unstructured.Unstructured{Object: o}
	resource, _ := meta.UnsafeGuessKindToResource(named.GroupVersionKind())
	return c.dynamic.Resource(resource).Namespace(named.GetNamespace()), named.GetName()
}

// find gives what Kubernetes holds under an object's name, or nil.
func (c *manifestCluster) find(t *testing.T, o object) *unstructured.Unstructured {
	t.Helper()
	api, name := c.api(o)
	live, err := api.Get(t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(t, err)
	return live
}

// field reads a live value by a path such as "/spec/replicas". It is nil if the object has no such field.
func (c *manifestCluster) field(t *testing.T, o object, path string) any {
	t.Helper()
	live := c.find(t, o)
	require.NotNil(t, live, "%s is gone", nameOf(o))
	var value any = live.Object
	for key := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		items, _ := value.([]any)
		fields, _ := value.(object)
		value = fields[key]
		if i, err := strconv.Atoi(key); err == nil && i < len(items) {
			value = items[i]
		}
	}
	return value
}

// metadataOf gives a field of each object's metadata, by the object's name. One that is gone or going is left out.
func (c *manifestCluster) metadataOf(t *testing.T, field string, objects ...object) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, o := range objects {
		if live := c.find(t, o); live != nil && live.GetDeletionTimestamp() == nil {
			values[nameOf(o)] = fmt.Sprint(live.Object["metadata"].(object)[field])
		}
	}
	return values
}

// watchField returns a check that the objects are still there, with the values that their metadata's field has now.
func (c *manifestCluster) watchField(t *testing.T, field string, objects []object, verb string) func() {
	t.Helper()
	before := c.metadataOf(t, field, objects...)
	require.Len(t, before, len(objects), "objects are missing from the start")
	return func() {
		t.Helper()
		after := c.metadataOf(t, field, objects...)
		for name, value := range before {
			if after[name] != value {
				t.Errorf("%s was %s: its %s went from %s to %s", name, verb, field, value, cmp.Or(after[name], "none"))
			}
		}
	}
}

// watchUIDs returns a check that none of the objects has been deleted since.
func (c *manifestCluster) watchUIDs(t *testing.T, objects ...object) (assertKept func()) {
	t.Helper()
	return c.watchField(t, "uid", objects, "deleted")
}

// watchVersions returns a check that none of the objects has been written since.
func (c *manifestCluster) watchVersions(t *testing.T, objects ...object) (assertUnwritten func()) {
	t.Helper()
	return c.watchField(t, "resourceVersion", objects, "written")
}

func (c *manifestCluster) assertAbsent(t *testing.T, objects ...object) {
	t.Helper()
	assert.Empty(t, c.metadataOf(t, "uid", objects...), "objects that should not be there")
}

// applyAs applies objects server-side and by force, as another field manager.
func (c *manifestCluster) applyAs(t *testing.T, manager string, objects ...object) {
	t.Helper()
	options := metav1.ApplyOptions{FieldManager: manager, Force: true}
	for _, o := range objects {
		api, name := c.api(o)
		harness.Eventually(t, "the kind of "+nameOf(o)+" to be served", func() bool {
			_, err := api.Apply(t.Context(), name, &unstructured.Unstructured{Object: o}, options)
			require.True(t, err == nil || apierrors.IsNotFound(err), "%v", err)
			return err == nil
		})
	}
}

// setAs sets one field, by a path such as "/spec/replicas", as another field manager.
func (c *manifestCluster) setAs(t *testing.T, manager string, o object, path string, value any, subresource ...string) {
	t.Helper()
	api, name := c.api(o)
	patch := must(json.Marshal([]object{{"op": "add", "path": path, "value": value}}))(t)
	options := metav1.PatchOptions{FieldManager: manager}
	must(api.Patch(t.Context(), name, k8stypes.JSONPatchType, patch, options, subresource...))(t)
}

func (c *manifestCluster) scaleAs(t *testing.T, manager string, workload object, replicas int) {
	t.Helper()
	c.setAs(t, manager, workload, "/spec/replicas", replicas, "scale")
}

func (c *manifestCluster) deleteByHand(t *testing.T, objects ...object) {
	t.Helper()
	inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, o := range objects {
		api, name := c.api(o)
		err := api.Delete(t.Context(), name, inBackground)
		require.True(t, err == nil || apierrors.IsNotFound(err), "%v", err)
	}
}

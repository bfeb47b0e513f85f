package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

func (c *manifestCluster) testWait(t *testing.T) {
	const group, reason = "awaited.example.com", "the licence has expired"
	widget := widgetObject(group, "default/awaited", "size: 1")
	app := func(image string) object { return deploymentObject("default/awaited", image, "minReadySeconds: 2") }
	// No node takes its pods. Its key does not ask for a wait, so it holds up no `up`.
	stuck := deploymentObject("default/not-awaited", "app:1", "")
	stuck["spec"].(object)["template"].(object)["spec"].(object)["nodeSelector"] = object{"pool": "absent"}
	defer c.deleteByHand(t, stuck, app(""))
	declare := func(image, timeout string, options object) *harness.Stack {
		return c.declare(t, object{
			"readiness": object{"timeouts": object{"addons": timeout}},
			"manifests": object{
				"awaited": with(asObjects(widgetDefinition(group), widget, app(image)), options),
				"stuck":   asObjects(stuck),
			},
		})
	}
	setReady := func(status, message string) {
		condition := object{"type": "Ready", "status": status, "reason": "Checked", "message": message}
		c.setAs(t, "widget-controller", widget, "/status", object{"conditions": []object{condition}})
	}
	declare("app:1", "4s", object{}).Up(t)
	setReady("False", reason)

	waiting := object{"wait": true}
	declare("app:1", "4s", waiting)
	for range 2 { // The second `up` has no edit, and checks again.
		begun := time.Now()
		assertLine(t, diagnoseUp(t, c.stack).refusal(t), nameOf(widget), reason)
		assert.GreaterOrEqual(t, time.Since(begun), 4*time.Second, "the time until `up` failed")
	}
	if t.Failed() {
		return
	}

	up := declare("app:1", "1m", waiting).StartUp(t)
	harness.Eventually(t, "`up` to show the reason", func() bool { return strings.Contains(up.Output(), reason) })
	setReady("True", "")
	up.Succeeds(t)

	// The barrier has been met, and an edit makes it wait again.
	declare("app:2", "1m", waiting).Up(t)
	assert.Equal(t, c.field(t, app(""), "/metadata/generation"), c.field(t, app(""), "/status/observedGeneration"))
	for _, count := range []string{"replicas", "updatedReplicas", "availableReplicas"} {
		assert.EqualValues(t, 1, c.field(t, app(""), "/status/"+count), count)
	}
}

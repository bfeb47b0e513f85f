package drain

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func TestAnOutageDoesNotLiftPDBs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, api := fakekube.WithOutage(0, time.Hour, groupNode("going"), runningPod("web", "going"))
		d := nodeDrain{Group: &Group{kube: client, Removal: removalOf(groupNamed("going"), nil, nil)}}
		d.Settings.Timeout = time.Minute
		assert.True(t, wait.TimedOut(d.run(t.Context())))
		assert.NotEmpty(t, api.Actions())
		for _, action := range api.Actions() {
			assert.Equal(t, "list", action.GetVerb())
		}
	})
}

func TestAnOutageIsNotWaitedOutWherePDBsProtectNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := fakekube.WithOutage(0, time.Hour)
		d := nodeDrain{Group: &Group{kube: client, Removal: removalOf(groupNamed("going"), nil, nil)}}
		d.Settings.Timeout = time.Minute
		d.IgnorePDBs = true
		start := time.Now()
		assert.ErrorContains(t, d.run(t.Context()), "connection reset")
		assert.InDelta(t, kube.OptionalAPITimeout, time.Since(start), float64(time.Second))
	})
}

func TestWhichPodsOfANodeMustLeave(t *testing.T) {
	onHostNetwork := func(pod *corev1.Pod) { pod.Spec.HostNetwork = true }
	pod := func(edits ...func(*corev1.Pod)) *corev1.Pod { return runningPod("web", "going", edits...) }
	for name, c := range map[string]struct {
		pod                   *corev1.Pod
		deadNode, afterCordon bool
		mustLeave, holdsItsIP bool
	}{
		"a workload's":                  {pod: pod(ownedBy("ReplicaSet")), mustLeave: true},
		"one on another node":           {pod: runningPod("web", "staying")},
		"one that succeeded":            {pod: pod(inPhase(corev1.PodSucceeded))},
		"one that failed":               {pod: pod(inPhase(corev1.PodFailed))},
		"a DaemonSet's":                 {pod: pod(ownedBy("DaemonSet")), holdsItsIP: true},
		"a static one on the host's IP": {pod: pod(ownedBy("Node"), onHostNetwork)},
		"one that tolerates the cordon": {pod: pod(), afterCordon: true, holdsItsIP: true},
		"one that is stopping":          {pod: pod(endingIn(time.Hour)), mustLeave: true},
		"one past its grace period":     {pod: pod(endingIn(-time.Minute))},
		"one stopping on a dead node":   {pod: pod(endingIn(time.Hour)), deadNode: true},
	} {
		d := nodeDrain{
			Group:                  &Group{kube: fakekube.NewServer(t, c.pod).Client()},
			podsToEvict:            map[string]map[k8stypes.UID]bool{},
			instancesHoldingPodIPs: map[string]bool{},
		}
		if c.afterCordon {
			d.podsToEvict["going"] = map[k8stypes.UID]bool{"earlier": true}
		}
		node := groupNode("going")
		if c.deadNode {
			notReady(node)
		}
		var pods []*corev1.Pod
		err := d.eachPodToLeave(t.Context(), func(pod *corev1.Pod) { pods = append(pods, pod) }, node)
		require.NoError(t, err, name)
		assert.Equal(t, c.mustLeave, len(pods) == 1, name)
		assert.Equal(t, c.holdsItsIP, d.instancesHoldingPodIPs["i-going"], name)
	}
}

package nodes

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func TestARefreshOfAnAdoptedGroupShowsOnlyWhatTheProgramLists(t *testing.T) {
	live := pool("$Latest", "c5.large")
	live.MinSize, live.DesiredCapacity, live.MaxSize = new(int32(3)), new(int32(4)), new(int32(9))
	live.AvailabilityZoneImpairmentPolicy = zonalShiftPolicy(true)
	live.MixedInstancesPolicy.InstancesDistribution = &types.InstancesDistribution{
		OnDemandPercentageAboveBaseCapacity: new(int32(0)),
	}
	refreshed := func(recorded selfManagedArgs) selfManagedArgs {
		s := &selfManagedState{selfManagedArgs: recorded, AdoptedFrom: "pool"}
		s.Name = "pool"
		require.NoError(t, selfManagedGroup{}.Read(t.Context(), opBeside(t, live, "API"), s))
		return s.selfManagedArgs
	}
	silent := refreshed(selfManagedArgs{})
	for _, value := range []any{
		silent.ScalingConfig, silent.InstanceTypes, silent.SelfManagedSettings, silent.LaunchTemplateVersion,
	} {
		assert.Zero(t, value)
	}
	listing := refreshed(selfManagedArgs{
		ScalingConfig: spec.ScalingConfig{MaxSize: new(int32(5))}, InstanceTypes: []string{"m5.large"},
		LaunchTemplateVersion: "2",
	})
	assert.Equal(t, spec.ScalingConfig{MaxSize: new(int32(9))}, listing.ScalingConfig)
	assert.Equal(t, []string{"c5.large"}, listing.InstanceTypes)
	assert.Equal(t, "2", listing.LaunchTemplateVersion)
	assert.Empty(t, refreshed(selfManagedArgs{LaunchTemplateVersion: "1"}).LaunchTemplateVersion,
		"once $Latest has moved, giving its number must roll the nodes")
}

func TestAReplacementLosesWhatAllNodesHaveFromTheirBootstrap(t *testing.T) {
	node := func(own string) corev1.Node {
		n := corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{
			{Key: "gpu", Effect: "NoSchedule"}, {Key: "kept", Effect: "NoSchedule"}, {Key: own, Effect: "NoSchedule"},
			{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule"},
		}}}
		n.Labels = map[string]string{
			"team": "shop", "kept": "yes", own: "yes", "kubernetes.io/arch": "amd64", "topology.k8s.aws/zone-id": "1",
		}
		return n
	}
	want := selfManagedArgs{
		Labels: map[string]string{"kept": "yes"}, Taints: []spec.Taint{{Key: "kept", Effect: "NO_SCHEDULE"}},
	}
	labels, taints := want.lostFromNodes([]corev1.Node{node("a"), node("b")})
	assert.Equal(t, []string{"team=shop"}, labels)
	assert.Equal(t, []string{"gpu:NoSchedule"}, taints)
}

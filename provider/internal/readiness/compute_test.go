package readiness

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

func node(instance string, ready corev1.ConditionStatus) corev1.Node {
	var n corev1.Node
	n.Name = "node-" + instance
	n.Labels = map[string]string{"eks.amazonaws.com/nodegroup": "web"}
	n.Spec.ProviderID = "aws:///eu-west-1a/" + instance
	n.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue},
		{Type: corev1.NodeReady, Status: ready, Message: "no CNI"},
	}
	return n
}

func clientWithNodes(t *testing.T, nodes ...corev1.Node) *kube.Client {
	server := fakekube.NewServer(t)
	for _, n := range nodes {
		server.Put(&n)
	}
	return server.Client()
}

// computeWithStatus answers for a Fargate profile, or for a node group with a minimum of two and two instances.
func computeWithStatus(status string) fakeaws.Answer {
	return func(input any) any {
		switch input.(type) {
		case *eks.DescribeNodegroupInput:
			return &eks.DescribeNodegroupOutput{Nodegroup: &ekstypes.Nodegroup{
				Status:        ekstypes.NodegroupStatus(status),
				ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(2)), DesiredSize: new(int32(3))},
			}}
		case *eks.DescribeFargateProfileInput:
			profile := &ekstypes.FargateProfile{Status: ekstypes.FargateProfileStatus(status)}
			return &eks.DescribeFargateProfileOutput{FargateProfile: profile}
		case *ec2.DescribeInstancesInput:
			instances := []ec2types.Instance{{InstanceId: new("i-1")}, {InstanceId: new("i-2")}}
			return &ec2.DescribeInstancesOutput{Reservations: []ec2types.Reservation{{Instances: instances}}}
		}
		return nil
	}
}

// assertOutcome expects success if want is empty, and otherwise an error that contains it.
func assertOutcome(t *testing.T, want string, err error) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, want)
	}
}

func TestCompute(t *testing.T) {
	group, profile := compute.ManagedNodeGroup{}, compute.FargateProfile{}
	ofOtherGroup := node("i-9", "True")
	ofOtherGroup.Labels = nil
	enough := clientWithNodes(t, node("i-1", "True"), node("i-2", "True"))
	tooFew := clientWithNodes(t, node("i-1", "True"), ofOtherGroup)
	for _, c := range []struct {
		rule   string
		kind   compute.Kind
		status string
		client *kube.Client
		want   string
	}{
		{"the minimum of Ready nodes is enough", group, "ACTIVE", enough, ""},
		{"Ready nodes outweigh a status that may heal", group, "DEGRADED", enough, ""},
		{"they do not outweigh one that cannot", group, "CREATE_FAILED", enough, "which replaces it"},
		{"ACTIVE is not enough", group, "ACTIVE", tooFew,
			"waiting for nodes: node group web is ACTIVE: 1 of 2 nodes Ready; i-2 has not joined"},
		{"without Kubernetes ACTIVE is enough", group, "ACTIVE", nil, ""},
		{"without Kubernetes nothing else is", group, "DEGRADED", nil, "node group web is DEGRADED"},
		{"a profile needs no nodes", profile, "ACTIVE", tooFew, ""},
		{"a profile must be ACTIVE", profile, "CREATING", enough, "waiting for Fargate profiles"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			checker := newChecker(t, computeWithStatus(c.status))
			checker.Kube = c.client
			_, err := inFakeTime(t, func(ctx context.Context) error {
				return checker.AwaitCompute(ctx, c.kind, []string{"web"})
			})
			assertOutcome(t, c.want, err)
		})
	}
}

func TestAWaitForNodesSeldomAsksEKS(t *testing.T) {
	reads := 0
	checker := newChecker(t, func(input any) any {
		if _, ofEKS := input.(*eks.DescribeNodegroupInput); ofEKS {
			reads++
		}
		return computeWithStatus("ACTIVE")(input)
	})
	checker.Kube = clientWithNodes(t, node("i-1", "True")) // It cannot be watched, so the wait polls it.
	_, err := inFakeTime(t, func(ctx context.Context) error {
		return checker.AwaitCompute(ctx, compute.ManagedNodeGroup{}, []string{"web"})
	})
	assert.ErrorContains(t, err, "timed out after 1m0s")
	assert.Less(t, reads, 25)
}

func TestCheckReadyNodeCount(t *testing.T) {
	nodes := []corev1.Node{node("i-1", "True"), node("i-2", "Unknown")}
	instances := []string{"i-1", "i-2", "i-3"}
	assert.NoError(t, CheckReadyNodeCount(0, nil, nil))
	assert.NoError(t, CheckReadyNodeCount(1, nodes, instances), "a sick node beyond the minimum holds nothing up")
	assert.EqualError(t, CheckReadyNodeCount(3, nodes, instances),
		"1 of 3 nodes Ready; node-i-2 is not Ready (no CNI), i-3 has not joined")
	assert.EqualError(t, CheckReadyNodeCount(1, nil, nil), "0 of 1 nodes Ready")
	assert.ErrorContains(t, CheckReadyNodeCount(1, []corev1.Node{{}}, nil), "it has reported no status")
}

func TestNotReadyInstances(t *testing.T) {
	cluster := compute.Cluster{Name: "prod", AWS: fakeaws.Session(t, computeWithStatus("CREATING"))}
	group := compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: "web"}
	notReady := func(client *kube.Client) []string { return NotReadyInstances(t.Context(), cluster, client, group) }
	oneJoined := clientWithNodes(t, node("i-1", "True"))
	assert.Equal(t, []string{"1 of 2 nodes Ready; i-2 has not joined"}, notReady(oneJoined))
	assert.Empty(t, notReady(clientWithNodes(t, node("i-1", "True"), node("i-2", "True"))))

	unreachable, _ := fakekube.WithOutage(0, time.Hour)
	assert.Empty(t, notReady(unreachable), "nodes that cannot be listed may have joined")
}

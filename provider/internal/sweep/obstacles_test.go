package sweep

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func TestTheObstaclesOfALivingCluster(t *testing.T) {
	ours := map[string]string{loadBalancerControllerTag: "prod"}
	ofKarpenter := awsapi.EC2TagList(map[string]string{karpenterTag: "prod"})
	running, inGroup := &types.InstanceState{Name: types.InstanceStateNameRunning}, []string{"sg-1"}
	found := inventory{
		loadBalancers: []loadBalancer{
			{id: "a", tags: ours}, {id: "b", tags: ours}, {id: "foreign"},
			{id: "locked", tags: ours, deleteBlocker: "its deletion protection is on"},
		},
		instances: []types.Instance{
			{InstanceId: new("i-1"), State: running, Tags: ofKarpenter}, {InstanceId: new("i-bastion"), State: running},
		},
		enis: []eniSummary{
			{id: "eni-node", instanceID: "i-1", groupIDs: inGroup},
			{id: "eni-plane", description: "Amazon EKS prod", groupIDs: inGroup},
			{id: "eni-bastion", instanceID: "i-bastion", groupIDs: inGroup},
			{id: "eni-leaked", description: "aws-K8S-i-0", available: true, tags: map[string]string{cniTag: "prod"}},
		},
	}
	ids := map[string][]string{}
	for _, obstacle := range (&Sweep{Cluster: "prod", VpcID: "vpc-1"}).obstacles(found, "sg-1") {
		ids[obstacle.Object] = obstacle.IDs
		assert.Equal(t, obstacle.Object == "load balancer locked", obstacle.Protected)
	}
	assert.Equal(t, map[string][]string{
		"load balancers": {"a", "b"}, "load balancer locked": nil, "Karpenter's instances": {"i-1"},
		"detached network interfaces": {"eni-leaked"},
		"security group sg-1":         {"network interface eni-bastion (i-bastion)"},
	}, ids)
}

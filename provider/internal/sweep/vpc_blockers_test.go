package sweep

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
)

func TestBlockersAreNeitherTheClustersNorTheVPCsOwn(t *testing.T) {
	found := eniNeighbours()
	found.securityGroups = append(found.securityGroups[:4], securityGroup("sg-default", "default", nil))
	found.enis = []eniSummary{
		summarizeENI(detachedENI("eni-ours", "aws-K8S-i-0", ofCNI())),
		summarizeENI(detachedENI("eni-nat", "Interface for NAT Gateway nat-1", nil)),
		summarizeENI(types.NetworkInterface{InterfaceType: types.NetworkInterfaceTypeNatGateway}),
		{id: "eni-lb", description: "ELB theirs"},
		{id: "eni-bastion", instanceID: "i-stays"},
	}
	assert.Equal(t,
		[]string{"load balancer theirs", "security group sg-other (other)", "network interface eni-bastion (i-stays)"},
		offlineSweep().judge(found).Blockers)
}

package sweep

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eniNeighbours() inventory {
	return inventory{
		securityGroups: []types.SecurityGroup{
			securityGroup("sg-cluster", "eks-cluster-sg", ofEKS()),
			securityGroup("sg-earlier", "eks-cluster-sg-earlier", ofEKS()),
			securityGroup("sg-lb", "k8s-web", ofController()),
			securityGroup("sg-other", "other", nil),
			securityGroup("sg-nodes", "prod-node", tags{ownedByProd: "owned"}),
			securityGroup("sg-shared", "nodes", tags{ownedByProd: "shared"}),
			securityGroup("sg-of-two", "nodes", tags{ownedByProd: "owned", "kubernetes.io/cluster/test": "owned"}),
		},
		loadBalancers: []loadBalancer{
			{id: nlbARN("web"), name: "web", tags: ofController()}, {id: "theirs", name: "theirs"},
		},
		instances: []types.Instance{
			instance("i-stays", "running", nil),
			instance("i-ending", "shutting-down", nil),
			instance("i-goes", "running", ofKarpenter()),
		},
	}
}

func TestWhichENIsGo(t *testing.T) {
	for _, test := range []struct {
		name string
		// attachedTo is an instance, or "AWS" for a service's ENI.
		description, group, attachedTo, want string
	}{
		{"the CNI's, in the cluster's security group", "aws-K8S-i-0", "sg-cluster", "", deleted},
		{"not in that of an earlier cluster", "aws-K8S-i-0", "sg-earlier", "", ignored},
		{"not in another of the cluster's", "aws-K8S-i-0", "sg-lb", "", ignored},
		{"in a node group's own, once its instance has ended", "aws-K8S-i-0", "sg-nodes", "", deleted},
		{"and after an instance that is ending", "aws-K8S-i-ending", "sg-nodes", "i-ending", awaited},
		{"not there while it may yet be attached", "aws-K8S-i-stays", "sg-nodes", "", ignored},
		{"not a person's there", "database", "sg-nodes", "", ignored},
		{"not in a shared one", "aws-K8S-i-0", "sg-shared", "", ignored},
		{"not in one of two clusters", "aws-K8S-i-0", "sg-of-two", "", ignored},
		{"not while its instance stays", "aws-K8S-i-stays", "sg-cluster", "i-stays", "instance i-stays uses it"},
		{"never by detaching it", "aws-K8S-i-goes", "sg-cluster", "i-goes", awaited},
		{"not a person's, in the cluster's security group", "database", "sg-cluster", "", ignored},
		{"not a service's, in the cluster's security group", "RDSNetworkInterface", "sg-cluster", "AWS", ignored},
		{"with its load balancer", "ELB net/web/1", "sg-other", "AWS", awaited},
		{"after its load balancer, and by AWS's hand", "ELB net/gone/1", "sg-cluster", "", awaited},
		{"not that of a load balancer that stays", "ELB theirs", "sg-lb", "AWS", ignored},
		{"not that of an unknown load balancer", "ELB net/web/12", "sg-other", "AWS", ignored},
		{"with an instance that is terminated", "", "sg-other", "i-goes", awaited},
		{"with a node that is shutting down", "", "sg-cluster", "i-ending", awaited},
		{"not with somebody else's that is shutting down", "", "sg-other", "i-ending", ignored},
		{"not that of an instance that stays", "", "sg-cluster", "i-stays", ignored},
		{"the control plane's, once detached", "Amazon EKS prod", "sg-cluster", "", deleted},
		{"not by its description alone", "Amazon EKS prod", "sg-other", "", awaited},
		{"not that of a cluster with a longer name", "Amazon EKS prod-2", "sg-cluster", "", ignored},
	} {
		eni := eniSummary{
			id:          "eni-1",
			description: test.description,
			groupIDs:    []string{test.group},
			available:   test.attachedTo == "",
		}
		if test.attachedTo != "AWS" {
			eni.instanceID = test.attachedTo
		}
		found := eniNeighbours()
		found.enis = []eniSummary{eni}
		s := offlineSweep()
		s.PreexistingIDs = []string{"sg-earlier"}
		assert.Equal(t, test.want, outcome(s.judge(found), "eni-1"), test.name)
	}
}

func TestTheENIsOfADeletedLoadBalancerAreAwaitedInLaterPasses(t *testing.T) {
	later := inventory{enis: []eniSummary{{id: "eni-1", description: "ELB net/web/1"}}}
	s := offlineSweep()
	assert.Equal(t, ignored, outcome(s.judge(later), "eni-1"))
	s.judge(eniNeighbours())
	assert.Equal(t, awaited, outcome(s.judge(later), "eni-1"))
}

func TestOnlyLeakedENIsAreTakenOutOfASecurityGroup(t *testing.T) {
	elsewhere := detachedENI("eni-elsewhere", "aws-K8S-i-ended", nil)
	elsewhere.Groups = nil
	a := &account{
		instances: []types.Instance{instance("i-lives", "running", nil)},
		enis: []types.NetworkInterface{
			detachedENI("eni-untagged", "aws-K8S-i-ended", nil),
			detachedENI("eni-tagged", "aws-K8S-i-ended", ofCNI()),
			detachedENI("eni-about-to-attach", "aws-K8S-i-lives", nil),
			detachedENI("eni-kept", "aws-K8S-i-ended", tags{"keep": ""}),
			detachedENI("eni-unmanaged", "aws-K8S-i-ended", tags{"node.k8s.amazonaws.com/no_manage": "true"}),
			detachedENI("eni-trunk", "aws-k8s-trunk-eni", ofCNI()),
			attachedENI("eni-attached", "i-ended"),
			elsewhere,
		},
	}
	require.NoError(t, DeleteLeakedENIsInSecurityGroup(t.Context(), a.session(t), "vpc-1", "sg-cluster", deleteAll()))
	assert.Equal(t, []string{"DeleteNetworkInterface eni-untagged", "DeleteNetworkInterface eni-tagged"}, a.writes)
}

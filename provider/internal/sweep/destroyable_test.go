package sweep

import (
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func TestWhichFindingsForbidADestroy(t *testing.T) {
	noLoadBalancers := spec.TeardownSettings{LoadBalancers: spec.Refuse}
	noInstances := spec.TeardownSettings{Instances: spec.Refuse}
	for _, test := range []struct {
		name     string
		finding  Finding
		settings spec.TeardownSettings
		advice   string
	}{
		{"protection", Finding{Protected: true, KeepReason: "locked"}, deleteAll(), "TEARDOWN_KEEP_TAGS"},
		{"a refused load balancer", Finding{Type: loadBalancerType}, noLoadBalancers, "TEARDOWN_LOAD_BALANCERS=delete"},
		{"a refused instance", Finding{Type: instanceType}, noInstances, "TEARDOWN_INSTANCES=delete"},
		{"not a kept load balancer", Finding{Type: loadBalancerType, KeepReason: "kept"}, noLoadBalancers, ""},
		{"not a kept instance", Finding{Type: instanceType, KeepReason: "kept"}, noInstances, ""},
		{"not a load balancer where instances are refused", Finding{Type: loadBalancerType}, noInstances, ""},
		{"not an instance where load balancers are refused", Finding{Type: instanceType}, noLoadBalancers, ""},
	} {
		_, advice, _ := strings.Cut(destroyBlocker(test.finding, test.settings), "EKSREADY_")
		assert.Equal(t, test.advice, advice, test.name)
	}
}

func TestACheckGivesEveryReasonAndChangesNothing(t *testing.T) {
	a := leftovers()
	a.nodeGroups = []ekstypes.Nodegroup{
		nodeGroup("ours", "ACTIVE", inStateOf("ours")),
		nodeGroup("imported", "ACTIVE", nil),
		nodeGroup("going", "DELETING", nil),
		nodeGroup("theirs", "ACTIVE", inStateOf("theirs")),
	}
	session := a.session(t)
	cluster := prodCluster()
	check := func(inState ...string) error {
		return CheckDestroyable(t.Context(), session, cluster, ourStack(), inState, deleteAll())
	}
	cluster.DeletionProtection = new(true)
	err := check("imported")
	require.Error(t, err)
	reasons := strings.Split(err.Error(), "\n  - ")[1:]
	require.Len(t, reasons, 4)
	assert.Contains(t, reasons[0], "Set deletionProtection to false")
	assert.Contains(t, reasons[1], "node group theirs is not this stack's")
	assert.Contains(t, reasons[2], nlbARN("locked")+" cannot be deleted")
	assert.Contains(t, reasons[3], "instance i-locked cannot be deleted")

	cluster.DeletionProtection = nil
	a.protected = nil
	assert.NoError(t, check("imported", "theirs"))
	for _, operation := range []string{"ListNodegroups", "DescribeVolumes"} {
		a.failures = map[string]error{operation: fakeaws.Error("AccessDenied", "no")}
		assert.True(t, awsapi.Denied(check("imported", "theirs")), operation)
	}
	assert.Empty(t, a.writes)
}

func TestACheckReadsToTheEndOnlyOfListsThatCanForbidADestroy(t *testing.T) {
	a := leftovers()
	var mu sync.Mutex
	var pagesOfENIs int
	session := fakeaws.Session(t, func(input any) any {
		mu.Lock()
		defer mu.Unlock()
		switch in := input.(type) {
		case *ec2.DescribeNetworkInterfacesInput:
			if pagesOfENIs++; in.NextToken == nil {
				return &ec2.DescribeNetworkInterfacesOutput{NextToken: new("more")}
			}
		case *ec2.DescribeInstancesInput:
			if in.NextToken == nil {
				return &ec2.DescribeInstancesOutput{NextToken: new("more")}
			}
		case *elbv2.DescribeLoadBalancersInput:
			if in.Marker == nil {
				return &elbv2.DescribeLoadBalancersOutput{NextMarker: new("more")}
			}
		}
		return a.read(input)
	})
	err := CheckDestroyable(t.Context(), session, prodCluster(), ourStack(), nil, deleteAll())
	assert.ErrorContains(t, err, nlbARN("locked")+" cannot be deleted")
	assert.ErrorContains(t, err, "instance i-locked cannot be deleted")
	assert.Equal(t, 1, pagesOfENIs)
}

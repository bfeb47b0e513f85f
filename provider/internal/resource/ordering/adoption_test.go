package ordering

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func TestTheGuardTearsNothingDownAroundWhatIsLetGo(t *testing.T) {
	cluster := &types.Cluster{Name: new("prod"), Arn: new("arn"), Status: "ACTIVE"}
	op := lifecycle.NewOp(fakeaws.Session(t, func(input any) any {
		return map[string]any{
			"DescribeCluster": &eks.DescribeClusterOutput{Cluster: cluster},
			"DescribeNodegroup": &eks.DescribeNodegroupOutput{
				Nodegroup: &types.Nodegroup{NodegroupName: new("workers"), Status: "ACTIVE"},
			},
		}[fakeaws.Operation(input)]
	}), "urn:pulumi:prod::shop::eksready:index:TeardownGuard::guard")
	op.Run.Adopted.Set("prod", true)
	op.Run.Adopted.Set("prod:workers", true)
	var s guardState
	s.ClusterName = "prod"
	s.recordAdoptions(op, guardArgs{Compute: []string{"made", "workers"}})
	assert.Equal(t, []string{"workers"}, s.AdoptedCompute)

	require.NoError(t, guard{}.Delete(t.Context(), op, &s), "and it sets no tag")
	cluster.Tags = ownership.Tags{ownership.ClaimTag: "C"}
	assert.ErrorContains(t, guard{}.Delete(t.Context(), op, &s), "node group workers was adopted and no longer has")
}

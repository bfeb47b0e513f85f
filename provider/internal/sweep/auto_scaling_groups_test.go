package sweep

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func scalingGroup(name string, t tags) types.AutoScalingGroup {
	tag := func(key, value *string) types.TagDescription { return types.TagDescription{Key: key, Value: value} }
	return types.AutoScalingGroup{
		AutoScalingGroupName: &name, CreatedTime: new(time.Now()), Tags: awsapi.TagList(t, tag),
	}
}

func ofProd(t tags) tags { return with(t, ownership.ClusterTag, "prod") }

func TestWhichAutoScalingGroupsAreSwept(t *testing.T) {
	orphan := ofProd(pendingIn("ours"))
	protected, deleting := scalingGroup("g", orphan), scalingGroup("g", orphan)
	protected.DeletionProtection, deleting.Status = "prevent-all-deletion", new("Delete in progress")
	for name, c := range map[string]struct {
		group types.AutoScalingGroup
		want  string
	}{
		"one that a killed run made": {scalingGroup("g", orphan), deleted},
		"one that is going":          {deleting, awaited},
		"a protected one":            {protected, "its deletion protection is on"},
		"one that is in state":       {scalingGroup("g", ofProd(inStateOf("ours"))), ignored},
		"another stack's":            {scalingGroup("g", ofProd(pendingIn("theirs"))), ignored},
		"another tool's":             {scalingGroup("g", tags{ownedByProd: "owned"}), ignored},
		"another cluster's":          {scalingGroup("g", with(orphan, ownership.ClusterTag, "prod-2")), ignored},
	} {
		found := inventory{autoScalingGroups: []awsapi.AutoScalingGroup{{AutoScalingGroup: c.group}}}
		assert.Equal(t, c.want, outcome(offlineSweep().judge(found), "g"), name)
	}
}

func TestWhichAutoScalingGroupsStopADestroy(t *testing.T) {
	earlier := scalingGroup("earlier", ofProd(inStateOf("theirs")))
	protected := scalingGroup("locked", ofProd(inStateOf("ours")))
	earlier.CreatedTime = new(time.Now().Add(-2 * time.Hour))
	protected.DeletionProtection = "prevent-force-deletion"
	a := &account{clusterCreatedAt: time.Now().Add(-time.Hour), autoScalingGroups: []types.AutoScalingGroup{
		scalingGroup("own", ofProd(inStateOf("ours"))),
		scalingGroup("of-eksctl", tags{ownedByProd: "owned"}),
		scalingGroup("of-prod-2", with(inStateOf("theirs"), ownership.ClusterTag, "prod-2")),
		earlier,
	}}
	session := a.session(t)
	check := func() error {
		return CheckDestroyable(t.Context(), session, prodCluster(), ourStack(), nil, deleteAll())
	}
	require.NoError(t, check())

	a.autoScalingGroups = append(a.autoScalingGroups, scalingGroup("attached", ofProd(inStateOf("theirs"))), protected)
	assert.ErrorContains(t, check(), "self-managed node group attached is not this stack's")
	assert.ErrorContains(t, check(), "self-managed node group locked has deletion protection on")
	assert.ErrorContains(t, DeleteCluster(t.Context(), session, "prod", ourStack(), deleteAll()), "is still there")
	assert.Empty(t, a.writes)

	a.failures = map[string]error{"DescribeAutoScalingGroups": fakeaws.Error("AccessDenied", "no")}
	assert.NoError(t, check(), "a deployer with no permission for Auto Scaling")
	a.failures = map[string]error{"DescribeAutoScalingGroups": fakeaws.Error("InternalFailure", "no")}
	assert.Error(t, check(), "a failed list is no empty one")
}

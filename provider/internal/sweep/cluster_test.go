package sweep

import (
	"testing"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func nodeGroup(name string, status ekstypes.NodegroupStatus, t tags) ekstypes.Nodegroup {
	return ekstypes.Nodegroup{NodegroupName: &name, Status: status, Tags: t}
}

func TestWhichComputeGoesWithItsCluster(t *testing.T) {
	for _, test := range []struct {
		name, status string
		tags         tags
		goes         bool
	}{
		{"anybody's that is being deleted", "DELETING", nil, true},
		{"ours that an interrupted run left", "ACTIVE", pendingIn("ours"), true},
		{"ours whose deletion failed", "DELETE_FAILED", inStateOf("ours"), true},
		{"not ours that was retained", "ACTIVE", inStateOf("ours"), false},
		{"not what another stack's interrupted run left", "ACTIVE", pendingIn("theirs"), false},
		{"not another's whose deletion failed", "DELETE_FAILED", inStateOf("theirs"), false},
	} {
		live := awsapi.ObjectStatus{Status: test.status, Tags: test.tags}
		assert.Equal(t, test.goes, goesWithCluster(live, ourStack()), test.name)
	}
}

func TestAClusterIsDeletedOnlyAfterItsCompute(t *testing.T) {
	a := &account{
		nodeGroups: []ekstypes.Nodegroup{
			nodeGroup("left", "CREATING", pendingIn("ours")),
			nodeGroup("going", "DELETING", nil),
			nodeGroup("theirs", "ACTIVE", nil),
		},
		fargate: []ekstypes.FargateProfile{
			{FargateProfileName: new("new"), Status: "CREATING", Tags: pendingIn("ours")},
		},
	}
	session := a.session(t)
	step := func() error { return DeleteCluster(t.Context(), session, "prod", ourStack(), deleteAll()) }
	assert.ErrorContains(t, step(), "node group theirs is still there")
	assert.Empty(t, a.writes, "foreign compute stops all deleting")

	a.nodeGroups = a.nodeGroups[:2]
	assert.True(t, wait.Transient(step()))
	assert.Equal(t, []string{"DeleteNodegroup left"}, a.writes)

	*a = account{}
	assert.NoError(t, step())
	assert.Equal(t, []string{"DeleteCluster prod"}, a.writes)
}

func TestWhichClusterIsAnEmptyOrphan(t *testing.T) {
	withCompute := account{nodeGroups: []ekstypes.Nodegroup{nodeGroup("web", "ACTIVE", nil)}}
	for _, test := range []struct {
		name    string
		tags    tags
		account account
		orphan  bool
	}{
		{"one that never reached state", pendingIn("ours"), account{}, true},
		{"not one in state", inStateOf("ours"), account{}, false},
		{"not another stack's", pendingIn("theirs"), account{}, false},
		{"not one with a guard", with(pendingIn("ours"), ownership.GuardTag, "x"), account{}, false},
		{"not one with compute", pendingIn("ours"), withCompute, false},
		{"not one with an add-on", pendingIn("ours"), account{addons: []string{"coredns"}}, false},
	} {
		cluster := prodCluster()
		cluster.Tags = test.tags
		orphan, err := IsEmptyOrphanCluster(t.Context(), test.account.session(t), cluster, ourStack())
		require.NoError(t, err)
		assert.Equal(t, test.orphan, orphan, test.name)
	}
}

func TestTheENIsOfAGroupGoBeforeItsDeletionIsTriedAgain(t *testing.T) {
	a := &account{nodeGroups: []ekstypes.Nodegroup{nodeGroup("failed", "DELETE_FAILED", inStateOf("ours"))}}
	a.enis = append(a.enis, detachedENI("eni-1", "aws-K8S-i-1", nil))
	session := a.session(t)
	assert.True(t, wait.Transient(DeleteCluster(t.Context(), session, "prod", ourStack(), deleteAll())))
	assert.Equal(t, []string{"DeleteNetworkInterface eni-1", "DeleteNodegroup failed"}, a.writes)
}

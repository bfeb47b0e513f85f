package nodes

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

const adopterURN = "urn:pulumi:prod::shop::eksready:index:NodeGroup$eksready:index:ManagedNodeGroup::"

// accountWithWorkers has the managed group "workers", and an instance of its role with the given tags.
func accountWithWorkers(t *testing.T, instanceTags ...ec2types.Tag) (*awsapi.Session, *types.Nodegroup) {
	group := &types.Nodegroup{
		NodegroupName: new("workers"), NodegroupArn: new("arn"), Status: "ACTIVE",
		NodeRole: new("arn:aws:iam::111122223333:role/nodes"),
	}
	instance := ec2types.Instance{
		InstanceId: new("i-1"), Tags: instanceTags, State: &ec2types.InstanceState{Name: "running"},
		IamInstanceProfile: &ec2types.IamInstanceProfile{Arn: new("profile")},
	}
	return fakeaws.Session(t, func(input any) any {
		return map[string]any{
			"ListNodegroups":    &eks.ListNodegroupsOutput{Nodegroups: []string{"workers"}},
			"DescribeNodegroup": &eks.DescribeNodegroupOutput{Nodegroup: group},
			"ListInstanceProfilesForRole": &iam.ListInstanceProfilesForRoleOutput{
				InstanceProfiles: []iamtypes.InstanceProfile{{Arn: new("profile")}},
			},
			"DescribeInstances": &ec2.DescribeInstancesOutput{
				Reservations: []ec2types.Reservation{{Instances: []ec2types.Instance{instance}}},
			},
		}[fakeaws.Operation(input)]
	}), group
}

func takesWorkersOver(t *testing.T, op *lifecycle.Op) (bool, error) {
	return adoptionArgs{Adopt: &spec.AdoptByName{Name: "workers"}}.takesOver(t.Context(), op,
		compute.Cluster{AWS: op.AWS, Name: "prod"}, compute.ManagedNodeGroup{},
		func() (prop.Problems, error) { return nil, nil })
}

func TestTwoComponentsCannotAdoptOneGroup(t *testing.T) {
	session, _ := accountWithWorkers(t)
	first, second := lifecycle.NewOp(session, adopterURN+"a-group"), lifecycle.NewOp(session, adopterURN+"b-group")
	second.Run = first.Run
	_, err := takesWorkersOver(t, first)
	require.NoError(t, err)
	_, err = takesWorkersOver(t, second)
	assert.ErrorContains(t, err, "a-group adopts workers too")
}

func TestReplaceOnRequestAdoptsUnlessThereIsAPredecessor(t *testing.T) {
	session, group := accountWithWorkers(t)
	replacing := lifecycle.Circumstances{Args: []string{"pulumi", "up", "--replace", "**group*"}}
	op := replacing.NewOp(session, adopterURN+"a-group")
	for _, held := range []bool{false, true} {
		if held {
			holder := ownership.Holder{Claim: "C", StackID: "id", Resource: owned.ResourceOf(op)}
			group.Tags = ownership.Tags{ownership.ClaimTag: holder.String()}
		}
		adopts, err := takesWorkersOver(t, op)
		require.NoError(t, err)
		assert.Equal(t, !held, adopts)
	}
}

func TestALostRecordIsRefused(t *testing.T) {
	op := lifecycle.Circumstances{Component: "a"}.NewOp(nil, adopterURN+"a-group")
	held := compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: "workers"}
	err := adoptionArgs{KeepLiveValues: true}.adjustDiff(t.Context(), op, held, adoptionArgs{}, &lifecycle.Diff{})
	assert.ErrorContains(t, err, `adopt: { name: "workers" }`)
}

func TestAnAdoptedGroupOutlastsOtherNodesOfItsMapping(t *testing.T) {
	cluster := &types.Cluster{
		Name: new("prod"), ResourcesVpcConfig: &types.VpcConfigResponse{},
		AccessConfig: &types.AccessConfigResponse{AuthenticationMode: "CONFIG_MAP"},
	}
	for _, c := range []struct {
		instanceTag, refusal string
		adopted              bool
	}{
		{"karpenter.sh/nodepool", "shut out the nodes of i-1", true},
		{"eks:nodegroup-name", "", true},
		{"karpenter.sh/nodepool", "", false},
	} {
		session, _ := accountWithWorkers(t, ec2types.Tag{Key: &c.instanceTag, Value: new("workers")})
		var s nodeGroupState
		s.ClusterName, s.Name, s.KeepLiveValues = "prod", "workers", c.adopted
		err := s.deleter().awaitMappingUnused(t.Context(), lifecycle.NewOp(session, adopterURN+"a-group"), cluster)
		stub.AssertSays(t, stub.TextOf(err), c.refusal)
	}
}

func TestAnUnknownSettingIsListedOnAdoption(t *testing.T) {
	op := lifecycle.Circumstances{Unknown: []prop.Path{prop.ZonalShift, prop.WarmPool}}.NewOp(nil, adopterURN+"a")
	var live awsapi.AutoScalingGroup
	assert.Equal(t, []string{"zonalShift (not known yet)", "warmPool (not known yet)"},
		settingEdits(op, live, selfManagedArgs{}.adoptionTarget(live)))
}

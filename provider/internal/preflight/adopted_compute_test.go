package preflight

import (
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

const theirRole = "arn:aws:iam::111122223333:role/teams/nodes"

// adoptionAccount has the cluster "old" at 1.34, with the group "workers" and the profile "batch" of another tool.
type adoptionAccount struct {
	*fakeAccount
	group   *ekstypes.Nodegroup
	profile *ekstypes.FargateProfile
	// old and records are what the last run that passed has left in state.
	old     *spec.Cluster
	records spec.AdoptionRecords
}

func newAdoptionAccount(t *testing.T) *adoptionAccount {
	a := &adoptionAccount{fakeAccount: newFakeAccount(t)}
	a.addCluster(fakekube.NewServer(t)).ResourcesVpcConfig.ClusterSecurityGroupId = new("sg-eks")
	a.group = &ekstypes.Nodegroup{
		NodegroupName: new("workers"), Status: "ACTIVE", NodeRole: new(theirRole), Version: new("1.34"),
		AmiType: "AL2023_x86_64_STANDARD", CapacityType: "SPOT", InstanceTypes: []string{"t3.medium"},
		Subnets: []string{"a"}, DiskSize: new(int32(80)),
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(3)), MaxSize: new(int32(9))},
	}
	a.profile = &ekstypes.FargateProfile{
		FargateProfileName: new("batch"), Status: "ACTIVE", PodExecutionRoleArn: new(theirRole + "-pods"),
		Subnets: []string{"a"}, Selectors: []ekstypes.FargateProfileSelector{{Namespace: new("batch")}},
	}
	maps.Copy(a.answers, map[string]any{
		"ListNodegroups":          &eks.ListNodegroupsOutput{Nodegroups: []string{"workers"}},
		"DescribeNodegroup":       &eks.DescribeNodegroupOutput{Nodegroup: a.group},
		"ListFargateProfiles":     &eks.ListFargateProfilesOutput{FargateProfileNames: []string{"batch"}},
		"DescribeFargateProfile":  &eks.DescribeFargateProfileOutput{FargateProfile: a.profile},
		"DescribeLaunchTemplates": &ec2.DescribeLaunchTemplatesOutput{},
		"DescribeInstances":       &ec2.DescribeInstancesOutput{},
		"DescribeSecurityGroups":  &ec2.DescribeSecurityGroupsOutput{},
		"GetRole": &iam.GetRoleOutput{
			Role: &iamtypes.Role{RoleName: new("nodes"), Arn: new(theirRole)},
		},
		"ListRolePolicies": &iam.ListRolePoliciesOutput{},
		"ListAttachedRolePolicies": &iam.ListAttachedRolePoliciesOutput{AttachedPolicies: []iamtypes.AttachedPolicy{
			{PolicyArn: new("arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy")},
			{PolicyArn: new("arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess")},
		}},
	})
	return a
}

func heldBy(resource string) ownership.Tags {
	holder := ownership.Holder{Claim: "C", StackID: "id", Resource: ownership.ResourceOf("", resource)}
	return ownership.Tags{ownership.StackTag: "shop/prod", ownership.ClaimTag: holder.String()}
}

func (a *adoptionAccount) request(inputs object) Request {
	s := given(object{"adopt": object{"clusterArn": liveArn}, "nodeGroups": object{}})
	maps.Copy(s.inputs, inputs)
	request := s.request(a.t)
	request.Stack.AllIDs = []string{"id"}
	request.AWS, request.Component, request.Old, request.Want.SubnetIDs = a.session, "prod", a.old, nil
	var err error
	request.Adopted, err = ReadAdoptedCompute(a.t.Context(), request, a.records)
	require.NoError(a.t, err)
	return request
}

// deploy runs preflight as the next update of one stack would. One that passes leaves the group under the key g.
func (a *adoptionAccount) deploy(inputs object) (said string) {
	request := a.request(inputs)
	got := a.run(request)
	if got.err == nil {
		request.Want.Name = "old"
		a.old, a.records, a.group.Tags = &request.Want, request.Adopted.Records, heldBy("prod-group-g")
	}
	return strings.Join(got.warnings, "\n") + "\nrefused: " + stub.TextOf(got.err)
}

func adoptingGroup(more object) object {
	settings := object{"adopt": object{"name": "workers"}}
	maps.Copy(settings, more)
	return object{"nodeGroups": object{"g": settings}}
}

func TestAdoptionRefusals(t *testing.T) {
	for want, c := range map[string]struct {
		inputs object
		live   func(*ekstypes.Nodegroup)
	}{
		"has no node group typo, only workers": {inputs: adoptingGroup(object{"adopt": object{"name": "typo"}})},
		"node group workers is being deleted": {
			adoptingGroup(nil), func(g *ekstypes.Nodegroup) { g.Status = "DELETING" },
		},
		"which EKS cannot mend": {
			adoptingGroup(nil), func(g *ekstypes.Nodegroup) { g.Status = "CREATE_FAILED" },
		},
		"held by prod-group-h of this stack": {
			adoptingGroup(nil), func(g *ekstypes.Nodegroup) { g.Tags = heldBy("prod-group-h") },
		},
		"stack other/prod holds node group workers": {
			adoptingGroup(nil),
			func(g *ekstypes.Nodegroup) { g.Tags = ownership.Tags{ownership.StackTag: "other/prod"} },
		},
		"nodeGroups.g adopts node group workers too": {inputs: object{"nodeGroups": object{
			"g": object{"adopt": object{"name": "workers"}}, "h": object{"adopt": object{"name": "workers"}},
		}}},
		"has SPOT, and the program says ON_DEMAND": {inputs: adoptingGroup(object{"capacityType": "ON_DEMAND"})},
		"has a, and the program says a, b":         {inputs: adoptingGroup(object{"subnetIds": list{"b", "a"}})},
		"and the program says Bottlerocket":        {inputs: adoptingGroup(object{"operatingSystem": "Bottlerocket"})},
		"runs 1.34, and the program says 1.33":     {inputs: adoptingGroup(object{"version": "1.33"})},
		"g.maxPods: node group workers has no":     {inputs: adoptingGroup(object{"maxPods": 20})},
		"g.role: node group workers has the role": {
			inputs: adoptingGroup(object{"role": object{"policyArns": list{"p"}}}),
		},
		"has {namespace batch}, and the program says {namespace batch a=b}": {inputs: object{"fargateProfiles": object{
			"p": object{
				"adopt":     object{"name": "batch"},
				"selectors": list{object{"namespace": "batch", "labels": object{"a": "b"}}},
			},
		}}},
	} {
		a := newAdoptionAccount(t)
		if c.live != nil {
			c.live(a.group)
		}
		_, refused, _ := strings.Cut(a.deploy(c.inputs), "refused: ")
		assert.Contains(t, refused, want)
	}
}

func TestAnAdoptedGroupKeepsItsRoleUntilTheProgramRemovesIt(t *testing.T) {
	a := newAdoptionAccount(t)
	for i, step := range []struct {
		group                    object
		keepsRole, keepsTemplate bool
		says                     string
	}{
		{adoptingGroup(nil), true, true, ""},
		{group(object{}).inputs, true, true, ""},
		{group(object{"imdsHopLimit": 1}).inputs, true, false, "their disk goes from 80 to 20 GiB (rootVolume.size)"},
		{group(object{}).inputs, true, true, ""}, // The replacement has failed, and is reverted.
		{group(object{"nodeRoleArn": theirRole}).inputs, false, true, "removing this again replaces"},
		{group(object{}).inputs, false, true, "It lacks arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess: list"},
	} {
		said := a.deploy(step.group)
		require.True(t, strings.HasSuffix(said, "refused: "), "step %d: %s", i, said)
		record := a.records.AdoptedNodeGroups["g"]
		assert.Equal(t, []bool{step.keepsRole, step.keepsTemplate}, []bool{record.KeepsRole, record.KeepsTemplate}, i)
		assert.Contains(t, said, step.says)
		assert.Equal(t, step.says != "", strings.Contains(said, "[adopted-settings]"), said)
	}
	a.group.Tags = nil // As the other tool does, if it runs once more.
	a.deploy(group(object{}).inputs)
	assert.True(t, a.records.AdoptedNodeGroups["g"].KeepsTemplate)
	assert.Contains(t, a.deploy(adoptingGroup(object{"adopt": object{"name": "other"}})), "this key holds node group")
}

func TestGivingUpATemplateSaysWhatIsLost(t *testing.T) {
	a := newAdoptionAccount(t)
	a.group.LaunchTemplate = &ekstypes.LaunchTemplateSpecification{Id: new("lt-1"), Version: new("3")}
	data := &ec2types.ResponseLaunchTemplateData{
		SecurityGroupIds: []string{"sg-old"}, UserData: new("eA=="), KeyName: new("ops"),
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptions{HttpPutResponseHopLimit: new(int32(1))},
		TagSpecifications: []ec2types.LaunchTemplateTagSpecification{{
			Tags: []ec2types.Tag{{Key: new("cost"), Value: new("1")}, {Key: new("team"), Value: new("red")}},
		}},
		BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMapping{{DeviceName: new("/dev/xvdc")}},
	}
	a.answers["DescribeLaunchTemplateVersions"] = &ec2.DescribeLaunchTemplateVersionsOutput{
		LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{{LaunchTemplateData: data}},
	}
	a.answers["DescribeSecurityGroups"] = &ec2.DescribeSecurityGroupsOutput{SecurityGroups: []ec2types.SecurityGroup{{
		GroupId: new("sg-eks"), IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: new("sg-old")}},
		}},
	}}}
	assert.NotContains(t, a.deploy(adoptingGroup(object{"launchTemplate": object{"id": "lt-1"}})), "sg-old")
	said := a.deploy(adoptingGroup(object{"instanceTags": object{"team": "red"}}))
	for _, loss := range []string{
		"hop limit goes from 1 to 2", "the tags cost (instanceTags)", "user data", "the key pair ops", "/dev/xvdc",
		"not in sg-old", "--group-id sg-old --source-group sg-eks",
	} {
		assert.Contains(t, said, loss)
	}
	assert.NotContains(t, said, "--group-id sg-eks", "that way is open")
}

func TestAGroupThatIsBehindStaysThere(t *testing.T) {
	a := newAdoptionAccount(t)
	a.group.Version = new("1.33")
	assert.Contains(t, a.deploy(adoptingGroup(nil)), "runs 1.33, and stays there. Set this to 1.34")
	assert.Equal(t, "1.34", a.records.AdoptedNodeGroups["g"].BehindVersion)
}

func TestNodeSubnets(t *testing.T) {
	for _, c := range []struct{ ofNodes, want []string }{
		{[]string{"d", "c"}, []string{"c", "d"}},
		{[]string{"a", "c"}, nil}, // The control plane has a and b.
	} {
		a := newAdoptionAccount(t)
		a.group.Subnets = c.ofNodes
		got, err := NodeSubnets(t.Context(), a.request(group(object{}).inputs))
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}

package preflight

import (
	"encoding/base64"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

const poolRole = "arn:aws:iam::111122223333:role/team/pool"

// poolAccount has the Auto Scaling group pool. It is half Spot, and follows $Latest, which is version 3.
type poolAccount struct {
	*fakeAccount
	group    *types.AutoScalingGroup
	template *ec2types.ResponseLaunchTemplateData
}

func newPoolAccount(t *testing.T) poolAccount {
	groups := []types.AutoScalingGroup{{
		AutoScalingGroupName: new("pool"), VPCZoneIdentifier: new("a,b"), CreatedTime: new(time.Unix(200, 0)),
		MinSize: new(int32(1)), DesiredCapacity: new(int32(3)), MaxSize: new(int32(5)),
		MixedInstancesPolicy: &types.MixedInstancesPolicy{
			LaunchTemplate: &types.LaunchTemplate{LaunchTemplateSpecification: &types.LaunchTemplateSpecification{
				LaunchTemplateId: new("lt-1"), Version: new("$Latest"),
			}},
			InstancesDistribution: &types.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: new(int32(50))},
		},
	}}
	a := poolAccount{newFakeAccount(t), &groups[0], &ec2types.ResponseLaunchTemplateData{
		ImageId: new("ami-1"), InstanceType: "m5.large",
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecification{Name: new("pool")},
	}}
	a.answers["DescribeAutoScalingGroups"] = &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: groups}
	a.answers["DescribeLaunchTemplateVersions"] = &ec2.DescribeLaunchTemplateVersionsOutput{
		LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{
			{VersionNumber: new(int64(3)), LaunchTemplateData: a.template},
		},
	}
	a.answers["GetInstanceProfile"] = &iam.GetInstanceProfileOutput{
		InstanceProfile: &iamtypes.InstanceProfile{Roles: []iamtypes.Role{{Arn: new(poolRole)}}},
	}
	return a
}

func (a poolAccount) tag(key, value string) {
	a.group.Tags = append(a.group.Tags, types.TagDescription{Key: &key, Value: &value})
}

func (a poolAccount) read() LiveSelfManagedGroup {
	live, err := ReadSelfManagedGroup(a.t.Context(), a.session, nil, "pool")
	require.NoError(a.t, err)
	return live
}

func TestTheInputsOfALiveGroupAdoptItAsItIs(t *testing.T) {
	a := newPoolAccount(t)
	live := a.read()
	want := spec.NodeGroup{
		Type: spec.SelfManaged, Adopt: &spec.AdoptByName{Name: "pool"}, NodeRoleArn: poolRole,
		LaunchTemplate: &spec.LaunchTemplateReference{ID: "lt-1"},
	}
	want.InstanceTypes, want.SubnetIDs, want.CapacityType = []string{"m5.large"}, []string{"a", "b"}, spec.Spot
	want.ScalingConfig = spec.ScalingConfig{MinSize: new(int32(1)), MaxSize: new(int32(5))}
	want.MixedInstances = &spec.MixedInstances{OnDemandPercentage: 50, SpotAllocationStrategy: "lowest-price"}
	assert.Equal(t, want, live.Inputs)
	assert.Empty(t, live.Differences(live.Inputs, allKnown))
	assert.Empty(t, live.Unexpressed())

	a.group.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.Version = new("3")
	a.group.SuspendedProcesses = []types.SuspendedProcess{
		{ProcessName: new("AZRebalance")}, {ProcessName: new("Launch")},
	}
	a.group.CapacityRebalance = new(true)
	assert.Equal(t, "3", a.read().Inputs.LaunchTemplate.Version)
	assert.Equal(t, []string{"the suspension of Launch", "Capacity Rebalancing"}, a.read().Unexpressed())
}

func TestGroupsThatCannotBeAdopted(t *testing.T) {
	for says, spoil := range map[string]func(poolAccount){
		"there is no Auto Scaling group": func(a poolAccount) { delete(a.answers, "DescribeAutoScalingGroups") },
		"is being deleted":               func(a poolAccount) { a.group.Status = new("Delete in progress") },
		"for node group web":             func(a poolAccount) { a.tag("eks:nodegroup-name", "web") },
		"has a launch configuration":     func(a poolAccount) { a.group.MixedInstancesPolicy = nil },
		"DesiredCapacityType vcpu":       func(a poolAccount) { a.group.DesiredCapacityType = new("vcpu") },
		"gives its instances no role":    func(a poolAccount) { a.template.IamInstanceProfile = nil },
		"no longer exists": func(a poolAccount) {
			a.answers["DescribeLaunchTemplateVersions"] = errNotFound
		},
		"has InstanceRequirements": func(a poolAccount) {
			a.template.InstanceRequirements = &ec2types.InstanceRequirements{}
		},
	} {
		a := newPoolAccount(t)
		spoil(a)
		_, err := ReadSelfManagedGroup(t.Context(), a.session, nil, "pool")
		_, refused := errors.AsType[NotAdoptableError](err)
		assert.True(t, refused, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestAGroupMustBeKnownToBeOfTheCluster(t *testing.T) {
	const endpoint = "https://prod.example"
	for name, c := range map[string]struct {
		tagged    []string
		hasNode   bool
		userData  string
		clusterAt int64
		says      string
	}{
		"its tag":                    {tagged: []string{"prod"}},
		"a node":                     {hasNode: true},
		"its endpoint":               {userData: "apiServerEndpoint: " + endpoint},
		"nothing":                    {says: "add the tag"},
		"a longer name":              {tagged: []string{"prod-2"}, userData: endpoint, says: "cluster prod-2"},
		"two tags":                   {tagged: []string{"prod", "dev"}, says: "tagged for cluster dev"},
		"two tags, and a node":       {tagged: []string{"prod", "dev"}, hasNode: true},
		"an earlier cluster's group": {tagged: []string{"prod"}, clusterAt: 300, says: "older than cluster prod"},
	} {
		a := newPoolAccount(t)
		for _, cluster := range c.tagged {
			a.tag("kubernetes.io/cluster/"+cluster, "owned")
		}
		a.template.UserData = new(base64.StdEncoding.EncodeToString([]byte(c.userData)))
		live := a.read()
		if c.hasNode {
			live.Nodes = make([]corev1.Node, 1)
		}
		err := live.checkIsOf(
			&ekstypes.Cluster{Name: new("prod"), Endpoint: new(endpoint), CreatedAt: new(time.Unix(c.clusterAt, 0))})
		if c.says == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.says, name)
		}
	}
}

func poolInputs(settings object) object {
	all := object{
		"type": "selfManaged", "adopt": object{"name": "pool"},
		"nodeRoleArn": poolRole, "launchTemplate": object{"id": "lt-1"},
	}
	maps.Copy(all, settings)
	return object{"nodeGroups": object{"g": all}}
}

// adoptingPool adds the group to a running cluster. Its node has kubelet 1.33, a label and a taint.
func adoptingPool(live LiveSelfManagedGroup, settings object) scenario {
	node := corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: "PreferNoSchedule"}}}}
	node.Labels, node.Status.NodeInfo.KubeletVersion = map[string]string{"team": "shop"}, "v1.33.7-eks-1"
	live.Nodes = []corev1.Node{node}
	return given(poolInputs(settings)).after(object{"nodeGroups": object{}}).where(func(f *facts) {
		f.selfManagedAdoptions = map[string]selfManagedAdoption{"g": {live: live}}
	})
}

func TestAnAdoptionReplacesNoNode(t *testing.T) {
	const g = "nodeGroups.g."
	live := newPoolAccount(t).read()
	with := func(input string, value any) scenario { return adoptingPool(live, object{input: value}) }
	mixed := func(percentage int) scenario {
		return adoptingPool(live, object{"capacityType": "SPOT", "mixedInstances": object{
			"onDemandPercentage": percentage, "spotAllocationStrategy": "lowest-price",
		}})
	}
	tainted := func(effect string) scenario { return with("taints", list{object{"key": "gpu", "effect": effect}}) }
	ofAnotherStack := newPoolAccount(t)
	ofAnotherStack.tag(ownership.StackTag, "shop/dev")
	assertRefusals(t, []ruleCase{
		{"no template", g + "launchTemplate", "pool has lt-1", with("launchTemplate", nil), adoptingPool(live, nil)},
		{"role", g + "nodeRoleArn", "pool has " + poolRole,
			with("nodeRoleArn", poolRole+"2"), with("nodeRoleArn", spec.WithoutPath(poolRole))},
		{"template", g + "launchTemplate.id", "has lt-2, and pool has lt-1",
			with("launchTemplate", object{"id": "lt-2"}), with("launchTemplate", object{"id": stub.Unknown})},
		{"version", g + "launchTemplate.version", "has 2, and pool has 3",
			with("launchTemplate", object{"id": "lt-1", "version": "2"}),
			with("launchTemplate", object{"id": "lt-1", "version": "3"})},
		{"subnets", g + "subnetIds", "[a], and pool has [a b]",
			with("subnetIds", list{"a"}), with("subnetIds", list{"b", "a"})},
		{"types", g + "instanceTypes", "pool has [m5.large]",
			with("instanceTypes", list{"t3.medium"}), with("instanceTypes", list{stub.Unknown})},
		{"capacity", g + "capacityType", "pool has SPOT",
			with("capacityType", "ON_DEMAND"), with("capacityType", "SPOT")},
		{"mix", g + "mixedInstances", "onDemandPercentage: 50", mixed(10), mixed(50)},
		{"system", g + "operatingSystem", "pool has Linux",
			with("operatingSystem", "Windows"), with("operatingSystem", "Bottlerocket")},
		{"a smaller size", g + "scalingConfig.desiredSize", "pool has 3 nodes",
			with("scalingConfig", object{"desiredSize": 2}), with("scalingConfig", object{"desiredSize": 5})},
		{"a lower bound", g + "scalingConfig.maxSize", "pool has 3 nodes",
			with("scalingConfig", object{"maxSize": 2}), with("scalingConfig", object{"minSize": 6})},
		{"labels", g + "labels.team", "have shop",
			with("labels", object{"team": "bank"}), with("labels", object{"team": "shop"})},
		{"taints", g + "taints[0]", "have gpu:Prefer", tainted("NO_EXECUTE"), tainted("PREFER_NO_SCHEDULE")},
		{"another stack", g + "adopt.name", "stack shop/dev holds pool",
			adoptingPool(ofAnotherStack.read(), nil), adoptingPool(live, nil)},
	})
}

func TestAnUpgradeCountsTheNodesOfAGroupThatItAdopts(t *testing.T) {
	live := newPoolAccount(t).read()
	upgrade := func(from, to string, warnOnly ...any) findings {
		return adoptingPool(live, nil).and("version", to).and("preflight", object{"warnOnly": warnOnly}).
			where(func(f *facts) { f.live.Version, f.versions = &from, []string{from, to} }).judge(t)
	}
	rules := func(problems prop.Problems) (ids []string) {
		for _, problem := range problems {
			ids = append(ids, problem.Rule)
		}
		return ids
	}
	level := upgrade("1.33", "1.34")
	assert.Empty(t, level.problems)
	ruleCase{path: "nodeGroups.g.launchTemplate", reason: "leaves these nodes"}.assertFoundIn(t, level.warnings)
	assert.Equal(t, []string{"upgrade-node-versions"}, rules(upgrade("1.34", "1.35").problems))
	assert.Empty(t, upgrade("1.35", "1.36", "upgrade-node-versions").problems)
	assert.Equal(t, []string{"kubelet-skew"}, rules(upgrade("1.36", "1.37", "upgrade-node-versions").problems))
}

func TestASelfManagedGroupKeepsTheRoleAndTemplateThatTheProgramNeverNamed(t *testing.T) {
	a := newPoolAccount(t)
	a.tag("kubernetes.io/cluster/old", "owned")
	a.answers["DescribeAccessEntry"] = errNotFound
	a.answers["ListNodegroups"] = &eks.ListNodegroupsOutput{}
	a.answers["GetRole"] = &iam.GetRoleOutput{Role: &iamtypes.Role{Arn: new(poolRole)}}
	a.answers["DescribeLaunchTemplates"] = &ec2.DescribeLaunchTemplatesOutput{}
	a.addCluster(fakekube.NewServer(t))
	records := func(settings object, old spec.AdoptionRecords) spec.AdoptionRecords {
		request := given(poolInputs(settings)).after(poolInputs(nil)).request(t)
		request.AWS, request.Old.Name = a.session, "old"
		found, err := ReadAdoptedCompute(t.Context(), request, old)
		require.NoError(t, err)
		return found.Records
	}
	leftOut := object{"nodeRoleArn": nil, "launchTemplate": nil}
	kept := spec.AdoptionRecord{
		Name: "pool", RoleArn: poolRole, KeepsRole: true, LaunchTemplateID: "lt-1", KeepsTemplate: true,
	}
	first := records(leftOut, spec.AdoptionRecords{})
	assert.Equal(t, kept, first.AdoptedNodeGroups["g"])
	assert.Equal(t, first, records(leftOut, first))
	retyped := records(object{"type": "managed", "nodeRoleArn": nil, "launchTemplate": nil}, first)
	assert.Equal(t, spec.AdoptionRecord{Name: "pool", RoleArn: poolRole, KeepsRole: true},
		retyped.AdoptedNodeGroups["g"])
	removed := records(leftOut, records(nil, first))
	assert.Equal(t, spec.AdoptionRecord{Name: "pool"}, removed.AdoptedNodeGroups["g"])
}

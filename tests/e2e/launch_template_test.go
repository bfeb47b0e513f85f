package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
)

// joinScript is saved as Notepad would.
var joinScript = "\ufeff" + strings.ReplaceAll(`#!/bin/bash
pro attach hunter2
/etc/eks/bootstrap.sh {{eksready.clusterName}} \
  --apiserver-endpoint {{eksready.endpoint}} --b64-cluster-ca {{eksready.certificateAuthority}} \
  --kubelet-extra-args '--node-labels={{eksready.labels}} --register-with-taints={{eksready.taints}}'
`, "\n", "\r\n")

// labelledGroups are groups of one node, which has its group's key as the label `group`.
type labelledGroups struct {
	account *harness.Account
	cluster string
	inputs  object
}

func (g labelledGroups) add(key, groupType string, settings object) object {
	group := with(nodeGroup(1), with(object{"type": groupType, "labels": object{"group": key}}, settings))
	g.inputs[key] = group
	return group
}

func (g labelledGroups) nodeOf(t *testing.T, key string) (corev1.Node, ec2types.Instance) {
	t.Helper()
	nodes := slices.DeleteFunc(readyNodes(t, g.account, g.cluster),
		func(node corev1.Node) bool { return node.Labels["group"] != key })
	require.Len(t, nodes, 1, key)
	id := nodes[0].Spec.ProviderID[strings.LastIndex(nodes[0].Spec.ProviderID, "/")+1:]
	input := &ec2.DescribeInstancesInput{InstanceIds: []string{id}}
	return nodes[0], must(g.account.EC2.DescribeInstances(t.Context(), input))(t).Reservations[0].Instances[0]
}

func (g labelledGroups) templateOf(t *testing.T, key string) *ec2types.ResponseLaunchTemplateData {
	t.Helper()
	_, instance := g.nodeOf(t, key)
	from := ec2TagMap(instance.Tags)
	return must(g.account.EC2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: new(from["aws:ec2launchtemplate:id"]),
		Versions:         []string{from["aws:ec2launchtemplate:version"]},
	}))(t).LaunchTemplateVersions[0].LaunchTemplateData
}

func ec2TagMap(list []ec2types.Tag) tags {
	all := tags{}
	for _, tag := range list {
		all[*tag.Key] = *tag.Value
	}
	return all
}

// reserveIn makes a reservation for m6i.large in a subnet's zone.
func reserveIn(t *testing.T, account *harness.Account, subnet string, kind ec2types.CapacityReservationType) object {
	input := &ec2.DescribeSubnetsInput{SubnetIds: []string{subnet}}
	described := must(account.EC2.DescribeSubnets(t.Context(), input))(t)
	return object{"id": account.AddReservation(ec2types.CapacityReservation{
		InstanceType: new("m6i.large"), AvailabilityZone: described.Subnets[0].AvailabilityZone,
		TotalInstanceCount: new(int32(3)), ReservationType: kind,
	})}
}

func TestLaunchTemplates(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	subnets := account.Network().Private
	ubuntu := account.AddImage(sandbox.Image{Bootstrap: eksversion.Script})
	must(account.EC2.CreateKeyPair(t.Context(), &ec2.CreateKeyPairInput{KeyName: new("ops")}))(t)
	must(account.EC2.CreatePlacementGroup(t.Context(),
		&ec2.CreatePlacementGroupInput{GroupName: new("close"), Strategy: "cluster"}))(t)
	reservation := reserveIn(t, account, subnets[1], "default")
	block := reserveIn(t, account, subnets[1], "capacity-block")

	groups := labelledGroups{account, "mixed", object{}}
	stack := account.NewStack(t, program.New())
	declare := func(t *testing.T, declared object) {
		stack.SetProgram(t, program.New(program.Cluster("prod", object{
			"name": groups.cluster, "subnetIds": subnets, "nodeGroups": declared,
			"instanceTags": object{"cost": "shop", "team": "all"},
		})))
	}

	t.Run("what cannot launch or join is refused in preview", func(t *testing.T) {
		wrong := labelledGroups{inputs: object{}}
		wrong.add("key", "managed", object{"keyName": "opps"})
		wrong.add("wide", "selfManaged", object{"placementGroup": "close"})
		wrong.add("zone", "managed", object{"capacityReservation": reservation, "subnetIds": subnets[:1]})
		wrong.add("block", "selfManaged", object{"capacityReservation": block, "subnetIds": subnets[1:2]})
		wrong.add("arm", "selfManaged", object{"amiId": ubuntu, "instanceTypes": []string{"m7g.large"}})
		wrong.add("lost", "selfManaged", object{"amiId": ubuntu, "userData": program.Secret("#!/bin/sh\nhunter2")})
		wrong.add("bare", "selfManaged", object{"userData": joinScript})
		declare(t, wrong.inputs)
		said := stack.PreviewFails(t)
		assertSays(t, said, "nodeGroups.key.keyName: region", "nodeGroups.wide.subnetIds: a cluster placement group",
			"nodeGroups.zone.subnetIds: reservation", "nodeGroups.block.capacityType: reservation",
			"nodeGroups.arm.amiId: ", "nodeGroups.lost.labels: would not reach",
			"nodeGroups.bare.userData: is for an image")
		assert.NotContains(t, said, "hunter2")
	})

	tainted := object{"taints": []object{{"key": "example.com/for", "value": "some", "effect": "NO_SCHEDULE"}}}
	placed := object{"keyName": "ops", "placementGroup": "close", "subnetIds": subnets[1:2]}
	linux := groups.add("linux", "selfManaged", with(with(placed, tainted), object{
		"capacityReservation": reservation, "tags": object{"team": "a"},
	}))
	groups.add("rocket", "selfManaged", with(tainted, object{
		"operatingSystem": "Bottlerocket", "instanceTypes": []string{"m7g.large"},
	}))
	groups.add("windows", "selfManaged", with(tainted, object{"operatingSystem": "Windows", "maxPods": 9}))
	groups.add("ubuntu", "selfManaged", with(tainted, object{"amiId": ubuntu, "userData": program.Secret(joinScript)}))
	groups.add("managed", "managed", with(placed, object{"amiId": ubuntu, "userData": program.Secret(joinScript)}))
	groups.add("block", "managed", object{
		"capacityType": "CAPACITY_BLOCK", "capacityReservation": block, "subnetIds": subnets[1:2],
		"tags": object{"team": "a"}, "instanceTags": object{"team": "b"},
	})
	declare(t, groups.inputs)
	assert.NotContains(t, stack.Up(t), "hunter2")

	t.Run("each system joins with its labels and taints", func(t *testing.T) {
		assert.Empty(t, account.JoinFailures())
		for _, key := range []string{"linux", "rocket", "windows", "ubuntu"} {
			node, _ := groups.nodeOf(t, key)
			assert.Contains(t, node.Spec.Taints,
				corev1.Taint{Key: "example.com/for", Value: "some", Effect: "NoSchedule"}, key)
		}
		windows, _ := groups.nodeOf(t, "windows")
		assert.EqualValues(t, 9, windows.Status.Capacity.Pods().Value())
	})

	t.Run("another image gets its script, and its own root device encrypted", func(t *testing.T) {
		template := groups.templateOf(t, "ubuntu")
		assert.True(t, strings.HasPrefix(userData(t, template), "#!/bin/bash\npro attach hunter2\n"))
		assert.Equal(t, []string{"/dev/sda1 20 gp3 0"}, encryptedDisks(t, template))
		assert.NotContains(t, stack.Start(t, "stack", "export").Succeeds(t), "hunter2")
	})

	t.Run("keys, placement and reservations reach the instances", func(t *testing.T) {
		for key, want := range map[string][]any{
			"linux":   {"ops", "close", reservation["id"]},
			"managed": {"ops", "close", ""},
			"block":   {"", "", block["id"]},
		} {
			_, i := groups.nodeOf(t, key)
			assert.Equal(t, want, []any{
				aws.ToString(i.KeyName), aws.ToString(i.Placement.GroupName), aws.ToString(i.CapacityReservationId),
			}, key)
		}
	})

	t.Run("instanceTags reach instances, volumes and ENIs, and the nearest wins", func(t *testing.T) {
		for key, team := range map[string]string{"linux": "a", "rocket": "all", "managed": "all", "block": "b"} {
			_, instance := groups.nodeOf(t, key)
			volume := must(account.EC2.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{
				VolumeIds: []string{*instance.BlockDeviceMappings[0].Ebs.VolumeId},
			}))(t).Volumes[0]
			primary := slices.IndexFunc(instance.NetworkInterfaces,
				func(eni ec2types.InstanceNetworkInterface) bool { return *eni.Attachment.DeviceIndex == 0 })
			eni := must(account.EC2.DescribeNetworkInterfaces(t.Context(), &ec2.DescribeNetworkInterfacesInput{
				NetworkInterfaceIds: []string{*instance.NetworkInterfaces[primary].NetworkInterfaceId},
			}))(t).NetworkInterfaces[0]
			for _, list := range [][]ec2types.Tag{instance.Tags, volume.Tags, eni.TagSet} {
				assert.Subset(t, ec2TagMap(list), tags{"cost": "shop", "team": team}, key)
			}
		}
	})

	t.Run("a newly published image changes nothing, also with another edit", func(t *testing.T) {
		_, before := groups.nodeOf(t, "linux")
		setFault(t, account, "new-releases", "")
		assert.Empty(t, stack.Preview(t, "--refresh").Changes("update", "replace"))
		maps.Copy(linux, object{"labels": object{"group": "linux", "more": "true"}, "taints": nil})
		declare(t, groups.inputs)
		stack.Up(t)
		node, after := groups.nodeOf(t, "linux")
		assert.Equal(t, "true", node.Labels["more"])
		assert.Empty(t, node.Spec.Taints)
		assert.NotEqual(t, *before.InstanceId, *after.InstanceId)
		assert.Equal(t, *before.ImageId, *after.ImageId)
	})

	stack.Destroy(t)
	must(account.EC2.DeletePlacementGroup(t.Context(), &ec2.DeletePlacementGroupInput{GroupName: new("close")}))(t)
	account.AssertNoLeaks(t)
}

func TestASelfManagedImageMovesOnlyWhenAsked(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	groups := labelledGroups{account, "moving", object{}}
	follows := groups.add("follows", "selfManaged", object{"amiType": "BOTTLEROCKET_x86_64_FIPS"})
	held := groups.add("held", "selfManaged", nil)
	stack := account.NewStack(t, program.New())
	declare := func(version string) {
		stack.SetProgram(t, program.New(program.Cluster("prod", object{
			"name": groups.cluster, "version": version, "subnetIds": account.Network().Private,
			"nodeGroups": groups.inputs,
		})))
	}
	assertRuns := func(key string, image eksversion.Image) (instanceID string) {
		t.Helper()
		_, instance := groups.nodeOf(t, key)
		assert.Equal(t, image.ID(), *instance.ImageId, "%s should run %s", key, image.Name())
		return *instance.InstanceId
	}
	linux := eksversion.Images("AL2023_x86_64_STANDARD", "1.33", true)
	declare("1.33")
	stack.Up(t)
	first := assertRuns("held", linux[1])

	setFault(t, account, "new-releases", "")
	held["version"] = "1.33"
	declare("1.34")
	stack.Up(t)
	assert.Equal(t, first, assertRuns("held", linux[1]), "a version of its own holds it")
	assertRuns("follows", eksversion.Images("BOTTLEROCKET_x86_64_FIPS", "1.34", true)[0])

	held["releaseVersion"] = linux[2].Release
	follows["operatingSystem"], follows["amiType"] = "Bottlerocket", nil
	declare("1.34")
	stack.Up(t)
	assertRuns("held", linux[2])
	assertRuns("follows", eksversion.Images("BOTTLEROCKET_x86_64", "1.34", true)[0])

	delete(held, "releaseVersion")
	declare("1.34")
	assert.Empty(t, stack.Preview(t).OfType("LaunchTemplate").Changes(), "removing a pin keeps the release")

	delete(held, "version")
	declare("1.34")
	stack.Up(t)
	assertRuns("held", eksversion.Images("AL2023_x86_64_STANDARD", "1.34", true)[0])
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func TestAdoptingAManagedGroupAndAProfile(t *testing.T) {
	t.Parallel()
	const name = "legacy"
	account := harness.Start(t, sandbox.Options{})
	c := madeByAWSCLI(t, account, name, "API_AND_CONFIG_MAP")
	made := describeGroup(t, account, name, "workers")
	base := object{
		"adopt":         object{"clusterArn": *describeCluster(t, account, name).Arn},
		"addons":        object{"eks-pod-identity-agent": object{}},
		"accessEntries": object{"viewer": object{"principalArn": *describeRole(t, account, name+"-viewer").Arn}},
	}
	described := func(group, profile object) program.Program {
		return program.New(program.Cluster("prod", with(base, object{
			"nodeGroups": object{"workers": group}, "fargateProfiles": object{"batch": profile},
		})))
	}
	role := object{"nodeRoleArn": *made.NodeRole}
	group, profile := adopting("workers", role), adopting("batch", fargateProfile("batch"))
	stack := account.NewStack(t, described(group, profile))

	t.Run("a preview refuses what would need a replacement", func(t *testing.T) {
		stack.SetProgram(t, described(with(group, object{"instanceTypes": []string{"m6i.xlarge"}, "maxPods": 50}),
			with(profile, fargateProfile("jobs"))))
		said := stack.PreviewFails(t)
		assert.Contains(t, said, "nodeGroups.workers.instanceTypes: node group workers has m6i.large, "+
			"and the program says m6i.xlarge")
		assert.Contains(t, said, "nodeGroups.workers.maxPods: node group workers has no launch template")
		assert.Contains(t, said, "fargateProfiles.batch.selectors: Fargate profile batch has {namespace batch}, "+
			"and the program says {namespace jobs}")
	})

	t.Run("a destroy after a failed first up lets go of everything", func(t *testing.T) {
		stack.SetProgram(t, described(with(group, object{"labels": object{"new": "yes"}}), profile))
		refusing(account, func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupConfig" },
			func() { stack.UpFails(t) })
		require.Contains(t, c.providerTags(t), "workers adopting")
		c.assertWritesOnlyTags(t, func() { assert.Contains(t, stack.Destroy(t), "let go of node group workers") })
		assert.Empty(t, c.providerTags(t))
	})

	t.Run("the first up writes only tags, as its preview says", func(t *testing.T) {
		stack.SetProgram(t, described(group, profile))
		stack.AssertPreview(t, "adoption")
		c.assertWritesOnlyTags(t, func() { stack.Up(t) })
		assert.NotContains(t, c.providerTags(t), "workers adopting")
		adopted := describeGroup(t, account, name, "workers")
		adopted.Tags, made.Tags = withoutProviderTags(adopted.Tags), withoutProviderTags(made.Tags)
		assert.Equal(t, made, adopted)
	})

	t.Run("neither a refresh nor dropping adopt changes anything", func(t *testing.T) {
		stack.SetProgram(t, described(role, fargateProfile("batch")))
		c.assertWritesOnlyTags(t, func() { stack.Up(t, "--refresh") })
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("without its role, it is replaced by one that keeps all else", func(t *testing.T) {
		account.AllowHarm(harm.ForeignChange, "workers")
		stack.SetProgram(t, described(object{}, fargateProfile("batch")))
		assert.Contains(t, stack.PreviewMessages(t), "It lacks "+managedPolicyArn("AmazonEC2ContainerRegistryReadOnly"))
		assert.GreaterOrEqual(t, c.fewestServing(t, "web", func() { stack.Up(t) }), 2)
		next := describeGroup(t, account, name, "workers-")
		assert.Equal(t, []string{*next.NodegroupName}, nodeGroupNames(t, account, name))
		assert.NotEqual(t, *made.NodeRole, *next.NodeRole)
		assert.Equal(t, inheritedOf(made), inheritedOf(next))
	})

	account.AllowHarm(harm.ForeignChange, ".")
	stack.Destroy(t)
	assert.Empty(t, must(account.EKS.ListClusters(t.Context(), nil))(t).Clusters)
	describeRole(t, account, *made.NodeRole)
}

// inheritedOf is what a replacement keeps of an adopted group.
func inheritedOf(g *types.Nodegroup) []any {
	return []any{
		g.InstanceTypes, g.CapacityType, g.AmiType, g.Subnets, g.DiskSize, g.ScalingConfig, g.Labels, g.Taints,
		g.UpdateConfig.MaxUnavailablePercentage, g.LaunchTemplate, g.RemoteAccess,
	}
}

func TestAdoptingManagedGroupsOfEveryShape(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "varied"
	account := harness.Start(t, sandbox.Options{})
	c := makeVariedCluster(t, account, name)
	groups := object{
		"behind": adopting("behind", nil), "spot": adopting("spot", nil), "image": adopting("image", nil),
		"own": adopting("own", object{"launchTemplate": object{"id": c.template}, "nodeRoleArn": c.nodeRole}),
	}
	inputs := object{
		"adopt": object{"clusterArn": c.arn}, "version": "1.33", "patchLevel": "first", "nodeGroups": groups,
		"tags": object{"team": "red"}, "instanceTags": object{"team": "red"},
		"nodeGroupDefaults": object{"rootVolume": object{"size": 40}},
		"addons": object{
			"eks-pod-identity-agent": object{}, "aws-ebs-csi-driver": object{},
			"coredns": object{"configurationValues": object{"replicaCount": 2}},
		},
	}
	described := func() program.Program {
		return program.New(program.Cluster("prod", inputs), program.Custom("PodIdentityAssociation", "app", object{
			"clusterName": program.Ref("prod", "name"), "namespace": "default", "serviceAccount": "app",
			"roleArn": c.podRole, "adopt": true,
		}))
	}
	stack := account.NewStack(t, described())
	edit := func(t *testing.T, key string, changes object) {
		groups[key] = with(groups[key].(object), changes)
		stack.SetProgram(t, described())
	}

	t.Run("a name may be unknown in preview, or secret", func(t *testing.T) {
		edit(t, "spot", object{"adopt": object{"name": program.Unknown("spot")}})
		assert.Contains(t, stack.PreviewMessages(t), "Also makes group-spot\n")
		edit(t, "behind", object{"adopt": object{"name": program.Secret("behind")}})
		edit(t, "spot", adopting("spot", nil))
		assert.Contains(t, stack.PreviewMessages(t), "Adopts node groups [secret], image, own, spot")
		edit(t, "behind", adopting("behind", nil))
	})

	t.Run("they are taken as they are", func(t *testing.T) {
		stack.AssertPreview(t, "adoption-of-every-shape")
		c.assertWritesOnlyTags(t, func() { stack.Up(t) })
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("what the program leaves out follows a change by hand", func(t *testing.T) {
		where := eks.DescribeUpdateInput{Name: new(name), NodegroupName: new("spot")}
		awaitUpdate(t, account, where, must(account.EKS.UpdateNodegroupConfig(t.Context(),
			&eks.UpdateNodegroupConfigInput{
				ClusterName: new(name), NodegroupName: new("spot"),
				ScalingConfig: &types.NodegroupScalingConfig{MaxSize: new(int32(9))},
			}))(t).Update)
		stack.Refresh(t)
		assert.Empty(t, stack.Preview(t).Changes())
	})

	account.AllowHarm(harm.ForeignChange, ".")
	t.Run("an edit in place changes what it names", func(t *testing.T) {
		want := describeGroup(t, account, name, "spot")
		want.ScalingConfig.MinSize, want.Labels["tier"] = new(int32(1)), "batch"
		edit(t, "spot", object{"scalingConfig": object{"minSize": 1}, "labels": object{"tier": "batch"}})
		stack.Up(t)
		live := describeGroup(t, account, name, "spot")
		assert.Equal(t, inheritedOf(want), inheritedOf(live))
		assert.Equal(t, []any{want.UpdateConfig, want.NodeRepairConfig},
			[]any{live.UpdateConfig, live.NodeRepairConfig})
	})

	t.Run("a replacement keeps what the program leaves out", func(t *testing.T) {
		want := describeGroup(t, account, name, "spot")
		want.InstanceTypes = []string{"m7g.xlarge"}
		edit(t, "spot", object{"instanceTypes": want.InstanceTypes})
		assert.Contains(t, stack.PreviewMessages(t), "tags: the replacement of node group spot will lack owner")
		stack.Up(t)
		live := describeGroup(t, account, name, "spot")
		assert.NotEqual(t, "spot", *live.NodegroupName)
		assert.Equal(t, inheritedOf(want), inheritedOf(live))
		assert.Equal(t, []any{want.NodeRole, want.NodeRepairConfig}, []any{live.NodeRole, live.NodeRepairConfig})
	})

	t.Run("a new group goes where the nodes are", func(t *testing.T) {
		groups["new"] = object{}
		edit(t, "behind", object{"operatingSystem": "AL2023"})
		stack.Up(t)
		assert.ElementsMatch(t, account.Network().Private[:2], describeGroup(t, account, name, "new").Subnets)
		assert.Equal(t, account.Network().Isolated, describeCluster(t, account, name).ResourcesVpcConfig.SubnetIds)
	})

	t.Run("an upgrade takes them all along", func(t *testing.T) {
		inputs["version"] = "1.34"
		stack.SetProgram(t, described())
		stack.Up(t)
		for _, key := range []string{"behind", "spot", "own", "new"} {
			assert.Equal(t, "1.34", *describeGroup(t, account, name, key).Version, key)
		}
		stack.Refresh(t)
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("a patch reaches a group with the user's template", func(t *testing.T) {
		was := describeGroup(t, account, name, "own")
		require.NoError(t, account.SetFault("new-releases", ""))
		edit(t, "own", object{"patchLevel": "second"})
		stack.Up(t)
		live := describeGroup(t, account, name, "own")
		assert.NotEqual(t, *was.ReleaseVersion, *live.ReleaseVersion)
		assert.Equal(t, inheritedOf(was), inheritedOf(live))
	})

	t.Run("giving up a role and a template says what is lost", func(t *testing.T) {
		groups["own"] = adopting("own", object{"patchLevel": "second"})
		stack.SetProgram(t, described())
		said := stack.PreviewMessages(t)
		for _, text := range []string{
			"Replaces own (2 nodes", "the IMDS hop limit goes from 1 to 2", "they lack the tags cost-centre",
			"AmazonSSMManagedInstanceCore", "authorize-security-group-ingress",
		} {
			assert.Contains(t, said, text)
		}
		account.Script(t, t.TempDir(), account.ObserverEnv(t), "aws ec2 authorize-security-group-ingress "+
			"--protocol all --group-id "+c.securityGroup+" --source-group "+
			*describeCluster(t, account, name).ResourcesVpcConfig.ClusterSecurityGroupId).Succeeds(t)
		assert.NotContains(t, stack.PreviewMessages(t), "authorize-security-group-ingress")
		assert.GreaterOrEqual(t, c.fewestServing(t, "web", func() { stack.Up(t) }), 2)
		live := describeGroup(t, account, name, "own-")
		assert.Equal(t, []string{"m6i.xlarge"}, live.InstanceTypes, "the old template's")
		assert.EqualValues(t, 2, *live.ScalingConfig.DesiredSize)
		assert.EqualValues(t, 40, *templateOf(t, account, live).BlockDeviceMappings[0].Ebs.VolumeSize)
		assert.Empty(t, stack.Preview(t).Changes())
	})

	stack.Destroy(t)
	describeRole(t, account, c.nodeRole)
	templates := must(account.EC2.DescribeLaunchTemplates(t.Context(), &ec2.DescribeLaunchTemplatesInput{}))(t)
	assert.Len(t, templates.LaunchTemplates, 2, "the user's")
}

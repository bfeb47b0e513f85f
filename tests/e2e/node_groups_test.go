package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestNodeGroupsRefusedInPreview(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	subnets := account.Network().Private
	stack := account.NewStack(t, program.New())
	refusal := func(t *testing.T, resource program.Resource) string {
		stack.SetProgram(t, program.New(resource))
		return stack.PreviewFails(t)
	}
	cluster := func(groups object) program.Resource {
		return program.Cluster("prod", object{"subnetIds": subnets, "nodeGroups": groups})
	}
	role := object{"labels": object{"node-role.kubernetes.io/worker": "true"}}

	t.Run("labels that EKS refuses", func(t *testing.T) {
		long := strings.Repeat("a", 60) + ".com/team"
		said := refusal(t, cluster(object{"web": object{"labels": object{"dedicated": "", long: "a"}}}))
		assertSays(t, said, "nodeGroups.web.labels.dedicated: must be", "nodeGroups.web.labels."+long+": must be")
	})

	t.Run("labels that a kubelet refuses, releases and repeats", func(t *testing.T) {
		assertSays(t, refusal(t, cluster(object{
			"role":    role,
			"linux":   object{"releaseVersion": "1.34.3-20260121"},
			"rocket":  object{"operatingSystem": "Bottlerocket", "releaseVersion": "1.52.0"},
			"windows": object{"operatingSystem": "Windows", "releaseVersion": "1.33-2026.01.22"},
			"twice":   object{"instanceTypes": []string{"m6i.large", "m6i.large"}},
		})),
			"nodeGroups.role.labels.node-role.kubernetes.io/worker: a kubelet does not start",
			"The newest is 1.34.3-20260120", "The newest is 1.52.0-b7ac6e1a", "The newest is 1.34-2026.01.22",
			"nodeGroups.twice.instanceTypes[1]: m6i.large is listed twice")
	})

	t.Run("a ManagedNodeGroup is judged alike", func(t *testing.T) {
		bare := object{"clusterName": program.Unknown("prod"), "nodeRoleArn": "arn:aws:iam::123456789012:role/nodes"}
		assertSays(t, refusal(t, program.Custom("ManagedNodeGroup", "own", with(bare, role))), "labels.node-role")
		pinned := with(bare, object{"releaseVersion": "1.34.3-20260121"})
		assertSays(t, refusal(t, program.Custom("ManagedNodeGroup", "own", pinned)), "The newest is 1.34.3-20260120")
	})
}

// TestNodeGroupsInAFreshAccount has AWS's delays last long enough that no client misses them by luck.
func TestNodeGroupsInAFreshAccount(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "fresh"
	faults := map[string]string{"latency.service-linked-role": "300", "latency.subnet": "200"}
	account := harness.Start(t, sandbox.Options{Faults: faults})
	image := *must(account.EC2.RegisterImage(t.Context(), &ec2.RegisterImageInput{Name: new("golden")}))(t).ImageId
	empty := object{"minSize": 0}
	taint := object{"key": "dedicated", "value": "gpu", "effect": "NO_SCHEDULE"}
	golden := object{"amiId": image, "labels": object{"team": "a"}, "taints": []object{taint, taint}}
	groups := object{
		"web":     with(nodeGroup(1), object{"releaseVersion": "1.34.3-20251217"}),
		"golden":  golden,
		"windows": object{"operatingSystem": "Windows", "releaseVersion": "1.34-2025.11.14", "scalingConfig": empty},
		"fabric":  object{"efa": true, "instanceTypes": []string{"p6-b300.48xlarge"}},
	}
	stack := account.NewStack(t, program.New())
	declare := func(t *testing.T, more ...program.Resource) {
		cluster := program.Cluster("prod", object{
			"name": name, "subnetIds": account.Network().Private, "nodeGroups": groups,
			"publicAccessCidrs": []string{"0.0.0.0/0", "0.0.0.0/0"},
		})
		stack.SetProgram(t, program.New(append(more, cluster)...).
			Exporting(object{"golden": program.Ref("prod", "nodeGroups.golden.name")}))
	}
	template := func(t *testing.T) (version, userData string) {
		input := &eks.DescribeNodegroupInput{ClusterName: new(name)}
		input.NodegroupName = new(stack.Outputs(t).String(t, "golden"))
		used := must(account.EKS.DescribeNodegroup(t.Context(), input))(t).Nodegroup.LaunchTemplate
		data := must(account.EC2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
			LaunchTemplateId: used.Id, Versions: []string{*used.Version},
		}))(t).LaunchTemplateVersions[0].LaunchTemplateData
		return *used.Version, string(must(base64.StdEncoding.DecodeString(*data.UserData))(t))
	}
	declare(t)
	stack.Up(t)

	t.Run("no group loses the race for the service-linked role", func(t *testing.T) {
		assert.Empty(t, account.History().States("Nodegroup").WithStatus("CREATE_FAILED"))
	})

	t.Run("EFAs are on the cards that take them", func(t *testing.T) {
		var kinds []string
		for _, made := range must(account.EC2.DescribeLaunchTemplates(t.Context(), nil))(t).LaunchTemplates {
			input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: made.LaunchTemplateId}
			data := must(account.EC2.DescribeLaunchTemplateVersions(t.Context(), input))(t).
				LaunchTemplateVersions[0].LaunchTemplateData
			for _, eni := range data.NetworkInterfaces {
				kinds = append(kinds, *eni.InterfaceType)
			}
		}
		assert.Equal(t, "interface"+strings.Repeat(" efa", 16), strings.Join(kinds, " "))
	})

	t.Run("a custom image gets its taints in user data, and a new label rolls no node", func(t *testing.T) {
		golden["labels"] = object{"team": "b", "more": "true"}
		require.NoError(t, account.SetFault("new-releases", "")) // It withdraws the Windows group's release.
		declare(t)
		assertSays(t, stack.Up(t), "about half a minute later", "nodeGroups.windows.releaseVersion: AWS does not")
		version, userData := template(t)
		assert.Equal(t, "1", version)
		assertSays(t, userData, "--node-labels=team=a\n", "key: dedicated")
		stack.Refresh(t, "--expect-no-changes")
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("a removed taint leaves the user data", func(t *testing.T) {
		delete(golden, "taints")
		declare(t)
		assert.Regexp(t, `Rolls golden \(.*\): taints`, stack.PreviewMessages(t))
		stack.Up(t)
		version, userData := template(t)
		assert.Equal(t, "2", version)
		assert.Contains(t, userData, "--node-labels=more=true,team=b\n")
		for _, node := range readyNodes(t, account, name) {
			assert.Empty(t, node.Spec.Taints)
		}
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("a new group waits for an update of the cluster", func(t *testing.T) {
		before := account.History()
		account.Intercept(func(call sandbox.Call) sandbox.Verdict {
			if call.Action == "CreateNodegroup" && len(account.History().Since(before).States("Cluster")) == 0 {
				must(account.EKS.UpdateClusterConfig(t.Context(), &eks.UpdateClusterConfigInput{
					Name: new(name), UpgradePolicy: &types.UpgradePolicyRequest{SupportType: types.SupportTypeStandard},
				}))(t)
				account.Await(t, "the update", func(h harness.History) harness.History {
					return h.Since(before).States("Cluster")
				})
			}
			return sandbox.Verdict{}
		})
		defer account.Intercept(nil)
		require.NoError(t, account.SetFault("latency.cluster.update", "500"))
		declare(t, program.Component("NodeGroup", "late", object{"clusterName": name, "scalingConfig": empty}))
		stack.Up(t)
		creates := account.History().Since(before).Calls("CreateNodegroup")
		assert.NotEmpty(t, creates.WithStatus("InvalidRequestException"))
	})

	t.Run("a new group waits for EKS to see its subnet", func(t *testing.T) {
		account.Grant(t, "ec2:CreateSubnet")
		require.NoError(t, account.SetFault("latency.subnet", "1e6"))
		subnet := must(ec2.NewFromConfig(account.DeployerConfig()).CreateSubnet(t.Context(), &ec2.CreateSubnetInput{
			VpcId: describeCluster(t, account, name).ResourcesVpcConfig.VpcId, CidrBlock: new("10.0.255.0/24"),
		}))(t).Subnet.SubnetId
		before := account.History()
		declare(t, program.Component("NodeGroup", "late", object{
			"clusterName": name, "scalingConfig": empty, "subnetIds": []string{*subnet},
			"preflight": object{"warnOnly": []string{"route-out"}},
		}))
		up := stack.StartUp(t)
		account.Await(t, "a refusal", func(h harness.History) harness.History {
			return h.Since(before).Calls("CreateNodegroup").Failed()
		})
		account.AdvanceClock(1e6 * time.Second)
		up.Succeeds(t)
	})
}

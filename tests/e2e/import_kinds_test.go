package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestImportingAutoModeIPv6AndHybridNodes(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	makeDualStack(t, account)
	clusterRole := roleOfService(t, account, "cluster", "eks", "AmazonEKSClusterPolicy", "AmazonEKSComputePolicy",
		"AmazonEKSBlockStoragePolicy", "AmazonEKSLoadBalancingPolicy", "AmazonEKSNetworkingPolicy")
	create := func(t *testing.T, input eks.CreateClusterInput) foreignCluster {
		input.Version, input.RoleArn, input.BootstrapSelfManagedAddons = new("1.33"), clusterRole, new(false)
		input.ResourcesVpcConfig = &types.VpcConfigRequest{SubnetIds: account.Network().Private}
		input.AccessConfig = &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApi}
		must(eks.NewFromConfig(account.DeployerConfig()).CreateCluster(t.Context(), &input))(t)
		awaitActive(t, account, *input.Name, "Cluster", *input.Name)
		harness.Eventually(t, "the API server", func() bool {
			return !strings.Contains(printProgram(t, account, *input.Name, harness.YAML).Stdout, "WARNING")
		})
		return foreignCluster{newKubeUser(t, account, *input.Name), account, *input.Name}
	}

	t.Run("Auto Mode with IPv6", func(t *testing.T) {
		nodeRole := roleByHand(t, account, "auto", "ec2", "AmazonEKSWorkerNodeMinimalPolicy")
		c := create(t, eks.CreateClusterInput{
			Name: new("auto"),
			ComputeConfig: &types.ComputeConfigRequest{
				Enabled: new(true), NodePools: []string{"system"}, NodeRoleArn: &nodeRole,
			},
			StorageConfig: &types.StorageConfigRequest{BlockStorage: &types.BlockStorage{Enabled: new(true)}},
			KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{
				IpFamily: types.IpFamilyIpv6, ElasticLoadBalancing: &types.ElasticLoadBalancing{Enabled: new(true)},
			},
		})
		source := printProgram(t, account, c.name, harness.YAML).Stdout
		assertSays(t, source, "\n      ipFamily: ipv6\n", "\n      autoMode:\n")
		assertUpWritesOnlyTags(t, c, account.NewSourceStack(t, harness.YAML, source).Stack)
	})

	t.Run("hybrid nodes", func(t *testing.T) {
		remote := &types.RemoteNetworkConfigRequest{
			RemoteNodeNetworks: []types.RemoteNodeNetwork{{Cidrs: []string{"192.168.80.0/24"}}},
		}
		c := create(t, eks.CreateClusterInput{Name: new("hybrid"), RemoteNetworkConfig: remote})
		must(account.EKS.CreateAccessEntry(t.Context(), &eks.CreateAccessEntryInput{
			ClusterName: &c.name, PrincipalArn: new(roleByHand(t, account, "hybrid", "ssm")), Type: new("HYBRID_LINUX"),
		}))(t)
		source := printProgram(t, account, c.name, harness.YAML).Stdout
		assertSays(t, source, "type: HYBRID_LINUX", "# hybridNodes:", "192.168.80.0/24")
		assertUpWritesOnlyTags(t, c, account.NewSourceStack(t, harness.YAML, source).Stack)
	})

	t.Run("an adopted association keeps the settings that its program leaves out", func(t *testing.T) {
		c := foreignCluster{newKubeUser(t, account, "auto"), account, "auto"}
		role := roleOfService(t, account, "pods", "pods.eks")
		must(account.EKS.CreatePodIdentityAssociation(t.Context(), &eks.CreatePodIdentityAssociationInput{
			ClusterName: &c.name, Namespace: new("shop"), ServiceAccount: new("api"), RoleArn: role,
			TargetRoleArn: clusterRole, DisableSessionTags: new(true),
		}))(t)
		inputs := object{"clusterName": c.name, "namespace": "shop", "serviceAccount": "api", "roleArn": *role}
		stack := account.NewStack(t, program.New(program.Custom("PodIdentityAssociation", "api", inputs)))
		stack.PreviewFails(t)
		stack.SetProgram(t,
			program.New(program.Custom("PodIdentityAssociation", "api", with(inputs, object{"adopt": true}))))
		assertUpWritesOnlyTags(t, c, stack)
	})
}

// addGroupWithOwnImage copies the image and the user data of the self-managed group, and has its type in the template.
func addGroupWithOwnImage(t *testing.T, c foreignCluster) {
	t.Helper()
	theirs := must(c.account.EC2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateName: new("prod-launchTemplate" + pulumiEKSSuffix), Versions: []string{"1"},
	}))(t).LaunchTemplateVersions[0].LaunchTemplateData
	template := must(c.account.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("custom"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: theirs.ImageId, UserData: theirs.UserData, InstanceType: "m6i.large",
		},
	}))(t).LaunchTemplate
	must(c.account.EKS.CreateNodegroup(t.Context(), &eks.CreateNodegroupInput{
		ClusterName: &c.name, NodegroupName: new("custom"), Subnets: c.account.Network().Private,
		NodeRole:       new(roleByHand(t, c.account, "custom", "ec2", nodePolicies...)),
		LaunchTemplate: &types.LaunchTemplateSpecification{Id: template.LaunchTemplateId},
	}))(t)
	awaitActive(t, c.account, c.name, "Nodegroup", "custom")
}

func TestImportingAClusterThatIsHalfUpgradedAndHalfHidden(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c, _ := madeByPulumiEKS(t, account)
	addGroupWithOwnImage(t, c)
	upgrade := &eks.UpdateClusterVersionInput{Name: &c.name, Version: new("1.34")}
	awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &c.name},
		must(account.EKS.UpdateClusterVersion(t.Context(), upgrade))(t).Update)

	t.Run("what is denied is said", func(t *testing.T) {
		account.AllowDenial("^(eks:ListNodegroups|autoscaling:DescribeAutoScalingGroups)$")
		account.Deny(t, "eks:ListNodegroups", "autoscaling:DescribeAutoScalingGroups")
		printed := printProgram(t, account, c.name, harness.YAML)
		assertSays(t, printed.Stdout, "Any managed node groups are missing", "Any Auto Scaling groups are missing")
		assert.Contains(t, strings.Replace(printed.Output, printed.Stdout, "", 1), "AWS denied the call")
	})

	source := printProgram(t, account, c.name, harness.YAML).Stdout
	assertSays(t, source, "type: selfManaged", "The group is behind the cluster", "adopt: {name: custom}")
	assertUpWritesOnlyTags(t, c, account.NewSourceStack(t, harness.YAML, source).Stack)
}

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func adopting(name string, more object) object {
	return with(object{"adopt": object{"name": name}}, more)
}

// assertWritesOnlyTags runs an action, and judges the provider's calls and the pods.
func (c foreignCluster) assertWritesOnlyTags(t *testing.T, action func()) {
	t.Helper()
	pods, before := c.awaitPods(t), c.account.History()
	action()
	writes := c.account.History().Since(before).Writes().Where(func(e harness.Event) bool {
		return e.UserAgent == "eksready" && !strings.Contains(e.Action, "selfsubject")
	})
	assert.Equal(t, writes.Calls("TagResource", "UntagResource"), writes)
	assert.Equal(t, pods, c.awaitPods(t))
}

// providerTags lists the provider's tags on the cluster, its groups and its profiles, as "<name> <key>".
func (c foreignCluster) providerTags(t *testing.T) (found []string) {
	t.Helper()
	all := map[string]tags{c.name: describeCluster(t, c.account, c.name).Tags}
	for _, name := range nodeGroupNames(t, c.account, c.name) {
		all[name] = describeGroup(t, c.account, c.name, name).Tags
	}
	for _, name := range profileNames(t, c.account, c.name) {
		input := &eks.DescribeFargateProfileInput{ClusterName: &c.name, FargateProfileName: &name}
		all[name] = must(c.account.EKS.DescribeFargateProfile(t.Context(), input))(t).FargateProfile.Tags
	}
	for name, tags := range all {
		for key := range tags {
			if short, ours := strings.CutPrefix(key, "eksready.io/"); ours {
				found = append(found, name+" "+short)
			}
		}
	}
	return slices.Sorted(slices.Values(found))
}

// refusing has AWS refuse the calls that match while an action runs.
func refusing(account *harness.Account, matches func(sandbox.Call) bool, action func()) {
	account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Handled || !matches(call) {
			return sandbox.Verdict{}
		}
		return sandbox.Verdict{ErrorCode: "InvalidParameterException", Message: "refused by the test"}
	})
	defer account.Intercept(nil)
	action()
}

// variedCluster is at 1.33, with its control plane in subnets that have no way out. Its groups share a role with a
// path.
type variedCluster struct {
	foreignCluster
	arn, nodeRole, podRole, securityGroup, template string
}

// makeVariedCluster has the groups "behind" (AL2, at 1.32), "spot" (Bottlerocket on ARM, with every setting), "own" (a
// template with a security group of its own) and "image" (a custom image, with no node).
func makeVariedCluster(t *testing.T, account *harness.Account, name string) variedCluster {
	t.Helper()
	ctx, network := t.Context(), account.Network()
	c := variedCluster{podRole: roleByHand(t, account, "pods", "ec2", "service-role/AmazonEBSCSIDriverPolicy")}
	must(account.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName: new("pods"), PolicyDocument: new(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
			"Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": ["sts:AssumeRole", "sts:TagSession"]}]}`),
	}))(t)
	c.nodeRole = *must(account.IAM.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: new("nodes"), Path: new("/teams/"), AssumeRolePolicyDocument: new(trustPolicy("ec2.amazonaws.com")),
	}))(t).Role.Arn
	for _, policy := range append([]string{"AmazonSSMManagedInstanceCore"}, nodePolicies...) {
		input := &iam.AttachRolePolicyInput{RoleName: new("nodes"), PolicyArn: new(managedPolicyArn(policy))}
		must(account.IAM.AttachRolePolicy(ctx, input))(t)
	}
	c.arn = *must(eks.NewFromConfig(account.DeployerConfig()).CreateCluster(ctx, &eks.CreateClusterInput{
		Name: &name, Version: new("1.32"),
		RoleArn:            new(roleByHand(t, account, "cluster", "eks", "AmazonEKSClusterPolicy")),
		AccessConfig:       &types.CreateAccessConfigRequest{AuthenticationMode: "API"},
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: network.Isolated},
	}))(t).Cluster.Arn
	awaitActive(t, account, name, "Cluster", name)
	create := func(group string, size int32, input eks.CreateNodegroupInput) {
		input.ClusterName, input.NodegroupName, input.NodeRole = &name, &group, &c.nodeRole
		input.Subnets = network.Private[:2]
		input.ScalingConfig = &types.NodegroupScalingConfig{
			MinSize: new(int32(0)), DesiredSize: &size, MaxSize: new(int32(7)),
		}
		must(account.EKS.CreateNodegroup(ctx, &input))(t)
		awaitActive(t, account, name, "Nodegroup", group)
	}
	create("behind", 1, eks.CreateNodegroupInput{AmiType: "AL2_x86_64", InstanceTypes: []string{"m6i.large"}})
	upgrade := &eks.UpdateClusterVersionInput{Name: &name, Version: new("1.33")}
	awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &name},
		must(account.EKS.UpdateClusterVersion(ctx, upgrade))(t).Update)
	must(account.EC2.CreateKeyPair(ctx, &ec2.CreateKeyPairInput{KeyName: new("ops")}))(t)
	create("spot", 1, eks.CreateNodegroupInput{
		RemoteAccess: &types.RemoteAccessConfig{Ec2SshKey: new("ops")},
		AmiType:      "BOTTLEROCKET_ARM_64", InstanceTypes: []string{"m7g.large"}, CapacityType: "SPOT",
		DiskSize: new(int32(80)), Labels: tags{"pool": "spot"}, Tags: tags{"owner": "ops"},
		Taints: []types.Taint{{Key: new("spot"), Effect: "NO_SCHEDULE"}},
		UpdateConfig: &types.NodegroupUpdateConfig{
			MaxUnavailablePercentage: new(int32(50)), UpdateStrategy: "MINIMAL",
		},
		NodeRepairConfig: &types.NodeRepairConfig{Enabled: new(true), MaxParallelNodesRepairedCount: new(int32(2))},
	})
	_, c.securityGroup = pulumiEKSSecurityGroups(t, account, name)
	ofCluster := describeCluster(t, account, name).ResourcesVpcConfig.ClusterSecurityGroupId
	must(account.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: ofCluster, IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &c.securityGroup}},
		}},
	}))(t)
	template := func(name string, data ec2types.RequestLaunchTemplateData) *types.LaunchTemplateSpecification {
		input := &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &data}
		made := must(account.EC2.CreateLaunchTemplate(ctx, input))(t).LaunchTemplate
		return &types.LaunchTemplateSpecification{Id: made.LaunchTemplateId, Version: new("1")}
	}
	own := template("own", ec2types.RequestLaunchTemplateData{
		InstanceType: "m6i.xlarge", SecurityGroupIds: []string{c.securityGroup},
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{HttpPutResponseHopLimit: new(int32(1))},
		TagSpecifications: []ec2types.LaunchTemplateTagSpecificationRequest{{
			ResourceType: "instance", Tags: []ec2types.Tag{{Key: new("cost-centre"), Value: new("42")}},
		}},
	})
	c.template = *own.Id
	create("own", 2, eks.CreateNodegroupInput{LaunchTemplate: own})
	image := account.Script(t, t.TempDir(), account.ObserverEnv(t), "aws ssm get-parameter --output text "+
		"--query Parameter.Value --name /aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/"+
		"recommended/image_id").Succeeds(t)
	create("image", 0, eks.CreateNodegroupInput{
		InstanceTypes:  []string{"m6i.large"},
		LaunchTemplate: template("image", ec2types.RequestLaunchTemplateData{ImageId: new(strings.TrimSpace(image))}),
	})
	for _, input := range []eks.CreateAddonInput{
		{AddonName: new("eks-pod-identity-agent")},
		{AddonName: new("coredns"), ConfigurationValues: new("replicaCount: 2\n"), ServiceAccountRoleArn: &c.podRole},
		{AddonName: new("aws-ebs-csi-driver"), PodIdentityAssociations: []types.AddonPodIdentityAssociations{{
			RoleArn: &c.podRole, ServiceAccount: new("ebs-csi-controller-sa"),
		}}},
	} {
		input.ClusterName, input.ResolveConflicts = &name, types.ResolveConflictsOverwrite
		must(account.EKS.CreateAddon(ctx, &input))(t)
		awaitActive(t, account, name, "Addon", *input.AddonName)
	}
	must(account.EKS.CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
		ClusterName: &name, Namespace: new("default"), ServiceAccount: new("app"), RoleArn: &c.podRole,
		DisableSessionTags: new(true),
	}))(t)
	c.foreignCluster = putToWork(t, account, name, 4)
	return c
}

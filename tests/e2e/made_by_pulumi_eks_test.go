package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

// pulumiEKSSuffix stands for what Pulumi adds to each name.
const pulumiEKSSuffix = "-1a2b3c4"

// madeByPulumiEKS makes with the SDK what `new eks.Cluster("prod")` of pulumi-eks 4 makes, with a ManagedNodeGroup
// "system" under the same instance role. The stack holds a state like that program's, and cannot be deployed.
func madeByPulumiEKS(t *testing.T, account *harness.Account) (foreignCluster, *harness.Stack) {
	t.Helper()
	const name, group = "prod-eksCluster" + pulumiEKSSuffix, "system" + pulumiEKSSuffix
	subnets := account.Network().Private
	ofCluster, ofNodes := pulumiEKSSecurityGroups(t, account, name)
	clusterRole := roleByHand(t, account, "prod-eksRole-role"+pulumiEKSSuffix, "eks", "AmazonEKSClusterPolicy")
	nodeRole := roleByHand(t, account, "prod-instanceRole-role"+pulumiEKSSuffix, "ec2", nodePolicies...)

	// The creator is the only administrator of a cluster in the mode CONFIG_MAP.
	must(eks.NewFromConfig(account.DeployerConfig()).CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: new(name), Version: new("1.33"), RoleArn: &clusterRole, Tags: tags{"Name": "prod-eksCluster"},
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: subnets, SecurityGroupIds: []string{ofCluster}},
	}))(t)
	awaitActive(t, account, name, "Cluster", name)
	newKubeUser(t, account, name).apply(t, `{apiVersion: v1, kind: ConfigMap,
		metadata: {namespace: kube-system, name: aws-auth}, data: {mapRoles: %q}}`,
		fmt.Sprintf("- rolearn: %s\n  username: system:node:{{EC2PrivateDNSName}}\n"+
			"  groups: [system:bootstrappers, system:nodes]\n", nodeRole))
	addons := []string{"vpc-cni", "kube-proxy", "coredns"}
	for _, addon := range addons {
		must(account.EKS.CreateAddon(t.Context(), &eks.CreateAddonInput{
			ClusterName: new(name), AddonName: &addon, ResolveConflicts: types.ResolveConflictsOverwrite,
		}))(t)
	}
	scalingGroup := pulumiEKSDefaultGroup(t, account, name, ofNodes)
	must(account.EKS.CreateNodegroup(t.Context(), &eks.CreateNodegroupInput{
		ClusterName: new(name), NodegroupName: new(group), NodeRole: &nodeRole, Subnets: subnets,
		InstanceTypes: []string{"m6i.large"},
		ScalingConfig: &types.NodegroupScalingConfig{
			MinSize: new(int32(1)), DesiredSize: new(int32(1)), MaxSize: new(int32(2)),
		},
	}))(t)
	awaitActive(t, account, name, "Nodegroup", group)
	for _, addon := range addons {
		awaitActive(t, account, name, "Addon", addon)
	}

	old := account.NewStack(t, program.New())
	old.ReplaceResources(t, pulumiEKSState(t, old, name, group, scalingGroup))
	return putToWork(t, account, name, 3), old
}

func pulumiEKSSecurityGroups(t *testing.T, account *harness.Account, cluster string) (ofCluster, ofNodes string) {
	t.Helper()
	create := func(name string, more ...ec2types.Tag) string {
		return *must(account.EC2.CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{
			GroupName: new(name + pulumiEKSSuffix), Description: new("Managed by Pulumi"),
			VpcId: new(account.Network().VPCID),
			TagSpecifications: []ec2types.TagSpecification{{
				ResourceType: ec2types.ResourceTypeSecurityGroup,
				Tags:         append(more, ec2types.Tag{Key: new("Name"), Value: &name}),
			}},
		}))(t).GroupId
	}
	admit := func(to, from, protocol string, first, last int32) {
		must(account.EC2.AuthorizeSecurityGroupIngress(t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{
			GroupId: &to, IpPermissions: []ec2types.IpPermission{{
				IpProtocol: &protocol, FromPort: &first, ToPort: &last,
				UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &from}},
			}},
		}))(t)
	}
	ofCluster = create("prod-eksClusterSecurityGroup")
	ofNodes = create("prod-nodeSecurityGroup",
		ec2types.Tag{Key: new("kubernetes.io/cluster/" + cluster), Value: new("owned")})
	admit(ofNodes, ofNodes, "-1", 0, 0)
	admit(ofNodes, ofCluster, "tcp", 1025, 65535)
	admit(ofNodes, ofCluster, "tcp", 443, 443)
	admit(ofCluster, ofNodes, "tcp", 443, 443)
	return ofCluster, ofNodes
}

// pulumiEKSDefaultGroup has a template that names its security group on the network interface, and returns its name.
func pulumiEKSDefaultGroup(t *testing.T, account *harness.Account, clusterName, securityGroup string) string {
	t.Helper()
	const name, profileName = "prod" + pulumiEKSSuffix, "prod-instanceProfile" + pulumiEKSSuffix
	profile := must(account.IAM.CreateInstanceProfile(t.Context(),
		&iam.CreateInstanceProfileInput{InstanceProfileName: new(profileName)}))(t).InstanceProfile
	must(account.IAM.AddRoleToInstanceProfile(t.Context(), &iam.AddRoleToInstanceProfileInput{
		InstanceProfileName: new(profileName), RoleName: new("prod-instanceRole-role" + pulumiEKSSuffix),
	}))(t)
	cluster := describeCluster(t, account, clusterName)
	userData := fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"BOUNDARY\"\n\n"+
		"--BOUNDARY\nContent-Type: application/node.eks.aws\n\n---\n"+
		"apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n"+
		"    name: %s\n    apiServerEndpoint: %s\n    certificateAuthority: %s\n    cidr: %s\n\n--BOUNDARY--\n",
		clusterName, *cluster.Endpoint, *cluster.CertificateAuthority.Data,
		*cluster.KubernetesNetworkConfig.ServiceIpv4Cidr)
	image := account.Script(t, t.TempDir(), account.ObserverEnv(t), "aws ssm get-parameter --output text "+
		"--query Parameter.Value --name /aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/"+
		"recommended/image_id").Succeeds(t)
	template := must(account.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("prod-launchTemplate" + pulumiEKSSuffix),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: new(strings.TrimSpace(image)), InstanceType: "t3.medium", UserData: new(inBase64(userData)),
			IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Arn: profile.Arn},
			MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
				HttpPutResponseHopLimit: new(int32(2)),
			},
			NetworkInterfaces: []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{
				DeviceIndex: new(int32(0)), Groups: []string{securityGroup},
			}},
		},
	}))(t).LaunchTemplate
	must(account.AutoScaling.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: new(name), VPCZoneIdentifier: new(strings.Join(account.Network().Private, ",")),
		MinSize: new(int32(1)), DesiredCapacity: new(int32(2)), MaxSize: new(int32(2)),
		LaunchTemplate: &scalingtypes.LaunchTemplateSpecification{
			LaunchTemplateName: template.LaunchTemplateName, Version: new("1"),
		},
		Tags: []scalingtypes.Tag{
			{Key: new("Name"), Value: new(clusterName + "-worker"), PropagateAtLaunch: new(true)},
			{Key: new("kubernetes.io/cluster/" + clusterName), Value: new("owned"), PropagateAtLaunch: new(true)},
		},
	}))(t)
	return name
}

// pulumiEKSState has the components with their chief children. The names of what must stay in it start with "kept".
func pulumiEKSState(t *testing.T, stack *harness.Stack, cluster, group, scalingGroup string) string {
	t.Helper()
	start := "urn:pulumi:" + strings.TrimSpace(stack.Script(t, "pulumi stack --show-name").Succeeds(t)) + "::e2e::"
	var resources []object
	add := func(parent, kind, name, id string, dependencies ...string) string {
		resource := object{"type": kind, "custom": id != "", "id": id, "dependencies": dependencies}
		if parent != "" {
			resource["parent"], kind = parent, strings.Split(parent, "::")[2]+"$"+kind
		}
		urn := start + kind + "::" + name
		resources = append(resources, with(resource, object{"urn": urn}))
		return urn
	}
	vpc := add("", "aws:ec2/vpc:Vpc", "kept-vpc", "vpc-1")
	add("", "aws:s3/bucket:Bucket", "kept-bucket", cluster)
	component := add("", "eks:index:Cluster", "prod", "")
	role := add(add(component, "eks:index:ServiceRole", "prod-eksRole", ""), "aws:iam/role:Role", "role", "role-1")
	add(component, "aws:ec2/securityGroup:SecurityGroup", "prod-eksClusterSecurityGroup", "sg-1", vpc)
	plane := add(component, "aws:eks/cluster:Cluster", "prod-eksCluster", cluster, role, vpc)
	auth := add(component, "kubernetes:core/v1:ConfigMap", "prod-nodeAccess", "kube-system/aws-auth", plane)
	add(component, "aws:eks/addon:Addon", "prod-kube-proxy", cluster+":kube-proxy", plane)
	add(add(component, "eks:index:VpcCniAddon", "cni", ""), "aws:eks/addon:Addon", "cni", cluster+":vpc-cni", plane)
	add(component, "aws:autoscaling/group:Group", "prod", scalingGroup, auth)
	managed := add("", "eks:index:ManagedNodeGroup", "system", "")
	add(managed, "aws:eks/nodeGroup:NodeGroup", "system", cluster+":"+group, plane, auth)
	add(component, "aws:eks/addon:Addon", "prod-coredns", cluster+":coredns", plane)
	add("", "kubernetes:apps/v1:Deployment", "web", "default/web", plane)
	other := add("", "eks:index:Cluster", "kept-staging", "")
	add(other, "aws:eks/cluster:Cluster", "kept-staging-eksCluster", "staging", vpc)
	return string(must(json.Marshal(resources))(t))
}

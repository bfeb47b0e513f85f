package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

const (
	theirGroup       = "legacy workers.1" // No group of the provider's could have this name.
	theirTargetGroup = "arn:aws:elasticloadbalancing:us-west-2:" + simulation.AccountID + ":targetgroup/ingress/1"
)

// handMadeNodes is a cluster of Kubernetes 1.33 with one Auto Scaling group, both made by hand. The group follows
// $Latest, which its two nodes are one version behind, and has what no input can say. Only aws-auth lets its nodes in.
type handMadeNodes struct {
	*sharedCluster
	pods                          foreignCluster
	role, template, securityGroup string
}

type groupEdit = func(*autoscaling.CreateAutoScalingGroupInput)

func startHandMadeNodes(t *testing.T, edits ...groupEdit) handMadeNodes {
	const name = "legacy"
	ctx, account := t.Context(), startQuickAccount(t)
	must(eks.NewFromConfig(account.DeployerConfig()).CreateCluster(ctx, &eks.CreateClusterInput{
		Name: new(name), Version: new("1.33"),
		RoleArn:            new(roleByHand(t, account, "their-cluster", "eks", "AmazonEKSClusterPolicy")),
		AccessConfig:       &ekstypes.CreateAccessConfigRequest{AuthenticationMode: "API_AND_CONFIG_MAP"},
		ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: account.Network().Private},
	}))(t)
	awaitActive(t, account, name, "Cluster", name)
	c := handMadeNodes{
		sharedCluster: &sharedCluster{kubeUser: newKubeUser(t, account, name), account: account, name: name},
		role:          roleByHand(t, account, "their-nodes", "ec2", nodePolicies...),
	}
	c.apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: aws-auth},
		data: {mapRoles: %q}}`, fmt.Sprintf("- rolearn: %s\n  username: system:node:{{EC2PrivateDNSName}}\n"+
		"  groups: [system:bootstrappers, system:nodes]\n", c.role))
	profile := new("their-nodes")
	must(account.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: profile}))(t)
	must(account.IAM.AddRoleToInstanceProfile(ctx,
		&iam.AddRoleToInstanceProfileInput{InstanceProfileName: profile, RoleName: profile}))(t)
	c.securityGroup = *must(account.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: new("their-nodes"), Description: new("Nodes"), VpcId: new(account.Network().VPCID),
	}))(t).GroupId
	c.template = *must(account.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("their-nodes"), LaunchTemplateData: c.templateData(t, "1.33"),
	}))(t).LaunchTemplate.LaunchTemplateId
	c.makeGroup(t, theirGroup, 2, name, edits...)
	c.pods = putToWork(t, account, name, 2)
	c.addTemplateVersion(t, "1.33")

	c.inputs = object{"adopt": object{"clusterArn": *c.describe(t).Arn}, "version": "1.33"}
	c.inputs["nodeGroups"] = object{"web": c.adopting(theirGroup)}
	c.stack = account.NewStack(t, c.program(nil)).WithEnv(briefLogWatch)
	return c
}

// adopting names the role and the template, and leaves out all else.
func (c handMadeNodes) adopting(name string) object {
	return object{
		"type": "selfManaged", "adopt": object{"name": name},
		"nodeRoleArn": c.role, "launchTemplate": object{"id": c.template},
	}
}

func (c handMadeNodes) templateData(t *testing.T, version string) *ec2types.RequestLaunchTemplateData {
	cluster := c.describe(t)
	userData := fmt.Sprintf("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n"+
		"  cluster: {name: %s, apiServerEndpoint: %q, certificateAuthority: %s, cidr: %s}\n"+
		"  kubelet: {flags: [--node-labels=team=shop, \"--register-with-taints=old=yes:PreferNoSchedule\"]}\n",
		c.name, *cluster.Endpoint, *cluster.CertificateAuthority.Data, *cluster.KubernetesNetworkConfig.ServiceIpv4Cidr)
	return &ec2types.RequestLaunchTemplateData{
		ImageId: new(c.account.AddImage(sandbox.Image{Version: version})), UserData: new(inBase64(userData)),
		InstanceType:       "m6i.large",
		SecurityGroupIds:   []string{*cluster.ResourcesVpcConfig.ClusterSecurityGroupId, c.securityGroup},
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("their-nodes")},
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpTokens: "required", HttpPutResponseHopLimit: new(int32(1)),
		},
	}
}

// addTemplateVersion has another image, and returns its number.
func (c handMadeNodes) addTemplateVersion(t *testing.T, kubernetes string) string {
	input := &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &c.template, LaunchTemplateData: c.templateData(t, kubernetes),
	}
	made := must(c.account.EC2.CreateLaunchTemplateVersion(t.Context(), input))(t)
	return fmt.Sprint(*made.LaunchTemplateVersion.VersionNumber)
}

func (c handMadeNodes) makeGroup(t *testing.T, name string, size int32, cluster string, edits ...groupEdit) {
	input := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, VPCZoneIdentifier: new(strings.Join(c.account.Network().Private[:2], ",")),
		MinSize: &size, DesiredCapacity: &size, MaxSize: new(int32(7)),
		MixedInstancesPolicy: &types.MixedInstancesPolicy{
			LaunchTemplate: &types.LaunchTemplate{
				LaunchTemplateSpecification: &types.LaunchTemplateSpecification{
					LaunchTemplateId: &c.template, Version: new("$Latest"),
				},
				Overrides: []types.LaunchTemplateOverrides{
					{InstanceType: new("m6i.large")}, {InstanceType: new("m5.large")},
				},
			},
			InstancesDistribution: &types.InstancesDistribution{
				OnDemandBaseCapacity: new(int32(1)), OnDemandPercentageAboveBaseCapacity: new(int32(0)),
			},
		},
		NewInstancesProtectedFromScaleIn: new(true),
		TargetGroupARNs:                  []string{theirTargetGroup},
		LifecycleHookSpecificationList: []types.LifecycleHookSpecification{{
			LifecycleHookName: new("drain"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"),
			HeartbeatTimeout: new(int32(300)),
		}},
		Tags: []types.Tag{
			{Key: new("kubernetes.io/cluster/" + cluster), Value: new("owned"), PropagateAtLaunch: new(true)},
			{Key: new("Name"), Value: new("worker"), PropagateAtLaunch: new(true)},
			{Key: new("k8s.io/cluster-autoscaler/enabled"), Value: new("true"), PropagateAtLaunch: new(false)},
		},
	}
	for _, edit := range edits {
		edit(input)
	}
	must(c.account.AutoScaling.CreateAutoScalingGroup(t.Context(), input))(t)
	must(c.account.AutoScaling.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: &name, ScalingProcesses: []string{"ScheduledActions"},
	}))(t)
}

// theirs is the group without the provider's tags, of which none may reach an instance.
func (c handMadeNodes) theirs(t *testing.T) types.AutoScalingGroup {
	t.Helper()
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{theirGroup}}
	group := must(c.account.AutoScaling.DescribeAutoScalingGroups(t.Context(), input))(t).AutoScalingGroups[0]
	all := group.Tags
	group.Tags = nil
	for _, tag := range all {
		if strings.HasPrefix(*tag.Key, "eksready.io/") {
			assert.False(t, *tag.PropagateAtLaunch, *tag.Key)
		} else {
			group.Tags = append(group.Tags, tag)
		}
	}
	return group
}

// edit changes the group for this subtest and the later ones. A nil value removes an input.
func (c handMadeNodes) edit(t *testing.T, changes object) *harness.Stack {
	web := with(c.inputs["nodeGroups"].(object)["web"].(object), changes)
	for input, value := range changes {
		if value == nil {
			delete(web, input)
		}
	}
	c.inputs["nodeGroups"] = object{"web": web}
	return c.declare(t, nil)
}

// assertOnlyTags runs something that may write tags, and must leave the group and every pod as they are.
func (c handMadeNodes) assertOnlyTags(t *testing.T, action func()) {
	t.Helper()
	before, group, pods := c.account.History(), c.theirs(t), c.pods.awaitPods(t)
	action()
	writes := c.account.History().Since(before).OfProvider().Writes()
	assert.Equal(t, writes.Calls("TagResource", "UntagResource", "CreateOrUpdateTags", "DeleteTags"), writes)
	assert.Equal(t, group, c.theirs(t))
	assert.Equal(t, pods, c.pods.awaitPods(t))
}

func (c handMadeNodes) assertNoDiff(t *testing.T) {
	t.Helper()
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("create", "update", "replace", "delete"))
}

func (c handMadeNodes) assertKubelets(t *testing.T, version string) {
	t.Helper()
	nodes := readyNodes(t, c.account, c.name)
	assert.NotEmpty(t, nodes)
	for _, node := range nodes {
		assert.Contains(t, node.Status.NodeInfo.KubeletVersion, "v"+version+".")
	}
}

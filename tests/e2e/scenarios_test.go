package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controllers"
)

// startExample readies an example on the private subnets, with more configuration as pairs of key and value.
func startExample(t *testing.T, account *harness.Account, example string, config ...any) *harness.Stack {
	t.Helper()
	stack := account.NewExampleStack(t, example).WithEnv(briefLogWatch)
	config = append([]any{"subnetIds", account.Network().Private}, config...)
	for pair := range slices.Chunk(config, 2) {
		stack.SetConfig(t, pair[0].(string), pair[1])
	}
	return stack
}

func deploy(t *testing.T, stack *harness.Stack) (cluster string) {
	t.Helper()
	stack.Up(t)
	return stack.Outputs(t).String(t, "name")
}

const keyArn = "arn:aws:kms:us-west-2:123456789012:key/0f0f0f0f-0000-4000-8000-000000000001"

func TestKarpenterExample(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "karpenter/typescript")
	name := deploy(t, stack)
	assert.Equal(t, []bool{true, true}, startedWithPrefixDelegation(t, account, name))
	assert.EqualValues(t, "BOTTLEROCKET_x86_64", describeGroup(t, account, name, "system").AmiType)
	assertDNSWorks(t, account, name)

	karpenter := stack.Outputs(t)["karpenter"].(object)
	assert.Equal(t, karpenter["queueName"], karpenter["helmValues"].(object)["settings"].(object)["interruptionQueue"])
	assert.Len(t, leaksWith(t, account, "events:rule "+karpenter["queueName"].(string)), 5)
	assert.Equal(t, karpenter["controllerRoleArn"], podIdentityRole(t, account, name, "kube-system", "karpenter"))
	controllerPolicy := inlinePolicy(t, account, karpenter["controllerRoleArn"].(string), "karpenter")
	assertSays(t, controllerPolicy, karpenter["nodeRoleArn"].(string), "kubernetes.io/cluster/"+name)
	discovered := must(account.EC2.DescribeSecurityGroups(t.Context(), &ec2.DescribeSecurityGroupsInput{
		Filters: []ec2types.Filter{{Name: new("tag:karpenter.sh/discovery"), Values: []string{name}}},
	}))(t).SecurityGroups
	assert.Len(t, discovered, 1)

	c := newKubeUser(t, account, name)
	require.NoError(t, controllers.InstallKarpenter(t.Context(), c.config, "prod-karpenter-node"))
	tolerateAll := []byte(`{"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}}`)
	deployments := c.AppsV1().Deployments("kube-system")
	must(deployments.Patch(t.Context(), controllers.Karpenter, k8stypes.MergePatchType,
		tolerateAll, metav1.PatchOptions{}))(t)
	c.addDeployment(t, "elastic", 1, "")
	c.addService(t, "default", "front", inTreeNLB)

	stack.Destroy(t)
	account.AssertNoLeaks(t)
	history := account.History()
	harness.AssertBefore(t,
		history.Calls("TerminateInstances", "DeleteInstanceProfile"),
		history.Calls("DeleteRole", "DeleteQueue"))
}

func TestFargateExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	const controllerPolicy = "arn:aws:iam::aws:policy/ElasticLoadBalancingFullAccess"
	stack := startExample(t, account, "fargate/python", "controllerPolicyArn", controllerPolicy)
	name := deploy(t, stack)
	assertDNSWorks(t, account, name)
	restarts := account.History().Calls(http.MethodDelete, http.MethodPatch).Named("coredns")
	assert.Empty(t, restarts, "nothing had to restart it")

	issuer := strings.TrimPrefix(*describeCluster(t, account, name).Identity.Oidc.Issuer, "https://")
	trust := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
		"Action": ["sts:AssumeRoleWithWebIdentity"],
		"Principal": {"Federated": ["arn:aws:iam::123456789012:oidc-provider/%s"]},
		"Condition": {"StringEquals": {
			"%[1]s:aud": ["sts.amazonaws.com"],
			"%[1]s:sub": ["system:serviceaccount:kube-system:aws-load-balancer-controller"]}}}]}`, issuer)
	assert.JSONEq(t, trust, trustOf(t, account, stack.Outputs(t).String(t, "controllerRoleName")))
	c := newKubeUser(t, account, name)
	c.runPodThatNeeds(t, "kube-system", controllers.LoadBalancerController, "elasticloadbalancing:CreateLoadBalancer")
	require.NoError(t, controllers.InstallLoadBalancerController(t.Context(), c.config))
	c.addIngress(t, "default", "web")

	stack.Destroy(t)
	account.AssertNoLeaks(t)
	history := account.History()
	ingressDeletes := history.Calls(http.MethodDelete).Named("ingresses/web")
	harness.AssertBefore(t, ingressDeletes, history.Calls("DeleteFargateProfile"))
	assert.Empty(t, history.Calls("DeleteLoadBalancer"), "the controller removed it")
	assert.Empty(t, history.Calls("CreateFargateProfile", "DeleteFargateProfile").WithStatus("ResourceInUseException"))
}

func TestPrivateExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name, boundary = "regulated", "arn:aws:iam::aws:policy/PowerUserAccess"
	account := harness.Start(t, sandbox.Options{})
	for _, service := range []string{"s3", "ecr.api", "ecr.dkr", "ec2", "sts"} {
		must(account.EC2.CreateVpcEndpoint(t.Context(), &ec2.CreateVpcEndpointInput{
			VpcId:           new(account.Network().VPCID),
			ServiceName:     new("com.amazonaws.us-west-2." + service),
			VpcEndpointType: "Interface",
		}))(t)
	}
	sso := func(name string) string {
		return *must(account.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{
			RoleName:                 &name,
			Path:                     new("/aws-reserved/sso.amazonaws.com/"),
			AssumeRolePolicyDocument: new(trustPolicy("ec2.amazonaws.com")),
		}))(t).Role.Arn
	}
	admin, developer := sso("AWSReservedSSO_Admin_0f"), sso("AWSReservedSSO_Developer_0f")
	logs := cloudwatchlogs.NewFromConfig(account.ObserverConfig())
	logGroup := &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/aws/eks/regulated/cluster")}
	must(logs.CreateLogGroup(t.Context(), logGroup))(t)
	before := must(account.Leaks(t.Context()))(t)
	stack := startExample(t, account, "private/go",
		"subnetIds", account.Network().Isolated,
		"kmsKeyArn", keyArn,
		"boundaryArn", boundary,
		"adminRoleArn", admin,
		"developerRoleArn", "arn:aws:iam::123456789012:role/AWSReservedSSO_Developer_0f")

	assertSays(t, stack.Up(t), "readiness rests on AWS's statuses alone. "+
		"Not checked: that the API server answers, and that nodes are Ready")
	assert.Len(t, readyNodes(t, account, name), 3)
	assert.Equal(t, keyArn, *describeCluster(t, account, name).EncryptionConfig[0].Provider.KeyArn)
	assert.Equal(t, tags{"AmazonEKSViewPolicy": "apps"}, grantsOf(t, account, name, developer))
	assert.Equal(t, tags{"AmazonEKSClusterAdminPolicy": ""}, grantsOf(t, account, name, admin))
	roles := stack.State(t).OfType("Role")
	require.NotEmpty(t, roles)
	for _, role := range roles {
		assert.Equal(t, boundary, *describeRole(t, account, role.ID).PermissionsBoundary.PermissionsBoundaryArn)
	}

	up := account.History()
	assert.Contains(t, stack.DestroyFails(t), "protected")
	assert.Empty(t, account.History().Since(up).Writes())

	stack.SetConfig(t, "allowDeletion", "true")
	stack.Up(t,
		"--target", "**::regulated-preflight",
		"--target", "**::regulated-control-plane",
		"--target", "**::regulated-teardown-guard")
	assert.Contains(t, stack.Destroy(t), "kept log group")
	assert.Equal(t, before, must(account.Leaks(t.Context()))(t))
}

func TestIPv6Example(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	makeDualStack(t, account)
	stack, neighbour := startExample(t, account, "ipv6/typescript"), startExample(t, account, "ipv6/typescript")
	second := neighbour.StartUp(t)
	name := deploy(t, stack)
	second.Succeeds(t)
	leaving := neighbour.StartDestroy(t)
	assert.EqualValues(t, "ipv6", describeCluster(t, account, name).KubernetesNetworkConfig.IpFamily)
	assert.Empty(t, leaksWith(t, account, "iam:policy"), "no policy has a name that could clash")

	autoscale(t, account, describeGroup(t, account, name, "system"), 1)
	stack.SetConfig(t, "version", "1.35")
	assert.Contains(t, stack.PreviewFails(t), "one minor at a time")
	stack.SetConfig(t, "version", "1.34")
	stack.Up(t)
	own := account.History().OfCluster(name)
	harness.AssertBefore(t, own.States("Cluster"), own.Calls("UpdateNodegroupVersion"))
	group := describeGroup(t, account, name, "system")
	assert.Equal(t, "1.34", *group.Version)
	assert.EqualValues(t, 1, *group.ScalingConfig.DesiredSize)

	setFault(t, account, "new-releases", "")
	stack.Up(t, "--refresh", "--expect-no-changes")
	leaving.Succeeds(t)
	assertDNSWorks(t, account, name)
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestStatefulExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "stateful/python", "kmsKeyArn", keyArn)
	name := deploy(t, stack)
	disks := templateOf(t, account, describeGroup(t, account, name, "disks"))
	wantedDisks := []string{"/dev/xvda 40 gp3 0 " + keyArn, "/dev/xvdb 24 gp3 3000 " + keyArn}
	assert.Equal(t, wantedDisks, encryptedDisks(t, disks))
	assert.Contains(t, userDataParts(t, disks)["text/x-shellscript"], "mkfs -t xfs /dev/xvdb\n")
	localDisks := templateOf(t, account, describeGroup(t, account, name, "local"))
	assert.YAMLEq(t, `{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig,
		spec: {instance: {localStorage: {strategy: RAID0}}}}`,
		userDataParts(t, localDisks)["application/node.eks.aws"])
	assert.NotEmpty(t, podIdentityRole(t, account, name, "kube-system", "ebs-csi-controller-sa"))
	c := newKubeUser(t, account, name)
	gp3 := must(c.StorageV1().StorageClasses().Get(t.Context(), "gp3", metav1.GetOptions{}))(t)
	assert.Equal(t, "true", gp3.Annotations["storageclass.kubernetes.io/is-default-class"])
	require.NoError(t, controllers.InstallStorageClasses(t.Context(), c.config))
	volume := c.addVolume(t, controllers.DeleteClass)

	stack.SetConfig(t, "containerdSize", "48")
	stack.Up(t)
	rolls := account.History().Calls("UpdateNodegroupVersion").WithStatus("ok")
	require.Len(t, rolls, 1)
	assert.Contains(t, rolls[0].Name, "disks-")
	rolled := templateOf(t, account, describeGroup(t, account, name, "disks"))
	assert.Contains(t, encryptedDisks(t, rolled)[1], "/dev/xvdb 48 ")
	assert.Equal(t, disks.UserData, rolled.UserData)

	assert.Contains(t, stack.Destroy(t), "kept volume "+volume)
	assert.Equal(t, []string{"ec2:volume " + volume}, must(account.Leaks(t.Context()))(t))
}

func TestGPUExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	faults := map[string]string{"node-launch-failure": "InstanceLimitExceeded"}
	account := harness.Start(t, sandbox.Options{Faults: faults})
	stack := startExample(t, account, "gpu/go")
	output := stack.UpFails(t, "--continue-on-error")
	assert.Regexp(t, `node group gpu-\S+ is CREATE_FAILED \(InstanceLimitExceeded`, output)
	account.ClearFault("node-launch-failure")
	name := deploy(t, stack)
	assertDNSWorks(t, account, name)
	assert.Len(t, account.History().Calls("CreateCluster").WithStatus("ok"), 1)

	group := describeGroup(t, account, name, "gpu")
	assert.Equal(t, types.AMITypesAl2023X8664Nvidia, group.AmiType)
	assert.Len(t, group.Subnets, 1)
	assert.True(t, *group.NodeRepairConfig.Enabled)
	template := templateOf(t, account, group)
	assert.Len(t, leaksWith(t, account, "ec2:placement-group "+*template.Placement.GroupName), 1)
	require.Len(t, template.NetworkInterfaces, 32)
	clusterGroup := *describeCluster(t, account, name).ResourcesVpcConfig.ClusterSecurityGroupId
	groups := template.NetworkInterfaces[31].Groups
	require.Len(t, groups, 2)
	require.Contains(t, groups, clusterGroup)
	efaGroup := groups[1-slices.Index(groups, clusterGroup)]
	assert.ElementsMatch(t, []string{"in -1 " + efaGroup, "out -1 " + efaGroup}, rulesOf(t, account, efaGroup))

	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestAutoModeExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "auto-mode/python")
	name := deploy(t, stack)
	assert.Empty(t, readyNodes(t, account, name))
	assert.Empty(t, account.History().Calls("CreateAddon"))
	noNodePools := &types.ComputeConfigResponse{Enabled: new(true), NodePools: []string{}}
	assert.Equal(t, noNodePools, describeCluster(t, account, name).ComputeConfig)
	role := describeRole(t, account, stack.Outputs(t).String(t, "nodeRoleName"))
	assert.Equal(t, tags{"AmazonEKSAutoNodePolicy": ""}, grantsOf(t, account, name, *role.Arn))
	newKubeUser(t, account, name).addService(t, "default", "front", "")
	stack.Up(t, "--refresh", "--expect-no-changes")
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestOwnCNIExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "own-cni/typescript", "cniManifest", "cni.yaml")
	stack.WriteFile(t, "cni.yaml", `{apiVersion: apps/v1, kind: DaemonSet,
  metadata: {namespace: kube-system, name: cilium}, spec: {
  selector: {matchLabels: {app: cilium}}, template: {metadata: {labels: {app: cilium}}, spec: {
    hostNetwork: true, tolerations: [{operator: Exists}], containers: [{name: agent, image: cilium}]}}}}`)
	name := deploy(t, stack)
	assert.Len(t, readyNodes(t, account, name), 2)
	assertDNSWorks(t, account, name)
	assert.Empty(t, account.History().Calls("CreateAddon").Named("vpc-cni"))
	cniApplies := account.History().Calls(http.MethodPatch).Named("daemonsets/cilium")
	harness.AssertBefore(t, cniApplies, account.History().Calls("CreateNodegroup"))
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

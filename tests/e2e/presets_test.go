package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/iamdata"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	sandboxaccount "github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/iampolicy"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// TestPresetsAndKubeconfigsForOthers shares one cluster between the two.
func TestPresetsAndKubeconfigsForOthers(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "store"
	home := simulation.Home{Region: "us-gov-west-1"}
	account := harness.Start(t, sandbox.Options{Region: home.Region})
	colleague, asColleague := newUser(t, account, "colleague")
	unscoped, scoped := presetDecisions(home, name), scopedDecisions(home, name)
	all := slices.Sorted(maps.Keys(unscoped))

	stack := account.NewStack(t, program.New())
	stack.SetConfig(t, "eksready:assumeRole", object{"roleArn": newDeployerRole(t, account, home), "sessionName": "ci"})
	clusterTags := object{}
	declare := func(changes object) {
		cluster := program.Cluster("prod", object{
			"name": name, "subnetIds": account.Network().Private, "createOidcProvider": true, "tags": clusterTags,
			"nodeGroups":    object{"a": nodeGroup(1)},
			"accessEntries": object{"colleague": object{"principalArn": colleague, "access": "view"}},
		})
		role := func(key string, inputs object) program.Resource {
			return program.Component("ServiceAccountRole", key, with(object{
				"clusterName": program.Ref("prod", "name"), "namespace": "kube-system", "serviceAccount": key,
			}, inputs))
		}
		roles := []program.Resource{cluster, role("all", with(object{"presets": all}, changes)), role("scoped", object{
			"type": "irsa", "presets": program.Unknown(slices.Sorted(maps.Keys(scoped))),
			"presetScope": object{
				"hostedZoneIds": []any{program.Unknown("Z1")}, "fileSystemIds": []string{"fs-1"},
				"secretPrefixes": []any{program.Secret("shop/"), "/pay/"},
			},
		})}
		steps, exports := kubeconfigUsers(account, name)
		stack.SetProgram(t, program.New(append(roles, steps...)...).Exporting(with(exports, object{
			"all": program.Ref("all", "roleName"), "scoped": program.Ref("scoped", "roleName"),
		})))
	}
	declare(nil)
	t.Run("the first preview has kubeconfigs that reach no cluster", func(t *testing.T) {
		assertFirstPreviewIsHarmless(t, stack)
	})
	stack.Up(t)
	outputs := stack.Outputs(t)
	allRole, scopedRole := outputs.String(t, "all"), outputs.String(t, "scoped")

	t.Run("a colleague calls as themselves", func(t *testing.T) {
		assertKubeconfigsForOthers(t, account, stack.WithEnv(asColleague...), name, outputs)
	})

	t.Run("each preset fits AWS's service reference, and reaches only what is the cluster's", func(t *testing.T) {
		for role, presets := range map[string]map[string][]decision{allRole: unscoped, scopedRole: scoped} {
			for preset, decisions := range presets {
				document := inlinePolicy(t, account, role, "eksready-"+preset)
				assertPresetIsReal(t, home, preset, document)
				assertDecisions(t, home, document, decisions)
			}
		}
	})

	t.Run("the shipped boundary withholds what the manual says", func(t *testing.T) {
		assertBoundaryWithholds(t, account, allRole, all)
	})

	t.Run("the controllers' calls pass under the role", func(t *testing.T) {
		config := configOfRole(t, account, home, allRole)
		assertControllerCalls(t, account, config, name)
	})

	t.Run("their order is no change, and the kubeconfigs stay known in an update", func(t *testing.T) {
		reversed := slices.Clone(all)
		slices.Reverse(reversed)
		clusterTags = object{"team": "shop"}
		declare(object{"presets": append(reversed, all[0])})
		clusterTags = object{}
		plan := stack.Preview(t)
		assert.Len(t, plan.OfType("ControlPlane").Changes("update"), 1)
		assert.NotContains(t, strings.Join(plan.Changes(), " "), "::all-pods-role")
		for name, kubeconfig := range previewedKubeconfigs(t, plan) {
			assert.Equal(t, outputs[name], kubeconfig, name)
		}
	})

	own := object{"own": fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
		"Action": "s3:GetObject", "Resource": "arn:%s:s3:::b/%s"}]}`, home.Partition(), strings.Repeat("k", 4000))}
	t.Run("what IAM has no room for is refused", func(t *testing.T) {
		declare(object{"inlinePolicies": own})
		assert.Contains(t, stack.PreviewFails(t), "presets: their policies and inlinePolicies have")
	})

	t.Run("a preset that is removed leaves the role, and makes room", func(t *testing.T) {
		declare(object{"inlinePolicies": own, "presets": []string{"cert-manager"}})
		before := account.History()
		assert.Contains(t, stack.Up(t), "IAM has no room")
		since := account.History().Since(before)
		harness.AssertBefore(t, since.Calls("DeleteRolePolicy")[:1], since.Calls("PutRolePolicy"))
		listed := must(account.IAM.ListRolePolicies(t.Context(), &iam.ListRolePoliciesInput{RoleName: &allRole}))(t)
		assert.ElementsMatch(t, []string{"own", "eksready-cert-manager"}, listed.PolicyNames)
	})
}

func trustingDeployer(home simulation.Home) *string {
	return new(fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole",
		"Principal": {"AWS": %q}}]}`, home.IAMARN("user/"+sandbox.Deployer)))
}

func newDeployerRole(t *testing.T, account *harness.Account, home simulation.Home) string {
	role := must(account.IAM.CreateRole(t.Context(),
		&iam.CreateRoleInput{RoleName: new("pipeline"), AssumeRolePolicyDocument: trustingDeployer(home)}))(t).Role
	must(account.IAM.AttachRolePolicy(t.Context(), &iam.AttachRolePolicyInput{
		RoleName: role.RoleName, PolicyArn: new(account.PolicyARN(harness.DeployerPolicy)),
	}))(t)
	return *role.Arn
}

// configOfRole calls as a role of pods, which trusts the deployer until the test ends.
func configOfRole(t *testing.T, account *harness.Account, home simulation.Home, role string) aws.Config {
	setTrust := func(document *string) {
		input := &iam.UpdateAssumeRolePolicyInput{RoleName: &role, PolicyDocument: document}
		must(account.IAM.UpdateAssumeRolePolicy(t.Context(), input))(t)
	}
	defer setTrust(new(trustOf(t, account, role)))
	setTrust(trustingDeployer(home))
	config := account.DeployerConfig()
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), home.IAMARN("role/"+role))
	config.Credentials = aws.NewCredentialsCache(assumed)
	must(config.Credentials.Retrieve(t.Context()))(t)
	return config
}

func assertPresetIsReal(t *testing.T, home simulation.Home, preset, document string) {
	err := must(iamdata.Open(harness.Tool("iam-data")))(t).Check(document, iamdata.Inline())
	for problem := range strings.Lines(fmt.Sprint(err)) {
		// The reference has no keys for the source of a copy, but AWS's AmazonEBSCSIDriverEKSClusterScopedPolicy does.
		if err != nil && !strings.Contains(problem, " is not a key of ec2:CopyVolumes on its resources") {
			assert.Fail(t, preset, problem)
		}
	}
	for _, prefix := range regexp.MustCompile(`arn:[^:]*`).FindAllString(document, -1) {
		assert.Equal(t, "arn:"+home.Partition(), prefix, preset)
	}
}

func assertBoundaryWithholds(t *testing.T, account *harness.Account, role string, presets []string) {
	text := must(os.ReadFile(harness.RepoPath("docs", "eksready-boundary.json")))(t)
	boundary := iampolicy.Policies{iampolicy.Identity: {must(iampolicy.Parse("boundary", string(text)))(t)}}
	withheld := map[string][]string{}
	for _, preset := range presets {
		var document struct{ Statement []struct{ Action []string } }
		require.NoError(t, json.Unmarshal([]byte(inlinePolicy(t, account, role, "eksready-"+preset)), &document))
		for _, statement := range document.Statement {
			for _, action := range slices.DeleteFunc(statement.Action, boundary.MayAllow) {
				service, _, _ := strings.Cut(action, ":")
				if service == "ec2" {
					service = action
				}
				withheld[preset] = slices.Compact(slices.Sorted(slices.Values(append(withheld[preset], service))))
			}
		}
	}
	assert.Equal(t, map[string][]string{
		"aws-load-balancer-controller": {"cognito-idp", "iam", "secretsmanager", "waf-regional"},
		"aws-ebs-csi-driver":           {"ec2:LockSnapshot"},
		"cert-manager":                 {"route53"},
		"external-dns":                 {"route53"},
		"external-secrets":             {"secretsmanager", "ssm", "tag"},
	}, withheld)
}

// assertControllerCalls meets the tags that EKS has really set.
func assertControllerCalls(t *testing.T, account *harness.Account, config aws.Config, cluster string) {
	ctx, compute, balancing := t.Context(), ec2.NewFromConfig(config), elbv2.NewFromConfig(config)
	network := describeCluster(t, account, cluster).ResourcesVpcConfig

	group := describeGroup(t, account, cluster, "a").Resources.AutoScalingGroups[0].Name
	must(autoscaling.NewFromConfig(config).SetDesiredCapacity(ctx,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: group, DesiredCapacity: new(int32(1))}))(t)

	createGroup := func(owner string) (*ec2.CreateSecurityGroupOutput, error) {
		return compute.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
			GroupName: new("k8s-" + owner), Description: new("backend"), VpcId: network.VpcId,
			TagSpecifications: sandboxaccount.TagSpecifications(
				tags{"elbv2.k8s.aws/cluster": owner}, ec2types.ResourceTypeSecurityGroup),
		})
	}
	backend := must(createGroup(cluster))(t).GroupId
	_, err := createGroup("other")
	assert.ErrorContains(t, err, "UnauthorizedOperation")
	must(compute.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: network.ClusterSecurityGroupId, IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("tcp"), FromPort: new(int32(80)), ToPort: new(int32(80)),
			UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: backend}},
		}},
	}))(t)
	marks := []elbv2types.Tag{{Key: new("elbv2.k8s.aws/cluster"), Value: &cluster}}
	targets := must(balancing.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: new("web"), VpcId: network.VpcId, Protocol: "HTTP", Port: new(int32(80)), TargetType: "ip", Tags: marks,
	}))(t).TargetGroups[0].TargetGroupArn
	balancer := must(balancing.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{
		Name: new("web"), Scheme: "internal", Tags: marks,
		Subnets: network.SubnetIds, SecurityGroups: []string{*backend},
	}))(t).LoadBalancers[0].LoadBalancerArn
	must(balancing.CreateListener(ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: balancer, Protocol: "HTTP", Port: new(int32(80)), Tags: marks,
		DefaultActions: []elbv2types.Action{{Type: "forward", TargetGroupArn: targets}},
	}))(t)
	must(balancing.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: balancer}))(t)

	node := readyNodes(t, account, cluster)[0]
	createVolume := func(client *ec2.Client, owner string) *string {
		marks := tags{"ebs.csi.aws.com/cluster": "true", sandboxaccount.OwnedTag(owner): "owned"}
		return must(client.CreateVolume(ctx, &ec2.CreateVolumeInput{
			AvailabilityZone: new(node.Labels["topology.kubernetes.io/zone"]), Size: new(int32(1)),
			TagSpecifications: sandboxaccount.TagSpecifications(marks, ec2types.ResourceTypeVolume),
		}))(t).VolumeId
	}
	must(compute.AttachVolume(ctx, &ec2.AttachVolumeInput{
		VolumeId: createVolume(compute, cluster), Device: new("/dev/xvdaa"),
		InstanceId: new(node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]),
	}))(t)
	_, err = compute.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: createVolume(account.EC2, "other")})
	assert.ErrorContains(t, err, "UnauthorizedOperation")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

// awkwardText has what ends a string or a comment, or is interpolated, in any of the languages.
const awkwardText = "\"a\" 'b' \\n `c` ${d} $${e} $$ {f} */ #g: \t\n\r\u2028\u00a0é雪🙂\U000e0001"

func awkwardConfiguration() object {
	return object{
		"tolerations": []any{},
		"conntrack":   object{"snake_case": object{}, "camelCase": []any{2.0, 0.5, 1e-7, -3.0, false, []any{""}}},
		"ipvs": object{
			awkwardText: awkwardText, "yes": "no", "010": "010", "null": "~", "*a": "1e3", "fn::join": "2001-01-01",
		},
	}
}

// roleOfService trusts a service that also tags its sessions.
func roleOfService(t *testing.T, account *harness.Account, name, service string, policies ...string) *string {
	t.Helper()
	trust := strings.Replace(trustPolicy(service+".amazonaws.com"),
		`"sts:AssumeRole"`, `["sts:AssumeRole", "sts:TagSession"]`, 1)
	arn := roleByHand(t, account, name, service, policies...)
	input := &iam.UpdateAssumeRolePolicyInput{RoleName: &name, PolicyDocument: &trust}
	must(account.IAM.UpdateAssumeRolePolicy(t.Context(), input))(t)
	return &arn
}

// makeAwkward gives a cluster of the AWS CLI one of everything else that a program can adopt.
func makeAwkward(t *testing.T, c foreignCluster) {
	t.Helper()
	ctx, account, name := t.Context(), c.account, &c.name
	pods := roleOfService(t, account, "pods", "pods.eks", "service-role/AmazonEBSCSIDriverPolicy")
	viewer := roleByHand(t, account, "Team_Viewer", "ec2")
	capability := roleOfService(t, account, "argo", "capabilities.eks")
	issuer := describeCluster(t, account, c.name).Identity.Oidc.Issuer
	oidc := must(account.IAM.CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{Url: issuer}))(t)
	irsa := roleByHand(t, account, "irsa", "ec2", "AmazonEKS_CNI_Policy")
	must(account.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName: new("irsa"), PolicyDocument: new(fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [
			{"Effect": "Allow", "Principal": {"Federated": %q}, "Action": "sts:AssumeRoleWithWebIdentity"}]}`,
			*oidc.OpenIDConnectProviderArn)),
	}))(t)
	// Its access entry outlives it.
	must(account.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: new(c.name + "-viewer")}))(t)

	template := must(account.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("theirs"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
				HttpPutResponseHopLimit: new(int32(1)),
			},
			TagSpecifications: []ec2types.LaunchTemplateTagSpecificationRequest{{
				ResourceType: "instance", Tags: []ec2types.Tag{{Key: new("note"), Value: new("*/ \"x\" ${y}\nz")}},
			}},
		},
	}))(t).LaunchTemplate
	workers := describeGroup(t, account, c.name, "workers")
	must(account.EKS.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
		ClusterName: name, NodegroupName: new("Workers"), NodeRole: workers.NodeRole, Subnets: workers.Subnets,
		AmiType: "BOTTLEROCKET_x86_64", CapacityType: "SPOT", InstanceTypes: []string{"m6i.large", "m5.large"},
		ScalingConfig: &types.NodegroupScalingConfig{
			MinSize: new(int32(0)), DesiredSize: new(int32(0)), MaxSize: new(int32(3)),
		},
		LaunchTemplate:   &types.LaunchTemplateSpecification{Id: template.LaunchTemplateId},
		UpdateConfig:     &types.NodegroupUpdateConfig{MaxUnavailablePercentage: new(int32(33))},
		NodeRepairConfig: &types.NodeRepairConfig{Enabled: new(true), MaxParallelNodesRepairedCount: new(int32(2))},
		Labels:           tags{"on": "yes", "some_key": "010"}, Tags: tags{"costCentre": awkwardText, "no": ""},
	}))(t)

	configuration := "# Other tools write YAML.\n"
	for key, value := range awkwardConfiguration() {
		configuration += key + ": " + string(must(json.Marshal(value))(t)) + "\n"
	}
	for _, input := range []*eks.CreateAddonInput{
		{AddonName: new("kube-proxy"), ConfigurationValues: &configuration},
		{AddonName: new("coredns"), ConfigurationValues: new(`{"podAnnotations": {"apiKey": "hunter2"}}`)},
		{AddonName: new("vpc-cni"), ServiceAccountRoleArn: &irsa},
		{AddonName: new("aws-ebs-csi-driver"), PodIdentityAssociations: []types.AddonPodIdentityAssociations{
			{ServiceAccount: new("ebs-csi-controller-sa"), RoleArn: pods},
		}},
	} {
		input.ClusterName, input.ResolveConflicts = name, types.ResolveConflictsOverwrite
		must(account.EKS.CreateAddon(ctx, input))(t)
	}
	must(account.EKS.CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
		ClusterName: name, Namespace: new("shop"), ServiceAccount: new("api"), RoleArn: pods,
		DisableSessionTags: new(true), Policy: new(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", ` +
			`"Action": "s3:GetObject", "Resource": "arn:aws:s3:::a/${aws:userid}"}]}`),
	}))(t)
	must(account.EKS.CreateAccessEntry(ctx,
		&eks.CreateAccessEntryInput{ClusterName: name, PrincipalArn: &viewer, Username: new("v:{{SessionName}}")}))(t)
	for policy, scope := range map[string]*types.AccessScope{
		"View": {Type: "cluster"}, "Edit": {Type: "namespace", Namespaces: []string{"shop", "dev-*"}},
	} {
		must(account.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
			ClusterName: name, PrincipalArn: &viewer, AccessScope: scope,
			PolicyArn: new("arn:aws:eks::aws:cluster-access-policy/AmazonEKS" + policy + "Policy"),
		}))(t)
	}
	awaitActive(t, account, c.name, "Nodegroup", "Workers")
	for _, addon := range []string{"coredns", "kube-proxy", "vpc-cni", "aws-ebs-csi-driver"} {
		awaitActive(t, account, c.name, "Addon", addon)
	}
	must(account.EKS.CreateCapability(ctx, &eks.CreateCapabilityInput{
		ClusterName: name, CapabilityName: new("CD"), Type: "ARGOCD", RoleArn: capability,
		DeletePropagationPolicy: "RETAIN",
		Configuration: &types.CapabilityConfigurationRequest{ArgoCd: &types.ArgoCdConfigRequest{
			AwsIdc: &types.ArgoCdAwsIdcConfigRequest{IdcInstanceArn: new(identityCenterArn)},
			RbacRoleMappings: []types.ArgoCdRoleMapping{
				{Role: "VIEWER", Identities: []types.SsoIdentity{{Id: new("010"), Type: "SSO_GROUP"}}},
			},
		}},
	}))(t)
	harness.Eventually(t, "Argo CD", func() bool {
		return describeCapability(t, account, c.name, "CD").Status == "ACTIVE"
	})
	update := must(account.EKS.AssociateIdentityProviderConfig(ctx, &eks.AssociateIdentityProviderConfigInput{
		ClusterName: name, Oidc: &types.OidcIdentityProviderConfigRequest{
			IdentityProviderConfigName: new("Staff"), IssuerUrl: new(exampleIssuer), ClientId: new("010"),
			RequiredClaims: tags{"hd": awkwardText},
		},
	}))(t).Update
	awaitUpdate(t, account, eks.DescribeUpdateInput{Name: name}, update)
}

// printProgram requires import to succeed, and to write nothing.
func printProgram(t *testing.T, account *harness.Account, cluster string, language harness.Language) harness.Exit {
	t.Helper()
	before := account.History()
	exit := account.Eksready(t, nil, "import", "--cluster", cluster, "--language", string(language))
	require.Zero(t, exit.Status, exit.Output)
	assert.Empty(t, account.History().Since(before).Writes().Where(func(e harness.Event) bool {
		return e.UserAgent == "eksready"
	}))
	return exit
}

// assertUpWritesOnlyTags also requires that no pod changes, and that nothing is left to do after a refresh.
func assertUpWritesOnlyTags(t *testing.T, c foreignCluster, stack *harness.Stack) {
	t.Helper()
	pods, before := c.awaitPods(t), c.account.History()
	stack.Up(t)
	assert.Empty(t, c.account.History().Since(before).Writes().Where(func(e harness.Event) bool {
		return e.UserAgent == "eksready" && !strings.Contains(strings.ToLower(e.Action), "tag")
	}))
	assert.Equal(t, pods, c.awaitPods(t))
	stack.Refresh(t)
	assert.Empty(t, stack.Preview(t).Changes())
}

func TestAnAwkwardClusterIsImportedAlikeInEveryLanguage(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c := madeByAWSCLI(t, account, "Odd_one", "API_AND_CONFIG_MAP")
	makeAwkward(t, c)

	var stack harness.SourceStack
	var source string
	var first map[string]object
	for _, language := range harness.Languages() {
		printed := printProgram(t, account, c.name, language)
		assert.Equal(t, printed.Stdout, printed.Output, "there is nothing to warn of")
		assert.NotContains(t, printed.Output, "hunter2")
		source = printed.Stdout
		stack = account.NewSourceStack(t, language, source)
		stack.CheckTypes(t)
		inputs := map[string]object{}
		for _, step := range stack.Preview(t) {
			if strings.Contains(step.URN, "eksready:index:") {
				inputs[step.Type()+" "+step.URN[strings.LastIndex(step.URN, "::")+2:]] = step.NewState.Inputs
			}
		}
		configured := inputs["Addon Odd_one-addon-kube-proxy"]["configurationValues"]
		assert.Equal(t, awkwardConfiguration(), configured, language)
		if first == nil {
			first = inputs
		}
		assert.JSONEq(t, string(must(json.Marshal(first))(t)), string(must(json.Marshal(inputs))(t)), language)
	}

	assertUpWritesOnlyTags(t, c, stack.Stack)
	state := stack.State(t)
	for typeName, count := range map[string]int{
		"ManagedNodeGroup": 2, "FargateProfile": 1, "Addon": 5, "AccessEntry": 4, "PodIdentityAssociation": 1,
		"Capability": 1, "IdentityProvider": 1, "OidcProvider": 1, "Role": 0, "LaunchTemplate": 0, "SecurityGroup": 0,
	} {
		assert.Len(t, state.OfType(typeName), count, typeName)
	}
	again := printProgram(t, account, c.name, harness.YAML)
	assert.Contains(t, strings.Replace(again.Output, again.Stdout, "", 1), "already holds this cluster")

	t.Run("one edit upgrades it, and a destroy leaves what was the user's", func(t *testing.T) {
		harness.Long(t)
		account.AllowHarm(harm.ForeignChange, "(version|addonVersion|releaseVersion)$")
		stack.SetSource(t, strings.Replace(source, `"1.33"`, `"1.34"`, 1))
		stack.Up(t)
		assert.Equal(t, "1.34", *describeGroup(t, account, c.name, "Workers").Version)
		proxy := describeAddon(t, account, c.name, "kube-proxy")
		assert.Contains(t, *proxy.AddonVersion, "v1.34.")
		assert.JSONEq(t, string(must(json.Marshal(awkwardConfiguration()))(t)), *proxy.ConfigurationValues)
		stack.Destroy(t)
		for _, leak := range must(account.Leaks(t.Context()))(t) {
			assert.Regexp(t, "^(iam:role|ec2:launch-template) ", leak)
		}
	})
}

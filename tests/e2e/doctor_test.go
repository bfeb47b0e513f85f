package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controllers"
)

func TestDoctorExplainsAClusterMadeByHand(t *testing.T) {
	t.Parallel()
	account := startForDoctor(t, nil)
	p := asPatient(t, madeByAWSCLI(t, account, "legacy", "API_AND_CONFIG_MAP"))
	p.isHealthy(t)
	t.Run("errors", p.testDoctorsErrors)
	t.Run("what a destroy would trip on is no finding", p.testDoctorsRemarks)
	t.Run("the policy serves leftovers and import", p.testOtherReadingCommands)
	t.Run("readers who may see less", p.testLesserReaders)
	t.Run("several things broken at once", p.testSeveralBreakages)
}

func (p patient) testDoctorsErrors(t *testing.T) {
	exit := p.account.Eksready(t, p.reader, "doctor", "--cluster", "absent")
	assert.Equal(t, 2, exit.Status)
	assert.Contains(t, exit.Output, "has no cluster absent in region us-west-2")
	exit = p.account.Eksready(t, []string{"AWS_ACCESS_KEY_ID=AKIANOBODY"}, "doctor", "--cluster", p.name, "--json")
	assert.Equal(t, 2, exit.Status, exit.Output)
	assert.Empty(t, exit.Stdout)
}

func (p patient) testDoctorsRemarks(t *testing.T) {
	client, ctx := p.account.EC2, t.Context()
	must(p.account.EKS.UpdateClusterConfig(ctx,
		&eks.UpdateClusterConfigInput{Name: &p.name, DeletionProtection: new(true)}))(t)
	p.addService(t, "default", "front", inTreeNLB)
	database := must(client.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: new("database"), Description: new("database"), VpcId: new(p.account.Network().VPCID),
	}))(t).GroupId
	clusterGroup := describeCluster(t, p.account, p.name).ResourcesVpcConfig.ClusterSecurityGroupId
	must(client.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: database, IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: clusterGroup}},
		}},
	}))(t)
	harness.Eventually(t, "the protection", func() bool {
		live := describeCluster(t, p.account, p.name)
		return live.Status == "ACTIVE" && *live.DeletionProtection
	})

	remarks := p.isHealthy(t).remarks()
	assert.Contains(t, remarks, "[deletion-protection] cluster legacy")
	assert.Regexp(t, `\[leftover\] load balancers.*:loadbalancer/`, remarks)
	assert.Regexp(t, *clusterGroup+": rules of other groups.*"+*database, remarks)
}

// testOtherReadingCommands first adds what is described only where it exists.
func (p patient) testOtherReadingCommands(t *testing.T) {
	ctx, account := t.Context(), p.account
	must(account.EKS.CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
		ClusterName: &p.name, Namespace: new("shop"), ServiceAccount: new("api"),
		RoleArn: roleOfService(t, account, "pods", "pods.eks"),
	}))(t)
	update := must(account.EKS.AssociateIdentityProviderConfig(ctx, &eks.AssociateIdentityProviderConfigInput{
		ClusterName: &p.name, Oidc: &types.OidcIdentityProviderConfigRequest{
			IdentityProviderConfigName: new("staff"), IssuerUrl: new(exampleIssuer), ClientId: new("staff"),
		},
	}))(t).Update
	awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &p.name}, update)
	p.aws(t, "aws logs create-log-group --log-group-name /aws/eks/%s/cluster", p.name)

	imported := account.Eksready(t, p.reader, "import", "--cluster", p.name, "--language", "yaml")
	assert.Zero(t, imported.Status, imported.Output)
	assert.NotContains(t, imported.Output, "could not be read")
	assert.Contains(t, imported.Stdout, exampleIssuer)
	left := account.Eksready(t, p.reader, "leftovers", "--cluster", p.name)
	assert.Equal(t, 1, left.Status, left.Output)
	assert.Contains(t, left.Stdout, "/aws/eks/"+p.name+"/cluster")
}

func (p patient) testLesserReaders(t *testing.T) {
	account := p.account
	account.AllowDenial(".")
	strangerArn, env := newReader(t, account, "stranger", managedPolicyArn("ReadOnlyAccess"))
	stranger := patient{foreignCluster: p.foreignCluster, reader: env}
	assert.Regexp(t, `everything in Kubernetes.*does not know .*stranger.*access entry`, stranger.finds(t).unseen())
	p.admitReader(t, strangerArn, "AmazonEKSViewPolicy")
	assert.Regexp(t, `nodes.*webhooks.*AmazonEKSAdminViewPolicy`, stranger.finds(t).unseen())

	arn, env := newReader(t, account, "narrow", account.PolicyARN(doctorPolicy))
	role := must(os.ReadFile(harness.RepoPath("docs", "doctor-role.yaml")))(t)
	require.NoError(t, controllers.Apply(t.Context(), p.config, strings.Split(string(role), "\n---\n")...))
	p.admitReader(t, arn, "", "eksready-doctor")
	narrow := patient{foreignCluster: p.foreignCluster, reader: env}
	narrow.isHealthy(t)
	must(account.IAM.PutUserPolicy(t.Context(), &iam.PutUserPolicyInput{
		UserName: new("narrow"), PolicyName: new("less"), PolicyDocument: new(`{"Version": "2012-10-17", "Statement": [
			{"Effect": "Deny", "NotAction": "eks:DescribeCluster", "Resource": "*"}]}`),
	}))(t)
	unseen := narrow.finds(t).unseen()
	for _, action := range []string{"eks:ListNodegroups", "eks:ListAddons", "ec2:DescribeInstances", "iam:GetRole"} {
		assert.Contains(t, unseen, action)
	}
}

func (p patient) testSeveralBreakages(t *testing.T) {
	ctx := t.Context()
	must(p.account.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{
		RoleName: new("legacy-nodes"), PolicyArn: new(managedPolicyArn("AmazonEC2ContainerRegistryReadOnly")),
	}))(t)
	p.setPDB(t, "web", 3)
	p.addDeadWebhook(t, "policy", "secrets", "team: none")
	p.apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: held}}`)
	p.apply(t, `{apiVersion: v1, kind: ConfigMap,
		metadata: {namespace: held, name: db, finalizers: [example.com/hold]}}`)
	require.NoError(t, p.CoreV1().Namespaces().Delete(ctx, "held", metav1.DeleteOptions{}))
	broken := []string{
		`^\[node-role\] role legacy-nodes: .*ecr:BatchGetImage.*node group workers.*AmazonEC2ContainerRegistryPullOnly`,
		`^\[budget\] PodDisruptionBudget default/web-budget: .*needs 3 healthy, of 3 pods`,
		`^\[webhook\] validatingwebhookconfiguration policy: its Service default/gone does not exist`,
		`^\[namespace\] namespace held: .*example.com/hold, of configmaps/db`,
	}
	p.finds(t, broken...)

	p.apply(t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
		spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
		insecureSkipTLSVerify: true, service: {namespace: default, name: gone}}}`)
	p.finds(t, append(broken, `^\[api-service\] APIService v1.dead.example.com: .*ServiceNotFound`)...)
	p.apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: empty}}`)
	require.NoError(t, p.CoreV1().Namespaces().Delete(ctx, "empty", metav1.DeleteOptions{}))
	p.finds(t, append(broken, `^\[api-service\] .*namespace empty is stuck`)...)

	exit := p.account.Eksready(t, p.reader, "doctor", "--cluster", p.name)
	assert.Equal(t, 1, exit.Status)
	assert.Regexp(t, `(?s)FINDINGS.*nodes: role legacy-nodes \[node-role\]\n  cause .*REMARKS.*5 findings\.`,
		exit.Stdout)
	t.Log(exit.Stdout)
}

func TestDoctorFindsNothingOnHealthyClusters(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	t.Run("made by OpenTofu", func(t *testing.T) {
		c, _ := madeByOpenTofu(t, startForDoctor(t, nil), "prod")
		asPatient(t, c).isHealthy(t)
	})
	t.Run("made by pulumi-eks", func(t *testing.T) {
		c, _ := madeByPulumiEKS(t, startForDoctor(t, nil))
		patient{foreignCluster: c}.isHealthy(t)
	})
	t.Run("made by us", func(t *testing.T) {
		account := startForDoctor(t, nil)
		account.NewStack(t, program.New(program.Cluster("prod", object{
			"name": "prod", "version": "1.32", "subnetIds": account.Network().Private, "deletionProtection": true,
			"karpenter":       object{"enabled": true},
			"addons":          object{"aws-ebs-csi-driver": object{}, "metrics-server": object{}},
			"fargateProfiles": object{"batch": fargateProfile("batch")},
			"nodeGroups": object{
				"managed": nodeGroup(1), "own": selfManaged(1), "empty": nodeGroup(0),
				"rocket":  with(selfManaged(1), object{"operatingSystem": "Bottlerocket"}),
				"windows": with(selfManaged(1), object{"operatingSystem": "Windows"}),
				"public":  with(nodeGroup(1), object{"subnetIds": account.Network().Public}),
			},
		}))).Up(t)
		p := asPatient(t, foreignCluster{newKubeUser(t, account, "prod"), account, "prod"})
		assert.Contains(t, p.isHealthy(t).remarks(), "standard support for Kubernetes 1.32 ended")

		role := describeNodeGroupRole(t, p, "managed")
		require.NoError(t, controllers.InstallKarpenter(t.Context(), p.config, role))
		p.addDeployment(t, "web", 1, "nodeSelector: {karpenter.sh/nodepool: default}")
		p.awaitPods(t)
		assert.Contains(t, p.isHealthy(t).remarks(), "Karpenter's instances")
	})
}

func describeNodeGroupRole(t *testing.T, p patient, key string) string {
	for _, name := range nodeGroupNames(t, p.account, p.name) {
		if strings.Contains(name, key) {
			input := &eks.DescribeNodegroupInput{ClusterName: &p.name, NodegroupName: &name}
			arn := *must(p.account.EKS.DescribeNodegroup(t.Context(), input))(t).Nodegroup.NodeRole
			return arn[strings.LastIndex(arn, "/")+1:]
		}
	}
	require.Fail(t, "no such group", key)
	return ""
}

func TestDoctorOnHybridNodesAndAutoMode(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startForDoctor(t, nil)
	unroute := routeToSites(t, account)
	account.NewStack(t, program.New(program.Cluster("prod", object{
		"name": "prod", "subnetIds": account.Network().Private, "autoMode": object{"enabled": true},
		"hybridNodes": object{"nodeCidrs": []string{siteNodes}},
	}))).Up(t)
	p := asPatient(t, foreignCluster{newKubeUser(t, account, "prod"), account, "prod"})
	p.addDeployment(t, "web", 1, "")
	p.awaitPods(t)
	assert.NotContains(t, p.isHealthy(t).remarks(), "[leftover] volumes", "a root volume goes with its instance")

	unroute()
	role := *describeCluster(t, account, p.name).ComputeConfig.NodeRoleArn
	account.AllowHarm("TakenFromInstance", ".")
	p.aws(t, "aws eks delete-access-entry --cluster-name prod --principal-arn %s", role)
	p.finds(t, `^\[hybrid-route\].*`+siteNodes+` has no route`, `^\[node-access\].*Auto Mode.*--type EC2`)
}

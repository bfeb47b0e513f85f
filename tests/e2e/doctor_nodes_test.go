package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
)

// nodeRecipe is the settings of an Auto Scaling group of one instance, which has a role of its own.
type nodeRecipe struct {
	name, image, userData, subnet, tag, trusts, entryType string
	policies, securityGroups                              []string
	emptyProfile                                          bool
}

const soundNodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n" +
	"    name: NAME\n    apiServerEndpoint: ENDPOINT\n    certificateAuthority: AUTHORITY\n    cidr: RANGE\n"

func (p patient) soundNodes(t *testing.T, name string) nodeRecipe {
	cluster := describeCluster(t, p.account, p.name)
	images := slices.Concat(eksversion.AllImages(false)...)
	image := images[slices.IndexFunc(images, func(i eksversion.Image) bool {
		return i.Type == types.AMITypesAl2023X8664Standard && i.Version == *cluster.Version
	})]
	return nodeRecipe{
		name: name, image: image.ID(), userData: soundNodeConfig, subnet: p.account.Network().Private[0],
		tag: "kubernetes.io/cluster/" + p.name, trusts: "ec2", entryType: "EC2_LINUX", policies: nodePolicies,
		securityGroups: []string{*cluster.ResourcesVpcConfig.ClusterSecurityGroupId},
	}
}

// addScalingGroup does not wait. It gives a function that deletes the group, and waits for that.
func (p patient) addScalingGroup(t *testing.T, n nodeRecipe) (remove func()) {
	t.Helper()
	account, ctx, cluster := p.account, t.Context(), describeCluster(t, p.account, p.name)
	role := roleByHand(t, account, n.name, n.trusts, n.policies...)
	must(account.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: &n.name}))(t)
	if !n.emptyProfile {
		must(account.IAM.AddRoleToInstanceProfile(ctx,
			&iam.AddRoleToInstanceProfileInput{InstanceProfileName: &n.name, RoleName: &n.name}))(t)
	}
	if n.entryType != "" {
		must(account.EKS.CreateAccessEntry(ctx,
			&eks.CreateAccessEntryInput{ClusterName: &p.name, PrincipalArn: &role, Type: &n.entryType}))(t)
	}
	userData := strings.NewReplacer("NAME", p.name, "ENDPOINT", *cluster.Endpoint,
		"AUTHORITY", *cluster.CertificateAuthority.Data, "RANGE", *cluster.KubernetesNetworkConfig.ServiceIpv4Cidr,
	).Replace(n.userData)
	must(account.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &n.name,
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: &n.image, InstanceType: "m6i.large", UserData: new(inBase64(userData)),
			IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &n.name},
			SecurityGroupIds:   n.securityGroups,
		},
	}))(t)
	must(account.AutoScaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &n.name, VPCZoneIdentifier: &n.subnet, MinSize: new(int32(1)), MaxSize: new(int32(1)),
		LaunchTemplate: &scalingtypes.LaunchTemplateSpecification{LaunchTemplateName: &n.name, Version: new("$Latest")},
		Tags:           []scalingtypes.Tag{{Key: &n.tag, Value: new("owned"), PropagateAtLaunch: new(true)}},
	}))(t)
	return func() {
		must(account.AutoScaling.DeleteAutoScalingGroup(ctx,
			&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &n.name, ForceDelete: new(true)}))(t)
		account.Await(t, n.name+" to go", func(h harness.History) harness.History {
			return h.States("AutoScalingGroup").Named(n.name).WithStatus("DELETED")
		})
	}
}

func (p patient) closedSecurityGroup(t *testing.T, name string) string {
	id := p.aws(t, "aws ec2 create-security-group --group-name %s --description d --vpc-id %s --query GroupId "+
		"--output text", name, p.account.Network().VPCID)
	p.aws(t, "aws ec2 revoke-security-group-egress --group-id %s --protocol all --cidr 0.0.0.0/0", id)
	return id
}

func TestDoctorNamesWhyNodesDoNotJoin(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	p := asPatient(t, madeByAWSCLI(t, startForDoctor(t, nil), "legacy", "API_AND_CONFIG_MAP"))
	p.account.AllowHarm("TakenFromInstance", ".")
	t.Run("self-managed groups", p.testSelfManagedCauses)
	t.Run("managed groups", p.testManagedCauses)
	t.Run("a Deny on the nodes' role", p.testDeniedNodeRole)
	t.Run("the network, by hand", p.testNetworkBrokenByHand)
	t.Run("add-ons, by hand", p.testAddonsBrokenByHand)
	t.Run("an upgrade of the control plane alone", p.testSkew)
	t.Run("a new certificate authority", p.testActivatedAuthority)
}

// testSelfManagedCauses has a group for each reason that the sandbox gives, all at once.
func (p patient) testSelfManagedCauses(t *testing.T) {
	p.setEndpoint(t, types.VpcConfigRequest{EndpointPrivateAccess: new(true)})
	defer p.setEndpoint(t, types.VpcConfigRequest{EndpointPrivateAccess: new(false)})
	closed := p.closedSecurityGroup(t, "closed")
	p.aws(t, "aws ec2 authorize-security-group-ingress --group-id %s --protocol tcp --port 443 --source-group %s",
		p.soundNodes(t, "").securityGroups[0], closed)
	edit := func(old, to string) func(*nodeRecipe) {
		return func(n *nodeRecipe) { n.userData = strings.Replace(n.userData, old, to, 1) }
	}
	cases := map[string]struct {
		spoil           func(*nodeRecipe)
		sandbox, doctor string
	}{
		"script": {func(n *nodeRecipe) { n.userData = "#!/bin/bash\n/etc/eks/bootstrap.sh NAME" },
			"no NodeConfig", `user-data\].*joins by a NodeConfig`},
		"incomplete": {edit("    cidr: RANGE\n", ""), "no NodeConfig", `user-data\].*without cidr`},
		"name":       {edit("NAME", "other"), "no cluster named", `user-data\].*the cluster name`},
		"endpoint": {edit("ENDPOINT", "https://127.0.0.1:1"), "not the cluster's endpoint",
			`user-data\].*the endpoint`},
		"authority": {edit("AUTHORITY", "b3RoZXI="), "authority is not", `certificate-authority\] launch template`},
		"range":     {edit("RANGE", "10.9.0.0/16"), "service CIDR", `user-data\].*the service CIDR`},
		"label": {edit("spec:\n", "spec:\n  kubelet: {flags: [--node-labels=node-role.kubernetes.io/a=b]}\n"),
			"one of its labels", `user-data\].*--node-labels`},
		"tag":     {func(n *nodeRecipe) { n.tag = "other" }, "lacks the tag", `cluster-tag\]`},
		"trust":   {func(n *nodeRecipe) { n.trusts = "lambda" }, "trusts EC2", `node-role\].*trust policy`},
		"profile": {func(n *nodeRecipe) { n.emptyProfile = true }, "no instance profile", `node-role\].*holds no role`},
		"worker": {func(n *nodeRecipe) { n.policies = nodePolicies[2:] },
			"ec2:DescribeInstances", `node-role\].*AmazonEKSWorkerNodePolicy`},
		"registry": {func(n *nodeRecipe) { n.policies = nodePolicies[:2] }, "ecr:", `node-role\].*ecr:BatchGetImage`},
		"entry":    {func(n *nodeRecipe) { n.entryType = "" }, "no access entry", `node-access\].*does not map it`},
		"type":     {func(n *nodeRecipe) { n.entryType = "STANDARD" }, "STANDARD", `node-access\].*type STANDARD`},
		"route": {func(n *nodeRecipe) { n.subnet = p.account.Network().Isolated[0] },
			"no way out", `route-out\].*no route out`},
		"egress":  {func(n *nodeRecipe) { n.securityGroups = []string{closed} }, "no HTTPS out", `group\].*no egress`},
		"ingress": {func(n *nodeRecipe) { n.securityGroups = nil }, "on port 443", `group\].*no ingress`},
	}
	defer p.addScalingGroup(t, p.soundNodes(t, "sound"))()
	custom := p.soundNodes(t, "image")
	custom.image = p.account.AddImage(sandbox.Image{Broken: true})
	defer p.addScalingGroup(t, custom)()
	patterns := []string{`^\[cni\] role worker: .*ec2:AssignPrivateIpAddresses`}
	for name, c := range cases {
		nodes := p.soundNodes(t, name)
		c.spoil(&nodes)
		defer p.addScalingGroup(t, nodes)()
		text := c.doctor
		if !strings.Contains(text, ".*Amazon") {
			text += ".*group " + name + ": 1 instance not joined"
		}
		patterns = append(patterns, text)
	}
	harness.Eventually(t, "every instance to fail", func() bool { return len(p.account.JoinFailures()) > len(cases) })
	reasons := strings.Join(slices.Collect(maps.Values(p.account.JoinFailures())), "\n")
	for _, c := range cases {
		assert.Contains(t, reasons, c.sandbox)
	}
	assert.Contains(t, reasons, "starts no kubelet")
	assert.Contains(t, p.finds(t, patterns...).remarks(), "[node-image] image "+custom.image, "it may still be booting")
}

func (p patient) testManagedCauses(t *testing.T) {
	network := p.account.Network()
	p.aws(t, "aws ec2 modify-subnet-attribute --subnet-id %s --no-map-public-ip-on-launch", network.Public[1])
	defer p.aws(t, "aws ec2 modify-subnet-attribute --subnet-id %s --map-public-ip-on-launch", network.Public[1])
	defer p.addGroup(t, "isolated", func(in *eks.CreateNodegroupInput) { in.Subnets = network.Isolated[:1] })()
	defer p.addGroup(t, "public", func(in *eks.CreateNodegroupInput) { in.Subnets = network.Public[1:2] })()
	defer p.addGroup(t, "label", func(in *eks.CreateNodegroupInput) {
		in.Labels = map[string]string{"node-role.kubernetes.io/worker": "true"}
	})()
	p.finds(t,
		`^\[route-out\] subnet `+network.Isolated[0]+`.*node group isolated: it is CREATE_FAILED.*not joined`,
		`^\[public-addresses\].*node group public: it is CREATE_FAILED`,
		`^\[user-data\] node group label: node-role.kubernetes.io/worker.*CREATE_FAILED`)
}

func (p patient) testDeniedNodeRole(t *testing.T) {
	role, name := new("legacy-nodes"), new("no-images")
	must(p.account.IAM.PutRolePolicy(t.Context(), &iam.PutRolePolicyInput{
		RoleName: role, PolicyName: name, PolicyDocument: new(`{"Version": "2012-10-17", "Statement": [
			{"Effect": "Deny", "Action": "ecr:BatchGetImage", "Resource": "*"}]}`),
	}))(t)
	p.finds(t, `^\[node-role\] role legacy-nodes: it may not ecr:BatchGetImage.*look for a Deny`)
	must(p.account.IAM.DeleteRolePolicy(t.Context(), &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: name}))(t)
}

func (p patient) testNetworkBrokenByHand(t *testing.T) {
	network := p.account.Network()
	try := func(change, undo string, patterns ...string) {
		t.Helper()
		p.aws(t, "%s", change)
		defer p.aws(t, "%s", undo)
		p.finds(t, patterns...)
	}
	dns := "aws ec2 modify-vpc-attribute --vpc-id " + network.VPCID
	try(dns+" --no-enable-dns-support", dns+" --enable-dns-support", `^\[vpc-dns\].*enableDnsSupport is off.*workers`)

	table := p.aws(t, "aws ec2 describe-route-tables --filters Name=association.subnet-id,Values=%s --output text "+
		"--query RouteTables[0].RouteTableId", network.Private[0])
	route := "-route --destination-cidr-block 0.0.0.0/0 --route-table-id " + table
	var eachSubnet []string
	for _, subnet := range network.Private {
		eachSubnet = append(eachSubnet, `^\[route-out\] subnet `+subnet+`: .*no route out`)
	}
	try("aws ec2 delete"+route, "aws ec2 create"+route+" --nat-gateway-id "+*toSeededNAT(t, p.account).NatGatewayId,
		eachSubnet...)

	acl := p.aws(t, "aws ec2 describe-network-acls --filters Name=vpc-id,Values=%s --output text "+
		"--query NetworkAcls[0].NetworkAclId", network.VPCID)
	entry := "-network-acl-entry --egress --rule-number 1 --network-acl-id " + acl
	try("aws ec2 create"+entry+" --protocol -1 --cidr-block 0.0.0.0/0 --rule-action deny", "aws ec2 delete"+entry,
		`^\[network-acl\].*HTTPS out`)

	p.setEndpoint(t, types.VpcConfigRequest{PublicAccessCidrs: []string{"203.0.113.10/32"}})
	for i, subnet := range network.Private {
		eachSubnet[i] = `^\[node-egress-address\] subnet ` + subnet
	}
	p.finds(t, eachSubnet...)
	p.setEndpoint(t, types.VpcConfigRequest{PublicAccessCidrs: []string{"0.0.0.0/0"}})

	small := p.aws(t, "aws ec2 create-subnet --vpc-id %s --cidr-block 10.0.250.0/28 --availability-zone us-west-2a "+
		"--output text --query Subnet.SubnetId", network.VPCID)
	p.aws(t, "aws ec2 associate-route-table --route-table-id %s --subnet-id %s", table, small)
	defer p.addGroup(t, "small", func(in *eks.CreateNodegroupInput) { in.Subnets = []string{small} })()
	awaitActive(t, p.account, p.name, "Nodegroup", "small")
	for range 7 {
		must(p.account.EC2.CreateNetworkInterface(t.Context(), &ec2.CreateNetworkInterfaceInput{SubnetId: &small}))(t)
	}
	p.finds(t, `^\[free-addresses\] subnet `+small+`.*node group small`)
}

func (p patient) testAddonsBrokenByHand(t *testing.T) {
	policy := "-role-policy --role-name legacy-nodes --policy-arn " + managedPolicyArn("AmazonEKS_CNI_Policy")
	p.aws(t, "aws iam detach%s", policy)
	p.finds(t, `^\[cni\] role legacy-nodes: .*DaemonSet kube-system/aws-node.*CrashLoopBackOff`)
	p.aws(t, "aws iam attach%s", policy)

	p.aws(t, `aws eks create-addon --cluster-name legacy --addon-name metrics-server --configuration-values '%s'`,
		`{"nodeSelector": {"pool": "none"}}`)
	p.aws(t, "aws eks create-addon --cluster-name legacy --addon-name aws-ebs-csi-driver --service-account-role-arn %s",
		roleByHand(t, p.account, "ebs", "ec2"))
	p.finds(t, `^\[addon-health\] add-on metrics-server: it is DEGRADED.*node affinity/selector`,
		`^\[addon-role\] OIDC provider.*add-on aws-ebs-csi-driver: it is DEGRADED`)
	for _, name := range []string{"metrics-server", "aws-ebs-csi-driver"} {
		p.aws(t, "aws eks delete-addon --cluster-name legacy --addon-name %s", name)
	}

	cni := p.AppsV1().DaemonSets("kube-system")
	selectNodes := func(selector string) {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"nodeSelector": %s}}}}`, selector)
		must(cni.Patch(t.Context(), "aws-node", "application/merge-patch+json", patch, metav1.PatchOptions{}))(t)
	}
	selectNodes(`{"pool": "workers"}`)
	defer selectNodes("null")
	defer p.addScalingGroup(t, p.soundNodes(t, "bare"))()
	p.finds(t, `^\[cni\] node ip-.*no CNI runs there`)
}

func (p patient) testSkew(t *testing.T) {
	p.awaitUpdate(t, must(p.account.EKS.UpdateClusterVersion(t.Context(),
		&eks.UpdateClusterVersionInput{Name: &p.name, Version: new("1.34")}))(t).Update, nil)
	p.finds(t, `^\[version-skew\] node group workers: its version is 1.33.*update-nodegroup-version`)
	workers := new("workers")
	p.awaitUpdate(t, must(p.account.EKS.UpdateNodegroupVersion(t.Context(),
		&eks.UpdateNodegroupVersionInput{ClusterName: &p.name, NodegroupName: workers}))(t).Update, workers)
	p.finds(t)
}

func (p patient) testActivatedAuthority(t *testing.T) {
	p.account.AllowHarm("NodeCutOff", ".")
	id := p.appendAuthority(t)
	input := &eks.ActivateCertificateAuthorityInput{ClusterName: &p.name, CertificateAuthorityId: id}
	harness.Eventually(t, "the activation", func() bool {
		_, err := p.account.EKS.ActivateCertificateAuthority(t.Context(), input)
		return err == nil
	})
	p.finds(t, `^\[certificate-authority\].*has been activated.*workers: 2 nodes not reporting`)
}

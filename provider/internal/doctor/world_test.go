package doctor

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

const (
	nodeRoleArn = "arn:aws:iam::" + stub.Account + ":role/team/nodes"
	ownedTag    = clusterTagPrefix + "prod"
)

var errDenied = fakeaws.Error("AccessDenied", "no")

// world is a healthy cluster for a test to break. It has the managed group web and the self-managed group own, with
// one node each, and the add-on vpc-cni.
type world struct {
	*fakekube.Server
	cluster   *ekstypes.Cluster
	web       *ekstypes.Nodegroup
	own       *scalingtypes.AutoScalingGroup
	template  *ec2types.ResponseLaunchTemplateData
	instances []ec2types.Instance
	subnet    *ec2types.Subnet
	route     *ec2types.Route
	nat       *ec2types.NatGateway
	groups    []ec2types.SecurityGroup
	addon     *ekstypes.Addon
	entry     *ekstypes.AccessEntry
	policies  []string
	// denied is an action that a Deny takes from the nodes' role.
	denied string
	// answers has outputs, errors or functions of the input, by operation. They come before all else.
	answers map[string]any
	calls   []string
}

// now is when the clock of synctest starts.
var now = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func anHourAgo() *time.Time { return new(now.Add(-time.Hour)) }

func newWorld(t *testing.T) *world {
	w := &world{Server: fakekube.NewServer(t), answers: map[string]any{}}
	w.cluster = w.Cluster()
	w.cluster.Status, w.cluster.Version, w.cluster.RoleArn = "ACTIVE", new("1.33"), new("arn:aws:iam::1:role/cluster")
	w.cluster.AccessConfig = &ekstypes.AccessConfigResponse{AuthenticationMode: "API"}
	w.cluster.KubernetesNetworkConfig = &ekstypes.KubernetesNetworkConfigResponse{ServiceIpv4Cidr: new("172.20.0.0/16")}
	config := w.cluster.ResourcesVpcConfig
	config.SubnetIds, config.ClusterSecurityGroupId = []string{"subnet-1"}, new("sg-cluster")
	w.web = &ekstypes.Nodegroup{
		NodegroupName: new("web"), Status: "ACTIVE", Version: new("1.33"), AmiType: "AL2023_x86_64_STANDARD",
		NodeRole: new(nodeRoleArn), Subnets: []string{"subnet-1"}, CreatedAt: anHourAgo(),
	}
	w.own = &scalingtypes.AutoScalingGroup{
		AutoScalingGroupName: new("own"), VPCZoneIdentifier: new("subnet-1"), DesiredCapacity: new(int32(1)),
		LaunchTemplate: &scalingtypes.LaunchTemplateSpecification{LaunchTemplateId: new("lt-1"), Version: new("1")},
		Tags:           []scalingtypes.TagDescription{{Key: new(ownedTag), Value: new("owned")}},
	}
	w.template = &ec2types.ResponseLaunchTemplateData{ImageId: new("ami-1"), SecurityGroupIds: []string{"sg-cluster"}}
	w.template.IamInstanceProfile = &ec2types.LaunchTemplateIamInstanceProfileSpecification{Name: new("nodes")}
	w.setUserData(w.nodeConfig())
	w.subnet = &ec2types.Subnet{
		SubnetId: new("subnet-1"), VpcId: new("vpc-1"), CidrBlock: new("10.0.0.0/20"),
		AvailabilityZone: new("a"), AvailableIpAddressCount: new(int32(4000)),
	}
	w.route = &ec2types.Route{DestinationCidrBlock: new(spec.AnyIPv4CIDR), NatGatewayId: new("nat-1")}
	w.nat = &ec2types.NatGateway{NatGatewayId: new("nat-1"), State: "available", SubnetId: new("subnet-public"),
		NatGatewayAddresses: []ec2types.NatGatewayAddress{{PublicIp: new("192.0.2.1")}}}
	w.groups = []ec2types.SecurityGroup{{
		GroupId: new("sg-cluster"), IpPermissions: allFrom("sg-cluster"),
		IpPermissionsEgress: []ec2types.IpPermission{
			{IpProtocol: new("-1"), IpRanges: []ec2types.IpRange{{CidrIp: new(spec.AnyIPv4CIDR)}}},
		},
	}}
	w.addon = &ekstypes.Addon{AddonName: new(spec.VpcCni), Status: "ACTIVE", AddonVersion: new("v1.2.0-eksbuild.1")}
	w.entry = &ekstypes.AccessEntry{Type: new("EC2_LINUX"), CreatedAt: anHourAgo()}
	w.policies = []string{workerPolicy, registryPolicies[1], spec.CNIPolicy}
	w.launch("i-web", nodeGroupTag, "web")
	w.launch("i-own", awsapi.AutoScalingGroupTag, "own")
	w.Put(node("i-web", "True", ""), node("i-own", "True", ""), cniDaemonSet(2),
		pod("kube-system", awsNode, "i-web", ""))
	return w
}

func allFrom(group string) []ec2types.IpPermission {
	return []ec2types.IpPermission{{IpProtocol: new("-1"),
		UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &group}}}}
}

func (w *world) nodeConfig() string {
	return fmt.Sprintf("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n    name: prod\n"+
		"    apiServerEndpoint: %s\n    certificateAuthority: %s\n    cidr: 172.20.0.0/16\n",
		*w.cluster.Endpoint, awsapi.TrustBundle(w.cluster))
}

func (w *world) setUserData(text string) {
	w.template.UserData = new(base64.StdEncoding.EncodeToString([]byte(text)))
}

// launch adds an instance that has the cluster's tag and one more.
func (w *world) launch(id, key, value string) *ec2types.Instance {
	w.instances = append(w.instances, ec2types.Instance{
		InstanceId: &id, ImageId: new("ami-1"), SubnetId: new("subnet-1"), LaunchTime: anHourAgo(),
		State:              &ec2types.InstanceState{Name: "running"},
		Tags:               awsapi.EC2TagList(map[string]string{ownedTag: "owned", key: value}),
		IamInstanceProfile: &ec2types.IamInstanceProfile{Arn: new("arn:aws:iam::1:instance-profile/nodes")},
		SecurityGroups:     []ec2types.GroupIdentifier{{GroupId: new("sg-cluster")}},
	})
	if value == "own" {
		w.own.Instances = append(w.own.Instances, scalingtypes.Instance{InstanceId: &id, LifecycleState: "InService"})
	}
	return &w.instances[len(w.instances)-1]
}

func node(instance string, ready corev1.ConditionStatus, message string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node-" + instance, CreationTimestamp: metav1.NewTime(*anHourAgo())},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///a/" + instance},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.33.1"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, Message: message}},
		},
	}
}

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func cniDaemonSet(ready int32) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: awsNode},
		Spec:       appsv1.DaemonSetSpec{Selector: selecting(awsNode)},
		Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 2, NumberReady: ready},
	}
}

func deployment(namespace, app string, ready int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: selecting(app)},
		Status:     appsv1.DeploymentStatus{ReadyReplicas: ready},
	}
}

// pod is Ready, or else waits for a reason. With no instance it is unschedulable.
func pod(namespace, app, instance, waiting string) *corev1.Pod {
	name := app + "-" + instance
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": app},
		OwnerReferences: []metav1.OwnerReference{{Name: app, Controller: new(true)}},
	}}
	p.Spec.NodeName, p.Status.Phase = "node-"+instance, corev1.PodRunning
	switch {
	case instance == "":
		p.Spec.NodeName, p.Status.Phase = "", corev1.PodPending
		p.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no node fits"},
		}
	case waiting != "":
		p.Status.ContainerStatuses = []corev1.ContainerStatus{
			{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: waiting}}},
		}
	default:
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return p
}

func (w *world) answerWith(outputs ...any) {
	for _, output := range outputs {
		w.answers[strings.TrimSuffix(reflect.TypeOf(output).Elem().Name(), "Output")] = output
	}
}

func (w *world) answer(input any) any {
	operation := fakeaws.Operation(input)
	w.calls = append(w.calls, operation)
	if answer, isFunction := w.answers[operation].(func(any) any); isFunction {
		return answer(input)
	} else if given, isGiven := w.answers[operation]; isGiven {
		return given
	}
	switch input := input.(type) {
	case *eks.DescribeAccessEntryInput:
		if w.entry == nil {
			return awsapi.ErrGone
		}
	case *elb.DescribeLoadBalancersInput:
		return &elb.DescribeLoadBalancersOutput{}
	case *iam.SimulatePrincipalPolicyInput:
		return w.simulate(input.ActionNames)
	case *iam.GetRoleInput:
		trust := policy.ForEC2("aws")
		if *input.RoleName == "cluster" {
			trust = policy.Document(policy.AssumedBy("eks.amazonaws.com"))
		}
		return &iam.GetRoleOutput{Role: &iamtypes.Role{AssumeRolePolicyDocument: &trust, CreateDate: w.web.CreatedAt}}
	}
	for _, output := range w.outputs() {
		if reflect.TypeOf(output).Elem().Name() == operation+"Output" {
			return output
		}
	}
	return nil
}

func (w *world) simulate(actions []string) *iam.SimulatePrincipalPolicyOutput {
	var out iam.SimulatePrincipalPolicyOutput
	for _, p := range permissions {
		result := iamtypes.EvaluationResult{
			EvalActionName: &p.action, EvalDecision: "implicitDeny",
			MissingContextValues: []string{}, // The SDK decodes an empty element so.
		}
		if slices.ContainsFunc(p.policies, func(name string) bool { return slices.Contains(w.policies, name) }) {
			result.EvalDecision = "allowed"
		}
		if p.action == w.denied {
			result.EvalDecision = "explicitDeny"
		}
		if slices.Contains(actions, p.action) {
			out.EvaluationResults = append(out.EvaluationResults, result)
		}
	}
	return &out
}

func (w *world) outputs() []any {
	var attached []iamtypes.AttachedPolicy
	for _, name := range w.policies {
		attached = append(attached, iamtypes.AttachedPolicy{PolicyArn: new("arn:aws:iam::aws:policy/" + name)})
	}
	return []any{
		&eks.DescribeClusterOutput{Cluster: w.cluster},
		&eks.ListNodegroupsOutput{Nodegroups: []string{"web"}}, &eks.DescribeNodegroupOutput{Nodegroup: w.web},
		&eks.ListAddonsOutput{Addons: []string{*w.addon.AddonName}}, &eks.DescribeAddonOutput{Addon: w.addon},
		&eks.DescribeAddonVersionsOutput{Addons: []ekstypes.AddonInfo{{
			AddonVersions: []ekstypes.AddonVersionInfo{{AddonVersion: new("v1.2.0-eksbuild.1")}},
		}}},
		&eks.DescribeClusterVersionsOutput{ClusterVersions: []ekstypes.ClusterVersionInformation{
			{ClusterVersion: new("1.33")}, {ClusterVersion: new("1.34")},
		}},
		&eks.ListCertificateAuthoritiesOutput{
			CertificateAuthorities: []ekstypes.CertificateAuthoritySummary{{Id: new("a")}},
		},
		&eks.DescribeCertificateAuthorityOutput{CertificateAuthority: &ekstypes.CertificateAuthority{Id: new("a")}},
		&eks.DescribeAccessEntryOutput{AccessEntry: w.entry},
		&eks.ListFargateProfilesOutput{}, &eks.ListCapabilitiesOutput{}, &eks.ListInsightsOutput{},
		&autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: []scalingtypes.AutoScalingGroup{*w.own}},
		&autoscaling.DescribeScalingActivitiesOutput{},
		&ec2.DescribeInstancesOutput{Reservations: []ec2types.Reservation{{Instances: w.instances}}},
		&ec2.DescribeLaunchTemplateVersionsOutput{LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{
			{LaunchTemplateData: w.template, VersionNumber: aws.Int64(1)},
		}},
		&ec2.DescribeImagesOutput{Images: []ec2types.Image{{Name: new("amazon-eks-node-al2023-x86_64")}}},
		&ec2.DescribeSubnetsOutput{Subnets: []ec2types.Subnet{*w.subnet}},
		&ec2.DescribeRouteTablesOutput{RouteTables: []ec2types.RouteTable{{
			RouteTableId: new("rtb-1"), Routes: []ec2types.Route{*w.route},
			Associations: []ec2types.RouteTableAssociation{{SubnetId: new("subnet-1")}},
		}}},
		&ec2.DescribeNatGatewaysOutput{NatGateways: []ec2types.NatGateway{*w.nat}},
		&ec2.DescribeSecurityGroupsOutput{SecurityGroups: w.groups},
		&ec2.DescribeVpcsOutput{Vpcs: []ec2types.Vpc{{DhcpOptionsId: new("dopt-1")}}},
		&ec2.DescribeDhcpOptionsOutput{}, &ec2.DescribeVpcAttributeOutput{}, &ec2.DescribeVpcEndpointsOutput{},
		&ec2.DescribeNetworkAclsOutput{}, &ec2.DescribeNetworkInterfacesOutput{}, &ec2.DescribeLaunchTemplatesOutput{},
		&ec2.DescribeVolumesOutput{}, &ec2.DescribeSnapshotsOutput{},
		&ec2.DescribeInstanceAttributeOutput{UserData: &ec2types.AttributeValue{Value: w.template.UserData}},
		&elbv2.DescribeLoadBalancersOutput{}, &elbv2.DescribeTargetGroupsOutput{},
		&iam.GetInstanceProfileOutput{
			InstanceProfile: &iamtypes.InstanceProfile{Roles: []iamtypes.Role{{Arn: new(nodeRoleArn)}}},
		},
		&iam.ListAttachedRolePoliciesOutput{AttachedPolicies: attached},
		&iam.ListRolePoliciesOutput{}, &iam.ListInstanceProfilesOutput{}, &iam.GetOpenIDConnectProviderOutput{},
	}
}

func (w *world) examine(t *testing.T) (result Report) {
	t.Helper()
	session := fakeaws.Session(t, w.answer)
	var err error
	synctest.Test(t, func(t *testing.T) { result, err = Examine(t.Context(), session, "prod", DefaultTimeout) })
	require.NoError(t, err)
	assert.Empty(t, w.Writes())
	for _, call := range w.calls {
		assert.Regexp(t, `^(Describe|Get|List|Simulate)`, call)
	}
	return result
}

func lines(findings []Finding) (all []string) {
	for _, f := range findings {
		all = append(all, fmt.Sprintf("[%s] %s: %s. %s. %s", f.Check, f.Object, f.Cause, strings.Join(f.Affects, ", "),
			f.Fix))
	}
	return all
}

// breakage expects one finding if it gives a pattern for it, and else none.
type breakage struct {
	name                    string
	apply                   func(w *world)
	finding, remark, unseen string
}

func tryEach(t *testing.T, breakages []breakage) {
	for _, b := range breakages {
		t.Run(b.name, func(t *testing.T) {
			w := newWorld(t)
			b.apply(w)
			result := w.examine(t)
			if found := lines(result.Findings); b.finding == "" {
				assert.Empty(t, found)
			} else if assert.Len(t, found, 1) {
				assert.Regexp(t, b.finding, found[0])
			}
			assert.Regexp(t, b.remark, strings.Join(lines(result.Remarks), "\n"))
			if b.unseen == "" {
				assert.Empty(t, result.Unseen)
			}
			assert.Regexp(t, b.unseen, fmt.Sprint(result.Unseen))
		})
	}
}

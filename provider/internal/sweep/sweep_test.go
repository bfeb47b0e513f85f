package sweep

import (
	"context"
	"maps"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// sweptType is one type that a sweep deletes, with the tags that prove it to be prod's. Its id is x.
type sweptType struct {
	name    string
	proof   tags
	holding func(tags) inventory
}

func sweptTypes() []sweptType {
	return []sweptType{
		{"load balancer", ofController(), func(t tags) inventory {
			return inventory{loadBalancers: []loadBalancer{{id: "x", name: "k8s-prod-web", tags: t}}}
		}},
		{"target group", ofController(), func(t tags) inventory {
			return inventory{targetGroups: []targetGroup{{arn: "x", tags: t}}}
		}},
		{"instance", ofKarpenter(), func(t tags) inventory {
			return inventory{instances: []types.Instance{instance("x", "running", t)}}
		}},
		{"ENI", ofCNI(), func(t tags) inventory {
			return inventory{enis: []eniSummary{summarizeENI(detachedENI("x", "aws-K8S-i-1", t))}}
		}},
		{"security group", ofController(), func(t tags) inventory {
			return inventory{securityGroups: []types.SecurityGroup{securityGroup("x", "k8s-elb-prod", t)}}
		}},
		{"launch template", ofKarpenter(), func(t tags) inventory {
			return inventory{launchTemplates: []types.LaunchTemplate{template("x", "karpenter.k8s.aws/prod", t)}}
		}},
		{"instance profile", ofKarpenter(), func(t tags) inventory {
			return inventory{instanceProfiles: []iamtypes.InstanceProfile{profile("x", stub.Region, t)}}
		}},
		{"volume", tags{ownedByProd: "owned"}, func(t tags) inventory {
			return inventory{volumes: []types.Volume{volume("x", with(t, ownership.VolumeDeletableTag, "prod/vpc-1"))}}
		}},
	}
}

func TestLookAlikesOfEveryTypeSurvive(t *testing.T) {
	renamed := func(cluster string) func(tags) tags {
		return func(proof tags) tags {
			theirs := tags{}
			for key, value := range proof {
				theirs[strings.ReplaceAll(key, "prod", cluster)] = strings.ReplaceAll(value, "prod", cluster)
			}
			return theirs
		}
	}
	plus := func(key, value string) func(tags) tags {
		return func(proof tags) tags { return with(proof, key, value) }
	}
	for _, test := range []struct {
		name        string
		tags        func(proof tags) tags
		preexisting []string
		want        string
	}{
		{"the cluster's own goes", maps.Clone[tags], []string{"another"}, deleted},
		{"an unrelated tag keeps nothing", plus("keeper", "yes"), nil, deleted},
		{"another cluster's", renamed("staging"), nil, ignored},
		{"a cluster whose name starts with ours", renamed("prod-2"), nil, ignored},
		{"a cluster whose name is the start of ours", renamed("pro"), nil, ignored},
		{"a cluster whose name differs in case", renamed("Prod"), nil, ignored},
		{"our name in its name, and no tag", func(tags) tags { return tags{"Name": "prod"} }, nil, ignored},
		{"tagged shared, and no more", func(tags) tags { return tags{ownedByProd: "shared"} }, nil, ignored},
		{"owned by another cluster too", plus(ownedByProd+"-2", "owned"), nil,
			"it is also tagged kubernetes.io/cluster/prod-2=owned"},
		{"shared with another cluster", plus("kubernetes.io/cluster/staging", "shared"), nil,
			"it is also tagged kubernetes.io/cluster/staging=shared"},
		{"naming another cluster too", plus("eks:cluster-name", "staging"), nil,
			"it is also tagged eks:cluster-name=staging"},
		{"in keepTags", plus("keep", "yes"), nil, "teardown.keepTags has keep=yes"},
		{"older than the cluster", maps.Clone[tags], []string{"x"},
			"it was there before this cluster, so an earlier one of the same name left it"},
	} {
		for _, swept := range sweptTypes() {
			s := offlineSweep()
			s.PreexistingIDs = test.preexisting
			survey := s.judge(swept.holding(test.tags(swept.proof)))
			assert.Equal(t, test.want, outcome(survey, "x"), "%s: %s", swept.name, test.name)
		}
	}
}

func TestSharedOutweighsEveryProof(t *testing.T) {
	for _, swept := range sweptTypes() {
		survey := offlineSweep().judge(swept.holding(with(swept.proof, ownedByProd, "shared")))
		spared := []string{ignored, "it is also tagged kubernetes.io/cluster/prod=shared"}
		assert.Contains(t, spared, outcome(survey, "x"), swept.name)
	}
}

// leftovers has one of each type that must go, beside some that must stay.
func leftovers() *account {
	nodes := securityGroup("sg-nodes", "nodes", nil)
	nodes.IpPermissions = []types.IpPermission{{
		UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: new("sg-other")}, {GroupId: new("sg-cluster")}},
		IpRanges: []types.IpRange{
			{CidrIp: new("10.1.0.0/16"), Description: new("kubernetes.io/rule/nlb/client=web")},
			{CidrIp: new("10.2.0.0/16"), Description: new("kubernetes.io/rule/nlb/client=web-2")},
			{CidrIp: new("10.3.0.0/16"), Description: new("office=web")},
		},
	}}
	nodes.IpPermissionsEgress = []types.IpPermission{
		{UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: new("sg-other")}}},
		{UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: new("sg-cluster")}}},
	}
	regional := with(ofKarpenter(), "topology.kubernetes.io/region", stub.Region)
	return &account{
		classic: []elbtypes.LoadBalancerDescription{
			{LoadBalancerName: new("old"), VPCId: new("vpc-1")},
			{LoadBalancerName: new("old-elsewhere"), VPCId: new("vpc-2")},
		},
		v2: []elbv2types.LoadBalancer{nlb("web", "vpc-1"), nlb("elsewhere", "vpc-2"), nlb("locked", "vpc-1")},
		targetGroups: []elbv2types.TargetGroup{
			{TargetGroupArn: new("arn:tg"), VpcId: new("vpc-1")},
			{TargetGroupArn: new("arn:tg-elsewhere"), VpcId: new("vpc-2")},
		},
		instances: []types.Instance{
			instance("i-1", "running", ofKarpenter()), instance("i-locked", "running", ofKarpenter()),
		},
		enis:           []types.NetworkInterface{detachedENI("eni-1", "aws-K8S-i-0", nil)},
		securityGroups: []types.SecurityGroup{securityGroup("sg-cluster", "eks-cluster-sg", ofEKS()), nodes},
		templates:      []types.LaunchTemplate{template("lt-1", "karpenter.k8s.aws/1", ofKarpenter())},
		profiles: []iamtypes.InstanceProfile{
			{InstanceProfileName: new("prod_1"), Roles: []iamtypes.Role{{RoleName: new("node")}}},
			{InstanceProfileName: new("by-path"), Path: new("/karpenter/eu-west-1/")},
			{InstanceProfileName: new("prod-by-hand")},
		},
		volumes: []types.Volume{
			volume("vol-1", tags{ownedByProd: "owned", ownership.VolumeDeletableTag: "prod/vpc-1"}),
		},
		tags: map[string]tags{
			"old": ofController(), "old-elsewhere": ofController(),
			"arn:tg": ofController(), "arn:tg-elsewhere": ofController(),
			nlbARN("web"): ofController(), nlbARN("elsewhere"): ofController(), nlbARN("locked"): ofController(),
			"prod_1": regional, "by-path": regional, "prod-by-hand": regional,
		},
		protected: map[string]bool{nlbARN("locked"): true, "i-locked": true},
	}
}

// run sweeps the account in fake time.
func run(t *testing.T, a *account) (said messages, err error) {
	s := ForCluster(a.session(t), prodCluster(), deleteAll())
	synctest.Test(t, func(t *testing.T) { err = s.Run(report.WithSink(t.Context(), &said, nil)) })
	return said, err
}

func TestARunDeletesInOrderAndReportsTheRest(t *testing.T) {
	a := leftovers()
	said, err := run(t, a)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"DeleteLoadBalancer old",
		"RevokeSecurityGroupIngress sg-nodes:10.1.0.0/16",
		"DeleteLoadBalancer " + nlbARN("web"),
		"DeleteTargetGroup arn:tg",
		"TerminateInstances i-1",
		"DeleteNetworkInterface eni-1",
		"RevokeSecurityGroupIngress sg-nodes:sg-cluster",
		"RevokeSecurityGroupEgress sg-nodes:sg-cluster",
		"DeleteSecurityGroup sg-cluster",
		"DeleteLaunchTemplate lt-1",
		"DeleteVolume vol-1",
		// In a later pass, once the instance has ended:
		"RemoveRoleFromInstanceProfile node",
		"DeleteInstanceProfile prod_1",
		"DeleteInstanceProfile by-path",
	}, a.writes)
	require.Len(t, said, 1, "the row shows only the last message")
	assert.Regexp(t, `(?s)^kept .*revoked 1 rule of security group sg-nodes`, said[0])
	assert.Subset(t, strings.Split(strings.ReplaceAll(said[0], "\n  ", "\n"), "\n"), []string{
		"deleted instance i-1 (kubernetes.io/cluster/prod=owned)",
		"kept instance i-locked: its termination protection is on",
		"kept load balancer " + nlbARN("locked") + ": its deletion protection is on",
		"vpc-1 also holds these, which the sweep leaves to their owners. " +
			"They matter only if the VPC is to be deleted: security group sg-nodes (nodes)",
	})
}

func TestARunDeletesNothingIfAnyReadFails(t *testing.T) {
	a := leftovers()
	s := ForCluster(a.session(t), prodCluster(), deleteAll())
	for _, operation := range []string{
		"DescribeLoadBalancers", "DescribeTargetGroups", "DescribeTags", "DescribeLoadBalancerAttributes",
		"DescribeVpcEndpointServiceConfigurations", "DescribeInstances", "DescribeInstanceAttribute",
		"DescribeNetworkInterfaces", "DescribeSecurityGroups", "DescribeLaunchTemplates", "DescribeVolumes",
		"DescribeSnapshots", "ListInstanceProfiles", "ListInstanceProfileTags",
	} {
		a.failures = map[string]error{operation: fakeaws.Error("AccessDenied", "no")}
		synctest.Test(t, func(t *testing.T) {
			assert.ErrorContains(t, s.Run(t.Context()), "listing what cluster prod has in vpc-1", operation)
		})
		require.Empty(t, a.writes, operation)
	}
}

func TestARunGoesOnPastWhatIsInUseButStopsAtARefusal(t *testing.T) {
	a := leftovers()
	a.failures = map[string]error{"DeleteSecurityGroup": fakeaws.Error("DependencyViolation", "in use")}
	_, err := run(t, a)
	assert.True(t, wait.TimedOut(err))
	assert.ErrorContains(t, err, "DependencyViolation: in use). Remove what still uses these")
	assert.Contains(t, a.writes, "DeleteVolume vol-1")

	a = leftovers()
	a.failures = map[string]error{"RevokeSecurityGroupEgress": fakeaws.Error("UnauthorizedOperation", "no")}
	_, err = run(t, a)
	assert.ErrorContains(t, err, "deleting security group sg-cluster: revoking rules of sg-nodes")
	assert.NotContains(t, a.writes, "DeleteSecurityGroup sg-cluster")
	assert.NotContains(t, a.writes, "DeleteVolume vol-1")
}

func TestADeletionThatIsRepeatedIsReportedOnce(t *testing.T) {
	var said messages
	ctx := report.WithSink(t.Context(), &said, nil)
	alreadyGone := func(context.Context) error { return awsapi.ErrGone }
	findings := []Finding{{Type: "volume", ID: "vol-1", Proof: "a tag", remove: alreadyGone}}
	reported := map[string]bool{}
	for range 2 {
		assert.Equal(t, wait.NotYet("volume vol-1"), deletePass(ctx, findings, reported, logDeletion))
	}
	assert.Equal(t, messages{"deleted volume vol-1 (a tag)"}, said)
}

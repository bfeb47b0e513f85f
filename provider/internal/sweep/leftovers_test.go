package sweep

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

// abandoned is an account in which prod has left a load balancer, a security group and its log group.
type abandoned struct {
	account
	// status is the cluster's at each read, and empty if there is none.
	status       func(read int) ekstypes.ClusterStatus
	reads        int
	noVPC        bool
	logTags      tags
	logsDeleted  time.Time
	logsComeBack int
}

func newAbandoned() *abandoned {
	group := securityGroup("sg-1", "k8s-traffic", ofController())
	group.VpcId = new("vpc-1")
	return &abandoned{
		status: func(int) ekstypes.ClusterStatus { return "" },
		account: account{
			v2:             []elbv2types.LoadBalancer{nlb("web", "vpc-1")},
			securityGroups: []types.SecurityGroup{group},
			tags:           map[string]tags{nlbARN("web"): ofController()},
		},
	}
}

func (a *abandoned) answer(input any) any {
	if err := a.failures[fakeaws.Operation(input)]; err != nil {
		return err
	}
	switch input.(type) {
	case *eks.DescribeClusterInput:
		a.reads++
		cluster := prodCluster()
		if cluster.Status = a.status(a.reads); cluster.Status == "" {
			return fakeaws.Error("ResourceNotFoundException", "No cluster found")
		}
		return &eks.DescribeClusterOutput{Cluster: cluster}
	case *ec2.DescribeVpcsInput:
		if a.noVPC {
			return &ec2.DescribeVpcsOutput{}
		}
		return &ec2.DescribeVpcsOutput{Vpcs: []types.Vpc{{}}}
	case *logs.DescribeLogGroupsInput:
		if !a.logsDeleted.IsZero() && (a.logsComeBack < 0 || time.Since(a.logsDeleted) < 20*time.Second) {
			return &logs.DescribeLogGroupsOutput{}
		}
		group := logstypes.LogGroup{LogGroupName: new(awsapi.LogGroupName("prod")), Arn: new("arn:prod:*")}
		return &logs.DescribeLogGroupsOutput{LogGroups: []logstypes.LogGroup{group}}
	case *logs.ListTagsForResourceInput:
		return &logs.ListTagsForResourceOutput{Tags: a.logTags}
	case *logs.DeleteLogGroupInput:
		a.logsDeleted, a.logsComeBack, a.writes = time.Now(), a.logsComeBack-1, append(a.writes, "DeleteLogGroup")
		return &logs.DeleteLogGroupOutput{}
	}
	if out := a.read(input); out != nil {
		return out
	}
	target, out := a.write(input)
	a.writes = append(a.writes, fakeaws.Operation(input)+" "+target)
	return out
}

func (a *abandoned) sweep(t *testing.T) *Sweep {
	settings := deleteAll()
	settings.LogWatch = 30 * time.Second
	return &Sweep{AWS: fakeaws.Session(t, a.answer), Cluster: "prod", VpcID: "vpc-1", Settings: settings}
}

func TestLeftoversAreDeletedOnlyOnceTheClusterIsKnownToBeGone(t *testing.T) {
	statusFrom := func(first int, status ekstypes.ClusterStatus) func(*abandoned, *Sweep) {
		return func(a *abandoned, _ *Sweep) {
			a.status = func(read int) ekstypes.ClusterStatus {
				return map[bool]ekstypes.ClusterStatus{true: status}[read >= first]
			}
		}
	}
	denied := func(operation string) func(*abandoned, *Sweep) {
		return func(a *abandoned, _ *Sweep) {
			a.failures = map[string]error{operation: fakeaws.Error("AccessDeniedException", "no "+operation)}
		}
	}
	for _, c := range []struct {
		name, want string
		arrange    func(*abandoned, *Sweep)
	}{
		{"it lives", "exists in vpc-1", statusFrom(1, "ACTIVE")},
		{"it failed", "exists in vpc-1", statusFrom(1, "FAILED")},
		{"it is going", "still being deleted", statusFrom(1, "DELETING")},
		{"one read is stale", "exists in vpc-1", statusFrom(2, "CREATING")},
		{"it is made again", "a new cluster prod", statusFrom(awsapi.NotFoundReadsRequired+1, "CREATING")},
		{"it may not be read", "no DescribeCluster", denied("DescribeCluster")},
		{"a list fails", "no DescribeLogGroups", denied("DescribeLogGroups")},
		{"another account", "has no VPC vpc-1 in eu-west-1", func(a *abandoned, _ *Sweep) { a.noVPC = true }},
		{"no VPC is named", "without a VPC", func(_ *abandoned, s *Sweep) { s.VpcID = "" }},
		{"a setting refuses", "is refuse", func(_ *abandoned, s *Sweep) { s.Settings.LoadBalancers = spec.Refuse }},
	} {
		a := newAbandoned()
		s := a.sweep(t)
		c.arrange(a, s)
		synctest.Test(t, func(t *testing.T) {
			_, err := s.DeleteLeftovers(t.Context())
			assert.ErrorContains(t, err, c.want, c.name)
			a.reads = 0
			_, err = s.PlanDeletion(t.Context())
			assert.ErrorContains(t, err, c.want, c.name)
		})
		assert.Empty(t, a.writes, c.name)
	}
}

func TestTheLogGroupOfACallerWithNoStackIsKeptUnlessAsked(t *testing.T) {
	for _, c := range []struct {
		name, setting       string
		tags                tags
		comesBack, deletion int
	}{
		{"by default", "auto", nil, 0, 0},
		{"on request", spec.Delete, nil, 0, 1},
		{"and again if it comes back", spec.Delete, nil, 1, 2},
		{"a keep tag wins", spec.Delete, tags{"keep": "yes"}, 0, 0},
	} {
		a := newAbandoned()
		a.logTags, a.logsComeBack = c.tags, c.comesBack
		s := a.sweep(t)
		s.Settings.LogGroup = c.setting
		synctest.Test(t, func(t *testing.T) {
			left, err := s.DeleteLeftovers(t.Context())
			assert.NoError(t, err, c.name)
			assert.Len(t, left.Deleted, 2+min(c.deletion, 1), c.name)
			assert.Len(t, left.Findings, 1-min(c.deletion, 1), c.name)
		})
		others := func(write string) bool { return write != "DeleteLogGroup" }
		assert.Len(t, slices.DeleteFunc(a.writes, others), c.deletion, c.name)
	}
}

func TestWithNoVPCOnlyThoseWithFindingsAreSearchedForBlockers(t *testing.T) {
	a := newAbandoned()
	a.v2 = append(a.v2, nlb("beside", "vpc-1"), nlb("far", "vpc-2"), nlb("stray", "vpc-3"))
	a.tags[nlbARN("stray")] = ofController()
	s := a.sweep(t)
	s.VpcID = ""
	synctest.Test(t, func(t *testing.T) {
		left, err := s.FindLeftovers(t.Context())
		assert.NoError(t, err)
		assert.Equal(t, []string{"vpc-1", "vpc-3"}, VpcsOf(left.Findings))
		assert.Equal(t, []string{"load balancer beside"}, left.Blockers)
		assert.ErrorIs(t, s.Run(t.Context()), errNoVPC)

		a.status = func(int) ekstypes.ClusterStatus { return "ACTIVE" }
		left, err = s.FindLeftovers(t.Context())
		assert.NoError(t, err)
		assert.True(t, left.ClusterExists)
		assert.Equal(t, []string{"vpc-1"}, VpcsOf(left.Findings))
	})
	assert.Empty(t, a.writes)
}

// The owner of a shared VPC sees a participant's ENIs and groups, and not its cluster, which so looks gone.
func TestWhatIsAnotherAccountsIsKept(t *testing.T) {
	a := newAbandoned()
	a.v2 = nil
	a.enis = []types.NetworkInterface{
		detachedENI("eni-cni", "aws-K8S-i-1", ofCNI()), detachedENI("eni-eks", "Amazon EKS prod", nil),
		detachedENI("eni-ours", "aws-K8S-i-2", ofCNI()),
	}
	theirs := new("444455556666")
	a.securityGroups[0].OwnerId, a.enis[0].OwnerId, a.enis[1].OwnerId = theirs, theirs, theirs
	a.enis[2].OwnerId = new(stub.Account)
	s := a.sweep(t)
	synctest.Test(t, func(t *testing.T) {
		left, err := s.DeleteLeftovers(t.Context())
		assert.NoError(t, err)
		for _, id := range []string{"sg-1", "eni-cni", "eni-eks"} {
			assert.Equal(t, "it belongs to account 444455556666", outcome(left.Survey, id))
		}
	})
	assert.Equal(t, []string{"DeleteNetworkInterface eni-ours"}, a.writes)
}

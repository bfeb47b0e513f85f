package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

// The tests sweep for cluster prod in vpc-1.

type tags = map[string]string

const (
	ownedByProd = "kubernetes.io/cluster/prod"
	nodePoolTag = "karpenter.sh/nodepool"
)

// The outcomes of judging, besides a reason for keeping.
const (
	ignored = "ignored"
	deleted = "deleted"
	awaited = "awaited"
)

func ofController() tags { return tags{"elbv2.k8s.aws/cluster": "prod"} }
func ofKarpenter() tags  { return tags{ownedByProd: "owned", nodePoolTag: "default"} }
func ofCNI() tags        { return tags{"cluster.k8s.amazonaws.com/name": "prod"} }
func ofEKS() tags        { return tags{"aws:eks:cluster-name": "prod"} }

func with(base tags, key, value string) tags {
	base = maps.Clone(base)
	base[key] = value
	return base
}

func prodCluster() *ekstypes.Cluster {
	network := &ekstypes.VpcConfigResponse{VpcId: new("vpc-1"), ClusterSecurityGroupId: new("sg-cluster")}
	return &ekstypes.Cluster{Name: new("prod"), ResourcesVpcConfig: network}
}

func ourStack() ownership.Stack { return ownership.Stack{AllIDs: []string{"ours"}} }

func inStateOf(stackID string) tags { return tags{ownership.ClaimTag: "claim/" + stackID} }
func pendingIn(stackID string) tags { return with(inStateOf(stackID), ownership.PendingTag, "x") }

func deleteAll() spec.TeardownSettings {
	return spec.TeardownSettings{Volumes: spec.Delete, KeepTags: tags{"keep": "*"}, Timeout: time.Minute}
}

// offlineSweep can judge, but makes no call.
func offlineSweep() *Sweep {
	s := ForCluster(&awsapi.Session{Region: stub.Region}, prodCluster(), deleteAll())
	s.Stack = ourStack()
	return s
}

func outcome(survey Survey, id string) string {
	for _, f := range survey.Findings {
		switch {
		case f.ID != id:
		case !f.toDelete():
			return f.KeepReason
		case f.remove == nil:
			return awaited
		default:
			return deleted
		}
	}
	return ignored
}

func instance(id string, state types.InstanceStateName, t tags) types.Instance {
	return types.Instance{InstanceId: &id, State: &types.InstanceState{Name: state}, Tags: awsapi.EC2TagList(t)}
}

func securityGroup(id, name string, t tags) types.SecurityGroup {
	return types.SecurityGroup{GroupId: &id, GroupName: &name, Tags: awsapi.EC2TagList(t)}
}

func volume(id string, t tags) types.Volume {
	return types.Volume{VolumeId: &id, Size: new(int32(8)), Tags: awsapi.EC2TagList(t)}
}

func detachedENI(id, description string, t tags) types.NetworkInterface {
	return types.NetworkInterface{
		NetworkInterfaceId: &id,
		Description:        &description,
		Status:             types.NetworkInterfaceStatusAvailable,
		Groups:             []types.GroupIdentifier{{GroupId: new("sg-cluster")}},
		TagSet:             awsapi.EC2TagList(t),
	}
}

func attachedENI(id, instanceID string) types.NetworkInterface {
	eni := detachedENI(id, "aws-K8S-"+instanceID, ofCNI())
	eni.Status = types.NetworkInterfaceStatusInUse
	eni.Attachment = &types.NetworkInterfaceAttachment{InstanceId: &instanceID}
	return eni
}

func nlbARN(name string) string {
	return "arn:aws:elasticloadbalancing:::loadbalancer/net/" + name + "/1"
}

func nlb(name, vpc string) elbv2types.LoadBalancer {
	return elbv2types.LoadBalancer{LoadBalancerArn: new(nlbARN(name)), LoadBalancerName: &name, VpcId: &vpc}
}

// account is a small AWS. It applies no filter, so that only the sweep's own checks spare anything.
type account struct {
	autoScalingGroups []asgtypes.AutoScalingGroup
	clusterCreatedAt  time.Time

	classic        []elbtypes.LoadBalancerDescription
	v2             []elbv2types.LoadBalancer
	targetGroups   []elbv2types.TargetGroup
	services       []types.ServiceConfiguration
	instances      []types.Instance
	enis           []types.NetworkInterface
	securityGroups []types.SecurityGroup
	templates      []types.LaunchTemplate
	profiles       []iamtypes.InstanceProfile
	volumes        []types.Volume
	nodeGroups     []ekstypes.Nodegroup
	fargate        []ekstypes.FargateProfile
	addons         []string

	// tags and protected are by id, for what does not list them.
	tags      map[string]tags
	protected map[string]bool
	// failures are by operation.
	failures map[string]error

	writes []string
	// tagReads has the ids of each call that read the tags of load balancers.
	tagReads [][]string
}

func (a *account) session(t *testing.T) *awsapi.Session {
	return fakeaws.Session(t, func(input any) any {
		if err := a.failures[fakeaws.Operation(input)]; err != nil {
			return err
		}
		if out := a.read(input); out != nil {
			return out
		}
		target, out := a.write(input)
		a.writes = append(a.writes, fakeaws.Operation(input)+" "+target)
		return out
	})
}

// unwritten leaves out the items that a write has named, so that what was deleted is no longer listed.
func unwritten[T any](a *account, items []T, id func(T) *string) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return slices.ContainsFunc(a.writes, func(write string) bool { return strings.HasSuffix(write, " "+*id(item)) })
	})
}

func (a *account) read(input any) any {
	switch in := input.(type) {
	case *elb.DescribeLoadBalancersInput:
		id := func(b elbtypes.LoadBalancerDescription) *string { return b.LoadBalancerName }
		return &elb.DescribeLoadBalancersOutput{LoadBalancerDescriptions: unwritten(a, a.classic, id)}
	case *elbv2.DescribeLoadBalancersInput:
		id := func(b elbv2types.LoadBalancer) *string { return b.LoadBalancerArn }
		return &elbv2.DescribeLoadBalancersOutput{LoadBalancers: unwritten(a, a.v2, id)}
	case *elbv2.DescribeTargetGroupsInput:
		id := func(g elbv2types.TargetGroup) *string { return g.TargetGroupArn }
		return &elbv2.DescribeTargetGroupsOutput{TargetGroups: unwritten(a, a.targetGroups, id)}
	case *elb.DescribeTagsInput:
		return a.classicTags(in.LoadBalancerNames)
	case *elbv2.DescribeTagsInput:
		return a.v2Tags(in.ResourceArns)
	case *elbv2.DescribeLoadBalancerAttributesInput:
		return &elbv2.DescribeLoadBalancerAttributesOutput{Attributes: []elbv2types.LoadBalancerAttribute{
			{Key: new("deletion_protection.enabled"), Value: new(fmt.Sprint(a.protected[*in.LoadBalancerArn]))},
			{Key: new("load_balancing.cross_zone.enabled"), Value: new("true")},
		}}
	case *ec2.DescribeVpcEndpointServiceConfigurationsInput:
		return &ec2.DescribeVpcEndpointServiceConfigurationsOutput{ServiceConfigurations: a.services}
	case *ec2.DescribeInstancesInput:
		instances := unwritten(a, a.instances, func(i types.Instance) *string { return i.InstanceId })
		return &ec2.DescribeInstancesOutput{Reservations: []types.Reservation{{Instances: instances}}}
	case *ec2.DescribeInstanceAttributeInput:
		protected := &types.AttributeBooleanValue{Value: new(a.protected[*in.InstanceId])}
		return &ec2.DescribeInstanceAttributeOutput{DisableApiTermination: protected}
	case *ec2.DescribeNetworkInterfacesInput:
		id := func(eni types.NetworkInterface) *string { return eni.NetworkInterfaceId }
		return &ec2.DescribeNetworkInterfacesOutput{NetworkInterfaces: unwritten(a, a.enis, id)}
	case *ec2.DescribeSecurityGroupsInput:
		id := func(g types.SecurityGroup) *string { return g.GroupId }
		return &ec2.DescribeSecurityGroupsOutput{SecurityGroups: unwritten(a, a.securityGroups, id)}
	case *ec2.DescribeLaunchTemplatesInput:
		id := func(l types.LaunchTemplate) *string { return l.LaunchTemplateId }
		return &ec2.DescribeLaunchTemplatesOutput{LaunchTemplates: unwritten(a, a.templates, id)}
	case *ec2.DescribeVolumesInput:
		id := func(v types.Volume) *string { return v.VolumeId }
		return &ec2.DescribeVolumesOutput{Volumes: unwritten(a, a.volumes, id)}
	case *ec2.DescribeSnapshotsInput:
		return &ec2.DescribeSnapshotsOutput{}
	case *iam.ListInstanceProfilesInput:
		id := func(p iamtypes.InstanceProfile) *string { return p.InstanceProfileName }
		return &iam.ListInstanceProfilesOutput{InstanceProfiles: unwritten(a, a.profiles, id)}
	case *iam.ListInstanceProfileTagsInput:
		return &iam.ListInstanceProfileTagsOutput{Tags: awsapi.IAMTagList(a.tags[*in.InstanceProfileName])}
	}
	return a.readEKS(input)
}

func (a *account) readEKS(input any) any {
	var names []string
	switch in := input.(type) {
	case *eks.ListNodegroupsInput:
		for _, group := range a.nodeGroups {
			names = append(names, *group.NodegroupName)
		}
		return &eks.ListNodegroupsOutput{Nodegroups: names}
	case *eks.DescribeNodegroupInput:
		named := func(g ekstypes.Nodegroup) bool { return *g.NodegroupName == *in.NodegroupName }
		return &eks.DescribeNodegroupOutput{Nodegroup: &a.nodeGroups[slices.IndexFunc(a.nodeGroups, named)]}
	case *eks.ListFargateProfilesInput:
		for _, profile := range a.fargate {
			names = append(names, *profile.FargateProfileName)
		}
		return &eks.ListFargateProfilesOutput{FargateProfileNames: names}
	case *eks.DescribeFargateProfileInput:
		named := func(p ekstypes.FargateProfile) bool { return *p.FargateProfileName == *in.FargateProfileName }
		return &eks.DescribeFargateProfileOutput{FargateProfile: &a.fargate[slices.IndexFunc(a.fargate, named)]}
	case *autoscaling.DescribeAutoScalingGroupsInput:
		unnamed := func(g asgtypes.AutoScalingGroup) bool {
			return len(in.AutoScalingGroupNames) > 0 && *g.AutoScalingGroupName != in.AutoScalingGroupNames[0]
		}
		groups := slices.DeleteFunc(slices.Clone(a.autoScalingGroups), unnamed)
		return &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: groups}
	case *eks.DescribeClusterInput:
		cluster := prodCluster()
		cluster.Name, cluster.CreatedAt = in.Name, &a.clusterCreatedAt
		return &eks.DescribeClusterOutput{Cluster: cluster}
	case *eks.ListAddonsInput:
		return &eks.ListAddonsOutput{Addons: a.addons}
	}
	return nil
}

func (a *account) classicTags(names []string) any {
	out := &elb.DescribeTagsOutput{}
	tag := func(key, value *string) elbtypes.Tag { return elbtypes.Tag{Key: key, Value: value} }
	for _, name := range names {
		description := elbtypes.TagDescription{LoadBalancerName: &name, Tags: awsapi.TagList(a.tags[name], tag)}
		out.TagDescriptions = append(out.TagDescriptions, description)
	}
	return out
}

// v2Tags takes an ARN with no entry in tags for one that has just gone.
func (a *account) v2Tags(arns []string) any {
	a.tagReads = append(a.tagReads, slices.Clone(arns))
	out := &elbv2.DescribeTagsOutput{}
	tag := func(key, value *string) elbv2types.Tag { return elbv2types.Tag{Key: key, Value: value} }
	for _, arn := range arns {
		if a.tags[arn] == nil {
			return fakeaws.Error("LoadBalancerNotFound", arn)
		}
		description := elbv2types.TagDescription{ResourceArn: &arn, Tags: awsapi.TagList(a.tags[arn], tag)}
		out.TagDescriptions = append(out.TagDescriptions, description)
	}
	return out
}

func (a *account) write(input any) (target string, out any) {
	switch in := input.(type) {
	case *elb.DeleteLoadBalancerInput:
		return *in.LoadBalancerName, &elb.DeleteLoadBalancerOutput{}
	case *elbv2.DeleteLoadBalancerInput:
		return *in.LoadBalancerArn, &elbv2.DeleteLoadBalancerOutput{}
	case *elbv2.DeleteTargetGroupInput:
		return *in.TargetGroupArn, &elbv2.DeleteTargetGroupOutput{}
	case *ec2.TerminateInstancesInput:
		return strings.Join(in.InstanceIds, ","), &ec2.TerminateInstancesOutput{}
	case *ec2.DeleteNetworkInterfaceInput:
		return *in.NetworkInterfaceId, &ec2.DeleteNetworkInterfaceOutput{}
	case *ec2.RevokeSecurityGroupIngressInput:
		return *in.GroupId + peers(in.IpPermissions), &ec2.RevokeSecurityGroupIngressOutput{}
	case *ec2.RevokeSecurityGroupEgressInput:
		return *in.GroupId + peers(in.IpPermissions), &ec2.RevokeSecurityGroupEgressOutput{}
	case *ec2.DeleteSecurityGroupInput:
		return *in.GroupId, &ec2.DeleteSecurityGroupOutput{}
	case *ec2.DeleteLaunchTemplateInput:
		return *in.LaunchTemplateId, &ec2.DeleteLaunchTemplateOutput{}
	case *ec2.DeleteVolumeInput:
		return *in.VolumeId, &ec2.DeleteVolumeOutput{}
	case *ec2.CreateTagsInput:
		return in.Resources[0] + ":" + *in.Tags[0].Value, &ec2.CreateTagsOutput{}
	case *ec2.DeleteTagsInput:
		return in.Resources[0] + ":" + *in.Tags[0].Key, &ec2.DeleteTagsOutput{}
	case *iam.RemoveRoleFromInstanceProfileInput:
		return *in.RoleName, &iam.RemoveRoleFromInstanceProfileOutput{}
	case *iam.DeleteInstanceProfileInput:
		return *in.InstanceProfileName, &iam.DeleteInstanceProfileOutput{}
	case *eks.DeleteNodegroupInput:
		return *in.NodegroupName, &eks.DeleteNodegroupOutput{}
	case *eks.DeleteFargateProfileInput:
		return *in.FargateProfileName, &eks.DeleteFargateProfileOutput{}
	case *eks.DeleteClusterInput:
		return *in.Name, &eks.DeleteClusterOutput{}
	}
	return "", nil
}

func peers(rules []types.IpPermission) (text string) {
	for _, rule := range rules {
		for _, pair := range rule.UserIdGroupPairs {
			text += ":" + *pair.GroupId
		}
		for _, ipRange := range rule.IpRanges {
			text += ":" + *ipRange.CidrIp
		}
	}
	return text
}

// messages is a report.Sink that drops status lines.
type messages []string

func (*messages) InfoStatus(string)     {}
func (m *messages) Info(text string)    { *m = append(*m, text) }
func (m *messages) Warning(text string) { *m = append(*m, text) }

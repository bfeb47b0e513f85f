package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/userdata"
)

// pool is compute that is launched alike, and so fails alike: a group of either kind, a Fargate profile, a NodePool
// of Karpenter, Auto Mode, or instances that share an image and an instance profile. It is judged once, however large.
type pool struct {
	name      string
	managed   *ekstypes.Nodegroup
	profile   *ekstypes.FargateProfile
	karpenter bool
	// autoMode is for all of Auto Mode's instances, whose images and instance profiles are AWS's.
	autoMode bool
	// builtInSubnets are the cluster's, in which Auto Mode's built-in NodePools launch.
	builtInSubnets []string
	// scaling is the Auto Scaling group of a group of either kind, if it could be read.
	scalingName    string
	scaling        *awsapi.AutoScalingGroup
	failedLaunches []scalingtypes.Activity
	instances      []ec2types.Instance
	// launches has what the next instance starts from, and what the present ones did.
	launches []*launch
}

// launch is a version of a launch template, or the user data of an instance that has none.
type launch struct {
	object string
	// id and version are empty if there is no template.
	id, version string
	// next is true if the pool's next instance starts from it.
	next bool
	// data is nil if it could not be read, and gone says that it no longer exists.
	data      *ec2types.ResponseLaunchTemplateData
	gone      bool
	bootstrap userdata.Bootstrap
}

// isHandMade is true unless EKS or Karpenter launches it.
func (p *pool) isHandMade() bool {
	return p.managed == nil && p.profile == nil && !p.karpenter && !p.autoMode
}

func (p *pool) health() awsapi.ObjectStatus {
	switch {
	case p.managed != nil:
		return awsapi.NodeGroupStatus(p.managed)
	case p.profile != nil:
		return awsapi.FargateProfileStatus(p.profile)
	case p.scaling != nil && p.scaling.IsDeleting():
		return awsapi.ObjectStatus{Status: awsapi.Deleting}
	}
	return awsapi.ObjectStatus{Status: awsapi.Active}
}

// nextTemplate is empty if there is none, or it could not be read.
func (p *pool) nextTemplate() ec2types.ResponseLaunchTemplateData {
	for _, l := range p.launches {
		if l.next {
			return awsapi.OrZero(l.data)
		}
	}
	return ec2types.ResponseLaunchTemplateData{}
}

func (p *pool) subnetIDs() (ids []string) {
	ids = withNew(ids, awsapi.OrZero(p.managed).Subnets...)
	ids = withNew(ids, awsapi.OrZero(p.profile).Subnets...)
	ids = withNew(ids, awsapi.OrZero(p.scaling).SubnetIDs()...)
	for _, instance := range p.instances {
		ids = withNew(ids, aws.ToString(instance.SubnetId))
	}
	if len(ids) == 0 {
		return p.builtInSubnets
	}
	return ids
}

// podSubnetIDs are those in which only the VPC CNI's network interfaces are, as with custom networking.
func (p *pool) podSubnetIDs() (ids []string) {
	for _, instance := range p.instances {
		for _, eni := range instance.NetworkInterfaces {
			if strings.HasPrefix(aws.ToString(eni.Description), "aws-K8S-") {
				ids = withNew(ids, aws.ToString(eni.SubnetId))
			}
		}
	}
	ofNodes := p.subnetIDs()
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(ofNodes, id) })
}

func (p *pool) desiredSize() int {
	switch {
	case p.scaling != nil:
		return int(aws.ToInt32(p.scaling.DesiredCapacity))
	case p.managed != nil:
		return int(aws.ToInt32(awsapi.OrZero(p.managed.ScalingConfig).DesiredSize))
	}
	return len(p.instances)
}

func (p *pool) tenants() preflight.Tenants {
	tenants := preflight.Tenants{Fargate: p.profile != nil}
	for _, l := range p.launches {
		tenants.Proxy = tenants.Proxy || l.data == nil && !l.gone || preflight.TemplateSetsProxy(l.data)
	}
	for _, eni := range p.nextTemplate().NetworkInterfaces {
		tenants.PublicAddress = tenants.PublicAddress || aws.ToBool(eni.AssociatePublicIpAddress)
	}
	if p.managed == nil && len(p.instances) > 0 {
		isPrivate := func(i ec2types.Instance) bool { return i.PublicIpAddress == nil }
		tenants.PublicAddress = tenants.PublicAddress || !slices.ContainsFunc(p.instances, isPrivate)
	}
	return tenants
}

func (p *pool) instanceProfileNames() (names []string) {
	if p.autoMode {
		return nil
	}
	for _, instance := range p.instances {
		names = withNew(names, awsapi.LastSegment(aws.ToString(awsapi.OrZero(instance.IamInstanceProfile).Arn)))
	}
	return withNew(names, awsapi.InstanceProfileOf(p.nextTemplate()))
}

func (p *pool) imageIDs() (ids []string) {
	for _, instance := range p.instances {
		ids = withNew(ids, aws.ToString(instance.ImageId))
	}
	if id := aws.ToString(p.nextTemplate().ImageId); strings.HasPrefix(id, "ami-") {
		ids = withNew(ids, id)
	}
	return ids
}

func (p *pool) amiType() spec.AmiType { return spec.AmiType(awsapi.OrZero(p.managed).AmiType) }

// joinsByItself is true unless EKS or Karpenter writes the user data that has a node join.
func (p *pool) joinsByItself() bool {
	return p.isHandMade() || p.managed != nil && p.nextTemplate().ImageId != nil
}

func (p *pool) isWindows() bool {
	return p.amiType().OS() == spec.Windows ||
		slices.ContainsFunc(p.launches, func(l *launch) bool { return l.bootstrap.Method == userdata.ByPowerShell }) ||
		slices.ContainsFunc(p.instances, func(i ec2types.Instance) bool {
			return strings.EqualFold(string(i.Platform), "windows")
		})
}

// census is how a pool's running instances fare. It is empty if the nodes could not be listed.
type census struct {
	ready, notReady []*corev1.Node
	// missing have not joined, and oldest is when the first of them was launched.
	missing []ec2types.Instance
	oldest  time.Time
}

func (f *facts) censusOf(p *pool) (c census) {
	if !f.sawNodes {
		return c
	}
	inService := awsapi.OrZero(p.scaling).InService()
	for _, instance := range p.instances {
		id := aws.ToString(instance.InstanceId)
		node := f.nodeOfInstance[id]
		switch {
		case !isRunning(instance), p.scaling != nil && !slices.Contains(inService, id): // It is warm, or leaving.
		case node == nil:
			c.missing = append(c.missing, instance)
			if launched := aws.ToTime(instance.LaunchTime); c.oldest.IsZero() || launched.Before(c.oldest) {
				c.oldest = launched
			}
		case isReady(node):
			c.ready = append(c.ready, node)
		default:
			c.notReady = append(c.notReady, node)
		}
	}
	return c
}

func isReady(node *corev1.Node) bool {
	ready, _ := kube.NodeReady(node)
	return ready
}

func isRunning(instance ec2types.Instance) bool {
	state := awsapi.OrZero(instance.State).Name
	return state == ec2types.InstanceStateNameRunning || state == ec2types.InstanceStateNamePending
}

func (c census) overdue(now time.Time) bool {
	return len(c.missing) > 0 && now.Sub(c.oldest) > readiness.NodeStartup
}

func (c census) silent() (names []string) {
	for _, node := range c.notReady {
		if readiness.IsSilent(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// symptoms names a pool, with what is seen of its trouble.
func (c census) symptoms(p *pool) string {
	var seen []string
	if health := p.health(); readiness.Unhealthy(health) {
		seen = append(seen, "it is "+health.String())
	}
	if ids := awsapi.InstanceIDs(c.missing); len(ids) > 0 {
		seen = append(seen, fmt.Sprintf("%s not joined (%s)",
			report.Counted(len(ids), "instance"), report.JoinFew(ids)))
	}
	if names := c.silent(); len(names) > 0 {
		seen = append(seen, fmt.Sprintf("%s not reporting (%s)",
			report.Counted(len(names), "node"), report.JoinFew(names)))
	}
	if len(seen) == 0 {
		return p.name
	}
	return p.name + ": " + strings.Join(seen, "; ")
}

package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
	"github.com/eksready/pulumi-eksready/provider/internal/userdata"
)

// EC2 and EKS put these tags on instances.
// https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/launch-instances-from-launch-template.html
const (
	clusterTagPrefix   = "kubernetes.io/cluster/"
	nodeGroupTag       = "eks:nodegroup-name"
	autoModePoolTag    = "eks:kubernetes-node-pool-name"
	templateIDTag      = "aws:ec2launchtemplate:id"
	templateVersionTag = "aws:ec2launchtemplate:version"
)

const autoMode = "Auto Mode"

type computeFacts struct {
	pools []*pool
	// instances are all of the VPC that are not shutting down or gone, by id.
	instances    map[string]ec2types.Instance
	sawInstances bool
	// imageNames is by id.
	imageNames map[string]string
}

func (o *observer) readCompute(ctx context.Context) {
	var eksPools []*pool
	var instances []ec2types.Instance
	var groups []awsapi.AutoScalingGroup
	together(
		func() { eksPools = o.readEKSCompute(ctx) },
		func() {
			found, err := o.listInstances()
			o.sawInstances = o.saw(ctx, "instances", "ec2:DescribeInstances", err)
			instances = found
		},
		func() {
			for _, value := range []string{"owned", "shared"} {
				found, err := o.aws.AutoScalingGroupsTagged(ctx, clusterTagPrefix+o.name(), value)
				o.saw(ctx, "Auto Scaling groups", "autoscaling:DescribeAutoScalingGroups", err)
				groups = append(groups, found...)
			}
		},
	)
	o.instances, o.imageNames = map[string]ec2types.Instance{}, map[string]string{}
	for _, instance := range instances {
		o.instances[*instance.InstanceId] = instance
	}
	pools, untagged := poolsOf(o.name(), eksPools, groups, instances)
	untagged = firstFew(o, "Auto Scaling groups of the VPC that lack the cluster's tag", untagged)
	forEach(slices.Concat(pools, untagged), func(p *pool) { o.readLaunches(ctx, p) })
	for _, p := range untagged {
		if slices.ContainsFunc(p.launches, func(l *launch) bool { return l.bootstrap.Name == o.name() }) {
			pools = append(pools, p)
		}
	}
	o.pools = slices.DeleteFunc(pools, func(p *pool) bool { return p.isBystander(o.name()) })
	o.readImageNames(ctx)
}

func (o *observer) readEKSCompute(ctx context.Context) (pools []*pool) {
	cluster := compute.Cluster{AWS: o.aws, Name: o.name()}
	each := func(kind compute.Kind, listing, describing string, describe func(p *pool, name string) error) {
		names, err := kind.Names(ctx, cluster)
		o.saw(ctx, kind.String()+"s", listing, err)
		forEach(names, func(name string) {
			p := &pool{name: compute.Ref{Kind: kind, Name: name}.String()}
			if err := describe(p, name); !awsapi.Gone(err) && o.saw(ctx, p.name, describing, err) {
				o.locked(func() { pools = append(pools, p) })
			}
		})
	}
	together(func() {
		each(compute.ManagedNodeGroup{}, "eks:ListNodegroups", "eks:DescribeNodegroup",
			func(p *pool, name string) error {
				group, err := o.aws.NodeGroup(ctx, o.name(), name)
				if err == nil {
					p.managed, p.scalingName = group, awsapi.AutoScalingGroupOf(group)
				}
				return err
			})
	}, func() {
		const listing, describing = "eks:ListFargateProfiles", "eks:DescribeFargateProfile"
		each(compute.FargateProfile{}, listing, describing, func(p *pool, name string) (err error) {
			p.profile, err = o.aws.FargateProfile(ctx, o.name(), name)
			return err
		})
	})
	if settings := awsapi.AutoMode(o.cluster); settings.Enabled {
		p := &pool{name: autoMode, autoMode: true}
		if len(settings.NodePools) > 0 {
			p.builtInSubnets = o.cluster.ResourcesVpcConfig.SubnetIds
		}
		pools = append(pools, p)
	}
	return pools
}

// poolsOf sorts a VPC's instances into the cluster's pools. untagged are the Auto Scaling groups that name no cluster,
// of which only the user data can tell.
func poolsOf(
	cluster string, ofEKS []*pool, groups []awsapi.AutoScalingGroup, instances []ec2types.Instance,
) (pools, untagged []*pool) {
	byName, ours := map[string]*pool{}, map[string]bool{}
	named := func(name string, isOurs bool) *pool {
		byName[name], ours[name] = cmp.Or(byName[name], &pool{name: name}), ours[name] || isOurs
		return byName[name]
	}
	for _, p := range ofEKS {
		byName[p.name], ours[p.name] = p, true
	}
	managed := func(tags map[string]string) *pool {
		return byName[compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: tags[nodeGroupTag]}.String()]
	}
	selfManaged := func(name string, isOurs bool) *pool {
		p := named(compute.Ref{Kind: compute.SelfManagedNodeGroup{}, Name: name}.String(), isOurs)
		p.scalingName = name
		return p
	}
	for _, group := range groups {
		if tags := group.TagMap(); tags[nodeGroupTag] == "" {
			selfManaged(group.Name(), true).scaling = &group
		} else if p := managed(tags); p != nil && p.scalingName == group.Name() {
			p.scaling = &group
		}
	}
	for _, instance := range instances {
		tags := awsapi.EC2Tags(instance.Tags)
		_, hasTag := tags[clusterTagPrefix+cluster]
		isOurs, nodePool := sweep.IsNodeOf(tags, cluster), tags["karpenter.sh/nodepool"]
		var p *pool
		switch {
		case sweep.IsNodeOfAnother(tags, cluster):
		case tags[autoModePoolTag] != "" && isOurs:
			p = named(autoMode, true)
			p.autoMode = true
		case aws.ToBool(awsapi.OrZero(instance.Operator).Managed):
		case tags[nodeGroupTag] != "":
			p = managed(tags)
		case tags[awsapi.AutoScalingGroupTag] != "":
			p = selfManaged(tags[awsapi.AutoScalingGroupTag], isOurs || hasTag)
		case isOurs && nodePool != "":
			p = named("Karpenter's NodePool "+nodePool, true)
			p.karpenter = true
		case isOurs || hasTag:
			profile := awsapi.LastSegment(aws.ToString(awsapi.OrZero(instance.IamInstanceProfile).Arn))
			p = named(fmt.Sprintf("instances of no group, with image %s and instance profile %s",
				aws.ToString(instance.ImageId), cmp.Or(profile, "(none)")), true)
		}
		if p != nil {
			p.instances = append(p.instances, instance)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if ours[name] {
			pools = append(pools, byName[name])
		} else {
			untagged = append(untagged, byName[name])
		}
	}
	return pools, untagged
}

// isBystander tells a bastion, say, that only shares the cluster's tag: its user data has it join nothing, and either
// it has no role or the tag is not `owned`.
func (p *pool) isBystander(cluster string) bool {
	mayJoin := func(l *launch) bool { return l.data == nil || l.bootstrap.Method != userdata.NoMethod }
	if !p.isHandMade() || slices.ContainsFunc(p.launches, mayJoin) {
		return false
	}
	tag := clusterTagPrefix + cluster
	isOwned := func(i ec2types.Instance) bool { return awsapi.EC2Tags(i.Tags)[tag] == "owned" }
	owned := awsapi.OrZero(p.scaling).TagMap()[tag] == "owned" || slices.ContainsFunc(p.instances, isOwned)
	return !owned || len(p.instanceProfileNames()) == 0
}

// readLaunches makes a few calls for a pool, and none for each instance.
func (o *observer) readLaunches(ctx context.Context, p *pool) {
	if p.scalingName != "" && p.scaling == nil {
		group, err := o.aws.AutoScalingGroup(ctx, p.scalingName)
		if !awsapi.Gone(err) && o.saw(ctx, "Auto Scaling groups", "autoscaling:DescribeAutoScalingGroups", err) {
			p.scaling = &group
		}
	}
	if p.scaling != nil && len(p.scaling.InService()) < int(aws.ToInt32(p.scaling.DesiredCapacity)) {
		activities, err := o.aws.RecentActivities(ctx, p.scalingName)
		o.saw(ctx, "why launches fail", "autoscaling:DescribeScalingActivities", awsapi.IgnoreGone(err))
		p.failedLaunches = awsapi.FailedLaunches(activities)
	}
	p.launches = templatesOf(p)
	for _, l := range p.launches {
		version, err := o.aws.LaunchTemplateVersion(ctx, l.id, l.version)
		l.gone = awsapi.Gone(err)
		if !l.gone && o.saw(ctx, "launch templates", "ec2:DescribeLaunchTemplateVersions", err) {
			l.data = cmp.Or(version.LaunchTemplateData, &ec2types.ResponseLaunchTemplateData{})
			l.version = fmt.Sprint(aws.ToInt64(version.VersionNumber))
		}
		l.object = fmt.Sprintf("launch template %s, version %s", l.id, l.version)
	}
	if len(p.launches) == 0 && p.managed == nil && !p.autoMode && len(p.instances) > 0 {
		p.launches = []*launch{o.readUserData(ctx, p.instances)}
	}
	for _, l := range p.launches {
		l.bootstrap = userdata.ReadBootstrap(aws.ToString(awsapi.OrZero(l.data).UserData))
	}
}

// templatesOf leaves out the copies that EKS makes, and Karpenter's, which are soon gone.
func templatesOf(p *pool) (launches []*launch) {
	add := func(id, version string, next bool) {
		same := func(l *launch) bool { return l.id == id && l.version == version }
		if id != "" && !slices.ContainsFunc(launches, same) {
			launches = append(launches, &launch{id: id, version: cmp.Or(version, "$Default"), next: next})
		}
	}
	if p.managed != nil {
		given := awsapi.OrZero(p.managed.LaunchTemplate)
		add(aws.ToString(given.Id), aws.ToString(given.Version), true)
	} else if p.scalingName != "" {
		given := awsapi.OrZero(p.scaling).Template()
		add(aws.ToString(given.LaunchTemplateId), aws.ToString(given.Version), true)
		for _, instance := range p.instances {
			tags := awsapi.EC2Tags(instance.Tags)
			add(tags[templateIDTag], tags[templateVersionTag], false)
		}
	}
	return launches
}

// readUserData takes the newest instance to stand for all.
func (o *observer) readUserData(ctx context.Context, instances []ec2types.Instance) *launch {
	newest := slices.MaxFunc(instances, func(a, b ec2types.Instance) int {
		return aws.ToTime(a.LaunchTime).Compare(aws.ToTime(b.LaunchTime))
	})
	l := &launch{object: "the user data of instance " + *newest.InstanceId, next: true}
	out, err := o.aws.EC2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{
		InstanceId: newest.InstanceId, Attribute: ec2types.InstanceAttributeNameUserData,
	})
	if !awsapi.Gone(err) && o.saw(ctx, "the user data of instances", "ec2:DescribeInstanceAttribute", err) {
		l.data = &ec2types.ResponseLaunchTemplateData{UserData: awsapi.OrZero(out.UserData).Value}
	}
	return l
}

func (o *observer) readImageNames(ctx context.Context) {
	var ids []string
	for _, p := range o.pools {
		if p.joinsByItself() {
			ids = withNew(ids, p.imageIDs()...)
		}
	}
	forEach(firstFew(o, "node images", ids), func(id string) {
		image, err := o.aws.Image(ctx, id)
		withdrawn := awsapi.Gone(err) || awsapi.HasErrorCode(err, "InvalidAMIID.Unavailable")
		if !withdrawn && o.saw(ctx, "node images", "ec2:DescribeImages", err) {
			o.locked(func() { o.imageNames[id] = strings.ToLower(aws.ToString(image.Name)) })
		}
	})
}

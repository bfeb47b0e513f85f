package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
)

// ManagedGroup is a managed node group, with what could be read of its Auto Scaling group and the user's template.
type ManagedGroup struct {
	*types.Nodegroup
	AutoScalingGroup awsapi.AutoScalingGroup
	Template         *ec2types.ResponseLaunchTemplateData
}

// SelfManagedGroup is an Auto Scaling group that may hold nodes of the cluster.
type SelfManagedGroup struct {
	preflight.LiveSelfManagedGroup
	// Refusal says why it cannot be adopted, if so.
	Refusal string
}

func (o *observer) readNodeGroups(ctx context.Context) error {
	names, err := o.aws.NodeGroupNames(ctx, o.name)
	o.NodeGroups, err = describeEach(names, err, func(name string) (ManagedGroup, error) {
		live, err := o.aws.NodeGroup(ctx, o.name, name)
		return ManagedGroup{Nodegroup: live}, err
	})
	return err
}

func (o *observer) readLaunchTemplates(ctx context.Context) error {
	for i := range o.NodeGroups {
		group := &o.NodeGroups[i]
		if group.LaunchTemplate == nil {
			continue
		}
		version, err := o.aws.LaunchTemplateVersion(ctx,
			aws.ToString(group.LaunchTemplate.Id), cmp.Or(aws.ToString(group.LaunchTemplate.Version), "$Default"))
		if awsapi.IgnoreGone(err) != nil {
			return err
		}
		group.Template = version.LaunchTemplateData
	}
	return nil
}

func (o *observer) readInstances(ctx context.Context) (err error) {
	vpc := aws.ToString(o.Cluster.ResourcesVpcConfig.VpcId)
	o.Instances, err = o.aws.NonTerminatingInstances(ctx, awsapi.Filter("vpc-id", vpc))
	return err
}

// readAutoScalingGroups lists all of the region's, since no one tag marks those of a cluster.
func (o *observer) readAutoScalingGroups(ctx context.Context) error {
	input := &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: new(int32(100))}
	all, err := awsapi.AllPages(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(o.aws.AutoScaling, input),
		func(page *autoscaling.DescribeAutoScalingGroupsOutput) []asgtypes.AutoScalingGroup {
			return page.AutoScalingGroups
		})
	if err != nil {
		return err
	}
	var candidates []awsapi.AutoScalingGroup
	for _, described := range all {
		group := awsapi.AutoScalingGroup{AutoScalingGroup: described}
		for i := range o.NodeGroups {
			if awsapi.AutoScalingGroupOf(o.NodeGroups[i].Nodegroup) == group.Name() {
				o.NodeGroups[i].AutoScalingGroup = group
			}
		}
		if group.TagMap()[managedGroupTag] != "" {
			continue
		}
		if mayHoldNodes, err := o.mayHoldNodes(ctx, group); err != nil {
			return err
		} else if mayHoldNodes {
			candidates = append(candidates, group)
		}
	}
	o.SelfManaged, err = describeEach(candidates, nil, func(group awsapi.AutoScalingGroup) (SelfManagedGroup, error) {
		live, err := preflight.ReadSelfManagedGroup(ctx, o.aws, o.Cluster, group.Name())
		found := SelfManagedGroup{LiveSelfManagedGroup: live}
		if refusal, refused := errors.AsType[preflight.NotAdoptableError](err); refused {
			found.Group, found.Refusal, err = group, refusal.Error(), nil
		} else if awsapi.Denied(err) {
			found.Group, found.Refusal, err = group, "AWS denied reading its launch template or instance profile", nil
		}
		return found, err
	})
	return err
}

// mayHoldNodes goes by the group's tags and instances, and for a group that has none, by its template's tags.
func (o *observer) mayHoldNodes(ctx context.Context, group awsapi.AutoScalingGroup) (bool, error) {
	ids := group.InstanceIDs()
	isMember := func(instance ec2types.Instance) bool {
		return slices.Contains(ids, aws.ToString(instance.InstanceId)) && o.isOfCluster(instance)
	}
	isNode := func(node corev1.Node) bool { return slices.Contains(ids, instanceOf(node)) }
	if o.marksCluster(group.TagMap()) || slices.ContainsFunc(o.Instances, isMember) ||
		slices.ContainsFunc(o.Nodes, isNode) {
		return true, nil
	}
	template := group.Template()
	if len(ids) > 0 || template.LaunchTemplateId == nil {
		return false, nil
	}
	version, err := o.aws.LaunchTemplateVersion(ctx,
		*template.LaunchTemplateId, cmp.Or(aws.ToString(template.Version), "$Default"))
	if awsapi.Denied(err) {
		o.noteUnread(launchTemplates, "AWS denied the call")
	}
	return o.marksCluster(instanceTagsOf(awsapi.OrZero(version.LaunchTemplateData))), awsapi.IgnoreDeniedOrGone(err)
}

const managedGroupTag = "eks:nodegroup-name"

// marksCluster reports whether tags name the cluster, as Kubernetes, EKS or cluster-autoscaler would have them.
func (o Observed) marksCluster(tags map[string]string) bool {
	name := aws.ToString(o.Cluster.Name)
	for _, prefix := range []string{"kubernetes.io/cluster/", "k8s.io/cluster/", "k8s.io/cluster-autoscaler/"} {
		if _, tagged := tags[prefix+name]; tagged {
			return true
		}
	}
	return tags["eks:cluster-name"] == name || tags["eks:eks-cluster-name"] == name
}

func (o Observed) isOfCluster(instance ec2types.Instance) bool {
	isNode := func(node corev1.Node) bool { return instanceOf(node) == aws.ToString(instance.InstanceId) }
	return o.marksCluster(awsapi.EC2Tags(instance.Tags)) || slices.ContainsFunc(o.Nodes, isNode)
}

func instanceOf(node corev1.Node) string { return awsapi.LastSegment(node.Spec.ProviderID) }

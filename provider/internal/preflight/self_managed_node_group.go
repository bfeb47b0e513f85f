package preflight

import (
	"cmp"
	"context"
	"maps"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// checkSelfManagedGroup holds the rules that a managed group does not have.
func (r *ruleContext) checkSelfManagedGroup(group nodeGroup) {
	if !group.IsSelfManaged() {
		return
	}
	path := group.path
	if r.Known(path.Field(prop.CapacityType)) {
		r.refusePart(ruleInputs, path, group.ProblemsWith(group.NodeSettings))
	}
	tags := group.AllAutoscalingGroupTags("")
	maps.Copy(tags, r.Want.Tags)
	maps.Copy(tags, group.Tags)
	if count := len(tags); count > mostSelfManagedTags {
		r.refuse(ruleInputs, path.Field(prop.AutoscalingGroupTags), "with tags and the cluster's, the group "+
			"would get %d tags, and has room for %d. Give fewer", count, mostSelfManagedTags)
	}
	if group.LaunchTemplate == nil {
		return
	}
	if group.NodeRoleArn == "" && r.Known(path.Field(prop.NodeRoleArn)) {
		r.refuse(ruleInputs, path.Field(prop.NodeRoleArn),
			"is required with a launchTemplate of your own. Give the role that its instance profile holds, "+
				"or remove both")
	}
	onlyInTemplate := func(input prop.Path, given bool) {
		if given {
			r.refuse(ruleInputs, path.Field(input), "nothing would apply it, since a self-managed group takes its "+
				"image and its user data from your launchTemplate alone. Remove it here")
		}
	}
	onlyInTemplate(prop.AmiType, group.AmiType != "")
	onlyInTemplate(prop.ReleaseVersion, group.ReleaseVersion != "")
	onlyInTemplate(prop.Version, group.Version != "")
	// For cluster-autoscaler's tags, and in an adopted group, they describe what the template does.
	described := group.ClusterAutoscalerTags || !r.Known(path.Field(prop.ClusterAutoscalerTags)) || group.Adopt != nil
	// They may stay so once adopt has been removed.
	old := r.formerGroup(path.Keys()[1])
	stays := old.IsSelfManaged() && old.LaunchTemplate != nil && !old.ClusterAutoscalerTags
	onlyInTemplate(prop.Labels,
		len(group.Labels) > 0 && !described && (!stays || !maps.Equal(old.Labels, group.Labels)))
	onlyInTemplate(prop.Taints,
		len(group.Taints) > 0 && !described && (!stays || !ownership.SameSet(old.Taints, group.Taints)))
}

// mostSelfManagedTags leaves ten of Auto Scaling's 50 for those that say whose the group is, and for a roll's.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/tag_restrictions.html
const mostSelfManagedTags = 40

func (r *ruleContext) checkSelfManagedTemplate(group nodeGroup, template ec2types.ResponseLaunchTemplateData) {
	if problem := SelfManagedTemplateProblem(template, group.CapacityType); problem != "" {
		r.refuse(ruleLaunchTemplate, group.path.Field(prop.LaunchTemplate), "%s %s", group.LaunchTemplate.ID, problem)
	}
}

// SelfManagedTemplateProblem completes a sentence about a template from which a self-managed group could launch no
// node. It is empty for any other.
func SelfManagedTemplateProblem(template ec2types.ResponseLaunchTemplateData, capacity spec.CapacityType) string {
	market := awsapi.OrZero(template.InstanceMarketOptions).MarketType
	switch {
	case template.ImageId == nil:
		return "names no image, and EKS chooses none for a self-managed group. Add one, with user data that joins"
	case awsapi.InstanceProfileOf(template) == "":
		return "has no instance profile, so its instances could not join. Add one that holds the nodes' role"
	case capacity == spec.Spot && market != "":
		// https://docs.aws.amazon.com/autoscaling/ec2/userguide/launch-template-spot-instances.html
		return "asks for a market, which a mixed instances policy does not take. Remove that: capacityType says it"
	case capacity == spec.CapacityBlock && market != ec2types.MarketTypeCapacityBlock:
		return "asks for no Capacity Block. Add its market type and its reservation"
	}
	return ""
}

// oldestKubeletOf gives the Kubernetes version of a group whose version AWS does not know. It is empty with no node.
func (c *factCollector) oldestKubeletOf(
	ctx context.Context, cluster compute.Cluster, group compute.Ref,
) (string, error) {
	client, err := kube.Connect(c.AWS, c.live)
	if err == nil {
		err = client.Probe(ctx)
	}
	if err != nil {
		return "", err
	}
	nodes, err := cluster.Nodes(ctx, client, group)
	return oldestKubelet(nodes), err
}

func oldestKubelet(nodes []corev1.Node) (oldest string) {
	for _, node := range nodes {
		parts := strings.SplitN(strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"), ".", 3)
		if len(parts) < 3 {
			continue
		}
		if version := parts[0] + "." + parts[1]; oldest == "" || spec.IsNewer(oldest, version) {
			oldest = version
		}
	}
	return oldest
}

func (l *needList) addSelfManagedGroup(c change, group spec.NodeGroup) {
	l.require(anyResource, c, actions{
		create: "autoscaling:DescribeScalingActivities",
		always: "autoscaling:DescribeAutoScalingGroups",
	})
	scalingGroup := l.AWS.Arn("autoscaling", "autoScalingGroup:*:autoScalingGroupName/*")
	l.require(scalingGroup, c, actions{
		create:  "autoscaling:CreateAutoScalingGroup CreateOrUpdateTags DeleteTags SuspendProcesses",
		update:  "autoscaling:UpdateAutoScalingGroup CreateOrUpdateTags DeleteTags TerminateInstanceInAutoScalingGroup",
		destroy: "autoscaling:DeleteAutoScalingGroup",
	})
	l.require(scalingGroup, c, actions{update: "autoscaling:SetInstanceProtection"})
	if group.WarmPool.IsEnabled() {
		l.require(scalingGroup, c, actions{create: "autoscaling:PutWarmPool", update: "autoscaling:PutWarmPool"})
		l.require(anyResource, c, actions{always: "autoscaling:DescribeWarmPool"})
	}
	l.addServiceLinkedRole(c, "autoscaling", "AWSServiceRoleForAutoScaling")
	l.require(l.AWS.Arn("eks", "cluster/"+l.cluster), c, actions{create: "eks:CreateAccessEntry"})
	l.require(l.AWS.Arn("eks", "access-entry/"+l.cluster+"/*/*/*/*"), c,
		actions{create: "eks:TagResource", always: "eks:DescribeAccessEntry", destroy: "eks:DeleteAccessEntry"})
	if group.LaunchTemplate == nil {
		l.require(l.AWS.Arn("iam", "instance-profile"+cmp.Or(l.Want.Iam.Path, "/")+l.cluster+"-*"), c, actions{
			create:  "iam:CreateInstanceProfile TagInstanceProfile UntagInstanceProfile AddRoleToInstanceProfile",
			always:  "iam:GetInstanceProfile",
			destroy: "iam:RemoveRoleFromInstanceProfile DeleteInstanceProfile",
		})
	}
}

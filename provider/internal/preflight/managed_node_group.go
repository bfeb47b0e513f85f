package preflight

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// nodeGroup is a node group of either type under judgement.
type nodeGroup struct {
	spec.ClusterNodeGroup
	path prop.Path
	// running is true if the live cluster has it already.
	running bool
	// subnets is nil while they are not known, or some are wrong.
	subnets []awsapi.Subnet
}

func (r *ruleContext) nodeGroups() (groups []nodeGroup) {
	for _, declared := range compute.Declared(r.Want) {
		if !declared.Kind.HasNodes() {
			continue
		}
		groups = append(groups, nodeGroup{
			ClusterNodeGroup: r.Want.NodeGroups[declared.Key],
			path:             declared.Path,
			running:          r.isRunning(declared),
			subnets:          r.subnetsOf(declared),
		})
	}
	return groups
}

// checkNodeGroups holds the rules about the inputs that only a node group has. checkCompute has the rest.
func checkNodeGroups(r *ruleContext) {
	r.checkRepeats()
	for _, group := range r.nodeGroups() {
		r.refusePart(ruleInputs, group.path, group.Problems())
		r.refusePart(ruleInputs, group.path, group.TypeProblems())
		r.checkSelfManagedGroup(group)
		r.checkNodeSecurityGroups(group.path.Field(prop.SecurityGroupIDs), group.SecurityGroupIDs)
		r.checkKubeletLabels(group)
		r.checkLaunchSettings(group)
		r.checkUserDataParts(group)
		r.checkGroupVersion(group)
		r.warnOfExistingNodeSecurityGroups(group)
		r.checkIPv6Nodes(group)
		r.checkEFASubnets(group)
		r.checkImageReadable(group)
		r.checkInstanceTypes(group)
		r.checkLaunchTargets(group)
		r.checkAutoscalingGroupTags(group)
		r.checkWarmPool(group)
		r.checkNamePrefix(group)
	}
}

// checkKubeletLabels passes over a managed group's custom image, whose nodes EKS labels once they have joined.
func (r *ruleContext) checkKubeletLabels(group nodeGroup) {
	if group.IsSelfManaged() && group.LaunchTemplate == nil {
		r.refusePart(ruleNodeLabels, group.path, group.bootstrap().JoinWith.SelfManagedLabelProblems())
		return
	}
	onEKSImage := group.AmiID == "" && r.Known(group.path.Field(prop.AmiID))
	if own := group.LaunchTemplate; own != nil {
		onEKSImage = r.templates[*own] != nil && r.templates[*own].ImageId == nil
	}
	if onEKSImage {
		r.refusePart(ruleNodeLabels, group.path, group.KubeletLabelProblems())
	}
}

func (c *factCollector) fetchAMIAndTemplate(ctx context.Context, group spec.ClusterNodeGroup) error {
	if group.AmiID != "" {
		image, err := c.AWS.Image(ctx, group.AmiID)
		if awsapi.Denied(err) {
			c.locked(func() { c.imagesDenied = true })
		}
		if awsapi.IgnoreGone(err) != nil {
			return err
		}
		c.locked(func() { c.images[group.AmiID] = nilIfGone(&image, err) })
	}
	if template := group.LaunchTemplate; template != nil && template.ID != "" {
		version, err := c.AWS.LaunchTemplateVersion(ctx, template.ID, cmp.Or(template.Version, "$Default"))
		if awsapi.IgnoreGone(err) != nil {
			return err
		}
		c.locked(func() { c.templates[*template] = nilIfGone(version.LaunchTemplateData, err) })
	}
	return nil
}

// checkImageReadable is the one rule that refuses for a denied read: a template that guessed the root device would
// leave that disk unencrypted.
func (r *ruleContext) checkImageReadable(group nodeGroup) {
	osKnown := r.Known(group.path.Field(prop.OperatingSystem)) && r.Known(group.path.Field(prop.AmiType))
	if r.imagesDenied && group.AmiID != "" && osKnown && group.OS() != spec.Bottlerocket {
		r.refuse(ruleAMI, group.path.Field(prop.AmiID), "its launch template needs the image's root device, and "+
			"ec2:DescribeImages is denied. Allow that, or give a launchTemplate of your own")
	}
}

func nilIfGone[T any](found *T, err error) *T {
	if err != nil {
		return nil
	}
	return found
}

// EKS forbids some settings in a node group's launch template, and takes others in only one of the two places.
// https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html
func (r *ruleContext) checkOwnTemplate(group nodeGroup) {
	path := group.path.Field(prop.LaunchTemplate)
	if asksForTemplate(group.LaunchTemplateSettings) {
		r.refuse(ruleInputs, path, "no template is made beside your own, "+
			"so disks, user data, security groups and the like belong in it. Remove them here")
	}
	if len(r.Want.RulesFor(spec.ToNodes)) > 0 {
		r.warn(ruleLaunchTemplate, path,
			"securityGroupRules for nodes do not reach a group with a template of your own")
	}
	template, lookedUp := r.templates[*group.LaunchTemplate]
	if !lookedUp {
		return
	}
	if template == nil {
		r.refuse(ruleLaunchTemplate, path,
			"%s, or this version of it, does not exist in region %s", group.LaunchTemplate.ID, r.region)
		return
	}
	requestsSpot := template.InstanceMarketOptions != nil && group.CapacityType != spec.CapacityBlock
	switch {
	case group.IsSelfManaged():
		r.checkSelfManagedTemplate(group, *template)
	case template.IamInstanceProfile != nil || requestsSpot:
		r.refuse(ruleLaunchTemplate, path,
			"EKS takes no template with an instance profile or a spot request. Use nodeRoleArn and capacityType")
	case template.InstanceType != "" && len(group.InstanceTypes) > 0:
		r.refuse(ruleLaunchTemplate, group.path.Field(prop.InstanceTypes),
			"the launch template names an instance type too. Keep one of the two")
	}
}

// clusterVersion is the one that the cluster will have, and empty if that is not known.
func (r *ruleContext) clusterVersion() string {
	if r.NodeGroupsOnly {
		return cmp.Or(r.Want.Version, r.liveVersion())
	}
	return r.version
}

func (r *ruleContext) checkGroupVersion(group nodeGroup) {
	clusterVersion := r.clusterVersion()
	path := group.path.Field(prop.Version)
	if clusterVersion == "" || !r.Known(path) {
		return
	}
	version := cmp.Or(group.Version, clusterVersion)
	switch {
	case spec.Minor(version) > spec.Minor(clusterVersion):
		r.refuse(ruleNodeVersion, path, "nodes may not be ahead of the control plane, which is at %s", clusterVersion)
	case version != clusterVersion && !group.running && !group.IsSelfManaged():
		// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html
		r.refuse(ruleNodeVersion, path,
			"EKS makes a new group only at the cluster's version, %s. Remove it", clusterVersion)
	}
	if strings.HasPrefix(string(group.AmiType), "AL2_") && spec.Minor(version) > spec.LastAL2Minor {
		r.refuse(ruleAMIType, group.path.Field(prop.AmiType),
			"Amazon Linux 2 ends with Kubernetes 1.32. Remove it, for AL2023")
	}
}

// warnOfExistingNodeSecurityGroups is for the first run of a group on a cluster of another tool. A security group on
// its control plane suggests that its nodes have one of their own too.
func (r *ruleContext) warnOfExistingNodeSecurityGroups(group nodeGroup) {
	if group.running || r.live == nil {
		return
	}
	config := r.live.ResourcesVpcConfig
	madeByThisProvider := r.live.Tags[ownership.StackTag] != "" && r.Want.Adopt == nil
	if madeByThisProvider || len(config.SecurityGroupIds) == 0 {
		return
	}
	r.warn(ruleNodeSecurityGroups, group.path.Field(prop.SecurityGroupIDs),
		"these nodes will be in %s. If the cluster's other nodes are not, let both groups admit each other first, or "+
			"pods could not reach one another, DNS included", aws.ToString(config.ClusterSecurityGroupId))
}

// An IPv6 cluster takes only Linux nodes, on Nitro instances.
// https://docs.aws.amazon.com/eks/latest/userguide/cni-ipv6.html
func (r *ruleContext) checkIPv6Nodes(group nodeGroup) {
	if r.ipFamily() != spec.IPv6 {
		return
	}
	if group.OS() == spec.Windows {
		r.refuse(ruleIPv6Nodes, group.path.Field(prop.OperatingSystem), "an IPv6 cluster has no Windows nodes")
	}
	for i, name := range group.Types() {
		if r.instanceTypes[name].Hypervisor == ec2types.InstanceTypeHypervisorXen {
			r.refuse(ruleIPv6Nodes, group.path.Field(prop.InstanceTypes).Index(i),
				"%s is not a Nitro type, which IPv6 pods need. Choose a newer one", name)
		}
	}
}

// EFA traffic stays within a zone.
// https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/efa.html
// EC2 assigns a public address only to an instance that is launched with one ENI.
// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_InstanceNetworkInterfaceSpecification.html
func (r *ruleContext) checkEFASubnets(group nodeGroup) {
	path := group.path.Field(prop.SubnetIDs)
	switch {
	case !group.EFA:
	case len(group.SubnetIDs) > 0 && len(zonesOf(group.subnets)) > 1:
		r.refuse(ruleEFA, path, "EFA works within one zone. Give subnets of one, or none")
	case slices.ContainsFunc(group.subnets, func(s awsapi.Subnet) bool { return s.RoutesKnown() && s.Public() }):
		r.refuse(ruleEFA, path, "an instance with several ENIs gets no public address. Give a private subnet")
	}
}

// asksForTemplate reports whether any setting is given. An empty list is none, nor is an entry that is not known yet.
func asksForTemplate(settings spec.LaunchTemplateSettings) bool {
	settings.BottlerocketSettings = maps.Clone(settings.BottlerocketSettings)
	maps.DeleteFunc(settings.BottlerocketSettings, func(_ string, value any) bool { return value == nil })
	return !equality.Semantic.DeepEqual(settings, spec.LaunchTemplateSettings{})
}

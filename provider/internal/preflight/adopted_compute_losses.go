package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// formerSettings are the facts on what adopted compute gives up for a role or a template of the provider's.
type formerSettings struct {
	// Both are by the entry's path. A group without a template has one with what EKS gave it.
	formerRoles     map[prop.Path]formerRole
	formerTemplates map[prop.Path]ec2types.ResponseLaunchTemplateData
	// formerSecurityGroups are those of these templates, and the cluster's.
	formerSecurityGroups map[string]ec2types.SecurityGroup
}

type formerRole struct {
	arn string
	spec.RolePolicies
}

func (c *factCollector) startFormerSettingsLookups(ctx context.Context) {
	c.formerSettings = formerSettings{
		formerRoles:          map[prop.Path]formerRole{},
		formerTemplates:      map[prop.Path]ec2types.ResponseLaunchTemplateData{},
		formerSecurityGroups: map[string]ec2types.SecurityGroup{},
	}
	for _, entry := range c.Adopted.entries {
		if entry.first || c.live == nil || entry.current == "" {
			continue
		}
		newRole := entry.Role.Arn == "" && c.Known(entry.Role.Path) && !entry.record.KeepsRole
		wasUsers := !entry.replaced || entry.old.KeepsTemplate || c.formerGroup(entry.Key).LaunchTemplate != nil
		newTemplate := !entry.Fargate && wasUsers && !entry.record.KeepsTemplate &&
			c.Want.NodeGroups[entry.Key].LaunchTemplate == nil
		if !newRole && !newTemplate {
			continue
		}
		c.goOrWarn(ctx, "what a replacement of "+entry.Path.String()+" loses", func(ctx context.Context) error {
			if _, id := entry.liveRoleAndTemplate(); newTemplate && entry.group != nil {
				own, err := c.ownsTemplate(ctx, id)
				if newTemplate = !own; err != nil {
					return err
				}
			}
			role, data, err := c.roleAndTemplateOf(ctx, entry, newTemplate)
			if err == nil && newRole {
				err = c.fetchFormerRole(ctx, entry, role)
			}
			if err == nil && newTemplate {
				err = c.fetchFormerSecurityGroups(ctx, entry, data)
			}
			return err
		})
	}
}

func (c *factCollector) roleAndTemplateOf(
	ctx context.Context, entry adoptedEntry, needsTemplate bool,
) (roleArn string, data ec2types.ResponseLaunchTemplateData, _ error) {
	switch {
	case entry.profile != nil:
		return aws.ToString(entry.profile.PodExecutionRoleArn), data, nil
	case entry.group == nil:
		live, err := ReadSelfManagedGroup(ctx, c.AWS, nil, entry.current)
		return live.Inputs.NodeRoleArn, live.Template, err
	case entry.group.LaunchTemplate == nil || !needsTemplate:
		return aws.ToString(entry.group.NodeRole), entry.implicitTemplate(), nil
	}
	template := entry.group.LaunchTemplate
	version, err := c.AWS.LaunchTemplateVersion(ctx, aws.ToString(template.Id), aws.ToString(template.Version))
	return aws.ToString(entry.group.NodeRole), awsapi.OrZero(version.LaunchTemplateData), err
}

func (c *factCollector) fetchFormerRole(ctx context.Context, entry adoptedEntry, arn string) error {
	role, err := c.AWS.RoleInThisAccount(ctx, arn)
	if err != nil || c.Stack.MayOwn(awsapi.IAMTags(role.Tags)) {
		return awsapi.IgnoreGone(err)
	}
	policies, err := c.AWS.RolePolicies(ctx, aws.ToString(role.RoleName))
	if err == nil {
		c.locked(func() { c.formerRoles[entry.Path] = formerRole{arn, policies} })
	}
	return err
}

func (c *factCollector) fetchFormerSecurityGroups(
	ctx context.Context, entry adoptedEntry, data ec2types.ResponseLaunchTemplateData,
) error {
	c.locked(func() { c.formerTemplates[entry.Path] = data })
	ids := slices.Concat(templateSecurityGroups(data), dropUnknown(entry.SecurityGroupIDs),
		[]string{aws.ToString(c.live.ResourcesVpcConfig.ClusterSecurityGroupId)})
	groups, err := c.AWS.SecurityGroups(ctx, awsapi.Filter("group-id", ids...))
	for _, group := range groups {
		c.locked(func() { c.formerSecurityGroups[*group.GroupId] = group })
	}
	return err
}

// implicitTemplate is what EKS gives a group that has no template. On AL2023 that has a hop limit of 1.
// https://docs.aws.amazon.com/eks/latest/userguide/al2023.html
func (e adoptedEntry) implicitTemplate() ec2types.ResponseLaunchTemplateData {
	os := cmp.Or(e.record.OperatingSystem, spec.AL2023)
	data := ec2types.ResponseLaunchTemplateData{
		KeyName: awsapi.OrZero(e.group.RemoteAccess).Ec2SshKey,
		BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMapping{{
			DeviceName: new(os.RootDevice()), Ebs: &ec2types.LaunchTemplateEbsBlockDevice{VolumeSize: e.group.DiskSize},
		}},
	}
	if e.record.OperatingSystem == spec.AL2023 {
		data.MetadataOptions = &ec2types.LaunchTemplateInstanceMetadataOptions{HttpPutResponseHopLimit: new(int32(1))}
	}
	return data
}

func templateSecurityGroups(data ec2types.ResponseLaunchTemplateData) []string {
	ids := slices.Clone(data.SecurityGroupIds)
	for _, eni := range data.NetworkInterfaces {
		ids = append(ids, eni.Groups...)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (r *ruleContext) warnOfLosses(entry adoptedEntry) {
	if role, found := r.formerRoles[entry.Path]; found {
		r.warnOfFormerRole(entry, role)
	}
	data, found := r.formerTemplates[entry.Path]
	if !found {
		return
	}
	group := r.Want.NodeGroups[entry.Key].NodeGroup
	clusterGroup := aws.ToString(r.live.ResourcesVpcConfig.ClusterSecurityGroupId)
	losses := templateLosses(data, group, r.Want.InstanceTags, clusterGroup)
	if awsapi.OrZero(entry.group).RemoteAccess != nil {
		losses = append(losses, "nothing opens their port for remote access (securityGroupIds)")
	}
	if len(losses) > 0 {
		r.warn(ruleAdoptedSettings, entry.Path, "the new nodes differ from those of node group %s: %s. "+
			"To keep any of that, give the input in brackets", entry.current, strings.Join(losses, "; "))
	}
	r.warnOfUnreachableNodes(entry, templateSecurityGroups(data), clusterGroup)
}

func (r *ruleContext) warnOfFormerRole(entry adoptedEntry, former formerRole) {
	given := r.Want.NodeGroups[entry.Key].Role
	// The new role has these, or the CNI has a role of its own.
	standard := []string{"AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"}
	if entry.Fargate {
		given, standard = r.Want.FargateProfiles[entry.Key].Role, []string{"AmazonEKSFargatePodExecutionRolePolicy"}
	}
	lost := slices.DeleteFunc(slices.Clone(former.PolicyArns), func(arn string) bool {
		return slices.Contains(given.PolicyArns, arn) || slices.Contains(standard, awsapi.LastSegment(arn))
	})
	slices.Sort(lost)
	for _, name := range sortedKeys(former.InlinePolicies) {
		if _, kept := given.InlinePolicies[name]; !kept {
			lost = append(lost, "the inline policy "+name)
		}
	}
	text := "a new role takes the place of %s, which stays yours. Whatever names that one must name the new one too"
	if len(lost) == 0 {
		r.warn(ruleAdoptedSettings, entry.Path.Field(prop.Role), text, former.arn)
		return
	}
	r.warn(ruleAdoptedSettings, entry.Path.Field(prop.Role), text+". It lacks %s: list here what is still needed",
		former.arn, strings.Join(lost, ", "))
}

// warnOfUnreachableNodes is for old nodes that share no security group with the new ones. EKS leaves out the cluster's
// if a template names any.
// https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html
func (r *ruleContext) warnOfUnreachableNodes(entry adoptedEntry, old []string, clusterGroup string) {
	next := append([]string{clusterGroup}, r.Want.NodeGroups[entry.Key].SecurityGroupIDs...)
	if len(old) == 0 || slices.ContainsFunc(old, func(id string) bool { return slices.Contains(next, id) }) {
		return
	}
	var commands []string
	for _, way := range [][2][]string{{old, next}, {next, old}} {
		if to, from := way[0], way[1]; !r.admitsAll(to, from) {
			commands = append(commands, fmt.Sprintf(
				"`aws ec2 authorize-security-group-ingress --group-id %s --source-group %s --protocol all`",
				to[0], from[0]))
		}
	}
	if len(commands) > 0 {
		r.warn(ruleNodeSecurityGroups, entry.Path, "the new nodes will be in %s, and the old ones are only in %s, so "+
			"their pods could not reach one another, DNS included. First run %s. Once no node is in %[2]s, revoke "+
			"what refers to it, or it cannot be deleted", clusterGroup, strings.Join(old, ", "),
			strings.Join(commands, " and "))
	}
}

// admitsAll reports whether one of the security groups admits all traffic from one of the others.
func (r *ruleContext) admitsAll(to, from []string) bool {
	isSource := func(pair ec2types.UserIdGroupPair) bool { return slices.Contains(from, aws.ToString(pair.GroupId)) }
	return slices.ContainsFunc(to, func(id string) bool {
		return slices.ContainsFunc(r.formerSecurityGroups[id].IpPermissions, func(rule ec2types.IpPermission) bool {
			return aws.ToString(rule.IpProtocol) == "-1" && slices.ContainsFunc(rule.UserIdGroupPairs, isSource)
		})
	})
}

package preflight

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// LiveSelfManagedGroup is an Auto Scaling group that another tool may have made.
type LiveSelfManagedGroup struct {
	Group awsapi.AutoScalingGroup
	// Template is the version that it launches. TemplateVersion is its number, also for $Latest and $Default.
	Template        ec2types.ResponseLaunchTemplateData
	TemplateVersion string
	// Inputs adopt it as it is.
	Inputs spec.NodeGroup
	// Nodes is empty if the API server could not be read.
	Nodes []corev1.Node
	// entryType is that of the role's access entry, and empty if it has none.
	entryType spec.AccessEntryType
}

// NotAdoptableError says why a group cannot be taken over, and what to do.
type NotAdoptableError struct{ Reason string }

func (e NotAdoptableError) Error() string { return e.Reason }

func notAdoptable(format string, args ...any) error {
	return NotAdoptableError{fmt.Sprintf(format, args...)}
}

// ReadSelfManagedGroup reads a group to adopt. With a nil cluster, it does not ask whose nodes the instances are.
func ReadSelfManagedGroup(
	ctx context.Context, session *awsapi.Session, cluster *ekstypes.Cluster, name string,
) (LiveSelfManagedGroup, error) {
	group, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (awsapi.AutoScalingGroup, error) {
		return session.AutoScalingGroup(ctx, name)
	})
	switch {
	case awsapi.Gone(err):
		return LiveSelfManagedGroup{}, notAdoptable("there is no Auto Scaling group %s in region %s. Check the name, "+
			"or remove adopt to have a new group made", name, session.Region)
	case err != nil:
		return LiveSelfManagedGroup{}, fmt.Errorf("reading Auto Scaling group %s: %w", name, err)
	case group.IsDeleting():
		return LiveSelfManagedGroup{}, notAdoptable("Auto Scaling group %s is being deleted", name)
	}
	live, err := DescribeSelfManagedGroup(ctx, session, group)
	if err != nil || cluster == nil {
		return live, err
	}
	entry, _ := session.AccessEntry(ctx, *cluster.Name, live.Inputs.NodeRoleArn) // It may be in aws-auth instead.
	live.entryType = spec.AccessEntryType(aws.ToString(entry.Type))
	live.Nodes = nodesOfGroup(ctx, session, cluster, name)
	if windows, _ := live.isWindows(); windows {
		live.Inputs.OperatingSystem = spec.Windows
	} else if len(live.Nodes) > 0 && strings.HasPrefix(live.Nodes[0].Status.NodeInfo.OSImage, "Bottlerocket") {
		live.Inputs.OperatingSystem = spec.Bottlerocket
	}
	return live, live.checkIsOf(cluster)
}

// DescribeSelfManagedGroup finds the inputs that a group does not show, and refuses one that no resource could manage.
func DescribeSelfManagedGroup(
	ctx context.Context, session *awsapi.Session, group awsapi.AutoScalingGroup,
) (live LiveSelfManagedGroup, err error) {
	if err := checkManageable(group); err != nil {
		return live, err
	}
	name, named := group.Name(), group.Template()
	version, err := session.LaunchTemplateVersion(ctx, *named.LaunchTemplateId,
		cmp.Or(aws.ToString(named.Version), "$Default"))
	if awsapi.Gone(err) {
		return live, notAdoptable("the launch template of %s no longer exists. Give the group another first", name)
	} else if err != nil {
		return live, fmt.Errorf("reading the launch template of %s: %w", name, err)
	}
	live.Group, live.Template = group, awsapi.OrZero(version.LaunchTemplateData)
	live.TemplateVersion = strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)
	if live.Template.InstanceRequirements != nil && len(group.InstanceTypes()) == 0 {
		return live, notAdoptable("the launch template of %s has InstanceRequirements. List instance types first", name)
	}
	var roles []iamtypes.Role
	if profile := awsapi.InstanceProfileOf(live.Template); profile != "" {
		roles, err = session.InstanceProfileRoles(ctx, profile)
	}
	if awsapi.IgnoreGone(err) != nil {
		return live, fmt.Errorf("reading the instance profile of %s: %w", name, err)
	} else if len(roles) == 0 {
		return live, notAdoptable("the launch template of %s gives its instances no role", name)
	}
	live.Inputs = live.inputs(aws.ToString(roles[0].Arn))
	return live, nil
}

// A group that is given a template leaves its running instances as they are.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/migrate-to-launch-templates.html
func checkManageable(group awsapi.AutoScalingGroup) error {
	if managed := group.TagMap()["eks:nodegroup-name"]; managed != "" {
		return notAdoptable("EKS manages %s, for node group %s. Take that over instead, as a managed node group",
			group.Name(), managed)
	}
	if group.Template().LaunchTemplateId == nil {
		return notAdoptable("%s has a launch configuration. Move it to a launch template first, which replaces no "+
			"node: copy %s to one in the EC2 console, and run `aws autoscaling update-auto-scaling-group "+
			"--auto-scaling-group-name %[1]s --launch-template LaunchTemplateId=<id>,Version=1`",
			group.Name(), aws.ToString(group.LaunchConfigurationName))
	}
	if err := roll.CheckCountsInstances(group); err != nil {
		return NotAdoptableError{err.Error()}
	}
	return nil
}

func (l LiveSelfManagedGroup) inputs(roleArn string) spec.NodeGroup {
	group := l.Group
	inputs := spec.NodeGroup{
		Type:           spec.SelfManaged,
		Adopt:          &spec.AdoptByName{Name: group.Name()},
		NodeRoleArn:    roleArn,
		LaunchTemplate: &spec.LaunchTemplateReference{ID: *group.Template().LaunchTemplateId},
	}
	if aws.ToString(group.Template().Version) == l.TemplateVersion {
		inputs.LaunchTemplate.Version = l.TemplateVersion
	}
	if inputs.InstanceTypes = group.InstanceTypes(); len(inputs.InstanceTypes) == 0 && l.Template.InstanceType != "" {
		inputs.InstanceTypes = []string{string(l.Template.InstanceType)}
	}
	inputs.SubnetIDs, inputs.ZonalShift = group.SubnetIDs(), group.ZonalShift()
	inputs.ScalingConfig.MinSize = group.MinSize
	if aws.ToInt32(group.MaxSize) > 0 { // No program can say 0.
		inputs.ScalingConfig.MaxSize = group.MaxSize
	}
	switch mix := group.SpotMix(); {
	case l.market() == ec2types.MarketTypeCapacityBlock:
		inputs.CapacityType = spec.CapacityBlock
	case mix != nil:
		if inputs.CapacityType = spec.Spot; *mix != inputs.MixedInstances.Effective() {
			inputs.MixedInstances = mix
		}
	}
	return inputs
}

func (l LiveSelfManagedGroup) market() ec2types.MarketType {
	return awsapi.OrZero(l.Template.InstanceMarketOptions).MarketType
}

// nodesOfGroup gives none if the API server does not answer soon.
func nodesOfGroup(ctx context.Context, session *awsapi.Session, cluster *ekstypes.Cluster, name string) []corev1.Node {
	client, err := kube.Connect(session, cluster)
	if err != nil || kube.TryAFewTimes(ctx, kube.PreviewTimeout, client.Probe) != nil {
		return nil
	}
	group := compute.Ref{Kind: compute.SelfManagedNodeGroup{}, Name: name}
	var nodes []corev1.Node
	_ = kube.TryAFewTimes(ctx, 0, func(ctx context.Context) (err error) {
		nodes, err = compute.Cluster{AWS: session, Name: *cluster.Name}.Nodes(ctx, client, group)
		return err
	})
	return nodes
}

// TaggedClusters are those that the group, or its template, tags instances for.
// https://docs.aws.amazon.com/eks/latest/userguide/worker.html
func (l LiveSelfManagedGroup) TaggedClusters() (names []string) {
	tags := map[string]string{}
	maps.Copy(tags, l.Group.TagMap())
	for _, given := range l.Template.TagSpecifications {
		if given.ResourceType == ec2types.ResourceTypeInstance {
			maps.Copy(tags, awsapi.EC2Tags(given.Tags))
		}
	}
	for _, key := range sortedKeys(tags) {
		if name, isOfCluster := strings.CutPrefix(key, "kubernetes.io/cluster/"); isOfCluster {
			names = append(names, name)
		}
	}
	return names
}

// checkIsOf wants a sign that the instances are this cluster's nodes, since only those could ever be drained.
func (l LiveSelfManagedGroup) checkIsOf(cluster *ekstypes.Cluster) error {
	name, tagged := l.Group.Name(), l.TaggedClusters()
	others := slices.DeleteFunc(slices.Clone(tagged), func(other string) bool { return other == *cluster.Name })
	userData, _ := base64.StdEncoding.DecodeString(aws.ToString(l.Template.UserData))
	namesEndpoint := cluster.Endpoint != nil && strings.Contains(string(userData), *cluster.Endpoint)
	switch {
	case len(others) > 0 && len(l.Nodes) == 0:
		return notAdoptable("%s is tagged for cluster %s, and none of its instances is known to be a node of %s",
			name, others[0], *cluster.Name)
	case len(tagged) == 0 && len(l.Nodes) == 0 && !namesEndpoint:
		return notAdoptable("none of the instances of %s is known to be a node of %s, and neither it nor its launch "+
			"template has the tag kubernetes.io/cluster/%[2]s. Check the name, or add the tag", name, *cluster.Name)
	case aws.ToTime(l.Group.CreatedTime).Before(aws.ToTime(cluster.CreatedAt)):
		return notAdoptable("%s is older than cluster %s, and so counts as a group of an earlier cluster of that "+
			"name. Add a new group, and drain this one yourself", name, *cluster.Name)
	case l.Template.ImageId == nil:
		return notAdoptable("the launch template of %s names no image. Add one first", name)
	}
	return nil
}

// Unexpressed names what the group has and no input says. It stays as it is for as long as the group does.
func (l LiveSelfManagedGroup) Unexpressed() (phrases []string) {
	group := l.Group
	nameIf := func(has bool, format string, args ...any) {
		if has {
			phrases = append(phrases, fmt.Sprintf(format, args...))
		}
	}
	var suspended []string
	for _, process := range group.SuspendedProcesses {
		if name := aws.ToString(process.ProcessName); name != roll.RebalanceProcess {
			suspended = append(suspended, name)
		}
	}
	policies, healthCheck := group.TerminationPolicies, cmp.Or(aws.ToString(group.HealthCheckType), "EC2")
	nameIf(len(suspended) > 0, "the suspension of %s", strings.Join(suspended, ", "))
	nameIf(aws.ToBool(group.NewInstancesProtectedFromScaleIn), "scale-in protection for new instances")
	nameIf(aws.ToBool(group.CapacityRebalance), "Capacity Rebalancing")
	nameIf(aws.ToInt32(group.MaxInstanceLifetime) > 0, "a maximum instance lifetime")
	nameIf(healthCheck != "EC2", "%s health checks", healthCheck)
	nameIf(len(policies) > 0 && !slices.Equal(policies, []string{"Default"}),
		"the termination policies %s", strings.Join(policies, ", "))
	nameIf(len(group.EnabledMetrics) > 0, "group metrics")
	nameIf(aws.ToString(group.PlacementGroup) != "", "the placement group %s", aws.ToString(group.PlacementGroup))
	nameIf(group.IsProtected(), "deletion protection")
	return phrases
}

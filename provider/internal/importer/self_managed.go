package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/userdata"
)

// canAdoptSelfManaged wants more than a tag: a bastion may have that, and a destroy deletes what is adopted.
func (a *author) canAdoptSelfManaged(live SelfManagedGroup) bool {
	what := "The Auto Scaling group " + quote(live.name())
	refusal := live.Refusal
	switch {
	case refusal != "" || len(a.nodesOf(live)) > 0:
	case a.wasRead(nodes) && len(live.Group.InService()) > 0:
		refusal = "none of its instances is a node of the cluster"
	case !a.joinsByUserData(live):
		refusal = "neither a node nor its user data shows that it is the cluster's. If it is, add a group with " +
			`type "selfManaged" and adopt.name ` + quote(live.name()) + ", and take it from the other tool too. " +
			"A destroy then deletes it"
	}
	if refusal != "" {
		a.note(prop.NodeGroups, "%s is left out: %s.", what, refusal)
		return false
	}
	return a.canAdopt(prop.NodeGroups, what, awsapi.ObjectStatus{Status: awsapi.Active, Tags: live.Group.TagMap()})
}

func (a *author) joinsByUserData(live SelfManagedGroup) bool {
	told := userdata.ReadBootstrap(aws.ToString(live.Template.UserData))
	return told.Name == a.name ||
		told.Endpoint != "" && strings.EqualFold(told.Endpoint, aws.ToString(a.live.Cluster.Endpoint))
}

func (a *author) nodesOf(live SelfManagedGroup) []corev1.Node {
	ids := live.Group.InstanceIDs()
	return slices.DeleteFunc(slices.Clone(a.live.Nodes),
		func(node corev1.Node) bool { return !slices.Contains(ids, instanceOf(node)) })
}

func (a *author) selfManagedGroup(path prop.Path, live SelfManagedGroup) spec.NodeGroup {
	g := live.Inputs
	g.SubnetIDs = sorted(g.SubnetIDs)
	g.AutoscalingGroupTags = a.tagsOf(path, groupTags(live.Group, false))
	if members := a.nodesOf(live); len(members) > 0 {
		g.Labels, g.Taints = a.labelsAndTaintsOf(path, members)
	} else {
		a.note(path, "No node shows its labels and taints, which are in its user data. Add them before a replacement.")
	}
	a.note(path, imageInTemplate)
	a.noteUnexpressed(path, slices.Concat(live.Unexpressed(), trafficSourcesOf(live.Group), rareSettingsOf(live.Group),
		[]string{"any lifecycle hooks, scaling policies and scheduled actions, which were not read"}))
	a.noteTemplate(path, launch{g, live.Template, live.Group})
	a.handOver(handover.AutoScalingGroup, new(live.name()), live.Group.TagMap())
	a.handOver(handover.InstanceProfile, new(awsapi.InstanceProfileOf(live.Template)), nil)
	a.usesRole(g.NodeRoleArn)
	return g
}

// noteOtherInstances names the cluster's instances that are in no Auto Scaling group, and not Auto Mode's.
func (a *author) noteOtherInstances() {
	var pools, loose []string
	for _, instance := range a.live.Instances {
		tags := awsapi.EC2Tags(instance.Tags)
		switch pool := cmp.Or(tags["karpenter.sh/nodepool"], tags["karpenter.sh/provisioner-name"]); {
		case tags[awsapi.AutoScalingGroupTag] != "" || aws.ToBool(awsapi.OrZero(instance.Operator).Managed):
		case !a.live.isOfCluster(instance):
		case pool != "":
			pools = append(pools, pool)
		default:
			loose = append(loose, aws.ToString(instance.InstanceId))
		}
	}
	if len(pools) > 0 || slices.Contains(a.live.Workloads, "karpenter") {
		ofPools := ""
		if len(pools) > 0 {
			ofPools = " of " + strings.Join(sorted(pools), ", ")
		}
		a.note(prop.NodeGroups, "Karpenter keeps its nodes%s, and its roles and queue stay yours. "+
			"The input karpenter would make new ones.", ofPools)
	}
	if len(loose) > 0 {
		a.note(prop.NodeGroups, "These instances of the cluster are in no group, and stay yours: %s.",
			report.JoinFew(sorted(loose)))
	}
}

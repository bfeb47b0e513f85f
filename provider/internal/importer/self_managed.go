package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// canAdoptSelfManaged wants more than a tag of a group that runs: a bastion may have that, and a destroy deletes it.
func (a *author) canAdoptSelfManaged(live SelfManagedGroup) bool {
	what := "The Auto Scaling group " + quote(live.name())
	refusal := live.Refusal
	if refusal == "" && len(live.Group.InService()) > 0 && len(a.nodesOf(live)) == 0 {
		if a.wasRead(nodes) {
			refusal = "none of its instances is a node of the cluster"
		} else {
			a.warn("%s is taken to hold nodes by its tags alone. Remove it from the program if it does not.", what)
		}
	}
	if refusal != "" {
		a.note(prop.NodeGroups, "%s is left out: %s.", what, refusal)
		return false
	}
	return a.canAdopt(prop.NodeGroups, what, awsapi.ObjectStatus{Status: awsapi.Active, Tags: live.Group.TagMap()})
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
		g.Labels, g.Taints = a.labelsOf(path, commonLabels(members)), commonTaints(members)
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

// isOfSystem reports whether Kubernetes, AWS or a controller gives a node the label or taint, and not its user data.
func isOfSystem(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	isKnown := hasDomain && slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "amazonaws.com", "aws", "aws.com"},
		under)
	return isKnown && key != "node.kubernetes.io/lifecycle" || strings.HasSuffix(key, "ClusterAutoscaler")
}

func commonLabels(members []corev1.Node) map[string]string {
	labels := maps.Clone(members[0].Labels)
	maps.DeleteFunc(labels, func(key, value string) bool {
		differs := func(node corev1.Node) bool { got, has := node.Labels[key]; return !has || got != value }
		return isOfSystem(key) || slices.ContainsFunc(members, differs)
	})
	return labels
}

func commonTaints(members []corev1.Node) (taints []spec.Taint) {
	for _, taint := range members[0].Spec.Taints {
		isSame := func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value }
		lacks := func(node corev1.Node) bool { return !slices.ContainsFunc(node.Spec.Taints, isSame) }
		if !isOfSystem(taint.Key) && !slices.ContainsFunc(members, lacks) {
			effect := spec.TaintEffect(strings.ToUpper(snakeCase(string(taint.Effect))))
			taints = append(taints, spec.Taint{Key: taint.Key, Value: taint.Value, Effect: effect})
		}
	}
	return sortedTaints(taints)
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

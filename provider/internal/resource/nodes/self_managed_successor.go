package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// A group that replaces an adopted one takes from it what the program leaves out, and so does each one after that.

// adoptedPredecessor is nil if the new group replaces none that keeps its live values.
func (s *selfManagedState) adoptedPredecessor(ctx context.Context, op *lifecycle.Op) (*awsapi.AutoScalingGroup, error) {
	if !op.InState() && !op.ReplacedOnRequest() {
		return nil, nil
	}
	refs, _, err := s.succession(op).predecessors(ctx)
	for _, ref := range refs {
		if ref.Kind != s.ref().Kind {
			continue
		}
		old := selfManagedState{}
		old.Name = ref.Name
		live, err := old.describe(ctx, op)
		if awsapi.IgnoreGone(err) != nil {
			return nil, err
		} else if live.TagMap()[ownership.AdoptedTag] != "" {
			return &live, nil
		}
	}
	return nil, err
}

// inherit gives the inputs to make the group from, and puts the computed ones into state. old may be nil.
func (s *selfManagedState) inherit(
	ctx context.Context, op *lifecycle.Op, old *awsapi.AutoScalingGroup,
) (all selfManagedArgs, err error) {
	if old == nil {
		s.AdoptedFrom, s.CapacityType = awsapi.OrZero(s.Adopt).Name, cmp.Or(s.CapacityType, spec.OnDemand)
		return s.selfManagedArgs, nil
	}
	s.AdoptedFrom = old.TagMap()[ownership.AdoptedTag]
	if len(s.SubnetIDs) == 0 && !s.SingleSubnet {
		s.SubnetIDs = old.SubnetIDs()
	}
	if s.CapacityType == "" && old.SpotMix() != nil {
		s.CapacityType = spec.Spot
	}
	s.CapacityType = cmp.Or(s.CapacityType, spec.OnDemand)
	all = s.withLiveValues(s.selfManagedArgs, *old)
	sameTemplate := s.LaunchTemplateID == aws.ToString(old.Template().LaunchTemplateId)
	if sameTemplate {
		all.LaunchTemplateVersion = cmp.Or(all.LaunchTemplateVersion, aws.ToString(old.Template().Version))
	}
	if len(s.InstanceTypes) > 0 || !op.Known(prop.InstanceTypes) {
		return all, nil
	}
	if all.InstanceTypes, err = launchedTypes(ctx, op, *old); err != nil || sameTemplate {
		return all, awsapi.IgnoreGone(err)
	}
	// Whoever chose the new template's image did not know the types.
	hardware, err := op.AWS.HardwareOf(ctx, all.InstanceTypes)
	if err == nil && hardware != (spec.Hardware{}) {
		err = prop.InstanceTypes.Errorf("%s launches %s, which need an image for their processor or accelerator. "+
			"List them here, or others", old.Name(), strings.Join(all.InstanceTypes, ", "))
	}
	return all, err
}

// keepLoadBalancers has the new group's instances registered where the old one's were, and their traffic go on.
func keepLoadBalancers(input *autoscaling.CreateAutoScalingGroupInput, old *awsapi.AutoScalingGroup) {
	if old != nil {
		input.TargetGroupARNs, input.LoadBalancerNames = old.TargetGroupARNs, old.LoadBalancerNames
	}
}

// previewSuccession says what the replacement of an adopted group does not carry over. It gives what inherit does.
func (s *selfManagedState) previewSuccession(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster,
) (selfManagedArgs, error) {
	old, err := s.adoptedPredecessor(ctx, op)
	if err != nil {
		return s.selfManagedArgs, err
	}
	all, err := s.inherit(ctx, op, old)
	if old == nil && (s.Adopt != nil || s.KeepLiveValues) {
		report.Warn(ctx, "the new group has no Auto Scaling group to take values from, so what the program leaves out "+
			"gets its default")
	}
	if old == nil || err != nil {
		return all, err
	}
	live, err := preflight.ReadSelfManagedGroup(ctx, op.AWS, cluster, old.Name())
	if err != nil { // Its template may be gone. That must not keep it from being replaced.
		live = preflight.LiveSelfManagedGroup{Group: *old}
	}
	if lost := s.losses(op, live); len(lost) > 0 {
		report.Warn(ctx, "the group that replaces %s will lack: %s", old.Name(), strings.Join(lost, "; "))
	}
	if attached := slices.Concat(old.TargetGroupARNs, old.LoadBalancerNames); len(attached) > 0 {
		report.Warn(ctx, "the group that replaces %s is attached to %s too. Its nodes' security groups must admit "+
			"that traffic", old.Name(), report.JoinFew(attached))
	}
	return all, nil
}

// losses are what the old group has and the inputs do not ask for. Preflight says what goes with its template.
func (s *selfManagedState) losses(op *lifecycle.Op, old preflight.LiveSelfManagedGroup) []string {
	lost := old.Unexpressed()
	add := func(input prop.Path, what string, items []string) {
		if len(items) > 0 && op.Known(input) {
			lost = append(lost, fmt.Sprintf("%s %s (give %s)", what, strings.Join(items, ", "), input))
		}
	}
	if old.Group.ZonalShift() && !s.ZonalShift {
		add(prop.ZonalShift, "its setting for", []string{"zonal shifts"})
	}
	if specWarmPool(warmPoolOf(old.Group)).Enabled && !s.WarmPool.IsEnabled() {
		add(prop.WarmPool, "its", []string{"warm pool"})
	}
	tags := ownership.Without(ownership.UserTags(old.Group.TagMap()), s.Tags)
	delete(tags, clusterTagKey(s.ClusterName))
	if len(tags) > 0 && op.Known(prop.Tags) {
		add(prop.AutoscalingGroupTags, "the tags", slices.Sorted(maps.Keys(tags)))
	}
	propagated := ownership.UserTags(old.Group.PropagatedTags())
	delete(propagated, clusterTagKey(s.ClusterName))
	if len(propagated) > 0 {
		lost = append(lost, "on its instances, the tags "+strings.Join(slices.Sorted(maps.Keys(propagated)), ", ")+
			", unless its template has them")
	}
	if s.LaunchTemplateID != aws.ToString(old.Group.Template().LaunchTemplateId) {
		labels, taints := s.lostFromNodes(old.Nodes)
		add(prop.Labels, "the node labels", labels)
		add(prop.Taints, "the taints", taints)
	}
	if old.Group.Name() == s.AdoptedFrom { // The deployer may not read these.
		lost = append(lost, "any lifecycle hooks, scaling policies and scheduled actions")
	}
	return lost
}

// lostFromNodes are the labels and taints that all the old nodes have from their bootstrap, and the inputs lack.
func (a selfManagedArgs) lostFromNodes(nodes []corev1.Node) (labels, taints []string) {
	if len(nodes) == 0 {
		return nil, nil
	}
	next := a.nextNode(nil)
	for _, key := range slices.Sorted(maps.Keys(nodes[0].Labels)) {
		value := nodes[0].Labels[key]
		lacks := func(node corev1.Node) bool { return node.Labels[key] != value }
		if _, given := next.Labels[key]; !given && !isSetByKubernetes(key) && !slices.ContainsFunc(nodes, lacks) {
			labels = append(labels, key+"="+value)
		}
	}
	for _, taint := range nodes[0].Spec.Taints {
		matches := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
		lacks := func(node corev1.Node) bool { return !slices.ContainsFunc(node.Spec.Taints, matches) }
		given := slices.ContainsFunc(next.Taints, matches)
		if !given && !isSetByKubernetes(taint.Key) && !slices.ContainsFunc(nodes, lacks) {
			taints = append(taints, taint.ToString())
		}
	}
	return labels, taints
}

// isSetByKubernetes reports whether a label or a taint has a prefix of the kubelet's, or of AWS's controllers.
func isSetByKubernetes(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc([]string{".kubernetes.io", ".k8s.io", ".k8s.aws", ".aws.com", ".amazonaws.com"},
		func(domain string) bool { return strings.HasSuffix("."+prefix, domain) })
}

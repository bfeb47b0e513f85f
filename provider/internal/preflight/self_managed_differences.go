package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Differences are the inputs that an adoption could apply only by replacing or removing a node. What is not known yet
// is none, nor is what is left out, but for the role and the template: the caller has filled those in if they stay.
func (l LiveSelfManagedGroup) Differences(want spec.NodeGroup, known func(prop.Path) bool) (problems prop.Problems) {
	have, name := l.Inputs, l.Group.Name()
	differs := func(path prop.Path, differs bool, given, live any) {
		if differs && known(path) {
			problems.Add(path, "the program has %v, and %s has %v. An adoption replaces no node: "+
				"adopt the group as it is, and then make this edit", given, name, live)
		}
	}
	text := func(path prop.Path, given, live string) { differs(path, given != "" && given != live, given, live) }
	set := func(path prop.Path, given, live []string) {
		differs(path, len(given) > 0 && !ownership.SameSet(given, live), given, live)
	}
	differs(prop.NodeRoleArn, want.NodeRoleArn == "", "a new role", have.NodeRoleArn)
	differs(prop.LaunchTemplate, want.LaunchTemplate == nil, "a new template", have.LaunchTemplate.ID)
	differs(prop.NodeRoleArn,
		want.NodeRoleArn != "" && spec.WithoutPath(want.NodeRoleArn) != spec.WithoutPath(have.NodeRoleArn),
		want.NodeRoleArn, have.NodeRoleArn)
	template := awsapi.OrZero(want.LaunchTemplate)
	text(prop.LaunchTemplate.Field(prop.ID), template.ID, have.LaunchTemplate.ID)
	text(prop.LaunchTemplate.Field(prop.Version), template.Version, l.TemplateVersion)
	set(prop.InstanceTypes, want.InstanceTypes, have.InstanceTypes)
	set(prop.SubnetIDs, want.SubnetIDs, have.SubnetIDs)
	text(prop.CapacityType, string(want.CapacityType), string(cmp.Or(have.CapacityType, spec.OnDemand)))
	givenMix, liveMix := want.MixedInstances.Effective(), have.MixedInstances.Effective()
	differs(prop.MixedInstances, want.MixedInstances != nil && have.CapacityType == spec.Spot && givenMix != liveMix,
		describeMix(givenMix), describeMix(liveMix))
	isWindows, told := l.isWindows()
	differs(prop.OperatingSystem, told && isWindows != (want.OS() == spec.Windows),
		want.OS(), map[bool]string{true: "Windows", false: "Linux"}[isWindows])
	problems = slices.Concat(problems, l.sizeProblems(want.ScalingConfig), l.tagProblems(want))
	return append(problems, l.nodeProblems(want, known)...)
}

func describeMix(mix spec.MixedInstances) string {
	return fmt.Sprintf("{onDemandBase: %d, onDemandPercentage: %d, spotAllocationStrategy: %s}",
		mix.OnDemandBase, mix.OnDemandPercentage, mix.SpotAllocationStrategy)
}

// isWindows goes by the type of the role's access entry, or else by a node.
func (l LiveSelfManagedGroup) isWindows() (windows, told bool) {
	switch {
	case l.entryType == spec.Windows.NodeEntryType():
		return true, true
	case len(l.Nodes) > 0:
		return l.Nodes[0].Labels[corev1.LabelOSStable] == string(corev1.Windows), true
	}
	return false, l.entryType == spec.AL2023.NodeEntryType()
}

func (l LiveSelfManagedGroup) sizeProblems(given spec.ScalingConfig) (problems prop.Problems) {
	sizes, has := given.Over(l.Group.MinSize, l.Group.MaxSize), aws.ToInt32(l.Group.DesiredCapacity)
	if sizes.Size(&has) >= has {
		return nil
	}
	path := prop.MaxSize
	if given.DesiredSize != nil {
		path = prop.DesiredSize
	}
	problems.Add(prop.ScalingConfig.Field(path), "the program has %d, and %s has %d nodes. An adoption removes no "+
		"node: adopt the group as it is, and then make this edit", sizes.Size(&has), l.Group.Name(), has)
	return problems
}

// mostAdoptedTags is one more than mostSelfManagedTags, since the tag of its cluster is among an adopted group's own.
const mostAdoptedTags = mostSelfManagedTags + 1

func (l LiveSelfManagedGroup) tagProblems(want spec.NodeGroup) (problems prop.Problems) {
	tags := map[string]string{}
	for _, more := range []map[string]string{l.Group.TagMap(), want.Tags, want.AutoscalingGroupTags} {
		maps.Copy(tags, ownership.UserTags(more))
	}
	if count := len(tags); count > mostAdoptedTags {
		problems.Add(prop.Adopt.Field(prop.Name), "with the program's, %s would have %d tags, and has room for %d "+
			"beside the provider's. Remove some", l.Group.Name(), count, mostAdoptedTags)
	}
	return problems
}

// nodeProblems are the labels and taints that no node has. Only a roll could give them one.
func (l LiveSelfManagedGroup) nodeProblems(want spec.NodeGroup, known func(prop.Path) bool) (problems prop.Problems) {
	if len(l.Nodes) == 0 {
		return nil
	}
	const advice = "Here it only describes what the launch template does: remove it, or correct it"
	for _, key := range sortedKeys(want.Labels) {
		has := func(node corev1.Node) bool { return node.Labels[key] == want.Labels[key] }
		if path := prop.Labels.Key(key); known(path) && !slices.ContainsFunc(l.Nodes, has) {
			problems.Add(path, "the program has %s, and the nodes of %s have %s. %s",
				want.Labels[key], l.Group.Name(), cmp.Or(l.Nodes[0].Labels[key], "no such label"), advice)
		}
	}
	for i, taint := range want.Taints {
		has := func(node corev1.Node) bool { return slices.Contains(taintsOf(node), describeTaint(taint)) }
		if path := prop.Taints.Index(i); known(path) && !slices.ContainsFunc(l.Nodes, has) {
			problems.Add(path, "the program has %s, and the nodes of %s have %s. %s", describeTaint(taint),
				l.Group.Name(), cmp.Or(strings.Join(taintsOf(l.Nodes[0]), ", "), "no taint"), advice)
		}
	}
	return problems
}

func describeTaint(taint spec.Taint) string {
	return (&corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect.InKubernetes()}).ToString()
}

func taintsOf(node corev1.Node) (taints []string) {
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	return taints
}

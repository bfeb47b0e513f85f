package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// mostTags is what an input takes, less room for the provider's default tags.
const mostTags = 40

// tagsOf leaves out those of AWS and of other tools. All stay on the object.
func (a *author) tagsOf(path prop.Path, live map[string]string) map[string]string {
	tags := ownership.UserTags(live)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		ofTool := []string{"eks:", "kubernetes.io/cluster/", "alpha.eksctl.io/", "eksctl.cluster.k8s.io/", "eksctl.io/"}
		return slices.ContainsFunc(ofTool, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	var unlisted []string
	for i, key := range slices.Sorted(maps.Keys(tags)) {
		if i-len(unlisted) >= mostTags || isPulumisKey(key) || secretText.MatchString(key+"="+tags[key]) {
			delete(tags, key)
			unlisted = append(unlisted, quote(key))
		}
	}
	if len(unlisted) > 0 {
		a.note(path, "These tags stay, and are not shown since they may be secret or a program cannot have them: %s.",
			strings.Join(unlisted, ", "))
	}
	return tags
}

// isAutoscalerTagOfEKS reports whether EKS gives every managed group's Auto Scaling group the tag.
func (a *author) isAutoscalerTagOfEKS(key string) bool {
	return spec.AutoscalerDiscoveryTags(a.name)[key] != ""
}

// groupTags are those of an Auto Scaling group that reach its instances, or else those that do not.
func groupTags(group awsapi.AutoScalingGroup, reachInstances bool) map[string]string {
	tags := map[string]string{}
	for _, tag := range group.Tags {
		if aws.ToBool(tag.PropagateAtLaunch) == reachInstances {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
	}
	return tags
}

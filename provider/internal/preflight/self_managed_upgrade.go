package preflight

import (
	"maps"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// kubeletSkew is how many minors a kubelet may be behind the API server.
// https://kubernetes.io/releases/version-skew-policy/#kubelet
const kubeletSkew = 3

// allGroupVersions adds the groups that this run is to adopt, which have none of our tags yet.
func (r *ruleContext) allGroupVersions() map[string]string {
	versions := map[string]string{}
	maps.Copy(versions, r.groupVersions)
	for _, adoption := range r.selfManagedAdoptions {
		if version := oldestKubelet(adoption.live.Nodes); version != "" {
			versions[adoption.live.Group.Name()] = version
		}
	}
	return versions
}

// warnOfOwnImages is for an upgrade. A self-managed group takes its kubelet from the image of the user's template.
func (r *ruleContext) warnOfOwnImages() {
	for _, key := range sortedKeys(r.Want.NodeGroups) {
		group, old := r.Want.NodeGroups[key], r.formerGroup(key)
		edited := old.LaunchTemplate != nil && awsapi.OrZero(group.LaunchTemplate) != *old.LaunchTemplate
		if group.IsSelfManaged() && group.LaunchTemplate != nil && !edited {
			r.warn(ruleUpgradeNodeVersions, prop.NodeGroups.Key(key).Field(prop.LaunchTemplate),
				"an upgrade leaves these nodes on the image of your template, and is refused while they are behind "+
					"the cluster. To move them, set launchTemplate.version to a version with an image for the "+
					"cluster's Kubernetes, which rolls them, or remove launchTemplate, which replaces the group")
		}
	}
}

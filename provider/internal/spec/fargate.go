package spec

import (
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/policy"
)

// ClusterFargateProfile is an entry of a Cluster's Fargate profiles.
type ClusterFargateProfile struct {
	FargateSettings
	// The profile's earlier key, which keeps the profile and its pods. It can go after one up. Defaults to none. A
	// change replaces nothing.
	RenamedFrom string `json:"renamedFrom,omitempty" is:"plain" form:"name"`
	// A profile that exists already, to take over as it is. It keeps its subnets, and its role until you remove that
	// from the program. Defaults to none. Dropping it changes nothing, and another name is refused.
	Adopt *AdoptByName `json:"adopt,omitempty" is:"plain"`
	// A pod execution role of your own. Defaults to one that the cluster's profiles share.
	PodExecutionRoleArn string `json:"podExecutionRoleArn,omitempty" is:"replaces" form:"role"`
	// More permissions, such as for logging, which give the profile a role to itself. Defaults to none. Adding or
	// removing this replaces the profile.
	Role RolePolicies `json:"role,omitzero"`
	// Tags for the profile. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" keys:"tag" form:"tagValue" max:"45"`
}

// Description is for the schema.
func (ClusterFargateProfile) Description() string {
	return "A Fargate profile. A replacement is ACTIVE, and has taken the pods over, before the old one goes."
}

// FargateSettings is what a Cluster passes on to a FargateProfile.
type FargateSettings struct {
	// Which pods run on Fargate.
	Selectors []FargateSelector `json:"selectors" is:"set,replaces" min:"1" max:"5"`
	// Private subnets for the pods. Defaults to the cluster's private subnets at creation.
	SubnetIDs []string `json:"subnetIds,omitempty" is:"set,replaces,computed" form:"subnet" min:"1" max:"64"`
	// Set it to true to end all the pods at once when the profile goes, past their PodDisruptionBudgets and with
	// nowhere to go. Deploy it before you drop the profile. Defaults to false. A change replaces nothing.
	ForceDelete bool `json:"forceDelete,omitempty"`
}

// FargateSelector picks pods.
type FargateSelector struct {
	// The pods' namespace. * and ? are wildcards. A change replaces the profile.
	Namespace string `json:"namespace" min:"1" max:"63"`
	// Labels that the pods must all have. Defaults to none. A change replaces the profile.
	Labels map[string]string `json:"labels,omitempty" max:"5"`
}

// Description is for the schema.
func (FargateSelector) Description() string { return "Picks the pods that a Fargate profile runs." }

// Selects reports whether the selector picks a pod. It must have all the labels, and * and ? are wildcards.
// https://docs.aws.amazon.com/eks/latest/userguide/fargate-profile.html
func (s FargateSelector) Selects(namespace string, labels map[string]string) bool {
	for wantedKey, wantedValue := range s.Labels {
		matches := func(key string) bool {
			return policy.WildcardMatch(wantedKey, key) && policy.WildcardMatch(wantedValue, labels[key])
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(labels)), matches) {
			return false
		}
	}
	return policy.WildcardMatch(s.Namespace, namespace)
}

// Overlaps reports whether two selectors may pick the same pod.
func (s FargateSelector) Overlaps(other FargateSelector) bool {
	alike := func(a, b string) bool { return policy.WildcardMatch(a, b) || policy.WildcardMatch(b, a) }
	for key, value := range s.Labels {
		if theirs, both := other.Labels[key]; both && !alike(value, theirs) {
			return false
		}
	}
	return alike(s.Namespace, other.Namespace)
}

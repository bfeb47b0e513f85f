package importer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/awsauth"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func principalOf(entry AccessEntry) string { return aws.ToString(entry.PrincipalArn) }

func samePrincipal(a, b string) bool { return spec.PrincipalKey(a) == spec.PrincipalKey(b) }

// rolesOfEKS are those whose entry or mapping EKS makes and removes.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func (a *author) rolesOfEKS() (arns []string) {
	for _, group := range a.live.NodeGroups {
		arns = append(arns, aws.ToString(group.NodeRole))
	}
	for _, profile := range a.live.FargateProfiles {
		arns = append(arns, aws.ToString(profile.PodExecutionRoleArn))
	}
	return arns
}

// rolesWithOwnInput are those whose entry another input of the program adopts.
func (a *author) rolesWithOwnInput() []string {
	arns := []string{awsapi.OrZero(a.cluster.AutoMode).NodeRoleArn}
	for _, capability := range a.cluster.Capabilities {
		arns = append(arns, capability.RoleArn)
	}
	return arns
}

func (a *author) selfManagedRoles() (arns []string) {
	for _, group := range a.live.SelfManaged {
		arns = append(arns, group.Inputs.NodeRoleArn)
	}
	return arns
}

func isAmong(principal string, arns []string) bool {
	return slices.ContainsFunc(arns, func(arn string) bool { return samePrincipal(arn, principal) })
}

func (a *author) addAccessEntries() {
	listed := map[string]spec.ClusterAccessEntry{}
	for _, live := range sortedBy(a.live.AccessEntries, principalOf) {
		principal, entry := principalOf(live), accessEntryInputs(live)
		isOfNodes := entry.Type != "" && entry.Type != spec.HybridEntry
		status := awsapi.ObjectStatus{Status: awsapi.Active, Tags: live.Tags}
		switch problems := entry.Problems(); {
		case strings.Contains(principal, ":role/aws-service-role/"):
			continue
		case isOfNodes && isAmong(principal, a.rolesOfEKS()), isAmong(principal, a.rolesWithOwnInput()):
		case isOfNodes && isAmong(principal, a.selfManagedRoles()):
			a.note(prop.AccessEntries, "The entry of %s stays yours, and self-managed nodes need it.", principal)
		case isOfNodes && (!a.wasRead(nodeGroups) || !a.wasRead(fargateProfiles)):
			a.note(prop.AccessEntries, "The entry of %s is left out, since EKS may have made it for nodes.", principal)
		case len(problems) > 0:
			a.note(prop.AccessEntries, "The entry of %s is left out, since a program cannot have it: %s.",
				principal, problems[0])
		case a.canAdopt(prop.AccessEntries, "The entry of "+principal, status):
			listed[principal] = entry
		default:
			continue
		}
		// The other tool forgets those that are left out too, or it would delete them from under their nodes.
		object := handover.Object{Kind: handover.AccessEntry, Name: principal, Tags: live.Tags}
		for _, policy := range live.Policies {
			object.Policies = sorted(append(object.Policies, aws.ToString(policy.PolicyArn)))
		}
		a.objects = append(a.objects, object)
	}
	a.cluster.AccessEntries = map[string]spec.ClusterAccessEntry{}
	lastPart := func(arn string) string { return arn[strings.LastIndexAny(arn, ":/")+1:] }
	for principal, key := range keysFor(slices.Collect(maps.Keys(listed)), lastPart) {
		a.cluster.AccessEntries[key] = listed[principal]
	}
}

func accessEntryInputs(live AccessEntry) spec.ClusterAccessEntry {
	entry := spec.ClusterAccessEntry{PrincipalArn: principalOf(live), AccessPolicies: map[string]spec.AccessPolicy{}}
	if kind := cmp.Or(aws.ToString(live.Type), "STANDARD"); kind != "STANDARD" {
		entry.Type = spec.AccessEntryType(kind)
	} else {
		entry.KubernetesGroups = sorted(live.KubernetesGroups)
		if username := aws.ToString(live.Username); username != spec.DefaultUsername(entry.PrincipalArn) {
			entry.Username = username
		}
	}
	for _, policy := range asInput[[]spec.AccessPolicy](live.Policies) {
		policy.AccessScope.Namespaces = sorted(policy.AccessScope.Namespaces)
		entry.AccessPolicies[awsapi.LastSegment(policy.PolicyArn)] = policy
	}
	return inShortForm(entry)
}

// inShortForm says an entry's one policy by access and namespaces, if they can.
func inShortForm(entry spec.ClusterAccessEntry) spec.ClusterAccessEntry {
	for _, policy := range entry.AccessPolicies {
		partition, _, _ := strings.Cut(strings.TrimPrefix(policy.PolicyArn, "arn:"), ":")
		for _, level := range entry.Access.Values() {
			short := entry
			short.Access, short.Namespaces = spec.AccessLevel(level), policy.AccessScope.Namespaces
			short.AccessPolicies = nil
			if entry.Type == "" && reflect.DeepEqual(short.AllPolicies(partition), entry.AccessPolicies) {
				return short
			}
		}
	}
	return entry
}

func (a *author) addIdentityProvider() {
	live := a.live.IdentityProvider
	if live == nil {
		return
	}
	name := aws.ToString(live.IdentityProviderConfigName)
	status := awsapi.ObjectStatus{Status: string(live.Status), Tags: live.Tags}
	if a.canAdopt(prop.IdentityProvider, "The identity provider "+name, status) {
		a.cluster.IdentityProvider = &spec.ClusterIdentityProvider{
			Name: name, OidcSettings: asInput[spec.OidcSettings](live),
		}
		a.handOver(handover.IdentityProvider, &name, live.Tags)
	}
}

// noteAwsAuth adopts no mapping, since that writes to the ConfigMap.
func (a *author) noteAwsAuth() {
	if a.live.AwsAuth == nil {
		return
	}
	mappings, err := awsauth.Live(a.live.AwsAuth)
	if err != nil {
		a.note(prop.AwsAuth, "The aws-auth ConfigMap stays as it is. It cannot be parsed: %v.", err)
		return
	}
	var offered spec.ClusterAwsAuth
	for _, m := range sortedBy(slices.Collect(maps.Values(mappings)), func(m spec.Mapping) string { return m.Arn }) {
		switch {
		case m.User:
			offered.UserMappings = append(offered.UserMappings,
				spec.UserMapping{UserArn: m.Arn, KubernetesIdentity: m.KubernetesIdentity})
		case m.IsNode() && isAmong(m.Arn, a.selfManagedRoles()):
			a.note(prop.AwsAuth, "The aws-auth mapping of %s stays yours, and self-managed nodes need it.", m.Arn)
		case !m.IsNode() || !isAmong(m.Arn, a.rolesOfEKS()):
			offered.RoleMappings = append(offered.RoleMappings,
				spec.RoleMapping{RoleArn: m.Arn, KubernetesIdentity: m.KubernetesIdentity})
		}
	}
	if len(offered.RoleMappings)+len(offered.UserMappings) > 0 {
		a.offer(prop.Root, spec.Cluster{AwsAuth: &offered}, "These mappings stay in the aws-auth ConfigMap, "+
			"and are not adopted. Whatever made the ConfigMap must not delete it:")
	}
	if accounts := strings.Fields(a.live.AwsAuth.Data["mapAccounts"]); len(accounts) > 0 && accounts[0] != "[]" {
		a.note(prop.AwsAuth, "The aws-auth ConfigMap keeps its mapAccounts, which no input says: %s",
			strings.Join(accounts, " "))
	}
}

// associationInputs are those of a PodIdentityAssociation.
type associationInputs struct {
	Adopt             bool          `json:"adopt,omitempty"`
	ClusterName       clusterOutput `json:"clusterName"`
	ClusterIdentifier clusterOutput `json:"clusterIdentifier,omitempty"`
	Namespace         string        `json:"namespace"`
	ServiceAccount    string        `json:"serviceAccount"`
	RoleArn           string        `json:"roleArn"`
	spec.PodIdentitySession
}

func serviceAccountOf(live types.PodIdentityAssociation) string {
	return aws.ToString(live.Namespace) + "/" + aws.ToString(live.ServiceAccount)
}

// addAssociations leaves those of add-ons to the add-ons.
func (a *author) addAssociations() {
	all := sortedBy(a.live.Associations, serviceAccountOf)
	own := slices.DeleteFunc(all, func(live types.PodIdentityAssociation) bool {
		status := awsapi.ObjectStatus{Status: awsapi.Active, Tags: live.Tags}
		what := "The Pod Identity association of " + serviceAccountOf(live)
		return awsapi.OwningAddon(live) != "" || !a.canAdopt(prop.Root, what, status)
	})
	accounts := []string{"cluster"} // YAML has the Cluster under this key.
	for _, live := range own {
		accounts = append(accounts, serviceAccountOf(live))
	}
	keys := keysFor(accounts, wholeName)
	for _, live := range own {
		inputs := asInput[associationInputs](live)
		inputs.Adopt, inputs.SessionPolicy = true, aws.ToString(live.Policy)
		inputs.ClusterName, inputs.ClusterIdentifier = clusterOutput(prop.Name), clusterOutput(prop.ClusterIdentifier)
		a.associations = append(a.associations,
			resource{"PodIdentityAssociation", keys[serviceAccountOf(live)], valueOf(inputs)})
		a.handOver(handover.PodIdentityAssociation, live.AssociationId, live.Tags)
		a.usesRole(inputs.RoleArn)
	}
}

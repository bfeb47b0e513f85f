package component

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// addComputePrerequisites adds the roles, security groups and placement groups of all compute.
func (c *cluster) addComputePrerequisites(preflight *lifecycle.Child) (added childList) {
	podPolicies := sync.OnceValue(c.addonPoliciesForNodeRole)
	for _, key := range sortedKeys(c.args.NodeGroups) {
		given := c.args.NodeGroups[key]
		c.groups[key] = &nodeGroup{
			suffix:       "group-" + key,
			formerSuffix: formerSuffix("group", given.RenamedFrom),
			namePrefix:   key,
			args:         given.NodeGroup,
			inputs:       c.Inputs.At(prop.NodeGroups.Key(key)),
			adoption:     adoptionOf(c.adoptions.AdoptedNodeGroups, key),
		}
		added = append(added, c.addNodeGroupPrerequisites(c.groups[key], podPolicies(), preflight)...)
	}
	if c.args.Karpenter.Enabled {
		added = append(added, c.addKarpenterRolesAndQueue(podPolicies(), preflight)...)
	}
	return append(added, c.addPodExecutionRoles(preflight)...)
}

// addPodExecutionRoles adds one role for each Fargate profile with policies of its own, and one that the others share.
func (c *cluster) addPodExecutionRoles(preflight *lifecycle.Child) (added childList) {
	sharedRole := sync.OnceValue(func() *lifecycle.Child {
		return c.addPodExecutionRole(rolePlan{purpose: "fargate"}, preflight)
	})
	for _, key := range sortedKeys(c.args.FargateProfiles) {
		given := c.Inputs.At(prop.FargateProfiles.Key(key))
		c.podRoleArns[key] = given.At(prop.PodExecutionRoleArn).Or(keptRole(c.profileAdoption(key)))
		if c.podRoleArns[key] != nil {
			continue
		}
		var role *lifecycle.Child
		if given.At(prop.Role).Given() {
			role = c.addPodExecutionRole(rolePlan{
				purpose:       "profile-" + key,
				formerPurpose: formerSuffix("profile", c.args.FargateProfiles[key].RenamedFrom),
				userPolicies:  given.At(prop.Role),
			}, preflight)
		} else {
			role = sharedRole()
		}
		c.podRoleArns[key] = role.Arn
		added = append(added, role)
	}
	return added
}

// addPodExecutionRole adds a role that only this cluster's profiles may use.
// https://docs.aws.amazon.com/eks/latest/userguide/pod-execution-role.html
func (c *cluster) addPodExecutionRole(plan rolePlan, preflight *lifecycle.Child) *lifecycle.Child {
	plan.trust = c.withClusterName(func(name string) string {
		profiles := c.AWS.Arn("eks", "fargateprofile/"+name+"/*")
		assume := policy.AssumedBy("eks-fargate-pods.amazonaws.com")
		return policy.Document(assume.When("ArnLike", "aws:SourceArn", profiles))
	})
	plan.requiredPolicies = []pulumi.Input{constant(c.awsManagedPolicies("AmazonEKSFargatePodExecutionRolePolicy"))}
	return c.addRole(plan, preflight)
}

// addonPoliciesForNodeRole is what the pods of add-ons that have no role of their own need of the nodes'.
func (c *cluster) addonPoliciesForNodeRole() pulumi.Input {
	var others []string
	for _, name := range sortedKeys(c.args.EnabledAddons()) {
		advice, advised := spec.RecommendationFor(name)
		if advised && name != spec.VpcCni && c.args.IdentityOf(name).Type == spec.NodeRole {
			others = append(others, advice.Policy)
		}
	}
	return derive(c.cniPoliciesForNodeRole(), func(needed spec.RolePolicies) (any, error) {
		needed.PolicyArns = append(needed.PolicyArns, c.awsManagedPolicies(others...).PolicyArns...)
		return needed, nil
	})
}

// cniPoliciesForNodeRole is what the program asks for. A Role keeps a policy that it loses here for as long as aws-node
// runs on it.
func (c *cluster) cniPoliciesForNodeRole() pulumi.Input {
	addon, enabled := c.args.EnabledAddons()[spec.VpcCni]
	switch {
	case c.args.CNI == spec.NoCNI:
		c.Run.WithoutVpcCni.Set(c.Name, true)
	case c.adopted() && addon.Identity == nil:
		return c.liveCNIPoliciesForNodeRole()
	case !enabled || !c.args.IdentityOf(spec.VpcCni).HasOwnRole():
		return c.cniPoliciesByFamily()
	}
	return constant(spec.RolePolicies{})
}

func (c *cluster) addNodeGroups(after childList) (added childList) {
	order := c.newRollOrder()
	keys, _ := c.args.RollOrder() // newCluster has refused its problems.
	for _, key := range keys {
		g, canaries := c.groups[key], order.place(key)
		c.addNodeGroup(g, nodeGroupOptions{
			clusterVersion:         c.Inputs.At(prop.Version).Input(),
			patchLevel:             c.Inputs.At(prop.PatchLevel).Input(),
			allowRollback:          cmp.Or[pulumi.Input](c.allowRollback(), pulumi.Bool(false)),
			drainTimeout:           c.Inputs.At(prop.Teardown.Field(prop.Timeout)).Input(),
			securityGroup:          c.securityGroups[spec.ToNodes],
			templateAfter:          append(childList{c.controlPlane}, canaries...),
			certificateAuthorityID: c.preparedAuthority(),
			after:                  slices.Concat(after, canaries),
		})
		added = append(append(added, g.group), order.addCanary(key)...)
	}
	return added
}

// addFargateChain makes each profile wait for the one before, since EKS takes one at a time. That is documented
// for deleting; for creating it is known from errors of EKS that others have quoted.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_DeleteFargateProfile.html
func (c *cluster) addFargateChain(after childList) (added childList) {
	previous := after
	for _, key := range sortedKeys(c.args.FargateProfiles) {
		given := c.Inputs.At(prop.FargateProfiles.Key(key))
		settings := given.Pick(fieldsOf[spec.FargateSettings]()...)
		maps.Copy(settings, adoptionInputs(given, c.profileAdoption(key)))
		c.profiles[key] = c.Add(lifecycle.ChildSpec{
			Type: "FargateProfile", Suffix: "profile-" + key, DependsOn: slices.Concat(after, previous),
			FormerSuffix: formerSuffix("profile", c.args.FargateProfiles[key].RenamedFrom),
			Inputs: []pulumi.Map{c.clusterRefInputs, settings, c.Inputs.Pick(prop.Preflight), {
				"namePrefix":          pulumi.String(key),
				"podExecutionRoleArn": c.podRoleArns[key],
				"defaultSubnetIds":    c.defaultSubnetIDs,
				"tags":                c.tags.Overlay(given.At(prop.Tags)).Input(),
				"readyTimeout":        c.timeout(prop.Compute),
				"drainTimeout":        c.Inputs.At(prop.Teardown.Field(prop.Timeout)).Input(),
				"madeFor":             c.madeFor(),
			}},
		})
		previous = childList{c.profiles[key]}
		added = append(added, c.profiles[key])
	}
	return added
}

func (c *cluster) profileAdoption(key string) *spec.AdoptionRecord {
	return adoptionOf(c.adoptions.AdoptedFargateProfiles, key)
}

func (c *cluster) profileNames() pulumi.Array {
	names := pulumi.Array{}
	for _, profile := range valuesByKey(c.profiles) {
		names = append(names, profile.Name)
	}
	return names
}

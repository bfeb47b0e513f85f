package component

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// waitsForAddonActive leaves out late add-ons whose pods may have nowhere to run.
func (c *cluster) waitsForAddonActive(name string, addon spec.ClusterAddon) bool {
	if c.args.NeedsKarpenterNodes(name) {
		return false
	}
	if addon.Phase == spec.BeforeCompute {
		return name != spec.CoreDNS
	}
	return c.args.HasGatingCompute()
}

// addonsAwaitedAt gives `before-compute` the early add-ons, and `ready` all that have somewhere to run.
func (c *cluster) addonsAwaitedAt(stage ordering.BarrierStage) pulumi.StringArray {
	names := pulumi.StringArray{}
	enabled := c.args.EnabledAddons()
	for _, name := range sortedKeys(c.addons) {
		hasCompute := c.args.HasGatingCompute() && !c.args.NeedsKarpenterNodes(name)
		if c.waitsForAddonActive(name, enabled[name]) || stage == ordering.StageReady && hasCompute {
			names = append(names, pulumi.String(name))
		}
	}
	return names
}

func (c *cluster) addAddons(phase spec.Phase, after childList) (added childList) {
	enabled := c.args.EnabledAddons()
	// The agent comes first, since those that use Pod Identity wait for it.
	for _, name := range append([]string{spec.PodIdentityAgent}, sortedKeys(enabled)...) {
		if enabled[name].Phase != phase || c.addons[name] != nil {
			continue
		}
		roles, identities := c.addAddonRoles(name)
		settings := c.Inputs.At(prop.Addons.Key(name)).Pick(fieldsOf[spec.AddonSettings]()...)
		c.addons[name] = c.Add(lifecycle.ChildSpec{
			Type: "Addon", Suffix: "addon-" + name, DependsOn: slices.Concat(after, identities),
			Inputs: []pulumi.Map{c.clusterRefInputs, settings, roles, {
				"addonName":           pulumi.String(name),
				"configurationValues": c.configuration(name).Input(),
				"tags":                c.tags.Input(),
				"kubernetesVersion":   c.Inputs.At(prop.Version).Input(),
				"patchLevel":          c.Inputs.At(prop.PatchLevel).Input(),
				"allowRollback":       c.allowRollback(),
				"awaitActive":         pulumi.Bool(c.waitsForAddonActive(name, enabled[name])),
				"readyTimeout":        c.timeout(prop.Addons),
				"adopt":               trueOrOmitted(c.adopted()),
			}},
		})
		added = append(added, c.addons[name])
	}
	return added
}

// configuration is the user's, over what the rest of the cluster's inputs call for.
func (c *cluster) configuration(name string) lifecycle.Value {
	values := c.Inputs.At(prop.Addons.Key(name).Field(prop.ConfigurationValues))
	if name == spec.CoreDNS && c.args.FargateOnly() {
		values = lifecycle.Literal(map[string]string{"computeType": "fargate"}).Overlay(values)
	}
	if name == spec.VpcCni && c.adoptions.AddsWindows(c.args) {
		values = lifecycle.Literal(map[string]string{"enableWindowsIpam": "true"}).Overlay(values)
	}
	if name == spec.VpcCni && c.Inputs.At(prop.PodSubnetIDs).Given() {
		env := lifecycle.Literal(map[string]string{
			"AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": "true",
			"ENI_CONFIG_LABEL_DEF":               corev1.LabelTopologyZone,
		})
		values = values.With("env", env.Overlay(values.At(prop.Root.Key("env"))))
	}
	return values
}

func (c *cluster) cniPoliciesByFamily() pulumi.Input {
	family := c.Inputs.At(prop.IpFamily).Input()
	if c.adopted() {
		family = c.fromLiveCluster(func(cluster *types.Cluster) (any, error) {
			live, _ := awsapi.IPFamilyAndServiceCIDR(cluster)
			return live, nil
		})
	}
	return derive(family, func(family spec.IPFamily) (any, error) { return c.cniPolicies(family), nil })
}

// addAddonRoles gives an Addon's inputs for its identity, and what it must wait for.
func (c *cluster) addAddonRoles(name string) (inputs pulumi.Map, after childList) {
	identity := c.args.IdentityOf(name)
	given := c.Inputs.At(prop.Addons.Key(name).Field(prop.Identity))
	arns := pulumi.Map{}
	c.addonRoleArns[name] = arns
	if !identity.HasOwnRole() {
		return nil, nil
	}
	for _, account := range sortedKeys(identity.ServiceAccounts) {
		arns[account] = given.At(prop.ServiceAccounts.Key(account)).At(prop.RoleArn).Input()
		if arns[account] == nil {
			role := c.addRole(c.addonRolePlan(name, account, given), c.preflight)
			arns[account] = role.Arn
			after = append(after, role)
		}
	}
	if identity.Type == spec.PodIdentity {
		return pulumi.Map{"podIdentityRoleArns": arns}, append(after, c.addons[spec.PodIdentityAgent])
	}
	for _, arn := range arns { // Preflight allows only one.
		inputs = pulumi.Map{"serviceAccountRoleArn": arn}
	}
	return inputs, append(after, c.oidcProvider)
}

// addonRolePlan is the role for one of an add-on's service accounts.
func (c *cluster) addonRolePlan(addon, account string, identity lifecycle.Value) rolePlan {
	advice, _ := spec.RecommendationFor(addon)
	plan := rolePlan{
		purpose:      "addon-" + addon + "-" + account,
		trust:        pulumi.String(policy.ForPodIdentity()),
		userPolicies: identity.At(prop.ServiceAccounts.Key(account)),
	}
	if c.args.IdentityOf(addon).Type == spec.IRSA {
		ofAddon := c.Inputs.At(prop.Addons.Key(addon).Field(prop.Namespace))
		namespace := identity.At(prop.Namespace).Or(ofAddon.Or(pulumi.String(spec.AddonNamespace(addon))))
		// A role for each type of identity, so that pods keep the old one until the add-on has switched.
		plan.purpose += "-irsa"
		trusted := pulumi.String(spec.TrustedByIRSA(addon, account))
		plan.trust = serviceAccountTrust(c.oidcProvider.Arn, namespace, trusted)
	}
	switch {
	case len(plan.userPolicies.Pick(fieldsOf[spec.RolePolicies]()...)) > 0: // They replace the recommended ones.
	case addon == spec.VpcCni:
		plan.requiredPolicies = []pulumi.Input{c.cniPoliciesByFamily()}
	case advice.Policy != "":
		plan.requiredPolicies = []pulumi.Input{constant(c.awsManagedPolicies(advice.Policy))}
	}
	return plan
}

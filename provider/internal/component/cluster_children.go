package component

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// cluster is a Cluster under construction.
type cluster struct {
	builder
	args spec.Cluster

	preflight, controlPlane, oidcProvider *lifecycle.Child
	serviceRoleArn, autoNodeRoleArn       pulumi.Input
	securityGroups                        map[spec.RuleTarget]*lifecycle.Child
	karpenter                             karpenter
	rollback                              *lifecycle.Child
	identityProvider                      *lifecycle.Child
	hybridRoleArn                         pulumi.Input
	logGroup                              *lifecycle.Child
	read                                  clusterRead
	// These are by the program's keys.
	groups           map[string]*nodeGroup
	podRoleArns      map[string]pulumi.Input
	profiles, addons map[string]*lifecycle.Child
	manifests        map[string]*lifecycle.Child
	addonRoleArns    map[string]pulumi.Map
	capabilities     map[string]*capability
}

func newCluster(ctx context.Context, base *lifecycle.Builder, args spec.Cluster) (*cluster, error) {
	_, ofRollOrder := args.RollOrder()
	problems := slices.Concat(args.RenameProblems(), ofRollOrder, args.CapabilityProblems(), readManifests(base, args))
	if err := problems.Err(); err != nil {
		return nil, err
	}
	base.Inputs = withOutpostDefaults(base.Inputs, args)
	b, err := newBuilder(ctx, base)
	b.tags = b.Inputs.At(prop.Tags)
	return &cluster{
		builder:        b,
		args:           args,
		securityGroups: map[spec.RuleTarget]*lifecycle.Child{},
		groups:         map[string]*nodeGroup{},
		podRoleArns:    map[string]pulumi.Input{},
		profiles:       map[string]*lifecycle.Child{},
		addons:         map[string]*lifecycle.Child{},
		manifests:      map[string]*lifecycle.Child{},
		addonRoleArns:  map[string]pulumi.Map{},
	}, err
}

func (c *cluster) adopted() bool { return c.args.Adopt != nil }

func (c *cluster) protected() bool { return aws.ToBool(c.args.DeletionProtection) }

// addPreflight leaves out what no rule reads, since state holds each input of a child twice and a diff shows it again.
func (c *cluster) addPreflight() *lifecycle.Child {
	unchecked := []prop.Path{
		prop.Teardown, prop.Readiness, prop.Manifests, prop.UpgradePolicy, prop.ClusterSecurityGroupTags,
		prop.DeletionProtection, prop.EnabledClusterLogTypes,
	}
	isUnchecked := func(input prop.Path) bool { return slices.Contains(unchecked, input) }
	inputs := c.Inputs.Pick(slices.DeleteFunc(fieldsOf[spec.Cluster](), isUnchecked)...)
	if evidence := c.Inputs.At(prop.Readiness).Pick(prop.Evidence); len(evidence) > 0 {
		inputs["readiness"] = evidence
	}
	if c.mayRollBack() {
		maps.Copy(inputs, c.Inputs.Pick(prop.UpgradePolicy))
	}
	if manifests := c.manifestsForPreflight(); len(manifests) > 0 {
		inputs["manifests"] = manifests
	}
	if len(c.Inherited) > 0 {
		inputs["inheritedInputs"] = pulumi.ToStringArray(c.Inherited)
	}
	c.preflight = c.Add(lifecycle.ChildSpec{Type: "Preflight", Suffix: "preflight", Inputs: []pulumi.Map{inputs}})
	c.clusterName = c.preflight.Name
	return c.preflight
}

// addServiceRoles adds the control plane's role and, for Auto Mode, its nodes'.
func (c *cluster) addServiceRoles(preflight *lifecycle.Child) (added childList) {
	c.serviceRoleArn = c.Inputs.At(prop.ServiceRoleArn).Input()
	if c.serviceRoleArn == nil && !c.adopted() {
		role := c.addRole(c.serviceRolePlan(), preflight)
		c.serviceRoleArn = role.Arn
		added = append(added, role)
	}
	c.autoNodeRoleArn = c.Inputs.At(prop.AutoMode.Field(prop.NodeRoleArn)).Input()
	if c.autoNodeRoleArn == nil && c.args.AutoMode != nil {
		role := c.addRole(c.autoNodeRolePlan(), preflight)
		c.autoNodeRoleArn = role.Arn
		added = append(added, role)
	}
	return added
}

// serviceRolePlan keeps Auto Mode's permissions while it is only switched off. Assumed: it needs them to clean up.
func (c *cluster) serviceRolePlan() rolePlan {
	plan := rolePlan{purpose: "cluster", trust: serviceTrustPolicy("eks.amazonaws.com")}
	// Windows nodes and security groups for pods need the second. The latter can be switched on where the program does
	// not show it, and its ENIs outlast the setting, so the policy is always there.
	// https://docs.aws.amazon.com/eks/latest/userguide/security-groups-pods-deployment.html
	policies := []string{"AmazonEKSClusterPolicy", "AmazonEKSVPCResourceController"}
	// https://docs.aws.amazon.com/eks/latest/userguide/eks-outposts-local-cluster-create.html
	// https://docs.aws.amazon.com/eks/latest/userguide/eks-outposts-instance-store-local-cluster-create.html
	if c.args.Outpost.UsesEBS() {
		plan.trust = pulumi.String(policy.ForEC2(c.partition))
		policies = []string{"AmazonEKSLocalOutpostClusterPolicy"}
	} else if c.args.Outpost != nil {
		policies = append(policies, "AmazonEKSServicePolicy")
	}
	if c.args.AutoMode != nil {
		plan.trust = serviceTrustPolicy("eks.amazonaws.com", "sts:TagSession")
		policies = append(policies, "AmazonEKSComputePolicy", "AmazonEKSBlockStoragePolicy",
			"AmazonEKSLoadBalancingPolicy", "AmazonEKSNetworkingPolicy")
	}
	plan.requiredPolicies = []pulumi.Input{constant(c.awsManagedPolicies(policies...))}
	plan.userPolicies = c.Inputs.At(prop.ServiceRole)
	return plan
}

func (c *cluster) autoNodeRolePlan() rolePlan {
	policies := c.awsManagedPolicies("AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly")
	return rolePlan{
		purpose:          "auto-node",
		trust:            pulumi.String(policy.ForEC2(c.partition)),
		requiredPolicies: []pulumi.Input{constant(policies)},
	}
}

func (c *cluster) addSecurityGroups(preflight *lifecycle.Child) (added childList) {
	purposes := map[spec.RuleTarget]string{spec.ToControlPlane: "control-plane", spec.ToNodes: "node"}
	for target, purpose := range purposes {
		rules := pulumi.Map{}
		for _, key := range c.args.RulesFor(target) {
			rules[key] = c.Inputs.At(prop.SecurityGroupRules.Key(key)).Pick(fieldsOf[spec.SecurityGroupRule]()...)
		}
		c.includeHybridNodeRule(target, rules)
		if len(rules) > 0 {
			c.securityGroups[target] = c.addSecurityGroup(purpose, "", preflight, rules, c.securityGroupTags(target))
			added = append(added, c.securityGroups[target])
		}
	}
	return added
}

func (c *cluster) addLogGroup(preflight *lifecycle.Child) childList {
	given := c.Inputs.At(prop.LogGroup)
	logsNothing := len(c.args.EnabledClusterLogTypes) == 0 && c.Inputs.At(prop.EnabledClusterLogTypes).Known()
	if !given.Given() && logsNothing {
		return nil
	}
	c.logGroup = c.Add(lifecycle.ChildSpec{
		Type: "LogGroup", Suffix: "log-group", DependsOn: childList{preflight},
		Inputs: []pulumi.Map{given.Pick(fieldsOf[spec.ClusterLogGroup]()...), {
			"name":     c.withClusterName(awsapi.LogGroupName),
			"onRemove": c.Inputs.At(prop.Teardown.Field(prop.LogGroup)).Input(),
			"tags":     c.tags.Input(),
		}},
	})
	return childList{c.logGroup}
}

func (c *cluster) addSweep(after ...childList) childList {
	return childList{c.Add(lifecycle.ChildSpec{
		Type: "Sweep", Suffix: "sweep", DependsOn: slices.Concat(append(after, childList{c.preflight})...),
		Inputs: []pulumi.Map{
			c.Inputs.Pick(prop.Teardown),
			{"clusterName": c.preflight.Name, "vpcId": c.preflight.VpcID},
		},
	})}
}

func (c *cluster) addControlPlane(after childList) childList {
	securityGroupIDs := concatListInputs(
		c.Inputs.At(prop.SecurityGroupIDs).Input(),
		securityGroupIDList(c.securityGroups[spec.ToControlPlane]),
	)
	inputs := pulumi.Map{
		"name":              c.preflight.Name,
		"kubernetesVersion": c.Inputs.At(prop.Version).Input(),
		"roleArn":           c.serviceRoleArn,
		"adopt":             trueOrOmitted(c.adopted()),
		"securityGroupIds":  securityGroupIDs,
		"subnetIds":         c.Inputs.At(prop.ControlPlaneSubnetIDs).Or(c.subnetIDs()),
		"tags":              c.tags.Overlay(c.Inputs.At(prop.ClusterTags)).Input(),
		"deferRollback":     trueOrOmitted(c.mayRollBack()),
		"retained":          pulumi.Bool(c.Retained),
	}
	if auto := c.args.AutoMode; auto != nil {
		autoMode := pulumi.Map{
			"enabled":     pulumi.Bool(auto.Enabled),
			"nodePools":   c.Inputs.At(prop.AutoMode.Field(prop.NodePools)).Or(c.defaultNodePools()),
			"nodeRoleArn": c.autoNodeRoleArn,
		}
		maps.Copy(autoMode, c.Inputs.At(prop.AutoMode).Pick(prop.ManageGatewayApiCrds))
		inputs["autoMode"] = autoMode
	}
	if c.args.Karpenter.Enabled {
		inputs["clusterSecurityGroupTags"] = c.withDiscoveryTag(c.Inputs.At(prop.ClusterSecurityGroupTags).Input())
	}
	passedOn := append(fieldsOf[spec.ControlPlaneSettings](), prop.Teardown)
	c.controlPlane = c.Add(lifecycle.ChildSpec{
		Type: "ControlPlane", Suffix: "control-plane", DependsOn: after, Protect: c.protected(),
		Inputs: []pulumi.Map{c.Inputs.Pick(passedOn...), c.remoteNetworks(), inputs},
	})
	c.clusterName = c.controlPlane.Name
	c.defaultSubnetIDs = c.defaultComputeSubnetIDs()
	c.clusterRefInputs = pulumi.Map{
		"clusterName":       c.controlPlane.Name,
		"clusterIdentifier": c.controlPlane.ClusterIdentifier,
	}
	return childList{c.controlPlane}
}

// defaultNodePools are the live ones, if an adopted cluster already runs Auto Mode.
func (c *cluster) defaultNodePools() pulumi.Input {
	if !c.adopted() {
		return constant(spec.AutoMode{}.EffectiveNodePools())
	}
	return c.fromLiveCluster(func(cluster *types.Cluster) (any, error) {
		if live := awsapi.AutoMode(cluster); live.Enabled {
			return live.NodePools, nil
		}
		return spec.AutoMode{}.EffectiveNodePools(), nil
	})
}

func (c *cluster) addOidcProvider(after childList) childList {
	if !c.args.NeedsOidcProvider() {
		return nil
	}
	c.oidcProvider = c.Add(lifecycle.ChildSpec{
		Type: "OidcProvider", Suffix: "oidc-provider", DependsOn: after,
		Inputs: []pulumi.Map{{
			"issuer":      c.controlPlane.OidcIssuer,
			"clusterName": c.clusterName,
			"adopt":       trueOrOmitted(c.adopted()),
			"tags":        c.tags.Input(),
		}},
	})
	return childList{c.oidcProvider}
}

func (c *cluster) addStageBarrier(stage ordering.BarrierStage, after ...childList) childList {
	inputs := pulumi.Map{"timeout": c.timeout(prop.Addons)}
	switch stage {
	case ordering.StageAPI:
		inputs["timeout"] = c.timeout(prop.Api)
	case ordering.StageCompute:
		inputs = awaitedGroups(valuesByKey(c.groups)...)
		inputs["timeout"], inputs["fargateProfiles"] = c.timeout(prop.Compute), c.profileNames()
	case ordering.StageBeforeCompute, ordering.StageReady:
		inputs["addons"] = c.addonsAwaitedAt(stage)
	}
	if stage == ordering.StageReady {
		inputs["objects"] = c.awaitedObjects()
	}
	return childList{c.addBarrier(stage, inputs, slices.Concat(after...))}
}

func (c *cluster) addStaySignal(after childList) childList {
	return childList{c.Add(lifecycle.ChildSpec{
		Type: "StaySignal", Suffix: "stay-signal", DependsOn: after, DeletedWith: c.controlPlane,
		Inputs: []pulumi.Map{c.clusterRefInputs},
	})}
}

func (c *cluster) addGuard(after ...childList) *lifecycle.Child {
	compute := c.profileNames()
	forced := pulumi.Array{}
	for _, key := range sortedKeys(c.profiles) {
		if c.args.FargateProfiles[key].ForceDelete {
			forced = append(forced, c.profiles[key].Name)
		}
	}
	for _, g := range valuesByKey(c.groups) {
		compute = append(compute, g.group.Name)
		if g.args.ForceDelete {
			forced = append(forced, g.group.Name)
		}
	}
	inputs := pulumi.Map{"compute": compute, "forceDeleted": forced, "afterStaySignal": pulumi.Bool(true)}
	inputs["capabilities"] = c.capabilityNames()
	return c.Add(lifecycle.ChildSpec{
		Type: "TeardownGuard", Suffix: "teardown-guard", DependsOn: slices.Concat(after...), Protect: c.protected(),
		Inputs: []pulumi.Map{c.clusterRefInputs, c.Inputs.Pick(prop.Teardown), inputs},
	})
}

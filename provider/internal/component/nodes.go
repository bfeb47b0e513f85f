package component

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// nodeGroup is a node group of a Cluster or a NodeGroup, under construction.
type nodeGroup struct {
	// suffix starts its children's names, and namePrefix its own in AWS.
	suffix, namePrefix string
	// formerSuffix is for a group with renamedFrom.
	formerSuffix string
	args         spec.NodeGroup
	inputs       lifecycle.Value
	// adoption is nil for a group that was never adopted.
	adoption *spec.AdoptionRecord

	roleArn                          pulumi.Input
	efaSecurityGroup, placementGroup *lifecycle.Child
	template                         *lifecycle.Child
	instanceProfile                  *lifecycle.Child
	group                            *lifecycle.Child
}

// addNodeGroupPrerequisites adds what must outlive the nodes, and the ENIs that they leave.
func (b *builder) addNodeGroupPrerequisites(
	g *nodeGroup, podPolicies pulumi.Input, preflight *lifecycle.Child,
) (added childList) {
	// A role has one access entry, whose type is for one operating system.
	// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateAccessEntry.html
	osSuffix := ""
	if g.operatingSystem(g.args.NodeSettings) == spec.Windows {
		osSuffix = "-windows"
	}
	g.roleArn = g.inputs.At(prop.NodeRoleArn).Or(keptRole(g.adoption))
	if g.roleArn == nil {
		role := b.addNodeRole(rolePlan{
			purpose:       g.suffix + osSuffix,
			formerPurpose: extendFormer(g.formerSuffix, osSuffix),
			userPolicies:  g.inputs.At(prop.Role),
		}, podPolicies, preflight)
		g.roleArn = role.Arn
		added = childList{role}
	}
	added = append(added, b.addInstanceProfile(g, osSuffix, append(childList{preflight}, added...))...)
	if !g.hasEFA() {
		return added
	}
	// EFA works only within a security group that admits all its own traffic, both ways.
	// https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/efa.html
	rules := constant(map[string]spec.SecurityGroupRule{
		"in":  {Protocol: "all", Self: true},
		"out": {Direction: spec.Egress, Protocol: "all", Self: true},
	})
	g.efaSecurityGroup = b.addSecurityGroup(g.suffix+"-efa", extendFormer(g.formerSuffix, "-efa"), preflight,
		rules, b.tags.Input())
	// As in MakesPlacementGroup, but also for values that are not known yet.
	reservation := g.inputs.At(prop.CapacityReservation)
	if g.inputs.At(prop.PlacementGroup).Given() || len(reservation.Pick(prop.ID, prop.ResourceGroupArn)) > 0 {
		return append(added, g.efaSecurityGroup)
	}
	g.placementGroup = b.Add(lifecycle.ChildSpec{
		Type: "PlacementGroup", Suffix: g.suffix + "-placement", DependsOn: childList{preflight},
		FormerSuffix: extendFormer(g.formerSuffix, "-placement"),
		Inputs:       []pulumi.Map{{"namePrefix": b.awsNamePrefix(g.suffix), "tags": b.tags.Input()}},
	})
	return append(added, g.efaSecurityGroup, g.placementGroup)
}

func (b *builder) addSecurityGroup(
	purpose, formerPurpose string, preflight *lifecycle.Child, rules, tags pulumi.Input,
) *lifecycle.Child {
	return b.Add(lifecycle.ChildSpec{
		Type: "SecurityGroup", Suffix: purpose + "-security-group", DependsOn: childList{preflight},
		FormerSuffix: extendFormer(formerPurpose, "-security-group"),
		Inputs: []pulumi.Map{{
			"namePrefix": b.awsNamePrefix(purpose),
			"vpcId":      preflight.VpcID,
			"rules":      rules,
			"tags":       tags,
		}},
	})
}

func securityGroupIDList(securityGroup *lifecycle.Child) pulumi.Input {
	if securityGroup == nil {
		return nil
	}
	return pulumi.Array{securityGroup.SecurityGroupID}
}

// nodeGroupOptions is what a node group takes from its component.
type nodeGroupOptions struct {
	clusterVersion, drainTimeout pulumi.Input
	certificateAuthorityID       pulumi.Input
	patchLevel, allowRollback    pulumi.Input
	securityGroup                *lifecycle.Child
	templateAfter, after         childList
}

func (b *builder) addNodeGroup(g *nodeGroup, options nodeGroupOptions) {
	tags := b.tags.Overlay(g.inputs.At(prop.Tags)).Input()
	os := derive(g.inputs.Pick(prop.OperatingSystem, prop.AmiType), func(given spec.NodeSettings) (any, error) {
		return g.operatingSystem(given), nil
	})
	after := options.after
	usersTemplate := g.inputs.At(prop.LaunchTemplate)
	keptID, keepsTemplate := g.keptTemplate()
	templateID := usersTemplate.At(prop.ID).Or(keptID)
	templateVersion := usersTemplate.At(prop.Version).Input()
	if !usersTemplate.Given() && !keepsTemplate {
		addTemplate := b.addLaunchTemplate
		if g.args.IsSelfManaged() {
			addTemplate = b.addSelfManagedTemplate
		}
		g.template = addTemplate(g, options, pulumi.Map{"operatingSystem": os, "tags": tags})
		templateID, templateVersion = g.template.LaunchTemplateID, g.template.LatestVersion
		after = append(childList{g.template}, after...)
	}
	settings := b.nodeSettings(g)
	g.leaveCapacityBlockTypeToTemplate(settings)
	childType, ofType := "ManagedNodeGroup", []pulumi.Map{settings, {
		"kubernetesVersion": g.inputs.At(prop.Version).Or(options.clusterVersion),
		"operatingSystem":   os,
		"customImage":       trueOrOmitted(g.hasCustomImage()),
		"tags":              tags,
	}, g.releaseInputs(options), g.adoptedInputs(options.clusterVersion)}
	if g.template == nil { // Otherwise the template's new version rolls the nodes.
		ofType = append(ofType, pulumi.Map{"certificateAuthorityId": options.certificateAuthorityID})
	}
	if g.args.IsSelfManaged() {
		childType, ofType = "SelfManagedNodeGroup", []pulumi.Map{b.selfManagedInputs(g, tags)}
	}
	g.group = b.Add(lifecycle.ChildSpec{
		Type: childType, Suffix: g.suffix, FormerSuffix: g.formerSuffix, DependsOn: after,
		Inputs: append(ofType, b.clusterRefInputs, b.Inputs.Pick(prop.Preflight), pulumi.Map{
			"launchTemplateId":      templateID,
			"launchTemplateVersion": templateVersion,
			"namePrefix":            g.inputs.At(prop.NamePrefix).Or(pulumi.String(g.namePrefix)),
			"defaultSubnetIds":      b.defaultSubnetIDs,
			"nodeRoleArn":           g.roleArn,
			"singleSubnet":          trueOrOmitted(g.hasEFA()),
			"readyTimeout":          b.timeout(prop.Compute),
			"drainTimeout":          options.drainTimeout,
			"madeFor":               b.madeFor(),
		}),
	})
}

// releaseInputs say when a managed group moves to another of EKS's images.
func (g *nodeGroup) releaseInputs(options nodeGroupOptions) pulumi.Map {
	if g.hasCustomImage() {
		return nil
	}
	return pulumi.Map{
		"patchLevel":    g.inputs.At(prop.PatchLevel).Or(options.patchLevel),
		"allowRollback": options.allowRollback,
		"holdVersion":   trueOrOmitted(g.inputs.At(prop.Version).Given()),
	}
}

// awaitedGroups are the inputs that name the groups which a barrier waits for.
func awaitedGroups(groups ...*nodeGroup) pulumi.Map {
	managed, selfManaged := pulumi.Array{}, pulumi.Array{}
	for _, g := range groups {
		switch {
		case !spec.TrueIfUnset(g.args.GatesReadiness):
		case g.args.IsSelfManaged():
			selfManaged = append(selfManaged, g.group.Name)
		default:
			managed = append(managed, g.group.Name)
		}
	}
	inputs := pulumi.Map{"nodeGroups": managed}
	if len(selfManaged) > 0 {
		inputs["selfManagedNodeGroups"] = selfManaged
	}
	return inputs
}

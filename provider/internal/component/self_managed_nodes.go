package component

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// addInstanceProfile is for a self-managed group whose template the component makes. EKS makes a managed group's.
func (b *builder) addInstanceProfile(g *nodeGroup, osSuffix string, after childList) childList {
	_, keepsTemplate := g.keptTemplate()
	if !g.args.IsSelfManaged() || g.inputs.At(prop.LaunchTemplate).Given() || keepsTemplate {
		return nil
	}
	g.instanceProfile = b.Add(lifecycle.ChildSpec{
		Type: "InstanceProfile", Suffix: g.suffix + osSuffix + "-instance-profile", DependsOn: after,
		FormerSuffix: extendFormer(g.formerSuffix, osSuffix+"-instance-profile"),
		Inputs: []pulumi.Map{b.Inputs.At(prop.Iam).Pick(prop.IamPath), {
			"namePrefix": b.awsNamePrefix(g.suffix),
			"roleArn":    g.roleArn,
			"tags":       b.tags.Input(),
		}},
	})
	return childList{g.instanceProfile}
}

// addSelfManagedTemplate is another child than a managed group's, so that a change of type which fails and is reverted
// leaves the old group's template as it was.
func (b *builder) addSelfManagedTemplate(g *nodeGroup, options nodeGroupOptions, inputs pulumi.Map) *lifecycle.Child {
	inputs["instanceProfileArn"] = g.instanceProfile.Arn
	apart := *g
	apart.suffix, apart.formerSuffix = g.suffix+"-self-managed", extendFormer(g.formerSuffix, "-self-managed")
	return b.addLaunchTemplate(&apart, options, inputs)
}

// selfManagedInputs are those that a SelfManagedNodeGroup does not share with a ManagedNodeGroup.
func (b *builder) selfManagedInputs(g *nodeGroup, tags pulumi.Input) pulumi.Map {
	inputs := g.inputs.Pick(append(fieldsOf[spec.SelfManagedSettings](),
		prop.InstanceTypes, prop.CapacityType, prop.SubnetIDs, prop.ScalingConfig, prop.WarmPool, prop.Labels,
		prop.Taints, prop.UpdateConfig, prop.ForceUpdateVersion, prop.ForceDelete, prop.GatesReadiness)...)
	maps.Copy(inputs, adoptionInputs(g.inputs, g.adoption))
	inputs["windows"] = derive(g.inputs.Pick(prop.OperatingSystem, prop.AmiType),
		func(given spec.NodeSettings) (any, error) { return g.operatingSystem(given) == spec.Windows, nil })
	inputs["evidence"] = b.Inputs.At(prop.Readiness.Field(prop.Evidence)).Input()
	inputs["tags"] = overlaid(tags, b.nodeSettings(g)[prop.AutoscalingGroupTags.String()])
	return inputs
}

package lifecycle

import (
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Child is a resource inside a component, with the outputs that components pass on.
type Child struct {
	pulumi.CustomResourceState
	Name                     pulumi.AnyOutput `pulumi:"name"`
	Arn                      pulumi.AnyOutput `pulumi:"arn"`
	Region                   pulumi.AnyOutput `pulumi:"region"`
	Revision                 pulumi.AnyOutput `pulumi:"revision"`
	ClusterName              pulumi.AnyOutput `pulumi:"clusterName"`
	ClusterIdentifier        pulumi.AnyOutput `pulumi:"clusterIdentifier"`
	VpcID                    pulumi.AnyOutput `pulumi:"vpcId"`
	Endpoint                 pulumi.AnyOutput `pulumi:"endpoint"`
	CertificateAuthorityData pulumi.AnyOutput `pulumi:"certificateAuthorityData"`
	ClusterSecurityGroupID   pulumi.AnyOutput `pulumi:"clusterSecurityGroupId"`
	OidcIssuer               pulumi.AnyOutput `pulumi:"oidcIssuer"`
	CreatorArn               pulumi.AnyOutput `pulumi:"creatorArn"`
	KubernetesVersion        pulumi.AnyOutput `pulumi:"kubernetesVersion"`
	AddonVersion             pulumi.AnyOutput `pulumi:"addonVersion"`
	LaunchTemplateID         pulumi.AnyOutput `pulumi:"launchTemplateId"`
	RoleArn                  pulumi.AnyOutput `pulumi:"roleArn"`
	SecurityGroupID          pulumi.AnyOutput `pulumi:"securityGroupId"`
	LatestVersion            pulumi.AnyOutput `pulumi:"latestVersion"`
	ImageID                  pulumi.AnyOutput `pulumi:"imageId"`
	ReleaseVersion           pulumi.AnyOutput `pulumi:"releaseVersion"`
	ExternalID               pulumi.AnyOutput `pulumi:"externalId"`
	Namespace                pulumi.AnyOutput `pulumi:"namespace"`
	CapabilityVersion        pulumi.AnyOutput `pulumi:"capabilityVersion"`
	ServerURL                pulumi.AnyOutput `pulumi:"serverUrl"`
	IdcManagedApplicationArn pulumi.AnyOutput `pulumi:"idcManagedApplicationArn"`
	Applied                  pulumi.AnyOutput `pulumi:"applied"`
	URL                      pulumi.AnyOutput `pulumi:"url"`
	SubnetIDs                pulumi.AnyOutput `pulumi:"subnetIds"`
	LocalClusterID           pulumi.AnyOutput `pulumi:"localClusterId"`
	IPFamily                 pulumi.AnyOutput `pulumi:"ipFamily"`
	ServiceCidr              pulumi.AnyOutput `pulumi:"serviceCidr"`
	PlatformVersion          pulumi.AnyOutput `pulumi:"platformVersion"`
	LaunchTemplateVersion    pulumi.AnyOutput `pulumi:"launchTemplateVersion"`
	AutoScalingGroupName     pulumi.AnyOutput `pulumi:"autoScalingGroupName"`

	KarpenterNodeSecurityGroup pulumi.AnyOutput `pulumi:"karpenterNodeSecurityGroup"`

	PreparedCertificateAuthorityID pulumi.AnyOutput `pulumi:"preparedCertificateAuthorityId"`

	AdoptedNodeGroups      pulumi.AnyOutput `pulumi:"adoptedNodeGroups"`
	AdoptedFargateProfiles pulumi.AnyOutput `pulumi:"adoptedFargateProfiles"`
	NodeSubnetIDs          pulumi.AnyOutput `pulumi:"nodeSubnetIds"`
}

// ChildSpec describes a child.
type ChildSpec struct {
	// Type is the child's type, and Suffix follows the component's name in the child's. Both are public.
	Type, Suffix string
	// Inputs are merged in order. Nil values are left out.
	Inputs []pulumi.Map
	// DependsOn are the child's explicit dependencies.
	DependsOn []*Child
	Protect   bool
	// FormerSuffix is one that the child may have in state, after a rename.
	FormerSuffix string
	DeletedWith  *Child
	// HoldsNothing is for a hook whose Delete must run even if the component is protected or retained.
	HoldsNothing bool
}

// Add registers a child. A failure is reported when the component is done.
func (b *Builder) Add(d ChildSpec) *Child {
	inputs := pulumi.Map{}
	for _, part := range d.Inputs {
		maps.Copy(inputs, part)
	}
	maps.DeleteFunc(inputs, func(_ string, input pulumi.Input) bool { return input == nil })
	var after []pulumi.Resource
	for _, child := range slices.DeleteFunc(slices.Clone(d.DependsOn), func(c *Child) bool { return c == nil }) {
		after = append(after, child)
	}
	options := []pulumi.ResourceOption{pulumi.Parent(b.self), pulumi.Version(b.version), pulumi.DependsOn(after)}
	timeouts := pulumi.CustomTimeouts{
		Create: emptyIfZeroTimeout(b.timeouts.Create),
		Update: emptyIfZeroTimeout(b.timeouts.Update),
		Delete: emptyIfZeroTimeout(b.timeouts.Delete),
	}
	if timeouts != (pulumi.CustomTimeouts{}) {
		options = append(options, pulumi.Timeouts(&timeouts))
	}
	if d.Protect {
		options = append(options, pulumi.Protect(true))
	}
	if d.HoldsNothing {
		options = append(options, pulumi.Protect(false), pulumi.RetainOnDelete(false))
	}
	options = append(options, pulumi.Aliases(b.aliasesOf(d)))
	if d.DeletedWith != nil {
		options = append(options, pulumi.DeletedWith(d.DeletedWith))
	}
	b.run.locked(func() { b.run.components[b.Name+"-"+d.Suffix] = b.Name })
	child := &Child{}
	b.children = append(b.children, child)
	b.err = errors.Join(b.err, b.Pulumi.RegisterResource(Token(d.Type), b.Name+"-"+d.Suffix, inputs, child, options...))
	return child
}

// aliasesOf spells out those that a child has through its component too. The engine passes these on only while the
// component's new name is not in state, and one `up` that was refused for want of an alias puts it there.
func (b *Builder) aliasesOf(d ChildSpec) (aliases []pulumi.Alias) {
	suffixes := []string{d.Suffix}
	if d.FormerSuffix != "" {
		suffixes = append(suffixes, d.FormerSuffix)
		aliases = append(aliases, pulumi.Alias{Name: pulumi.String(b.Name + "-" + d.FormerSuffix)})
	}
	for _, parent := range b.aliases {
		for _, suffix := range suffixes {
			urn := resource.NewURN(parent.Stack(), parent.Project(), parent.QualifiedType(),
				tokens.Type(Token(d.Type)), parent.Name()+"-"+suffix)
			aliases = append(aliases, pulumi.Alias{URN: pulumi.URN(urn)})
		}
	}
	return aliases
}

// emptyIfZeroTimeout undoes the framework's habit of spelling a missing timeout as zero.
func emptyIfZeroTimeout(timeout string) string {
	if timeout == "0s" {
		return ""
	}
	return timeout
}

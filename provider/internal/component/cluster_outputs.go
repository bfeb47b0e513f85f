package component

import (
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

type clusterOutputs struct {
	// The cluster's name in AWS.
	Name string `json:"name"`
	// The cluster's ARN.
	Arn string `json:"arn"`
	// The cluster's region.
	Region string `json:"region"`
	// The API server's URL.
	Endpoint string `json:"endpoint"`
	// The API server's certificate authority, in base64. During a rotation it holds two.
	CertificateAuthorityData string `json:"certificateAuthorityData"`
	// The id of the certificate authority that the last prepare had nodes trust, for a NodeGroup to follow. It is
	// empty before that, and without certificateAuthorityRotation.
	PreparedCertificateAuthorityID string `json:"preparedCertificateAuthorityId"`
	// The control plane's Kubernetes version.
	Version string `json:"version"`
	// EKS's platform version, as of the last upgrade or refresh.
	PlatformVersion string `json:"platformVersion"`
	// The cluster's VPC.
	VpcID string `json:"vpcId"`
	// The subnets among which compute that names none is placed.
	SubnetIDs []string `json:"subnetIds"`
	// The control plane's subnets.
	ControlPlaneSubnetIDs []string `json:"controlPlaneSubnetIds"`
	// The address family of pods and Services: ipv4 or ipv6.
	IPFamily string `json:"ipFamily"`
	// The range of Services, in that family.
	ServiceCidr string `json:"serviceCidr"`
	// The security group that EKS made for the control plane and the nodes.
	ClusterSecurityGroupID string `json:"clusterSecurityGroupId"`
	// The security group that holds the securityGroupRules for the control plane, or empty if there are none.
	ControlPlaneSecurityGroupID string `json:"controlPlaneSecurityGroupId"`
	// The security group that holds the securityGroupRules for nodes, or empty if there are none.
	NodeSecurityGroupID string `json:"nodeSecurityGroupId"`
	// The control plane's log group, or empty if the Cluster holds none.
	LogGroupName string `json:"logGroupName"`
	// The ARN of that log group, or empty.
	LogGroupArn string `json:"logGroupArn"`
	// The cluster's OIDC issuer, without https://.
	OidcIssuer string `json:"oidcIssuer"`
	// The cluster's OIDC issuer, with https://.
	OidcIssuerURL string `json:"oidcIssuerUrl"`
	// The cluster's IAM OIDC provider, or empty if it has none.
	OidcProviderArn string `json:"oidcProviderArn"`
	// The configuration of the external OIDC provider, or empty without identityProvider.
	IdentityProviderArn string `json:"identityProviderArn"`
	// The control plane's role.
	ServiceRoleArn string `json:"serviceRoleArn"`
	// The name of the control plane's role.
	ServiceRoleName string `json:"serviceRoleName"`
	// The ARN of the role of Auto Mode's nodes, or empty without autoMode.
	AutoModeNodeRoleArn string `json:"autoModeNodeRoleArn"`
	// The role of Auto Mode's nodes, for a NodeClass, or empty without autoMode.
	AutoModeNodeRoleName string `json:"autoModeNodeRoleName"`
	// What Karpenter needs, if it is enabled.
	Karpenter *KarpenterSummary `json:"karpenter,omitempty"`
	// What machines outside AWS need to join, if hybridNodes is set.
	HybridNodes *HybridNodesSummary `json:"hybridNodes,omitempty"`
	// The capabilities, by key.
	Capabilities map[string]CapabilitySummary `json:"capabilities"`
	// A kubeconfig that gets its tokens from this plugin, through the Pulumi CLI. It holds no secret.
	Kubeconfig string `json:"kubeconfig"`
	// A kubeconfig that gets its tokens from the AWS CLI, for people and for other stacks. It holds no secret.
	AWSCLIKubeconfig string `json:"awsCliKubeconfig"`
	// A kubeconfig for colleagues, with the cluster's name as its context. It gets its tokens from the AWS CLI, as
	// whoever runs that: it has neither the provider's role nor its profile.
	SharedKubeconfig string `json:"sharedKubeconfig"`
	// The cluster's ARN and creation time. Give it to the Kubernetes provider, so that a changed kubeconfig replaces
	// nothing.
	ClusterIdentifier string `json:"clusterIdentifier"`
	// The id by which tokens and nodes name a local cluster on an Outpost with EBS, or empty for any other cluster.
	LocalClusterID string `json:"localClusterId"`
	// The node groups, by key.
	NodeGroups map[string]ComputeSummary `json:"nodeGroups"`
	// What each node group's nodes run, by key. It stands apart so that nodeGroups stays known in a roll's preview.
	NodeGroupVersions map[string]NodeGroupVersions `json:"nodeGroupVersions"`
	// The Fargate profiles, by key.
	FargateProfiles map[string]ComputeSummary `json:"fargateProfiles"`
	// The add-ons, by name.
	Addons map[string]AddonSummary `json:"addons"`
}

// AddonSummary is an add-on among a cluster's outputs.
type AddonSummary struct {
	// The add-on's name.
	Name string `json:"name"`
	// The add-on's ARN.
	Arn string `json:"arn"`
	// The version that is installed.
	Version string `json:"version"`
	// The namespace that it runs in.
	Namespace string `json:"namespace"`
	// The roles of its service accounts, by name.
	RoleArns map[string]string `json:"roleArns"`
	// The names of those roles.
	RoleNames map[string]string `json:"roleNames"`
}

// Description is for the schema.
func (AddonSummary) Description() string { return "A cluster's add-on." }

func (c *cluster) outputs(guard *lifecycle.Child) pulumi.Map {
	c.takeOutputsFromState()
	plane := c.controlPlane
	groups, versions, profiles, addons := pulumi.Map{}, pulumi.Map{}, pulumi.Map{}, pulumi.Map{}
	for key, g := range c.groups {
		groups[key], versions[key] = c.groupSummary(g), g.versions()
	}
	for key, profile := range c.profiles {
		profiles[key] = computeSummary(profile, c.podRoleArns[key])
	}
	for name, addon := range c.addons {
		roleNames := pulumi.Map{}
		for account, arn := range c.addonRoleArns[name] {
			roleNames[account] = roleName(arn)
		}
		addons[name] = pulumi.Map{
			"name":      pulumi.String(name),
			"arn":       addon.Arn,
			"version":   addon.AddonVersion,
			"namespace": c.addonNamespace(addon, name),
			"roleNames": roleNames,
			"roleArns":  c.addonRoleArns[name],
		}
	}
	outputs := pulumi.Map{
		"name":                     plane.Name,
		"arn":                      plane.Arn,
		"region":                   plane.Region,
		"endpoint":                 plane.Endpoint,
		"certificateAuthorityData": plane.CertificateAuthorityData,
		"version":                  plane.KubernetesVersion,
		"vpcId":                    plane.VpcID,
		"clusterSecurityGroupId":   plane.ClusterSecurityGroupID,
		"oidcIssuer":               plane.OidcIssuer,
		"clusterIdentifier":        plane.ClusterIdentifier,
		"kubeconfig":               c.deployerKubeconfig(kube.KubeconfigParams.Kubeconfig),
		"awsCliKubeconfig":         c.deployerKubeconfig(kube.KubeconfigParams.AWSCLIKubeconfig),
		"sharedKubeconfig":         c.kubeconfig(kube.KubeconfigParams.SharedKubeconfig),
		"nodeGroups":               groups,
		"nodeGroupVersions":        versions,
		"fargateProfiles":          profiles,
		"addons":                   addons,
		"serviceRoleArn":           plane.RoleArn,
		"identityProviderArn":      c.identityProviderArn(),
		"oidcProviderArn":          pulumi.String(""),
		"autoModeNodeRoleName":     roleName(c.autoNodeRoleArn),
		"autoModeNodeRoleArn":      derive(c.autoNodeRoleArn, func(arn string) (any, error) { return arn, nil }),
		"serviceRoleName":          roleName(plane.RoleArn),
		"logGroupName":             pulumi.String(""),
		"logGroupArn":              pulumi.String(""),
	}
	maps.Copy(outputs, c.networkOutputs())
	maps.Copy(outputs, c.laterControlPlaneOutputs())
	c.takeVersionsFromRollback(outputs)
	if c.logGroup != nil {
		outputs["logGroupName"], outputs["logGroupArn"] = c.logGroup.Name, c.logGroup.Arn
	}
	if c.oidcProvider != nil {
		outputs["oidcProviderArn"] = c.oidcProvider.Arn
	}
	if c.args.Karpenter.Enabled {
		outputs["karpenter"] = c.karpenterSummary()
	}
	if c.args.HybridNodes != nil {
		outputs["hybridNodes"] = c.hybridNodesSummary()
	}
	outputs["preparedCertificateAuthorityId"] = pulumi.String("")
	if prepared := c.preparedAuthority(); prepared != nil {
		outputs["preparedCertificateAuthorityId"] = prepared
	}
	outputs["capabilities"] = c.capabilitySummaries()
	return outputsAfter(guard, outputs)
}

func (c *cluster) networkOutputs() pulumi.Map {
	issuerURL := derive(c.controlPlane.OidcIssuer, func(issuer string) (any, error) {
		if issuer == "" {
			return "", nil
		}
		return "https://" + issuer, nil
	})
	subnetIDs := c.defaultSubnetIDs
	if subnetIDs == nil {
		subnetIDs = c.controlPlane.SubnetIDs
	}
	return pulumi.Map{
		"subnetIds":                   subnetIDs,
		"controlPlaneSubnetIds":       c.controlPlane.SubnetIDs,
		"oidcIssuerUrl":               issuerURL,
		"controlPlaneSecurityGroupId": securityGroupIDOrEmpty(c.securityGroups[spec.ToControlPlane]),
		"nodeSecurityGroupId":         securityGroupIDOrEmpty(c.securityGroups[spec.ToNodes]),
	}
}

// laterControlPlaneOutputs are those that the state of an earlier release may lack.
func (c *cluster) laterControlPlaneOutputs() pulumi.Map {
	plane := c.controlPlane
	return pulumi.Map{
		"ipFamily": c.recordedOrLive(plane.IPFamily, func(live *types.Cluster) string {
			family, _ := awsapi.IPFamilyAndServiceCIDR(live)
			return string(family)
		}),
		"localClusterId": c.localClusterID(),
		"serviceCidr":    c.recordedOrLive(plane.ServiceCidr, awsapi.ServiceCIDR),
		"platformVersion": c.recordedOr(plane.PlatformVersion, func() pulumi.Input {
			return c.fromControlPlane(plane.KubernetesVersion, func(live *types.Cluster, version string) (any, error) {
				if c.Pulumi.DryRun() && spec.IsNewer(version, aws.ToString(live.Version)) {
					return nil, errUnknownInPreview
				}
				return aws.ToString(live.PlatformVersion), nil
			})
		}),
	}
}

func (c *cluster) kubeconfig(render func(kube.KubeconfigParams) (string, error)) pulumi.Input {
	plane := c.controlPlane
	parts := pulumi.All(plane.Name, plane.Arn, plane.Endpoint, plane.CertificateAuthorityData, c.localClusterID())
	return parts.ApplyT(func(v []any) (string, error) {
		return render(kube.KubeconfigParams{
			Name:                     fmt.Sprint(v[0]),
			Arn:                      fmt.Sprint(v[1]),
			Endpoint:                 fmt.Sprint(v[2]),
			CertificateAuthorityData: fmt.Sprint(v[3]),
			ID:                       fmt.Sprint(v[4]),
			Region:                   c.AWS.Region,
			Settings:                 c.AWS.Settings,
		})
	})
}

// deployerKubeconfig repeats the provider's settings, and so is secret if they are.
func (c *cluster) deployerKubeconfig(render func(kube.KubeconfigParams) (string, error)) pulumi.Input {
	if c.SecretSettings {
		return pulumi.ToSecret(c.kubeconfig(render))
	}
	return c.kubeconfig(render)
}

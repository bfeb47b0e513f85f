package component

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
)

type clusterOutputs struct {
	Name                     string                    `json:"name" doc:"The cluster's name in AWS."`
	Arn                      string                    `json:"arn" doc:"The cluster's ARN."`
	Region                   string                    `json:"region" doc:"The cluster's region."`
	Endpoint                 string                    `json:"endpoint" doc:"The API server's URL."`
	CertificateAuthorityData string                    `json:"certificateAuthorityData" doc:"The API server's certificate authority, in base64."`
	Version                  string                    `json:"version" doc:"The control plane's Kubernetes version."`
	VpcID                    string                    `json:"vpcId" doc:"The cluster's VPC."`
	ClusterSecurityGroupID   string                    `json:"clusterSecurityGroupId" doc:"The security group that EKS made for the control plane and the nodes."`
	OidcIssuer               string                    `json:"oidcIssuer" doc:"The cluster's OIDC issuer, without https://."`
	OidcProviderArn          string                    `json:"oidcProviderArn" doc:"The cluster's IAM OIDC provider, or empty if it has none."`
	ServiceRoleArn           string                    `json:"serviceRoleArn" doc:"The control plane's role."`
	AutoModeNodeRoleName     string                    `json:"autoModeNodeRoleName" doc:"The role of Auto Mode's nodes, for a NodeClass, or empty without autoMode."`
	Karpenter                *KarpenterSummary         `json:"karpenter,omitempty" doc:"What Karpenter needs, if it is enabled."`
	Kubeconfig               string                    `json:"kubeconfig" doc:"A kubeconfig that gets its tokens from this plugin, through the Pulumi CLI. It holds no secret."`
	AWSCLIKubeconfig         string                    `json:"awsCliKubeconfig" doc:"A kubeconfig that gets its tokens from the AWS CLI, for people and for other stacks. It holds no secret."`
	ClusterIdentifier        string                    `json:"clusterIdentifier" doc:"The cluster's ARN and creation time. Give it to the Kubernetes provider, so that a changed kubeconfig replaces nothing."`
	NodeGroups               map[string]ComputeSummary `json:"nodeGroups" doc:"The node groups, by key."`
	FargateProfiles          map[string]ComputeSummary `json:"fargateProfiles" doc:"The Fargate profiles, by key."`
	Addons                   map[string]AddonSummary   `json:"addons" doc:"The add-ons, by name."`
}

// ComputeSummary is a node group or a Fargate profile among a cluster's outputs.
type ComputeSummary struct {
	Name    string `json:"name" doc:"Its name in AWS."`
	Arn     string `json:"arn" doc:"Its ARN."`
	RoleArn string `json:"roleArn" doc:"The role of its nodes, or its pod execution role."`
}

// Description is for the schema.
func (ComputeSummary) Description() string { return "A cluster's node group or Fargate profile." }

// AddonSummary is an add-on among a cluster's outputs.
type AddonSummary struct {
	Name     string            `json:"name" doc:"The add-on's name."`
	Arn      string            `json:"arn" doc:"The add-on's ARN."`
	Version  string            `json:"version" doc:"The version that is installed."`
	RoleArns map[string]string `json:"roleArns" doc:"The roles of its service accounts, by name."`
}

// Description is for the schema.
func (AddonSummary) Description() string { return "A cluster's add-on." }

func (c *cluster) outputs(guard *lifecycle.Child) pulumi.Map {
	plane := c.controlPlane
	groups, profiles, addons := pulumi.Map{}, pulumi.Map{}, pulumi.Map{}
	for key, g := range c.groups {
		groups[key] = g.summary()
	}
	for key, profile := range c.profiles {
		profiles[key] = pulumi.Map{"name": profile.Name, "arn": profile.Arn, "roleArn": c.podRoleArns[key]}
	}
	for name, addon := range c.addons {
		addons[name] = pulumi.Map{"name": pulumi.String(name), "arn": addon.Arn, "version": addon.AddonVersion, "roleArns": c.addonRoleArns[name]}
	}
	outputs := pulumi.Map{
		"name": plane.Name, "arn": plane.Arn, "region": plane.Region, "endpoint": plane.Endpoint,
		"certificateAuthorityData": plane.CertificateAuthorityData, "version": plane.KubernetesVersion, "vpcId": plane.VpcID,
		"clusterSecurityGroupId": plane.ClusterSecurityGroupID, "oidcIssuer": plane.OidcIssuer, "clusterIdentifier": plane.ClusterIdentifier,
		"kubeconfig": c.kubeconfig(kube.Access.Kubeconfig), "awsCliKubeconfig": c.kubeconfig(kube.Access.AWSCLIKubeconfig),
		"nodeGroups": groups, "fargateProfiles": profiles, "addons": addons, "serviceRoleArn": plane.RoleArn, "oidcProviderArn": pulumi.String(""),
		"autoModeNodeRoleName": derive(c.autoNodeRoleArn, func(arn string) (any, error) { return awsapi.LastSegment(arn), nil }),
	}
	if c.oidcProvider != nil {
		outputs["oidcProviderArn"] = c.oidcProvider.Arn
	}
	if c.args.Karpenter.Enabled {
		outputs["karpenter"] = c.karpenterSummary()
	}
	return behind(guard, outputs)
}

func (c *cluster) kubeconfig(render func(kube.Access) (string, error)) pulumi.Input {
	plane := c.controlPlane
	text := pulumi.All(plane.Name, plane.Arn, plane.Endpoint, plane.CertificateAuthorityData).ApplyT(func(v []any) (string, error) {
		return render(kube.Access{
			Name: fmt.Sprint(v[0]), Arn: fmt.Sprint(v[1]), Endpoint: fmt.Sprint(v[2]), CertificateAuthorityData: fmt.Sprint(v[3]),
			Region: c.AWS.Region, Settings: c.AWS.Settings,
		})
	})
	if c.SecretSettings {
		return pulumi.ToSecret(text)
	}
	return text
}

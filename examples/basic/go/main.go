// An EKS cluster with a node group and a Fargate profile.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/eksready/pulumi-eksready/sdk/go/eksready"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		var subnetIDs []string
		config.New(ctx, "").RequireObject("subnetIds", &subnetIDs)

		cluster, err := eksready.NewCluster(ctx, "prod", &eksready.ClusterArgs{
			Version:   pulumi.String("1.34"),
			SubnetIds: pulumi.ToStringArray(subnetIDs),
			Addons: map[string]eksready.ClusterAddonArgs{
				"vpc-cni": {ConfigurationValues: pulumi.Map{
					"env": pulumi.Map{"ENABLE_PREFIX_DELEGATION": pulumi.String("true")},
				}},
			},
			NodeGroups: map[string]eksready.ClusterNodeGroupArgs{
				"system": {
					InstanceTypes: pulumi.ToStringArray([]string{"m6i.large"}),
					ScalingConfig: eksready.ScalingConfigArgs{MinSize: pulumi.Int(2), MaxSize: pulumi.Int(4)},
				},
			},
			FargateProfiles: map[string]eksready.ClusterFargateProfileArgs{
				"batch": {Selectors: eksready.FargateSelectorArray{
					eksready.FargateSelectorArgs{Namespace: pulumi.String("batch")},
				}},
			},
		})
		if err != nil {
			return err
		}

		ctx.Export("name", cluster.Name)
		ctx.Export("kubeconfig", cluster.Kubeconfig)
		return nil
	})
}

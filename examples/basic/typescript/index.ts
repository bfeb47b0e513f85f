import * as eksready from "@eksready/pulumi-eksready";
import * as pulumi from "@pulumi/pulumi";

const subnetIds = new pulumi.Config().requireObject<string[]>("subnetIds");

const cluster = new eksready.Cluster("prod", {
    version: "1.34",
    subnetIds,
    addons: { "vpc-cni": { configurationValues: { env: { ENABLE_PREFIX_DELEGATION: "true" } } } },
    nodeGroups: { system: { instanceTypes: ["m6i.large"], scalingConfig: { minSize: 2, maxSize: 4 } } },
    fargateProfiles: { batch: { selectors: [{ namespace: "batch" }] } },
});

export const name: pulumi.Output<string> = cluster.name;
export const kubeconfig: pulumi.Output<string> = cluster.kubeconfig;

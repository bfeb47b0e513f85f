import * as eksready from "@eksready/pulumi-eksready";
import * as pulumi from "@pulumi/pulumi";

const subnetIds = new pulumi.Config().requireObject<string[]>("subnetIds");

// The small group is for Karpenter itself, and for what it needs in order to start.
const controller = "karpenter.sh/controller";

const cluster = new eksready.Cluster("prod", {
    version: "1.34",
    subnetIds,
    karpenter: { enabled: true, nodeRoleName: "prod-karpenter-node" },
    addons: {
        "vpc-cni": { configurationValues: { env: { ENABLE_PREFIX_DELEGATION: "true" } } },
        coredns: { configurationValues: { tolerations: [{ key: controller, value: "true", effect: "NoSchedule" }] } },
    },
    nodeGroups: {
        system: {
            operatingSystem: "Bottlerocket",
            instanceTypes: ["m5.large"],
            scalingConfig: { minSize: 2, maxSize: 3 },
            labels: { [controller]: "true" },
            taints: [{ key: controller, value: "true", effect: "NO_SCHEDULE" }],
        },
    },
});

// Give helmValues to Karpenter's chart, and nodeRoleName and discoveryTags to an EC2NodeClass.
export const { name, kubeconfig, karpenter } = cluster;

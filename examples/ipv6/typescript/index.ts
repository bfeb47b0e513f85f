import * as eksready from "@eksready/pulumi-eksready";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const cluster = new eksready.Cluster("prod", {
    // Raise it by one minor to upgrade.
    version: config.get("version") ?? "1.33",
    // These are dual-stack, and assign IPv6 addresses to new instances.
    subnetIds: config.requireObject<string[]>("subnetIds"),
    ipFamily: "ipv6",
    securityGroupRules: {
        out: { appliesTo: "nodes", direction: "egress", protocol: "all", cidrBlocks: ["::/0"] },
    },
    nodeGroups: {
        system: { instanceTypes: ["m5.large"], scalingConfig: { minSize: 1, maxSize: 3, initialSize: 2 } },
    },
});

export const { name, kubeconfig } = cluster;

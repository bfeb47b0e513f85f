import { readFileSync } from "node:fs";

import * as eksready from "@eksready/pulumi-eksready";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const cluster = new eksready.Cluster("prod", {
    version: "1.34",
    subnetIds: config.requireObject<string[]>("subnetIds"),
    cni: "none",
});
const inCluster = { clusterName: cluster.name, clusterIdentifier: cluster.clusterIdentifier };

// The output of `helm template`, say. A Helm release that does not wait for its pods works as well.
const cni = new eksready.Manifest("cni", { ...inCluster, yaml: readFileSync(config.require("cniManifest"), "utf8") });

const nodes = new eksready.NodeGroup("system", {
    ...inCluster,
    clusterVersion: cluster.version,
    instanceTypes: ["m6i.large"],
    scalingConfig: { minSize: 2 },
}, { dependsOn: [cni] });

// The Cluster had no nodes, so it did not wait for CoreDNS.
new eksready.Barrier("dns", { ...inCluster, stage: "ready", addons: ["coredns"] }, { dependsOn: [nodes] });

export const { name, kubeconfig } = cluster;

import * as eksready from "@eksready/pulumi-eksready";
import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const cluster = new eksready.Cluster("prod", {
    version: "1.34",
    subnetIds: config.requireObject<string[]>("subnetIds"),
    cni: "none",
});
const inCluster = { clusterName: cluster.name, clusterIdentifier: cluster.clusterIdentifier };

const provider = new kubernetes.Provider("prod", {
    kubeconfig: cluster.kubeconfig,
    clusterIdentifier: cluster.clusterIdentifier,
});

// ./chart has the shape of a CNI's chart, and placeholders for images. On AWS, put your CNI's chart in its place.
// It is installed before the first node and removed after the last, so turn off any Helm hook that runs a pod.
const cni = new kubernetes.helm.v3.Release("cni", {
    name: "cilium",
    namespace: "kube-system",
    chart: "./chart",
    values: { apiServer: cluster.endpoint },
    // Its pods need nodes, and the nodes wait for this release.
    skipAwait: true,
}, { provider });

const nodes = new eksready.NodeGroup("system", {
    ...inCluster,
    clusterVersion: cluster.version,
    instanceTypes: ["m6i.large"],
    scalingConfig: { minSize: 2 },
}, { dependsOn: [cni] });

// The Cluster had no nodes, so it did not wait for CoreDNS.
new eksready.Barrier("dns", { ...inCluster, stage: "ready", addons: ["coredns"] }, { dependsOn: [nodes] });

export const { name, kubeconfig } = cluster;

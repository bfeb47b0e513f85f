// This example is only type-checked, by `make lint`. It has never run, not even on the sandbox.
//
// Set both aws:region and eksready:region: neither provider reads the other's settings.

import * as eksready from "@eksready/pulumi-eksready";
import * as awsx from "@pulumi/awsx";
import * as kubernetes from "@pulumi/kubernetes";

const vpc = new awsx.ec2.Vpc("prod", {
    numberOfAvailabilityZones: 2,
    natGateways: { strategy: "Single" },
    subnetStrategy: "Auto",
    // Load balancers find their subnets by these tags.
    subnetSpecs: [
        { type: "Public", tags: { "kubernetes.io/role/elb": "1" } },
        { type: "Private", tags: { "kubernetes.io/role/internal-elb": "1" } },
    ],
});

// Nodes need the NAT gateway and the routes as well as the subnets, so depend on the whole VPC.
const cluster = new eksready.Cluster("prod", {
    version: "1.34",
    subnetIds: vpc.privateSubnetIds,
    nodeGroups: { system: { instanceTypes: ["m6i.large"], scalingConfig: { minSize: 2, maxSize: 4 } } },
}, { dependsOn: [vpc] });

// Both outputs arrive once the cluster works. With the identifier, a changed kubeconfig replaces nothing.
const provider = new kubernetes.Provider("prod", {
    kubeconfig: cluster.kubeconfig,
    clusterIdentifier: cluster.clusterIdentifier,
});

const labels = { app: "web" };

new kubernetes.apps.v1.Deployment("web", {
    spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: {
            metadata: { labels },
            spec: { containers: [{ name: "web", image: "nginx:1.28", ports: [{ containerPort: 80 }] }] },
        },
    },
}, { provider });

const service = new kubernetes.core.v1.Service("web", {
    spec: { type: "LoadBalancer", selector: labels, ports: [{ port: 80 }] },
}, { provider });

export const hostname = service.status.loadBalancer.ingress[0].hostname;
export const { name, kubeconfig } = cluster;

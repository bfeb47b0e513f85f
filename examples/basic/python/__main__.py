"""An EKS cluster with a node group and a Fargate profile."""

import pulumi
import pulumi_eksready as eksready

subnet_ids: list[str] = pulumi.Config().require_object("subnetIds")

cluster = eksready.Cluster(
    "prod",
    version="1.34",
    subnet_ids=subnet_ids,
    addons={"vpc-cni": {"configuration_values": {"env": {"ENABLE_PREFIX_DELEGATION": "true"}}}},
    node_groups={
        "system": {"instance_types": ["m6i.large"], "scaling_config": {"min_size": 2, "max_size": 4}},
    },
    fargate_profiles={"batch": {"selectors": [{"namespace": "batch"}]}},
)

pulumi.export("name", cluster.name)
pulumi.export("kubeconfig", cluster.kubeconfig)

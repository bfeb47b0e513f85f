"""EKS Auto Mode with no built-in pools, ready for node pools of your own."""

import pulumi
import pulumi_eksready as eksready

cluster = eksready.Cluster(
    "prod",
    version="1.34",
    subnet_ids=pulumi.Config().require_object("subnetIds"),
    # Leave node_pools out for AWS's own, general-purpose and system.
    auto_mode={"enabled": True, "node_pools": []},
)

pulumi.export("name", cluster.name)
pulumi.export("kubeconfig", cluster.kubeconfig)
# This is the role for a NodeClass. It already has its access entry.
pulumi.export("nodeRoleName", cluster.auto_mode_node_role_name)

"""A cluster with only Fargate, ready for the AWS Load Balancer Controller."""

import json

import pulumi
import pulumi_eksready as eksready

config = pulumi.Config()

log_actions = ["logs:CreateLogGroup", "logs:CreateLogStream", "logs:DescribeLogStreams", "logs:PutLogEvents"]
logging = json.dumps(
    {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": log_actions, "Resource": "*"}]}
)
size = {"cpu": "0.25", "memory": "256M"}

cluster = eksready.Cluster(
    "prod",
    version="1.34",
    subnet_ids=config.require_object("subnetIds"),
    create_oidc_provider=True,
    fargate_profiles={
        "system": {"selectors": [{"namespace": "kube-system"}]},
        "apps": {"selectors": [{"namespace": "app-*"}], "role": {"inline_policies": {"logging": logging}}},
    },
    addons={
        "coredns": {"configuration_values": {"resources": {"requests": size, "limits": size}}},
        "vpc-cni": {},
        "kube-proxy": {},
    },
)

# Install the controller's chart with this service account.
controller = eksready.ServiceAccountRole(
    "balancer-controller",
    cluster_name=cluster.name,
    cluster_identifier=cluster.cluster_identifier,
    type=eksready.WorkloadIdentityType.IRSA,
    namespace="kube-system",
    service_account="aws-load-balancer-controller",
    policy_arns=[config.require("controllerPolicyArn")],
)

# Make this depend on the chart too, so that Ingresses go while the controller still runs.
eksready.WorkloadDrain(
    "balancers",
    cluster_name=cluster.name,
    cluster_identifier=cluster.cluster_identifier,
    kinds=[eksready.WorkloadKind.INGRESS, eksready.WorkloadKind.SERVICE],
    opts=pulumi.ResourceOptions(depends_on=[controller]),
)

pulumi.export("name", cluster.name)
pulumi.export("kubeconfig", cluster.kubeconfig)
pulumi.export("controllerRoleName", controller.role_name)

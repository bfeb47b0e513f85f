"""Nodes with encrypted and local disks, and the drivers for EBS and EFS."""

import pulumi
import pulumi_eksready as eksready

config = pulumi.Config()
# The key's policy must admit the service-linked role AWSServiceRoleForAutoScaling.
key_arn = config.require("kmsKeyArn")

CONTAINERD_ON_SECOND_DISK = """#!/bin/bash
set -euo pipefail
mkfs -t xfs /dev/xvdb
echo "/dev/xvdb /var/lib/containerd xfs defaults,noatime 0 2" >>/etc/fstab
mount /var/lib/containerd
"""

GP3_BY_DEFAULT = """
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
parameters: {type: gp3, encrypted: "true"}
"""

session_manager: eksready.RolePoliciesArgsDict = {
    "policy_arns": ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"],
}

cluster = eksready.Cluster(
    "prod",
    version="1.34",
    subnet_ids=config.require_object("subnetIds"),
    node_groups={
        "disks": {
            "instance_types": ["c5.large"],
            "role": session_manager,
            "root_volume": {"size": 40, "kms_key_arn": key_arn},
            "extra_volumes": [
                {
                    "device_name": "/dev/xvdb",
                    "size": config.get_int("containerdSize") or 24,
                    "iops": 3000,
                    "kms_key_arn": key_arn,
                },
            ],
            "nodeadm_extra_options": [
                {"content_type": "text/x-shellscript", "content": CONTAINERD_ON_SECOND_DISK},
            ],
        },
        "local": {
            "instance_types": ["m5ad.large"],
            "role": session_manager,
            "instance_store": eksready.InstanceStore.RAID0,
        },
    },
    # Each driver gets a role of its own, with AWS's recommended policy.
    addons={"aws-ebs-csi-driver": {}, "aws-efs-csi-driver": {}},
    manifests={"storage": {"yaml": GP3_BY_DEFAULT, "after_addons": ["aws-ebs-csi-driver"]}},
)

pulumi.export("name", cluster.name)
pulumi.export("kubeconfig", cluster.kubeconfig)

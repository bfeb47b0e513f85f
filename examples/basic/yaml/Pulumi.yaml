name: basic
description: An EKS cluster with a node group and a Fargate profile
runtime: yaml

config:
  subnetIds:
    type: array
    items:
      type: string

resources:
  prod:
    type: eksready:Cluster
    properties:
      version: "1.34"
      subnetIds: ${subnetIds}
      addons:
        vpc-cni:
          configurationValues:
            env:
              ENABLE_PREFIX_DELEGATION: "true"
      nodeGroups:
        system:
          instanceTypes: [m6i.large]
          scalingConfig: {minSize: 2, maxSize: 4}
      fargateProfiles:
        batch:
          selectors:
            - namespace: batch

outputs:
  name: ${prod.name}
  kubeconfig: ${prod.kubeconfig}

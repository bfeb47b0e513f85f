name: awsx
description: A VPC from awsx, an EKS cluster, and a workload from pulumi-kubernetes (type-checked only, never run)
runtime: nodejs

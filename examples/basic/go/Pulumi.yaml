name: basic
description: An EKS cluster with a node group and a Fargate profile
runtime: go

# The reference cluster in plain HCL, ordered as it usually is: early add-ons beside a timer, then compute, then CoreDNS.

# The host is made up: the plugins come from a folder.
terraform {
  required_providers {
    aws  = { source = "local.invalid/hashicorp/aws" }
    time = { source = "local.invalid/hashicorp/time" }
  }
}

variable "name" { type = string }
variable "subnets" { type = list(string) }
variable "node_subnets" { type = list(string) }
variable "groups" { type = set(string) }
variable "nodes_per_group" { type = number }
variable "profiles" { type = set(string) }
variable "logs" { type = bool }
variable "config_map" { type = bool }
variable "timer" { type = string }

locals {
  services = { cluster = "eks", node = "ec2", fargate = "eks-fargate-pods" }
  policies = {
    AmazonEKSClusterPolicy                 = "cluster"
    AmazonEKSWorkerNodePolicy              = "node"
    AmazonEC2ContainerRegistryPullOnly     = "node"
    AmazonEKS_CNI_Policy                   = "node"
    AmazonEKSFargatePodExecutionRolePolicy = "fargate"
  }
  early_addons = {
    vpc-cni                = jsonencode({ env = { ENABLE_PREFIX_DELEGATION = "true" } })
    kube-proxy             = null
    eks-pod-identity-agent = null
  }
}

resource "aws_iam_role" "this" {
  for_each = local.services
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.value}.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each   = local.policies
  role       = aws_iam_role.this[each.value].name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_cloudwatch_log_group" "this" {
  count = var.logs ? 1 : 0
  name  = "/aws/eks/${var.name}/cluster"
}

resource "aws_eks_cluster" "this" {
  name                          = var.name
  version                       = "1.34"
  role_arn                      = aws_iam_role.this["cluster"].arn
  bootstrap_self_managed_addons = false
  enabled_cluster_log_types     = var.logs ? ["api"] : []

  access_config {
    authentication_mode                         = "API"
    bootstrap_cluster_creator_admin_permissions = true
  }
  vpc_config {
    subnet_ids              = var.subnets
    endpoint_private_access = true
  }
  depends_on = [aws_iam_role_policy_attachment.this, aws_cloudwatch_log_group.this]
}

resource "aws_eks_addon" "early" {
  for_each             = local.early_addons
  cluster_name         = aws_eks_cluster.this.name
  addon_name           = each.key
  configuration_values = each.value
  preserve             = true
}

resource "time_sleep" "before_compute" {
  create_duration = var.timer
  triggers        = { cluster = aws_eks_cluster.this.name }
}

resource "aws_launch_template" "this" {
  for_each = var.groups
  name     = "${var.name}-${each.key}"

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 2
  }
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      encrypted   = true
      volume_size = 20
      volume_type = "gp3"
    }
  }
}

resource "aws_eks_node_group" "this" {
  for_each        = var.groups
  cluster_name    = time_sleep.before_compute.triggers["cluster"]
  node_group_name = each.key
  node_role_arn   = aws_iam_role.this["node"].arn
  subnet_ids      = var.node_subnets
  instance_types  = ["m6i.large"]

  launch_template {
    id      = aws_launch_template.this[each.key].id
    version = aws_launch_template.this[each.key].latest_version
  }
  scaling_config {
    min_size     = var.nodes_per_group
    desired_size = var.nodes_per_group
    max_size     = var.nodes_per_group
  }
}

resource "aws_eks_fargate_profile" "this" {
  for_each               = var.profiles
  cluster_name           = time_sleep.before_compute.triggers["cluster"]
  fargate_profile_name   = each.key
  pod_execution_role_arn = aws_iam_role.this["fargate"].arn
  subnet_ids             = var.subnets

  selector {
    namespace = each.key
  }
}

resource "aws_eks_addon" "coredns" {
  cluster_name = aws_eks_cluster.this.name
  addon_name   = "coredns"
  preserve     = true
  depends_on   = [aws_eks_node_group.this, aws_eks_fargate_profile.this]
}

# A first Kubernetes call, made as a Kubernetes provider would: once the cluster's outputs are there and the timer is over.
data "aws_eks_cluster_auth" "this" {
  count = var.config_map ? 1 : 0
  name  = time_sleep.before_compute.triggers["cluster"]
}

resource "terraform_data" "config_map" {
  count = var.config_map ? 1 : 0

  provisioner "local-exec" {
    command = "echo \"$CA\" | base64 -d >ca.crt && kubectl --server \"$SERVER\" --certificate-authority ca.crt --token \"$TOKEN\" --cache-dir .kube create configmap first"
    environment = {
      SERVER = aws_eks_cluster.this.endpoint
      CA     = aws_eks_cluster.this.certificate_authority[0].data
      TOKEN  = data.aws_eks_cluster_auth.this[0].token
    }
    # So that the other hazards can be judged in the same run.
    on_failure = continue
  }
}

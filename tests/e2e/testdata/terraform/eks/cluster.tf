# This module makes what terraform-aws-eks 21 makes by default, with its names, tags and rules, for a managed group, a
# self-managed group and a Fargate profile.

terraform {
  required_providers {
    aws = { source = "local.invalid/hashicorp/aws" }
  }
}

variable "name" { type = string }
variable "vpc_id" { type = string }
variable "subnet_ids" { type = list(string) }
variable "control_plane_subnet_ids" { type = list(string) }
variable "tags" { type = map(string) }
variable "access_entries" {
  type = map(object({ principal_arn = string, policy = string, namespaces = list(string) }))
}

output "cluster_name" { value = aws_eks_cluster.this[0].name }
output "node_security_group_id" { value = aws_security_group.this["node"].id }

resource "aws_kms_key" "this" {
  description         = "${var.name} cluster encryption key"
  enable_key_rotation = true
  tags                = var.tags
}

resource "aws_kms_alias" "this" {
  name          = "alias/eks/${var.name}"
  target_key_id = aws_kms_key.this.key_id
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/eks/${var.name}/cluster"
  retention_in_days = 90
  tags              = merge(var.tags, { Name = "/aws/eks/${var.name}/cluster" })
}

resource "aws_eks_cluster" "this" {
  count                         = 1
  name                          = var.name
  version                       = "1.33"
  role_arn                      = aws_iam_role.this["cluster"].arn
  enabled_cluster_log_types     = ["api", "audit", "authenticator"]
  bootstrap_self_managed_addons = false
  tags                          = var.tags

  access_config {
    authentication_mode                         = "API_AND_CONFIG_MAP"
    bootstrap_cluster_creator_admin_permissions = false
  }
  vpc_config {
    subnet_ids              = var.control_plane_subnet_ids
    security_group_ids      = [aws_security_group.this["cluster"].id]
    endpoint_private_access = true
    endpoint_public_access  = true
  }
  encryption_config {
    resources = ["secrets"]
    provider { key_arn = aws_kms_key.this.arn }
  }
  depends_on = [aws_iam_role_policy_attachment.this, aws_security_group_rule.this, aws_cloudwatch_log_group.this]
}

resource "aws_ec2_tag" "primary_security_group" {
  for_each    = var.tags
  resource_id = aws_eks_cluster.this[0].vpc_config[0].cluster_security_group_id
  key         = each.key
  value       = each.value
}

resource "aws_iam_openid_connect_provider" "this" {
  url             = aws_eks_cluster.this[0].identity[0].oidc[0].issuer
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = [sha1("the issuer's root certificate")]
  tags            = merge(var.tags, { Name = "${var.name}-eks-irsa" })
}

resource "aws_eks_access_entry" "this" {
  for_each      = var.access_entries
  cluster_name  = aws_eks_cluster.this[0].name
  principal_arn = each.value.principal_arn
  tags          = var.tags
}

resource "aws_eks_access_policy_association" "this" {
  for_each      = var.access_entries
  cluster_name  = aws_eks_cluster.this[0].name
  principal_arn = aws_eks_access_entry.this[each.key].principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/${each.value.policy}"

  access_scope {
    type       = each.value.namespaces == null ? "cluster" : "namespace"
    namespaces = each.value.namespaces
  }
}

locals {
  early_addons = {
    vpc-cni                = jsonencode({ env = { ENABLE_PREFIX_DELEGATION = "true" } })
    kube-proxy             = null
    eks-pod-identity-agent = null
  }
}

data "aws_eks_addon_version" "this" {
  for_each           = toset(concat(keys(local.early_addons), ["coredns"]))
  addon_name         = each.key
  kubernetes_version = aws_eks_cluster.this[0].version
  most_recent        = true
}

resource "aws_eks_addon" "before_compute" {
  for_each             = local.early_addons
  cluster_name         = aws_eks_cluster.this[0].name
  addon_name           = each.key
  addon_version        = data.aws_eks_addon_version.this[each.key].version
  configuration_values = each.value
  preserve             = true
  tags                 = var.tags
}

resource "aws_eks_addon" "coredns" {
  cluster_name         = aws_eks_cluster.this[0].name
  addon_name           = "coredns"
  addon_version        = data.aws_eks_addon_version.this["coredns"].version
  configuration_values = jsonencode({ replicaCount = 2 })
  preserve             = true
  tags                 = var.tags
  depends_on           = [aws_eks_node_group.system, aws_autoscaling_group.workers]
}

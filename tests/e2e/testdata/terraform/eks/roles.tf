locals {
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"]
  roles = {
    cluster = { prefix = "${var.name}-cluster-", service = "eks", policies = ["AmazonEKSClusterPolicy"] }
    system  = { prefix = "system-eks-node-group-", service = "ec2", policies = local.node_policies }
    workers = { prefix = "workers-node-group-", service = "ec2", policies = local.node_policies }
    batch = {
      prefix   = "batch-"
      service  = "eks-fargate-pods"
      policies = ["AmazonEKSFargatePodExecutionRolePolicy", "AmazonEKS_CNI_Policy"]
    }
  }
}

resource "aws_iam_role" "this" {
  for_each              = local.roles
  name_prefix           = each.value.prefix
  force_detach_policies = true
  tags                  = var.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "${each.value.service}.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = merge([
    for key, role in local.roles : { for policy in role.policies : "${key} ${policy}" => [key, policy] }
  ]...)
  role       = aws_iam_role.this[each.value[0]].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value[1]}"
}

resource "aws_iam_policy" "encryption" {
  name_prefix = "${var.name}-cluster-ClusterEncryption"
  tags        = var.tags
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["kms:DescribeKey", "kms:ListGrants", "kms:Encrypt", "kms:Decrypt"]
      Resource = aws_kms_key.this.arn
    }]
  })
}

resource "aws_iam_role_policy_attachment" "encryption" {
  role       = aws_iam_role.this["cluster"].name
  policy_arn = aws_iam_policy.encryption.arn
}

resource "aws_iam_instance_profile" "workers" {
  name_prefix = local.roles.workers.prefix
  role        = aws_iam_role.this["workers"].name
  tags        = var.tags
}

data "aws_ssm_parameter" "image" {
  for_each = toset(["image_id", "release_version"])
  name = join("/", [
    "/aws/service/eks/optimized-ami", aws_eks_cluster.this[0].version,
    "amazon-linux-2023/x86_64/standard/recommended", each.key,
  ])
}

locals {
  node_config = yamlencode({
    apiVersion = "node.eks.aws/v1alpha1"
    kind       = "NodeConfig"
    spec = {
      cluster = {
        name                 = aws_eks_cluster.this[0].name
        apiServerEndpoint    = aws_eks_cluster.this[0].endpoint
        certificateAuthority = aws_eks_cluster.this[0].certificate_authority[0].data
        cidr                 = aws_eks_cluster.this[0].kubernetes_network_config[0].service_ipv4_cidr
      }
    }
  })
  user_data = <<-EOT
    Content-Type: multipart/mixed; boundary="MIMEBOUNDARY"
    MIME-Version: 1.0

    --MIMEBOUNDARY
    Content-Type: application/node.eks.aws

    ---
    ${replace(local.node_config, "\"", "")}
    --MIMEBOUNDARY--
  EOT
}

resource "aws_launch_template" "this" {
  for_each               = { system = false, workers = true } # Whether the group is self-managed.
  name_prefix            = "${each.key}-"
  update_default_version = true
  vpc_security_group_ids = [aws_security_group.this["node"].id]
  image_id               = each.value ? data.aws_ssm_parameter.image["image_id"].insecure_value : null
  instance_type          = each.value ? "m6i.large" : null
  user_data              = each.value ? base64encode(local.user_data) : null
  tags                   = var.tags

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }
  dynamic "iam_instance_profile" {
    for_each = each.value ? [aws_iam_instance_profile.workers.arn] : []
    content { arn = iam_instance_profile.value }
  }
  dynamic "tag_specifications" {
    for_each = ["instance", "network-interface", "volume"]
    content {
      resource_type = tag_specifications.value
      tags          = merge(var.tags, { Name = each.key })
    }
  }
  depends_on = [aws_eks_addon.before_compute, aws_security_group_rule.node_egress]
}

resource "aws_eks_node_group" "system" {
  cluster_name           = aws_eks_cluster.this[0].name
  node_group_name_prefix = "system-"
  node_role_arn          = aws_iam_role.this["system"].arn
  subnet_ids             = var.subnet_ids
  instance_types         = ["m6i.large"]
  ami_type               = "AL2023_x86_64_STANDARD"
  version                = aws_eks_cluster.this[0].version
  release_version        = data.aws_ssm_parameter.image["release_version"].insecure_value
  labels                 = { pool = "system" }
  tags                   = merge(var.tags, { Name = "system" })

  launch_template {
    id      = aws_launch_template.this["system"].id
    version = aws_launch_template.this["system"].default_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 3
  }
  update_config { max_unavailable_percentage = 33 }
}

resource "aws_eks_access_entry" "workers" {
  cluster_name  = aws_eks_cluster.this[0].name
  principal_arn = aws_iam_role.this["workers"].arn
  type          = "EC2_LINUX"
  tags          = var.tags
}

resource "aws_autoscaling_group" "workers" {
  name_prefix         = "workers-"
  vpc_zone_identifier = var.subnet_ids
  min_size            = 1
  desired_capacity    = 1
  max_size            = 3

  # An account's first launches fail until its new service-linked role works.
  ignore_failed_scaling_activities = true

  launch_template {
    id      = aws_launch_template.this["workers"].id
    version = aws_launch_template.this["workers"].default_version
  }
  dynamic "tag" {
    for_each = merge(var.tags, {
      Name                                = "workers"
      "kubernetes.io/cluster/${var.name}" = "owned"
      "k8s.io/cluster/${var.name}"        = "owned"
    })
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }
  depends_on = [aws_eks_access_entry.workers]
}

resource "aws_eks_fargate_profile" "batch" {
  cluster_name           = aws_eks_cluster.this[0].name
  fargate_profile_name   = "batch"
  pod_execution_role_arn = aws_iam_role.this["batch"].arn
  subnet_ids             = var.subnet_ids
  tags                   = var.tags

  selector { namespace = "batch" }
}

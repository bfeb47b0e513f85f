module "eks" {
  source                   = "./eks"
  name                     = var.name
  vpc_id                   = var.vpc_id
  subnet_ids               = var.subnet_ids
  control_plane_subnet_ids = var.control_plane_subnet_ids
  tags                     = { team = "shop" }

  access_entries = {
    admin = { principal_arn = var.admin_arn, policy = "AmazonEKSClusterAdminPolicy", namespaces = null }
    app   = { principal_arn = aws_iam_role.app.arn, policy = "AmazonEKSViewPolicy", namespaces = ["default"] }
  }
}

resource "aws_eks_pod_identity_association" "app" {
  cluster_name    = module.eks.cluster_name
  namespace       = "default"
  service_account = "app"
  role_arn        = aws_iam_role.app.arn
}

locals {
  database_clients = { nodes = module.eks.node_security_group_id }
}

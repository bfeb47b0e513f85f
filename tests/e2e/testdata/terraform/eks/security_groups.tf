resource "aws_security_group" "this" {
  for_each    = { cluster = {}, node = { "kubernetes.io/cluster/${var.name}" = "owned" } }
  name_prefix = "${var.name}-${each.key}-"
  vpc_id      = var.vpc_id
  tags        = merge(var.tags, each.value, { Name = "${var.name}-${each.key}" })
}

locals {
  ingress = merge(
    { for port in [443, 4443, 6443, 8443, 9443, 10250] : port => ["node", "cluster", "tcp", port, port] },
    {
      api       = ["cluster", "node", "tcp", 443, 443]
      dns_tcp   = ["node", "node", "tcp", 53, 53]
      dns_udp   = ["node", "node", "udp", 53, 53]
      ephemeral = ["node", "node", "tcp", 1025, 65535]
    },
  )
}

resource "aws_security_group_rule" "this" {
  for_each                 = local.ingress
  type                     = "ingress"
  security_group_id        = aws_security_group.this[each.value[0]].id
  source_security_group_id = aws_security_group.this[each.value[1]].id
  protocol                 = each.value[2]
  from_port                = each.value[3]
  to_port                  = each.value[4]
}

resource "aws_security_group_rule" "node_egress" {
  type              = "egress"
  security_group_id = aws_security_group.this["node"].id
  cidr_blocks       = ["0.0.0.0/0"]
  protocol          = "-1"
  from_port         = 0
  to_port           = 0
}

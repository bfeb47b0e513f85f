name: ipv6
description: An IPv6 cluster
runtime: nodejs

name: karpenter
description: Karpenter on a small system group
runtime: nodejs

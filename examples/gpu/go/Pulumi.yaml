name: gpu
description: GPU training nodes with EFA
runtime: go

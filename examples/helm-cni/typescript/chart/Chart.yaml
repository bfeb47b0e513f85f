apiVersion: v2
name: example-cni
description: A stand-in for a CNI's chart, with an agent on each node and an operator. It sets up no real network.
version: 0.1.0

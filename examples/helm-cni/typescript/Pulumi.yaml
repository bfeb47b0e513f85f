name: helm-cni
description: A cluster whose CNI comes from a local Helm chart
runtime: nodejs

name: own-cni
description: A cluster with a CNI of your own
runtime: nodejs

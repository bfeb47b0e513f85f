#!/usr/bin/env bash
# What `make demo` runs inside the sandbox, in a copy of basic/typescript.
set -euo pipefail
# `make lint` checks the types; checking them again would slow every command.
export PULUMI_NODEJS_TRANSPILE_ONLY=true

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

show pulumi stack init demo
show pulumi config set subnetIds "[\"${SANDBOX_PRIVATE_SUBNETS//,/\",\"}\"]"
show pulumi up --yes --skip-preview --suppress-outputs

(umask 077 && pulumi stack output kubeconfig --show-secrets >kubeconfig)
show kubectl --kubeconfig kubeconfig --cache-dir .kube get nodes
show eks-sandbox timeline

show pulumi destroy --yes --skip-preview --suppress-outputs
show eks-sandbox leaks
echo "The cluster is gone and nothing is left."

# shellcheck shell=bash
# Sourced by the scripts that compile. Go reuses a compiled package only under the same flags, so all use these.

# go_build ARG... is `go build`, tuned for a machine that has compiled nothing yet.
go_build() {
	local flags
	flags=$(go env GOFLAGS)
	# For the demo, which then compiles much sooner. The standard library, with its cryptography, stays fast.
	[[ -z ${EKSREADY_UNOPTIMIZED:-} ]] || flags+=" '-gcflags=all=-dwarf=false -N -l' -gcflags=std=-dwarf=false"
	# A compiler with more memory spends less of its time collecting garbage.
	GOFLAGS=$flags GOGC=400 GOMEMLIMIT=3GiB CGO_ENABLED=0 go build "$@"
}

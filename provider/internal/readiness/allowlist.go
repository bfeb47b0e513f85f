package readiness

import (
	"context"
	"fmt"
	"slices"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// How long an endpoint with an allowlist may be silent. A new one is silent to everybody at first, so that is only
// warned of after the shorter time. Not documented; reported in
// https://github.com/aws/containers-roadmap/issues/654
const (
	allowlistSilenceLimit   = 30 * time.Second
	newEndpointSilenceLimit = 2 * time.Minute
)

// allowlistWatch tells when publicAccessCidrs has shut this machine out. EKS then drops its packets, so a call gets
// neither an answer nor a reset.
type allowlistWatch struct {
	cluster     *ekstypes.Cluster
	limit       time.Duration
	silentSince time.Time
	warned      bool
}

func newAllowlistWatch(cluster *ekstypes.Cluster, newEndpoint bool) *allowlistWatch {
	watch := &allowlistWatch{cluster: cluster, limit: allowlistSilenceLimit, silentSince: time.Now()}
	if newEndpoint {
		watch.limit = newEndpointSilenceLimit
	}
	return watch
}

// HasAllowlist reports whether the cluster has a public endpoint that does not admit everyone.
func HasAllowlist(cluster *ekstypes.Cluster) bool {
	config := cluster.ResourcesVpcConfig
	return config != nil && config.EndpointPublicAccess && len(config.PublicAccessCidrs) > 0 &&
		!slices.Contains(config.PublicAccessCidrs, spec.AnyIPv4CIDR)
}

// judge passes a probe's result on, and makes it final once the silence has lasted.
func (w *allowlistWatch) judge(ctx context.Context, probed error) error {
	if !HasAllowlist(w.cluster) || !kube.Silent(probed) {
		w.silentSince = time.Now()
		return probed
	}
	silence := time.Since(w.silentSince)
	cause := fmt.Sprintf("the API server of cluster %s has not answered for %s: publicAccessCidrs (%s) "+
		"probably shuts out this machine", *w.cluster.Name, silence.Round(time.Second),
		report.JoinFew(w.cluster.ResourcesVpcConfig.PublicAccessCidrs))
	switch {
	case silence >= w.limit:
		return fmt.Errorf("%s. Add its public address and run `pulumi up` again: that change needs no API server. "+
			"From inside the VPC, it needs a rule for port 443 in securityGroupRules instead", cause)
	case silence >= allowlistSilenceLimit && !w.warned:
		w.warned = true
		report.Warn(ctx, "%s. A new endpoint can be as slow, so it gets %s", cause, w.limit)
	}
	return probed
}

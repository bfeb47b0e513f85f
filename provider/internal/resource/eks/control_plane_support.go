package eks

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// warnOfSupport is given the version that the cluster will have, and the live cluster if there is one. It is silent if
// AWS does not tell, since it is only advice, and for a local cluster, which has no extended support.
// https://docs.aws.amazon.com/eks/latest/userguide/kubernetes-versions.html
func warnOfSupport(ctx context.Context, op *lifecycle.Op, version string, want controlPlaneArgs, live *types.Cluster) {
	if version == "" || want.Outpost != nil || awsapi.OrZero(live).OutpostConfig != nil {
		return
	}
	info, _ := op.AWS.ClusterVersion(ctx, version)
	livePolicy := awsapi.OrZero(awsapi.OrZero(live).UpgradePolicy).SupportType
	policy := cmp.Or(awsapi.OrZero(want.UpgradePolicy).SupportType, spec.SupportType(livePolicy))
	if warning := preflight.SupportWarning(info, types.SupportType(policy), time.Now()); warning != "" {
		report.Warn(ctx, "%s", warning)
	}
}

// previewSupport is for a cluster that is about to be made or adopted. One that is in state is judged in its Diff.
func previewSupport(ctx context.Context, op *lifecycle.Op, want controlPlaneArgs) {
	if op.InState() || !op.Known(prop.KubernetesVersion) {
		return
	}
	var live *types.Cluster
	version := want.KubernetesVersion
	if want.Adopt && want.Name != "" {
		live, _ = op.AWS.Cluster(ctx, want.Name, "") // The create says what is wrong.
	}
	if live != nil && spec.Minor(aws.ToString(live.Version)) > spec.Minor(version) {
		version = *live.Version
	}
	warnOfSupport(ctx, op, version, want, live)
}

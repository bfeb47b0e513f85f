package eks

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// isTakenOverByManifest reports whether the program now lists the add-on's software, which EKS would delete with it.
func (s *addonState) isTakenOverByManifest(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster,
) (bool, error) {
	workloads := s.Listings(op).Matching(func(r manifest.ObjectReference) bool {
		return r.BuiltInKind() == "Deployment" || r.BuiltInKind() == "DaemonSet"
	})
	settings, err := op.TeardownSettings(spec.ClusterTeardown{})
	if err != nil || len(workloads) == 0 || settings.SkipKubernetes {
		return false, err
	}
	client, err := kube.Connect(op.AWS, cluster)
	if err != nil {
		return false, err
	}
	if err := client.RequireAPI(ctx); err != nil {
		return false, err
	}
	listed, err := apply.ListedWorkloadOfAddon(ctx, client, workloads, s.AddonName)
	if listed != "" {
		report.Warn(ctx, "the software of add-on %s stays, since a manifest lists %s", s.AddonName, listed)
	}
	return listed != "", err
}

package incluster

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// ManifestName is the name by which objects know the Manifest of a URN.
func ManifestName(urn resource.URN) string { return ownership.Digest(string(urn)) }

// Listings is what the program's manifests list in the cluster. A destroy may run the program, and keeps none of it.
func (r *ClusterRef) Listings(op *lifecycle.Op) *manifest.Listings {
	if op.Command().Verb == fate.Destroy {
		return &manifest.Listings{}
	}
	return op.Run.Manifests.InCluster(r.ClusterName)
}

// Applier acts on the cluster for a manifest.
func (r *ClusterRef) Applier(op *lifecycle.Op, client *kube.Client, owner manifest.Owner) *apply.Applier {
	return &apply.Applier{Kube: client, Owner: owner, Listings: r.Listings(op), Locks: &op.Run.ManifestLocks}
}

// PreviewClient gives a client only if the cluster exists and its API server answers at once.
func (r *ClusterRef) PreviewClient(ctx context.Context, op *lifecycle.Op) (*kube.Client, error) {
	if r.ClusterName == "" {
		return nil, awsapi.ErrGone
	}
	cluster, err := op.AWS.Cluster(ctx, r.ClusterName, r.ClusterIdentifier)
	if err != nil {
		return nil, err
	}
	client, err := kube.Connect(op.AWS, cluster)
	if err == nil {
		err = client.ProbeForPreview(ctx)
	}
	if err != nil {
		return nil, err
	}
	return client, nil
}

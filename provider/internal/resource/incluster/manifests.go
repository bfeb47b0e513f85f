package incluster

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// Listings is what the program's manifests list in the cluster.
func (r *ClusterRef) Listings(op *lifecycle.Op) *manifest.Listings {
	return op.Run.Manifests.InCluster(r.ClusterName)
}

// IsWanted reports whether a resource that is being checked is to be in a known cluster. A destroy may run the program,
// and keeps none of it.
func (r *ClusterRef) IsWanted(op *lifecycle.Op) bool {
	return r.ClusterName != "" && op.Command().Verb != fate.Destroy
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

// Package incluster is what the resources that live in a cluster share: finding it, and asking whether it is going.
package incluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ClusterRef names the cluster that a resource lives in.
type ClusterRef struct {
	// The cluster's name.
	ClusterName string `json:"clusterName" is:"replaces,identity" form:"name" max:"100"`
	// The cluster's clusterIdentifier output, which tells it from a later cluster of the same name. Defaults to that of
	// the cluster found at creation.
	ClusterIdentifier string `json:"clusterIdentifier,omitempty" is:"replaces,computed"`
}

// ReadCluster describes the cluster, and records which one it is.
func (r *ClusterRef) ReadCluster(ctx context.Context, op *lifecycle.Op) (*types.Cluster, error) {
	cluster, err := r.describe(ctx, op)
	if err != nil {
		return nil, fmt.Errorf("reading cluster %s: %w", r.ClusterName, err)
	}
	r.ClusterIdentifier = awsapi.ClusterIdentifier(cluster)
	return cluster, nil
}

// describe doubts a "not found". A destroy makes no cluster, so once several reads have agreed, one fresh read will do.
func (r *ClusterRef) describe(ctx context.Context, op *lifecycle.Op) (*types.Cluster, error) {
	key := [2]string{r.ClusterName, r.ClusterIdentifier}
	read := func(ctx context.Context) (*types.Cluster, error) {
		return op.AWS.Cluster(ctx, r.ClusterName, r.ClusterIdentifier)
	}
	if op.Run.GoneClusters.Get(key) {
		if _, err := read(ctx); awsapi.Gone(err) {
			return nil, err
		}
	}
	cluster, err := awsapi.RetryNotFound(ctx, read)
	op.Run.GoneClusters.Set(key, awsapi.Gone(err) && op.Command().Verb == fate.Destroy)
	return cluster, err
}

// IfClusterExists runs a delete unless the cluster is gone, and all that lived in it. A namesake is never touched.
func (r *ClusterRef) IfClusterExists(ctx context.Context, op *lifecycle.Op, act func(*types.Cluster) error) error {
	cluster, err := r.ReadCluster(ctx, op)
	if err != nil {
		return awsapi.IgnoreGone(err)
	}
	return act(cluster)
}

// KubeClient reads the cluster, and gives a client for its API server.
func (r *ClusterRef) KubeClient(ctx context.Context, op *lifecycle.Op) (*kube.Client, error) {
	cluster, err := r.ReadCluster(ctx, op)
	if err != nil {
		return nil, err
	}
	return kube.Connect(op.AWS, cluster)
}

// CanRefreshKubernetes reports whether a refresh can look at Kubernetes. It does without where failing would also
// stop the cure: the `up` after it makes the caller's access entry again.
func (r *ClusterRef) CanRefreshKubernetes(ctx context.Context, op *lifecycle.Op, client *kube.Client) (bool, error) {
	settings, err := op.TeardownSettings(spec.ClusterTeardown{})
	switch {
	case err != nil || op.Importing:
	case settings.SkipKubernetes:
		report.Warn(ctx, "not refreshed, since Kubernetes is skipped")
		return false, nil
	case kube.FailureKindOf(client.Probe(ctx)) == kube.Unauthorized && op.AWS.CallerLacksEntry(ctx, r.ClusterName):
		report.Warn(ctx, "not refreshed, since you have no access entry in cluster %s. "+
			"If the program has one for you, `pulumi up` makes it again", r.ClusterName)
		return false, nil
	}
	if err == nil {
		err = client.RequireAPI(ctx)
	}
	return err == nil, err
}

// ParseImportID splits the id of something in a cluster. nameLabel is what an error calls the second part.
func (r *ClusterRef) ParseImportID(id, nameLabel string, name *string) error {
	var found bool
	r.ClusterName, *name, found = strings.Cut(id, ":")
	if !found || r.ClusterName == "" || *name == "" {
		return fmt.Errorf("the id must be <cluster name>:<%s>", nameLabel)
	}
	return nil
}

// ComputeAPI is the way to the cluster's node groups and Fargate profiles.
func (r *ClusterRef) ComputeAPI(op *lifecycle.Op) compute.Cluster {
	return compute.Cluster{AWS: op.AWS, Name: r.ClusterName}
}

// Package component holds the components. They only declare children and the edges between them.
package component

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resources"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Cluster is a whole EKS cluster.
var Cluster = lifecycle.Component[spec.Cluster, clusterOutputs](lifecycle.Info{
	Name: "Cluster",
	Description: "An EKS cluster that works when `pulumi up` returns, and leaves nothing when `pulumi destroy` returns. " +
		"Its outputs arrive once the API server answers, the nodes are Ready and CoreDNS serves.",
}, buildCluster)

// buildCluster is the order. Each call's arguments are its dependsOn edges, and delete runs backwards.
//
//	Preflight ─► roles, log group ─► Sweep ─► ControlPlane
//	ControlPlane ─► access entries ─► Barrier api
//	ControlPlane ─► access entries, early add-ons ─► Barrier before-compute
//	Barrier before-compute ─► node groups, side by side ──┐
//	Barrier before-compute ─► Fargate 1 ─► Fargate 2 ─► … ┼─► Barrier compute
//	Barrier api ──────────────────────────────────────────┘
//	Barrier compute ─► late add-ons ─► Barrier ready ─► TeardownGuard ─► outputs
func buildCluster(ctx context.Context, b *lifecycle.Builder, args spec.Cluster) (pulumi.Map, error) {
	c, err := newCluster(ctx, b, args)
	if err != nil {
		return nil, err
	}
	preflight := c.addPreflight()
	roles := c.addRoles(preflight)
	logGroup := c.addLogGroup(preflight)
	sweep := c.addSweep(preflight, roles, logGroup)
	controlPlane := c.addControlPlane(sweep)

	access := c.addAccessEntries(controlPlane)
	api := c.addBarrier(resources.StageAPI, controlPlane, access)
	early := c.addAddons(spec.BeforeCompute, controlPlane)
	// Compute does not wait for the API server, but draining it later needs the access entries.
	beforeCompute := c.addBarrier(resources.StageBeforeCompute, controlPlane, early, access)

	groups := c.addNodeGroups(beforeCompute)
	profiles := c.addFargateChain(beforeCompute)
	compute := c.addBarrier(resources.StageCompute, api, beforeCompute, groups, profiles)

	late := c.addAddons(spec.AfterCompute, compute)
	ready := c.addBarrier(resources.StageReady, compute, late)
	guard := c.addGuard(ready)
	return c.outputs(guard), nil
}

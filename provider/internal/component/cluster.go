// Package component holds the components. They only declare children and the edges between them.
package component

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Cluster is a whole EKS cluster.
var Cluster = lifecycle.Component[clusterArgs, clusterOutputs](lifecycle.Info{
	Name: "Cluster",
	Description: "An EKS cluster that works when `pulumi up` returns, " +
		"and leaves nothing when `pulumi destroy` returns. " +
		"Its outputs arrive once the API server answers, the nodes are Ready and CoreDNS serves.",
}, buildCluster)

// buildCluster is the order. Each call's arguments are its dependsOn edges, and delete runs backwards.
//
//	Preflight ─► roles, security groups, log group ─► Sweep ─► ControlPlane
//	ControlPlane ─► access entries ─► Barrier api ─► early manifests ─┐
//	ControlPlane ─► add-on identities ─► early add-ons ───────────────┴─► Barrier before-compute
//	Barrier before-compute ─► node groups, side by side ──────────────┐
//	Barrier before-compute ─► Fargate 1 ─► Fargate 2 ─► … ────────────┼─► Barrier compute
//	Barrier api ──────────────────────────────────────────────────────┘
//	Barrier compute ─► late add-ons ───────────────────┐
//	Barrier compute ─► capabilities ─► late manifests ─┴─► Barrier ready
//	late add-ons, late manifests ─► Rollback, with allowRollback ─► Barrier ready
//	Barrier ready ─► StaySignal, Prune ─► TeardownGuard ─► outputs
func buildCluster(ctx context.Context, b *lifecycle.Builder, args clusterArgs) (pulumi.Map, error) {
	c, err := newCluster(ctx, b, args.Cluster)
	if err != nil {
		return nil, err
	}
	if args.Name != "" {
		b.Run.ClusterConstructs.Set(args.Name, ctx.Done())
	}
	preflight := c.addPreflight()
	if err := c.awaitLiveCompute(preflight); err != nil {
		return nil, err
	}
	sweep := c.addSweep(c.addServiceRoles(preflight), c.addComputePrerequisites(preflight),
		c.addHybridNodeRole(preflight), c.addCapabilityRoles(preflight),
		c.addSecurityGroups(preflight), c.addLogGroup(preflight))
	controlPlane := c.addControlPlane(sweep)

	identities := slices.Concat(c.addOidcProvider(controlPlane), c.addKarpenterAccess(controlPlane))
	earlyAddons := c.addAddons(spec.BeforeCompute, controlPlane)
	access := c.addAccessEntries(controlPlane)
	api := c.addStageBarrier(ordering.StageAPI, controlPlane, access)
	earlyObjects := slices.Concat(c.addManifests(spec.BeforeCompute, api), c.addAwsAuth(api))
	// Compute waits for the API server only through early objects, but draining it later needs the access entries.
	beforeCompute := c.addStageBarrier(ordering.StageBeforeCompute,
		controlPlane, identities, earlyAddons, earlyObjects, access)

	groups := c.addNodeGroups(beforeCompute)
	profiles := c.addFargateChain(beforeCompute)
	compute := c.addStageBarrier(ordering.StageCompute, api, beforeCompute, groups, profiles)

	lateAddons := c.addAddons(spec.AfterCompute, compute)
	capabilities := c.addCapabilities(compute)
	// A manifest may hold objects of the kinds that a capability defines.
	lateManifests := c.addManifests(spec.AfterCompute, slices.Concat(compute, capabilities))
	identityProvider := c.addIdentityProvider(compute, lateAddons)
	// Manifests come first too, since they may drop what the earlier version does not serve.
	rollback := c.addRollback(slices.Concat(compute, lateAddons, lateManifests))
	ready := c.addStageBarrier(ordering.StageReady,
		compute, identityProvider, lateAddons, capabilities, lateManifests, rollback)
	return c.outputs(c.addGuard(ready, c.addStaySignal(ready), c.addPrune(ready))), nil
}

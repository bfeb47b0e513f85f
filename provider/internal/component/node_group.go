package component

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/resources"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// NodeGroup is a node group for any cluster.
var NodeGroup = lifecycle.Component[nodeGroupArgs, ComputeSummary](lifecycle.Info{
	Name: "NodeGroup",
	Description: "A managed node group with its role and launch template, for any cluster, or for a Cluster once something of yours " +
		"is installed. Its outputs arrive once its nodes are Ready.",
}, buildNodeGroup)

type nodeGroupArgs struct {
	resources.ClusterRef
	spec.ClusterNodeGroup
	ClusterVersion string                `json:"clusterVersion,omitempty" form:"version" doc:"The cluster's version output, for the nodes to follow. Raising it rolls them. By default they stay at the version that they start with."`
	Readiness      spec.ClusterReadiness `json:"readiness,omitzero" doc:"How the barrier decides that the nodes work. Of the timeouts, it reads compute."`
}

// buildNodeGroup is the order: Preflight ─► role, template ─► ManagedNodeGroup ─► Barrier compute ─► outputs.
func buildNodeGroup(ctx context.Context, b *lifecycle.Builder, args nodeGroupArgs) (pulumi.Map, error) {
	s, err := newSite(ctx, b)
	if err != nil {
		return nil, err
	}
	checked := b.Add(lifecycle.Declaration{Type: "Preflight", Suffix: "preflight", Inputs: []pulumi.Map{b.Inputs.Pick("readiness"), {
		"name": b.Inputs.At("clusterName").Input(), "version": b.Inputs.At("clusterVersion").Input(), "nodeGroupsOnly": pulumi.Bool(true),
		"nodeGroups": pulumi.Map{preflight.LoneGroup: b.Inputs.Pick(fieldsOf[spec.ClusterNodeGroup]()...)},
	}}})
	s.clusterName, s.ref = checked.Name, b.Inputs.Pick(fieldsOf[resources.ClusterRef]()...)
	// Names in AWS must differ from those of another stack's NodeGroup, and of the Cluster's own groups.
	s.scope = b.Name + "-" + lifecycle.Digest(b.Pulumi.Project(), b.Pulumi.Stack())[:4]

	roleArn, role := s.nodeRole(b, "group", b.Inputs, step{checked})
	timeout := b.Inputs.At("readiness", "timeouts", "compute").Input()
	group := s.addNodeGroup(b, nodeGroupPlan{
		suffix: "group", namePrefix: s.scope, inputs: b.Inputs, roleArn: roleArn, version: b.Inputs.At("clusterVersion").Input(),
		readyTimeout: timeout, templateAfter: step{checked}, after: step{role},
	})
	awaited := pulumi.Array{}
	if spec.On(args.GatesReadiness) {
		awaited = append(awaited, group.Name)
	}
	barrier := s.addBarrier(b, resources.StageCompute, b.Inputs.At("readiness"), pulumi.Map{"timeout": timeout, "nodeGroups": awaited}, step{group})
	return behind(barrier, pulumi.Map{"name": group.Name, "arn": group.Arn, "roleArn": roleArn}), nil
}

package component

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// NodeGroup is a node group for any cluster.
var NodeGroup = lifecycle.Component[nodeGroupArgs, nodeGroupOutputs](lifecycle.Info{
	Name: "NodeGroup",
	Description: "A node group with its role and launch template, for any cluster, " +
		"or for a Cluster once something of yours is installed. Its outputs arrive once its nodes are Ready.",
}, buildNodeGroup)

type nodeGroupArgs struct {
	incluster.ClusterRef
	spec.NodeGroup
	// The cluster's version output, for the nodes to follow. Raising it rolls them. By default they stay at the version
	// that they start with.
	ClusterVersion string `json:"clusterVersion,omitempty" form:"version"`
	// Set it to true to let a lower version or clusterVersion roll a managed group back one minor, as EKS allows after
	// an upgrade. Defaults to false. A change rolls no node of a group that is at its version.
	AllowRollback bool `json:"allowRollback,omitempty"`
	// The cluster's preparedCertificateAuthorityId output, for the nodes to follow a rotation of its certificate
	// authority. Another id rolls them, unless a launchTemplate of yours has their bootstrap. Defaults to the last one
	// given.
	CertificateAuthorityID string `json:"certificateAuthorityId,omitempty" form:"authority"`
	// A permissions boundary and a path for the role. Defaults to none. A change of path replaces the role, and what
	// uses it.
	Iam spec.IamSettings `json:"iam,omitzero"`
	// Which of preflight's rules only warn. By default all that can refuse do. A change replaces nothing.
	Preflight spec.PreflightSettings `json:"preflight,omitzero"`
	// How the barrier decides that the nodes work. Of the timeouts, it reads compute. Each setting has a default. A
	// change replaces nothing.
	Readiness spec.ClusterReadiness `json:"readiness,omitzero"`
}

// buildNodeGroup is the order: Preflight ─► role, template ─► the group ─► Barrier compute ─► outputs.
func buildNodeGroup(ctx context.Context, base *lifecycle.Builder, args nodeGroupArgs) (pulumi.Map, error) {
	b, err := builderForExistingCluster(ctx, base)
	if err != nil {
		return nil, err
	}
	version := b.Inputs.At(prop.ClusterVersion).Input()
	checked := b.Add(lifecycle.ChildSpec{
		Type: "Preflight", Suffix: "preflight",
		Inputs: []pulumi.Map{b.Inputs.Pick(prop.Readiness, prop.Preflight, prop.Iam), {
			"name":           b.clusterName,
			"version":        version,
			"nodeGroupsOnly": pulumi.Bool(true),
			"madeFor":        b.madeFor(),
			"nodeGroups":     pulumi.Map{preflight.StandaloneGroupKey: b.Inputs.Pick(fieldsOf[spec.NodeGroup]()...)},
		}},
	})
	if err := b.awaitLiveCompute(checked); err != nil {
		return nil, err
	}
	g := &nodeGroup{suffix: "group", namePrefix: b.awsNameQualifier, args: args.NodeGroup, inputs: b.Inputs}
	g.adoption = adoptionOf(b.adoptions.AdoptedNodeGroups, preflight.StandaloneGroupKey)
	prerequisites := b.addNodeGroupPrerequisites(g, b.liveCNIPoliciesForNodeRole(), checked)
	b.addNodeGroup(g, nodeGroupOptions{
		clusterVersion:         version,
		allowRollback:          b.Inputs.At(prop.AllowRollback).Input(),
		templateAfter:          childList{checked},
		certificateAuthorityID: b.Inputs.At(prop.CertificateAuthorityID).Input(),
		after:                  append(prerequisites, checked),
	})
	awaited := awaitedGroups(g)
	awaited["timeout"] = b.timeout(prop.Compute)
	barrier := b.addBarrier(ordering.StageCompute, awaited, childList{g.group})
	b.TakeOutputsFromState(ctx, &g.roleArn)
	return outputsAfter(barrier, b.groupOutputs(g)), nil
}

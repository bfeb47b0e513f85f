package controllers

import (
	"context"
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fleet"
)

// autoClusterTag names the cluster on what Auto Mode and Karpenter make.
const autoClusterTag = "eks:eks-cluster-name"

// autoNodes is Auto Mode's compute: managed instances for waiting pods, which go when Auto Mode does.
type autoNodes struct {
	demand
	machines []*fleet.Machine
}

func newAutoNodes(s *Set) *autoNodes { return &autoNodes{demand: newDemand(s)} }

func (s *Set) autoTags() map[string]string {
	return map[string]string{autoClusterTag: s.Cluster.Name, account.OperatorFact: "eks.amazonaws.com"}
}

func (a *autoNodes) step(ctx context.Context) {
	defer func() { a.autoInstances.Store(int32(len(a.machines))) }()
	auto := a.Cluster.AutoMode()
	if len(auto.NodePools) == 0 {
		a.machines = slices.DeleteFunc(a.machines, func(m *fleet.Machine) bool {
			err := a.Fleet.Terminate(ctx, m, false)
			a.report(ctx, "terminating an Auto Mode instance", err)
			return err == nil
		})
		return
	}
	pods := a.unmet()
	if len(pods) == 0 {
		return
	}
	a.autoInstances.Add(1)
	pool, tags := slices.Min(auto.NodePools), a.autoTags()
	maps.Copy(tags, map[string]string{"eks:kubernetes-node-class-name": "default", "eks:kubernetes-node-pool-name": pool})
	m, err := a.launch(ctx, fleet.Spec{
		RoleARN: auto.NodeRoleARN, BuiltInCNI: true, HostOnlyMetadata: true, InstanceTags: tags, VolumeTags: a.autoTags(), InterfaceTags: a.autoTags(),
		Labels: map[string]string{fleet.ComputeTypeLabel: "auto", poolLabel: pool},
	}, pods)
	if a.report(ctx, "launching an Auto Mode instance", err); err == nil {
		a.machines = append(a.machines, m)
	}
}

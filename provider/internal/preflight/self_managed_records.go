package preflight

import (
	"cmp"
	"context"
	"errors"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// readScalingGroup gives nil for a group that cannot be adopted, which checkSelfManagedAdoptions reports, and for one
// that the stack made for itself.
func (r *adoptionReader) readScalingGroup(ctx context.Context, entry adoptedEntry) (*LiveSelfManagedGroup, error) {
	var cluster *ekstypes.Cluster
	if entry.first { // Only the first record needs the nodes.
		cluster = r.live
	}
	live, err := ReadSelfManagedGroup(ctx, r.AWS, cluster, cmp.Or(entry.current, entry.record.Name))
	if _, refused := errors.AsType[NotAdoptableError](err); refused {
		return nil, nil
	}
	tags := live.Group.TagMap()
	madeByStack := r.Stack.Owns(tags) && tags[ownership.AdoptedTag] == "" && !ownership.IsBeingAdopted(tags)
	if err != nil || madeByStack {
		return nil, err
	}
	return &live, nil
}

// selfManagedWithLiveValues is groupWithLiveValues for a self-managed group.
func (e adoptedEntry) selfManagedWithLiveValues(g spec.NodeGroup, known func(prop.Path) bool) spec.NodeGroup {
	g = e.withKeptRoleAndTemplate(g)
	if g.AmiType == "" {
		g.OperatingSystem = cmp.Or(g.OperatingSystem, e.record.OperatingSystem)
	}
	if e.scalingGroup == nil {
		return g
	}
	live := e.scalingGroup.Inputs
	if own := g.LaunchTemplate; own != nil && own.ID == live.LaunchTemplate.ID && own.Version == "" {
		g.LaunchTemplate = &spec.LaunchTemplateReference{ID: own.ID, Version: e.scalingGroup.TemplateVersion}
	}
	if g.SubnetIDs == nil && known(prop.SubnetIDs) && !g.EFA {
		g.SubnetIDs = live.SubnetIDs
	}
	if len(g.InstanceTypes) == 0 && known(prop.InstanceTypes) {
		g.InstanceTypes = live.InstanceTypes
	}
	g.ScalingConfig = g.ScalingConfig.Over(live.ScalingConfig.MinSize, live.ScalingConfig.MaxSize)
	return g
}

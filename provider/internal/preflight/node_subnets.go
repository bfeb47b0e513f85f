package preflight

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// followsLiveSubnets reports whether the program leaves it to a cluster that it did not make where compute goes.
func (r Request) followsLiveSubnets() bool {
	return (r.NodeGroupsOnly || r.Want.Adopt != nil) && len(r.Want.SubnetIDs) == 0 && r.Known(prop.SubnetIDs)
}

// NodeSubnets are where the cluster's compute runs, if none of it is in the control plane's subnets. Those are then
// the control plane's own, often with no way out, and no default for new compute. Otherwise they are nil.
func NodeSubnets(ctx context.Context, request Request) ([]string, error) {
	needsDefault := slices.ContainsFunc(compute.Declared(request.Want), func(declared compute.Declaration) bool {
		return len(declared.SubnetIDs) == 0 && !request.Adopted.takesOver(declared)
	})
	name := request.liveClusterName()
	if !needsDefault || !request.followsLiveSubnets() || name == "" {
		return nil, nil
	}
	live, err := (&factCollector{Request: request}).findCluster(ctx, name)
	if live == nil {
		return nil, err
	}
	ids, err := subnetsInUse(ctx, request.AWS, name)
	shared := slices.ContainsFunc(ids, func(id string) bool {
		return slices.Contains(live.ResourcesVpcConfig.SubnetIds, id)
	})
	if err != nil || shared {
		return nil, awsapi.IgnoreDeniedOrGone(err)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

func subnetsInUse(ctx context.Context, session *awsapi.Session, cluster string) (ids []string, _ error) {
	groups, err := compute.Cluster{AWS: session, Name: cluster}.List(ctx, compute.ManagedNodeGroup{})
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if isWorking(group.Health) {
			ids = append(ids, group.NextNode.SubnetIDs...)
		}
	}
	instances, err := session.NonTerminatingInstances(ctx, awsapi.Filter("tag-key", clusterTagPrefix+cluster))
	for _, instance := range instances {
		if _, managed := awsapi.EC2Tags(instance.Tags)["eks:nodegroup-name"]; !managed {
			ids = append(ids, aws.ToString(instance.SubnetId))
		}
	}
	if err != nil || len(ids) > 0 {
		return ids, err
	}
	profiles, err := session.FargateProfiles(ctx, cluster)
	for _, profile := range profiles {
		ids = append(ids, profile.Subnets...)
	}
	return ids, err
}

// defaultSubnetIDs are those among which compute chooses if it names none.
func (r Request) defaultSubnetIDs() []string {
	if len(r.NodeSubnetIDs) > 0 {
		return r.NodeSubnetIDs
	}
	return r.Want.SubnetIDs
}

// warnOfMovingControlPlane is for subnetIds that were meant for the nodes of an adopted cluster.
func warnOfMovingControlPlane(r *ruleContext) {
	if r.Want.Adopt == nil || r.live == nil || len(r.Want.ControlPlaneSubnetIDs) > 0 ||
		!r.Known(prop.SubnetIDs) || !r.Known(prop.ControlPlaneSubnetIDs) {
		return
	}
	if has := r.live.ResourcesVpcConfig.SubnetIds; !ownership.SameSet(has, r.Want.SubnetIDs) {
		r.warn(ruleAdoptedSettings, prop.SubnetIDs, "this moves the control plane too. "+
			"To leave it where it is, set controlPlaneSubnetIds to %s", setText(has))
	}
}

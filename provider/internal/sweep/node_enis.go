package sweep

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// NodeENIs are the ENIs that the VPC CNI made for the instances of one group.
type NodeENIs struct {
	AWS       *awsapi.Session
	Cluster   *types.Cluster
	Group     compute.Ref
	Instances []string
	Settings  spec.TeardownSettings
}

// eniDetachTimeout allows for the 30 s that the CNI holds a freed address before it lets the ENI go.
// https://aws.github.io/aws-eks-best-practices/networking/vpc-cni
const eniDetachTimeout = 45 * time.Second

// list lists the ENIs that the CNI made for the group's instances.
func (n *NodeENIs) list(ctx context.Context) (all []eniSummary, err error) {
	inVPC := awsapi.Filter("vpc-id", aws.ToString(n.Cluster.ResourcesVpcConfig.VpcId))
	for instances := range slices.Chunk(n.Instances, 100) { // Assumed: a call takes 200 filter values at most.
		var descriptions []string
		for _, id := range instances {
			descriptions = append(descriptions, cniDescriptionPrefix+id)
		}
		found, err := listENIs(ctx, n.AWS, inVPC, awsapi.Filter("description", descriptions...))
		if err != nil {
			return nil, err
		}
		for _, eni := range found {
			if slices.Contains(descriptions, eni.description) {
				all = append(all, eni)
			}
		}
	}
	return all, nil
}

// AwaitDetached keeps the CNI from being stopped between detaching an ENI and deleting it, which leaks the ENI. Not
// documented; reported in
// https://github.com/aws/amazon-vpc-cni-k8s/issues/1223
// It gives up quietly: a warm pool never goes, and what is left is removed after the nodes.
func (n *NodeENIs) AwaitDetached(ctx context.Context, stillInUse map[string]bool) {
	detached := wait.For{What: "the CNI to release addresses", Timeout: eniDetachTimeout}
	_ = detached.Until(ctx, func(ctx context.Context) error {
		enis, err := n.list(ctx)
		attached := slices.DeleteFunc(enis, func(eni eniSummary) bool {
			return eni.available || stillInUse[eni.instanceID]
		})
		if err == nil && len(attached) > 0 {
			return wait.NotYet("the nodes still have %s", report.Counted(len(attached), "ENI"))
		}
		return err
	})
}

// InferInstances is for a deletion that an earlier run began, after which the group's instances can no longer be
// listed. It takes for them the ended instances that have left an ENI in the cluster's own security group.
// Assumed: EKS stops naming a group's Auto Scaling group, or that group its instances, during the deletion.
func (n *NodeENIs) InferInstances(ctx context.Context) error {
	network := n.Cluster.ResourcesVpcConfig
	leaked, err := leakedENIs(ctx, n.AWS, aws.ToString(network.VpcId), aws.ToString(network.ClusterSecurityGroupId))
	for _, eni := range leaked {
		if id := strings.TrimPrefix(eni.description, cniDescriptionPrefix); !slices.Contains(n.Instances, id) {
			n.Instances = append(n.Instances, id)
		}
	}
	return err
}

// DeleteLeaked deletes the ENIs that the CNI made for the group's instances, and left behind.
func (n *NodeENIs) DeleteLeaked(ctx context.Context) error {
	return deleteUntilNoneLeft(ctx, "the ENIs of "+n.Group.String(), n.Settings.Timeout, n.findLeaked, logDeletion)
}

func (n *NodeENIs) findLeaked(ctx context.Context) (findings []Finding, err error) {
	enis, err := n.list(ctx)
	for _, eni := range enis {
		m := clusterTagMatcher{*n.Cluster.Name, eni.tags}
		proven := m.eniProof(eni.description, true) != "" && m.conflictingClusterTag() == ""
		if eni.available && proven && n.Settings.KeepTagAmong(eni.tags) == "" {
			findings = append(findings, Finding{
				Type: eniType, ID: eni.id, remove: eniDeleter(n.AWS, eni),
				Proof: "the VPC CNI left it behind, with the description " + eni.description,
			})
		}
	}
	return findings, err
}

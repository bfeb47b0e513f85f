package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Obstacle is what the destroy of a living cluster would trip on, or leave behind, whichever tool runs it.
type Obstacle struct {
	Object, Reason, Advice string
	// IDs are given where Object stands for several.
	IDs []string
	// Protected says that its owner has locked it.
	Protected bool
}

// Obstacles only reads. The caller lists the VPC's instances, which it needs too.
func Obstacles(
	ctx context.Context, session *awsapi.Session, cluster *ekstypes.Cluster, instances func() ([]types.Instance, error),
) ([]Obstacle, error) {
	s := ForCluster(session, cluster, spec.TeardownSettings{})
	s.givenInstances = instances
	found, err := s.takeInventory(ctx, everything)
	if err != nil {
		return nil, err
	}
	return s.obstacles(found, awsapi.OrZero(cluster.ResourcesVpcConfig.ClusterSecurityGroupId)), nil
}

func (s *Sweep) obstacles(found inventory, clusterGroup string) (all []Obstacle) {
	add := func(object, reason, advice, id string) {
		at := slices.IndexFunc(all, func(o Obstacle) bool { return o.Object == object })
		if at < 0 {
			at, all = len(all), append(all, Obstacle{Object: object, Reason: reason, Advice: advice})
		}
		all[at].IDs = append(all[at].IDs, id)
	}
	const afterwards = " first, or run `eksready sweep` afterwards"
	proven := map[string]bool{}
	for _, f := range s.judge(found).Findings {
		proven[f.ID] = true
		switch {
		case f.Protected:
			all = append(all, Obstacle{
				Object: f.String(), Reason: "it cannot be deleted: " + f.KeepReason, Protected: true,
				Advice: "Before a destroy, lift that yourself",
			})
		case f.Type == loadBalancerType:
			add("load balancers", "they can outlive the cluster, and hold its subnets",
				"Delete their Services and Ingresses"+afterwards, f.ID)
		case f.Type == instanceType && f.remove != nil:
			add("Karpenter's instances", "they would run on without the cluster", "Delete their NodePools"+afterwards,
				f.ID)
		case f.Type == eniType && f.remove != nil && f.toDelete():
			add("detached network interfaces", "they hold security groups and subnets", "Delete them"+afterwards, f.ID)
		case f.Type == "volume":
			add("volumes", "they would outlive the cluster, with their data and their cost",
				"Delete the claims whose data you do not need first", f.ID)
		}
	}
	nodes := map[string]bool{}
	for _, instance := range found.instances {
		nodes[*instance.InstanceId] = IsNodeOf(awsapi.EC2Tags(instance.Tags), s.Cluster)
	}
	for _, eni := range found.enis {
		ofCluster := proven[eni.id] || nodes[eni.instanceID] || strings.HasPrefix(eni.description, "Amazon EKS ") ||
			strings.HasPrefix(eni.description, "Fargate")
		if !ofCluster && slices.Contains(eni.groupIDs, clusterGroup) {
			add("security group "+clusterGroup, "what is not the cluster's uses it, so EKS would leave it behind",
				"Give those another group first",
				fmt.Sprintf("%s %s (%s)", eniType, eni.id, strings.TrimSpace(eni.description+" "+eni.instanceID)))
		}
	}
	return all
}

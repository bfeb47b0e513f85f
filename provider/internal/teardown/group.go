package teardown

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

// Group is a node group on its way out. Every step touches its own nodes only.
type Group struct {
	AWS     *awsapi.Session
	Cluster *types.Cluster
	Name    string
	Stack   string

	instances []string
}

// Vacate readies the group for deletion.
func (g *Group) Vacate(ctx context.Context) (err error) {
	g.instances, err = g.AWS.GroupInstanceIDs(ctx, *g.Cluster.Name, g.Name)
	return err
}

// RemoveInterfaces deletes the interfaces that the CNI made for the group's instances, and left behind.
func (g *Group) RemoveInterfaces(ctx context.Context) error {
	return clearAway(ctx, "the interfaces of node group "+g.Name+" to go", func(ctx context.Context) ([]Finding, error) {
		var findings []Finding
		for instances := range slices.Chunk(g.instances, 100) { // A call takes 200 filter values at most.
			var descriptions []string
			for _, id := range instances {
				descriptions = append(descriptions, cniDescription+id)
			}
			interfaces, err := g.AWS.Interfaces(ctx, awsapi.Filter("vpc-id", aws.ToString(g.Cluster.ResourcesVpcConfig.VpcId)),
				awsapi.Filter("description", descriptions...), awsapi.Filter("status", "available"))
			if err != nil {
				return nil, err
			}
			for _, eni := range interfaces {
				if slices.Contains(descriptions, aws.ToString(eni.Description)) {
					findings = append(findings, interfaceFinding(g.AWS, eni, "description "+*eni.Description))
				}
			}
		}
		return findings, nil
	})
}

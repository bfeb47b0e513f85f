package nodes

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// readForImport refuses a group that is not this cluster's to manage, and finds the inputs that it does not show.
func (s *selfManagedState) readForImport(ctx context.Context, op *lifecycle.Op, live awsapi.AutoScalingGroup) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	found, err := preflight.DescribeSelfManagedGroup(ctx, op.AWS, live)
	if err != nil {
		return err
	}
	if !slices.Contains(found.TaggedClusters(), s.ClusterName) {
		return fmt.Errorf("neither %s nor its launch template has the tag %s, so its instances are not known to be "+
			"nodes of that cluster. Check the id, or add the tag", s.Name, clusterTagKey(s.ClusterName))
	}
	s.NodeRoleArn, s.CapacityType = found.Inputs.NodeRoleArn, found.Inputs.CapacityType
	entry, _ := op.AWS.AccessEntry(ctx, s.ClusterName, s.NodeRoleArn) // The role may be in aws-auth instead.
	s.Windows = aws.ToString(entry.Type) == string(spec.Windows.NodeEntryType())
	return nil
}

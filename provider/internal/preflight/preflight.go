// Package preflight finds what would make a cluster fail, before anything is written.
package preflight

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Request is a cluster to check.
type Request struct {
	AWS   *awsapi.Session
	Stack string
	// Old is the inputs that last passed, and nil for a new cluster.
	Old  *spec.Cluster
	Want spec.Cluster
	// Known reports whether the input at a path is known yet.
	Known func(path ...string) bool
}

// Run checks the request, and names the cluster's VPC if it is known.
func Run(ctx context.Context, r Request) (vpc string, err error) {
	var problems shape.Problems
	if r.Old != nil && r.Want.Name != "" && r.Want.Name != r.Old.Name {
		if _, err := r.AWS.Cluster(ctx, r.Old.Name, ""); err == nil {
			problems.Add("name", "cluster %s cannot be renamed, and no edit replaces a cluster. Put the old name back", r.Old.Name)
		} else if !awsapi.Gone(err) {
			return "", err
		}
	}
	if !r.Want.HasGatingCompute() {
		report.Warn(ctx, "the cluster has no compute that gates readiness, so late add-ons are made but not awaited")
	}
	if !r.Known("subnetIds") {
		return "", problems.Err()
	}
	subnets, err := r.AWS.Subnets(ctx, r.Want.SubnetIDs)
	if err != nil {
		return "", err
	}
	for i, id := range r.Want.SubnetIDs {
		subnet, found := subnets[id]
		if !found {
			problems.Add(fmt.Sprintf("subnetIds[%d]", i), "%s does not exist in region %s", id, r.AWS.Region)
			continue
		}
		vpc = aws.ToString(subnet.VpcId)
	}
	return vpc, problems.Err()
}

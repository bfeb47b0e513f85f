package resources

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
)

// Sweep removes what a cluster leaves in AWS.
var Sweep = lifecycle.Custom[sweepArgs, sweepState](lifecycle.Info{
	Name: "Sweep",
	Description: "A delete-ordering hook, to be made before a ControlPlane. Its Delete does nothing while the cluster exists. " +
		"Once the cluster is gone, it removes what provably belonged to it.",
}, sweep{})

type sweep struct{}

type sweepArgs struct {
	ClusterName string `json:"clusterName" is:"replaces,identity" form:"name" max:"100" doc:"The cluster's name."`
	VpcID       string `json:"vpcId" is:"replaces" form:"vpc" doc:"The cluster's VPC. Nothing in another is touched."`
}

type sweepState struct {
	sweepArgs
	lifecycle.Record
}

func (sweep) Create(_ context.Context, op *lifecycle.Op, s *sweepState) error {
	op.Accept(s.ClusterName)
	return nil
}

func (sweep) Read(context.Context, *lifecycle.Op, *sweepState) error { return nil }

func (sweep) Update(context.Context, *lifecycle.Op, *sweepState, sweepArgs) error { return nil }

func (sweep) Delete(ctx context.Context, op *lifecycle.Op, s *sweepState) error {
	_, err := (&ClusterRef{ClusterName: s.ClusterName}).cluster(ctx, op)
	if err == nil {
		report.Info(ctx, "cluster %s exists, so nothing was swept", s.ClusterName)
	}
	if !awsapi.Gone(err) {
		return err
	}
	return teardown.Sweep{AWS: op.AWS, Cluster: s.ClusterName, VpcID: s.VpcID}.Run(ctx)
}

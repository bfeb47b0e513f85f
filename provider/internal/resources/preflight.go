package resources

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Preflight checks a cluster's inputs against AWS before anything is written.
var Preflight = lifecycle.Custom[preflightArgs, preflightState](lifecycle.Info{
	Name: "Preflight",
	Description: "Checks a cluster's inputs against AWS, in preview and before the first write, and reports every problem at once. " +
		"It also puts a generated cluster name into state before anything is made under it. It changes nothing in AWS.",
}, preflightCheck{})

type preflightCheck struct{}

type preflightArgs struct {
	spec.Cluster
	MadeFor        string `json:"madeFor,omitempty" doc:"The madeFor of the roles that the inputs may not name as the user's own. Defaults to the cluster's name. A change replaces nothing."`
	NodeGroupsOnly bool   `json:"nodeGroupsOnly,omitempty" doc:"Set it to true to check only the node groups, against the existing cluster of this name. Defaults to false. A change replaces nothing."`
}

type preflightState struct {
	preflightArgs
	lifecycle.Record
	VpcID      string `json:"vpcId" doc:"The VPC of the subnets."`
	CreatorArn string `json:"creatorArn" doc:"The IAM principal of the first run."`
}

func preflightRequest(op *lifecycle.Op, s *preflightState, want preflightArgs) preflight.Request {
	request := preflight.Request{AWS: op.AWS, Stack: op.Stack(), Want: want.Cluster, NodeGroupsOnly: want.NodeGroupsOnly, MadeFor: want.MadeFor, Known: op.Known}
	if s != nil {
		request.Old, request.Creator = &s.Cluster, s.CreatorArn
	}
	return request
}

func (preflightCheck) Plan(ctx context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) error {
	_, err := preflight.Run(ctx, preflightRequest(op, s, want))
	return err
}

func (preflightCheck) Create(ctx context.Context, op *lifecycle.Op, s *preflightState) (err error) {
	request := preflightRequest(op, nil, s.preflightArgs)
	if s.Name = cmp.Or(s.Name, preflight.AdoptedName(s.Cluster)); s.Name == "" {
		if s.Name, err = earlierName(ctx, op); err != nil {
			return err
		} else if s.Name != "" {
			request.Old = &s.Cluster
		}
	}
	if s.VpcID, err = preflight.Run(ctx, request); err != nil {
		return err
	}
	s.Name = cmp.Or(s.Name, clusterStem(op)+strings.ToLower(rand.Text()[:suffixLength/2]))
	s.CreatorArn, err = op.AWS.Principal(ctx)
	return err
}

// clusterStem starts the generated name, and ends in a digest by which this resource knows the name for its own. Its
// length leaves room in the names that start with the cluster's.
func clusterStem(op *lifecycle.Op) string {
	return stem(strings.TrimSuffix(op.URN.Name(), "-preflight"), 60) + lifecycle.Digest(string(op.URN))[:suffixLength/2]
}

// earlierName finds the cluster that this resource has named before. With `--replace` the engine hands over no state,
// and a new name would turn the cluster's roles against it.
func earlierName(ctx context.Context, op *lifecycle.Op) (string, error) {
	names, err := awsapi.All(ctx, eks.NewListClustersPaginator(op.AWS.EKS, &eks.ListClustersInput{}), func(page *eks.ListClustersOutput) []string { return page.Clusters })
	for _, name := range names {
		if !strings.HasPrefix(name, clusterStem(op)) {
			continue
		}
		cluster, err := op.AWS.Cluster(ctx, name, "")
		if awsapi.IgnoreGone(err) != nil && !awsapi.Denied(err) {
			return "", err
		} else if err == nil && cluster.Tags[awsapi.StackMark] == op.Stack() && cluster.Status != awsapi.Deleting {
			return name, nil
		}
	}
	return "", err
}

func (preflightCheck) Update(ctx context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) error {
	vpc, err := preflight.Run(ctx, preflightRequest(op, s, want))
	if err != nil {
		return err
	}
	if want.Name == "" {
		want.Name = s.Name
	}
	s.preflightArgs, s.VpcID = want, vpc
	return nil
}

// Read has nothing to look at: the state is the inputs that last passed.
func (preflightCheck) Read(context.Context, *lifecycle.Op, *preflightState) error { return nil }

func (preflightCheck) Delete(context.Context, *lifecycle.Op, *preflightState) error { return nil }

package ordering

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// GetLeftovers lists what a sweep would find, and deletes nothing.
var GetLeftovers = lifecycle.Function(lifecycle.Info{
	Name: "getLeftovers",
	Description: "Lists what carries a cluster's tags in a VPC, as the sweep would judge it by default. " +
		"It works for any cluster name, living or gone, and changes nothing.",
}, getLeftovers)

type leftoversArgs struct {
	// The cluster's name.
	ClusterName string `json:"clusterName" form:"name" max:"100"`
	// The cluster's VPC.
	VpcID string `json:"vpcId" form:"vpc"`
}

type leftovers struct {
	// Whether the cluster exists. If so, the findings are in use, and a sweep would do nothing.
	ClusterExists bool `json:"clusterExists"`
	// What carries the cluster's tags, in the order of deletion.
	Findings []Leftover `json:"findings"`
	// What is not the cluster's, and would keep the VPC from being deleted.
	Blockers []string `json:"blockers"`
}

// Leftover is one finding.
type Leftover struct {
	// What it is, such as load balancer or network interface.
	Type string `json:"type"`
	// Its id, name or ARN.
	ID string `json:"id"`
	// For a volume, the namespace/name of the PersistentVolumeClaim that it was made for, if its tags say so.
	PersistentVolumeClaim string `json:"persistentVolumeClaim,omitempty"`
	// The tag or description that makes it the cluster's.
	Proof string `json:"proof"`
	// Why a sweep would keep it. It is unset for what would go.
	Kept string `json:"kept,omitempty"`
}

// Description is for the schema.
func (Leftover) Description() string { return "Something in AWS that carries a cluster's tag." }

func getLeftovers(ctx context.Context, call lifecycle.Call, args leftoversArgs) (leftovers, error) {
	_, err := call.AWS.Cluster(ctx, args.ClusterName, "")
	if awsapi.IgnoreGone(err) != nil {
		return leftovers{}, err
	}
	result := leftovers{ClusterExists: err == nil, Findings: []Leftover{}}
	survey, err := (&sweep.Sweep{AWS: call.AWS, Cluster: args.ClusterName, VpcID: args.VpcID}).Survey(ctx)
	for _, finding := range survey.Findings {
		result.Findings = append(result.Findings, Leftover{
			Type: finding.Type, ID: finding.ID, Proof: finding.Proof, Kept: finding.KeepReason,
			PersistentVolumeClaim: finding.PersistentVolumeClaim,
		})
	}
	result.Blockers = append([]string{}, survey.Blockers...)
	return result, err
}

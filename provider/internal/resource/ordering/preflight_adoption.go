package ordering

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// liveCompute is what a component must know of the cluster's compute before it can declare its own.
type liveCompute struct {
	spec.AdoptionRecords
	// The subnets of the cluster's nodes, if its control plane has others and the inputs give none.
	NodeSubnetIDs []string `json:"nodeSubnetIds,omitempty"`
}

// readLiveCompute completes the request, and gives the outputs for the next state. s is nil for a create.
func readLiveCompute(
	ctx context.Context, op *lifecycle.Op, s *preflightState, request *preflight.Request,
) (next liveCompute, err error) {
	if s != nil {
		next = s.liveCompute
	}
	request.Component = componentOf(op)
	if request.Adopted, err = preflight.ReadAdoptedCompute(ctx, *request, next.AdoptionRecords); err != nil {
		return next, err
	}
	request.NodeSubnetIDs, err = preflight.NodeSubnets(ctx, *request)
	return liveCompute{request.Adopted.Records, request.NodeSubnetIDs}, err
}

// previewLiveCompute also makes an adopted cluster's name known to the previews of the other children.
func previewLiveCompute(ctx context.Context, op *lifecycle.Op, s *preflightState, request *preflight.Request) error {
	if name := preflight.AdoptedName(request.Want); s == nil && request.Want.Name == "" && name != "" {
		op.PredictOutput(prop.Name, name)
	}
	next, err := readLiveCompute(ctx, op, s, request)
	if err != nil {
		return err
	}
	return op.PredictOutputs(next)
}

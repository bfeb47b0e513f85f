package lifecycle

import (
	"context"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
)

// Call is one call of a function. The engine refuses a result that is unknown, even in a preview.
type Call struct {
	AWS *awsapi.Session
	// Preview says that nothing of the program is being made.
	Preview bool
	// Run is shared with the components and resources.
	Run *runstate.State
}

type previewKey struct{}

// Invoke hands over whether the engine is previewing.
func (k *shim) Invoke(ctx context.Context, req *rpc.InvokeRequest) (*rpc.InvokeResponse, error) {
	return k.ResourceProviderServer.Invoke(context.WithValue(ctx, previewKey{}, req.GetPreview()), req)
}

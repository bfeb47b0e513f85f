package teardown

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// apiPatience is how long a teardown tries an API server that it can do without.
const apiPatience = 10 * time.Second

func tryAPI(ctx context.Context, client *kube.Client) error {
	return wait.For{What: "the API server", Timeout: apiPatience}.Until(ctx, client.Probe)
}

// outside reports whether tryAPI failed because a private endpoint cannot be reached from here. Any answer shows that it can.
func outside(cluster *types.Cluster, failure error) bool {
	timeout, timedOut := errors.AsType[*wait.Timeout](failure)
	return !cluster.ResourcesVpcConfig.EndpointPublicAccess && timedOut && kube.Unreachable(timeout.Last)
}

// Reach waits a little longer, for an API server that a delete cannot do without.
func Reach(ctx context.Context, client *kube.Client) error {
	return wait.For{What: "the API server", Timeout: 3 * apiPatience, Advice: SkipAdvice}.Until(ctx, client.Probe)
}

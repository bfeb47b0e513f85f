package teardown

import (
	"context"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// apiPatience is how long a teardown tries an API server that it can do without.
const apiPatience = 10 * time.Second

func tryAPI(ctx context.Context, client *kube.Client) error {
	return wait.For{What: "the API server", Timeout: apiPatience}.Until(ctx, client.Probe)
}

// Reach waits a little longer, for an API server that a delete cannot do without.
func Reach(ctx context.Context, client *kube.Client) error {
	return wait.For{What: "the API server", Timeout: 3 * apiPatience, Advice: SkipAdvice}.Until(ctx, client.Probe)
}

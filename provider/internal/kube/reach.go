package kube

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// OptionalAPITimeout is how long a teardown tries an API server that it can do without.
const OptionalAPITimeout = 10 * time.Second

// Probe makes one call that needs DNS, TCP, TLS, a valid token and a permission, on a new connection and with no retry.
func (c *Client) Probe(ctx context.Context) error {
	listOneNode := c.noKeepAlive.CoreV1().RESTClient().Get().Resource("nodes").Param("limit", "1").MaxRetries(0)
	return ClassifyError(listOneNode.Do(ctx).Error())
}

// TryAFewTimes repeats a read while the endpoint flaps or is busy, and takes a refusal for an answer.
func TryAFewTimes(ctx context.Context, timeout time.Duration, read func(context.Context) error) (last error) {
	const tries = 4
	made := 0
	_ = wait.For{What: "the API server", Timeout: timeout}.Until(ctx, func(ctx context.Context) error {
		err := read(ctx)
		if made++; made == 1 || err == nil || ctx.Err() == nil {
			last = err
		}
		if made < tries && (Unreachable(err) || FailureKindOf(err) == Server) {
			return err
		}
		return nil
	}) // last says more than the wait's own error.
	return last
}

// TryAPI waits for an API server that the caller can do without.
func (c *Client) TryAPI(ctx context.Context) error {
	return wait.For{What: "the API server", Timeout: OptionalAPITimeout}.Until(ctx, c.Probe)
}

// PreviewTimeout is how long a preview, which works without the API server, waits for its first answer.
const PreviewTimeout = 3 * time.Second

// ProbeForPreview is a Probe that does not hold a preview up.
func (c *Client) ProbeForPreview(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, PreviewTimeout)
	defer cancel()
	return c.Probe(ctx)
}

// LastFailureKind is how the last call of a TryAPI that timed out failed.
func LastFailureKind(failure error) FailureKind {
	if timeout, timedOut := errors.AsType[*wait.Timeout](failure); timedOut {
		return FailureKindOf(timeout.Last)
	}
	return ""
}

// PrivateEndpointUnreachable reports whether TryAPI failed because a private endpoint cannot be reached from here.
// Any answer shows that it can.
func PrivateEndpointUnreachable(cluster *types.Cluster, failure error) bool {
	timeout, timedOut := errors.AsType[*wait.Timeout](failure)
	return !cluster.ResourcesVpcConfig.EndpointPublicAccess && timedOut && Unreachable(timeout.Last)
}

// RequireAPI waits a little longer, for an API server that a delete cannot do without.
func (c *Client) RequireAPI(ctx context.Context) error {
	answer := wait.For{What: "the API server", Timeout: 3 * OptionalAPITimeout, Advice: spec.SkipKubernetesAdvice}
	return answer.Until(ctx, c.Probe)
}

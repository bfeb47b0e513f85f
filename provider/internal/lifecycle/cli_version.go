package lifecycle

import (
	"context"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// OldestCLI is the first Pulumi CLI that sends Cancel at the end of a run, which is when the last pending tags go.
// https://github.com/pulumi/pulumi/pull/22569
const OldestCLI = "3.231.0"

// warnOfOldCLI does not refuse, since that would keep such a CLI from destroying what it made.
func warnOfOldCLI(ctx context.Context, engine rpc.EngineClient) {
	_, err := engine.RequirePulumiVersion(ctx, &rpc.RequirePulumiVersionRequest{PulumiVersionRange: ">=" + OldestCLI})
	tooOld := status.Code(err) == codes.Unimplemented ||
		strings.Contains(status.Convert(err).Message(), "does not satisfy the version range")
	if tooOld {
		_, _ = engine.Log(ctx, &rpc.LogRequest{
			Severity: rpc.LogSeverity_WARNING,
			Message: "eksready needs Pulumi " + OldestCLI + " or later, so upgrade this CLI. It does not tell a " +
				"provider when a run ends, which leaves some new AWS objects tagged as not yet recorded in state",
		})
	}
}

package lifecycle

import (
	"context"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

// withSharedReads lets the checks of one Diff or Read share what they read from AWS, and all of them if the command
// writes nothing. The engine diffs one resource at a time, and once more for a refresh, so those calls add up.
func (r *run) withSharedReads(served p.Provider) p.Provider {
	ofRun := &awsapi.SharedReads{}
	share := func(ctx context.Context) context.Context {
		if r.onlyReads() {
			return awsapi.WithSharedReads(ctx, ofRun)
		}
		// A resource must see what those before it have done, also through other providers.
		return awsapi.WithSharedReads(ctx, &awsapi.SharedReads{})
	}
	diff, read := served.Diff, served.Read
	served.Diff = func(ctx context.Context, req p.DiffRequest) (p.DiffResponse, error) { return diff(share(ctx), req) }
	served.Read = func(ctx context.Context, req p.ReadRequest) (p.ReadResponse, error) { return read(share(ctx), req) }
	return served
}

func (r *run) onlyReads() bool { return r.command().OnlyReads && !r.updated.Load() }

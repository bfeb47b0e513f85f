package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Check names each refused property in the reason.
func (k *shim) Check(ctx context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return withPathsInReasons(k.ResourceProviderServer.Check(ctx, req))
}

// CheckConfig names each refused setting in the reason.
func (k *shim) CheckConfig(ctx context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return withPathsInReasons(k.ResourceProviderServer.CheckConfig(ctx, req))
}

// withPathsInReasons leaves no failure a property. The engine would print that property's value as Go formats it: all
// of a manifest's text, or {<nil>} for a nested path.
func withPathsInReasons(response *rpc.CheckResponse, err error) (*rpc.CheckResponse, error) {
	for _, failure := range response.GetFailures() {
		if failure.Property != "" {
			failure.Reason = prop.Problem{Path: failure.Property, Reason: failure.Reason}.String()
			failure.Property = ""
		}
	}
	return response, err
}

// blameDefaultTags rewords the problems of merged tags that the provider's defaultTags have caused.
func blameDefaultTags(problems prop.Problems, tags prop.Path, defaults, own property.Value) {
	if !defaults.IsMap() {
		return
	}
	isDefault := func(key string) bool {
		return !defaults.AsMap().Get(key).IsNull() && (!own.IsMap() || own.AsMap().Get(key).IsNull())
	}
	added := 0
	for key := range defaults.AsMap().All {
		if isDefault(key) {
			added++
		}
	}
	for i, problem := range problems {
		if key, ok := strings.CutPrefix(problem.Path, tags.String()+"."); ok && isDefault(key) {
			problems[i].Path = prop.DefaultTags.Key(key).String()
		} else if problem.Path == tags.String() && added > 0 && (own.IsMap() || own.IsNull()) {
			problems[i].Reason += fmt.Sprintf(", counting %d from the provider's %s", added, prop.DefaultTags)
		}
	}
}

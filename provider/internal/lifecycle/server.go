package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync/atomic"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Serve runs the provider as a plugin until the engine ends it.
func Serve(version string, members p.Provider) error {
	if isTokenCopy(os.Args[0]) {
		return errTokenCopy
	}
	if err := keepTokenCopy(context.Background(), version); err != nil {
		fmt.Fprintf(os.Stderr, "warning: the kubeconfig output cannot get tokens here, since the eksready plugin is "+
			"not in Pulumi's home and could not be copied there: %v. Put it on PATH, or use awsCliKubeconfig\n", err)
	}
	return provider.Main(Package, func(engine *provider.HostClient) (rpc.ResourceProviderServer, error) {
		server, err := p.RawServer(Package, version, members)(engine)
		served := &shim{ResourceProviderServer: server}
		if engine != nil { // A debugger starts the plugin with none.
			served.engine = rpc.NewEngineClient(engine.EngineConn())
		}
		return served, err
	})
}

// shim passes on what the framework drops from the engine's requests.
type shim struct {
	rpc.ResourceProviderServer
	engine rpc.EngineClient
	// defaultProvider is the reference of the provider resource that this process serves, unless that is explicit.
	defaultProvider atomic.Pointer[string]
}

// stackIdentity is how a provider knows its stack.
type stackIdentity struct {
	providerID string
	folder     stackIDDir
}

type identityKey struct{}

// Configure hands over the id of the provider resource, by which the stack is known.
func (k *shim) Configure(ctx context.Context, req *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	if k.engine != nil {
		warnOfOldCLI(ctx, k.engine)
	}
	if urn := resource.URN(req.GetUrn()); urn.IsValid() && strings.HasPrefix(urn.Name(), "default") {
		k.defaultProvider.Store(new(string(urn) + "::" + cmp.Or(req.GetId(), plugin.UnknownStringValue)))
	}
	ctx = context.WithValue(ctx, identityKey{}, stackIdentity{req.GetId(), stackIDDirOfRun()})
	return k.ResourceProviderServer.Configure(ctx, req)
}

// Construct spells a component's aliases as URNs. The framework drops any other kind, and a renamed cluster would
// then be deleted.
func (k *shim) Construct(ctx context.Context, req *rpc.ConstructRequest) (*rpc.ConstructResponse, error) {
	k.keepChildrenHere(req)
	for _, alias := range req.GetAliases() {
		if spec := alias.GetSpec(); spec != nil {
			alias.Alias = &rpc.Alias_Urn{Urn: string(aliasURN(req, spec))}
		}
	}
	return k.ResourceProviderServer.Construct(ctx, req)
}

// keepChildrenHere gives a component's children the component's own provider, since they share what a run learns.
// The engine keeps a default provider for each version and download URL that is asked for, or for none, as in YAML, and
// does not tell a component which its program asked for.
func (k *shim) keepChildrenHere(req *rpc.ConstructRequest) {
	if own := k.defaultProvider.Load(); own != nil && req.GetProviders()[Package] == "" {
		providers := map[string]string{}
		maps.Copy(providers, req.GetProviders())
		providers[Package] = *own
		req.Providers = providers
	}
}

func aliasURN(req *rpc.ConstructRequest, spec *rpc.Alias_Spec) resource.URN {
	var parentType tokens.Type
	parent := resource.URN(cmp.Or(spec.GetParentUrn(), req.GetParent()))
	if parent != "" && !spec.GetNoParent() && parent.QualifiedType() != resource.RootStackType {
		parentType = parent.QualifiedType()
	}
	return resource.NewURN(
		tokens.QName(cmp.Or(spec.GetStack(), req.GetStack())),
		tokens.PackageName(cmp.Or(spec.GetProject(), req.GetProject())),
		parentType, tokens.Type(cmp.Or(spec.GetType(), req.GetType())), cmp.Or(spec.GetName(), req.GetName()))
}

package lifecycle

import (
	"context"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

type crateArgs struct {
	Contents map[string]any `json:"contents,omitempty"`
}

// constructCrate builds a component that hands contents.inner to one child.
func constructCrate(t *testing.T, req *rpc.ConstructRequest, contents any) (map[string]stub.Registration, error) {
	stub.AWS(t, nil)
	build := func(_ context.Context, b *Builder, _ crateArgs) (pulumi.Map, error) {
		b.Add(ChildSpec{Type: "Widget", Suffix: "child", Inputs: []pulumi.Map{b.Inputs.At("contents").Pick("inner")}})
		return pulumi.Map{}, nil
	}
	crate := Component[crateArgs, struct{}](Info{Name: "Crate"}, build)
	req.Type, req.Name = Token("Crate"), "crate"
	return stub.Construct(t, func(engine *provider.HostClient) (rpc.ResourceProviderServer, error) {
		server, err := p.RawServer(Package, "1.2.3", Provider(schema.PackageSpec{}, crate))(engine)
		return &shim{ResourceProviderServer: server}, err
	}, req, stub.Map(object{"contents": contents}))
}

func TestAliasSpecsReachTheEngineAsURNs(t *testing.T) {
	const (
		prefix = "urn:pulumi:dev::shop::"
		root   = prefix + "pulumi:pulumi:Stack::shop-dev"
		nested = prefix + "my:index:Outer$my:index:Inner::parent"
	)
	for name, test := range map[string]struct {
		parent string
		spec   *rpc.Alias_Spec
		want   string
	}{
		"renamed": {root, &rpc.Alias_Spec{Name: "old"}, prefix + "eksready:index:Crate::old"},
		"under a parent": {
			nested,
			&rpc.Alias_Spec{Name: "old"},
			prefix + "my:index:Outer$my:index:Inner$eksready:index:Crate::old",
		},
		"had no parent": {
			nested,
			&rpc.Alias_Spec{Parent: &rpc.Alias_Spec_NoParent{NoParent: true}},
			prefix + "eksready:index:Crate::crate",
		},
		"had a parent": {
			root,
			&rpc.Alias_Spec{Parent: &rpc.Alias_Spec_ParentUrn{ParentUrn: prefix + "a:b:C::c"}},
			prefix + "a:b:C$eksready:index:Crate::crate",
		},
		"moved and retyped": {
			"", &rpc.Alias_Spec{Stack: "s", Project: "p", Type: "a:b:C"}, "urn:pulumi:s::p::a:b:C::crate",
		},
	} {
		t.Run(name, func(t *testing.T) {
			given := []*rpc.Alias{{Alias: &rpc.Alias_Spec_{Spec: test.spec}}}
			seen, err := constructCrate(t, &rpc.ConstructRequest{Parent: test.parent, Aliases: given}, nil)
			require.NoError(t, err)
			aliases := seen["crate"].GetAliasURNs()
			for _, alias := range seen["crate"].GetAliases() {
				aliases = append(aliases, alias.GetUrn())
			}
			assert.Equal(t, []string{test.want}, aliases)
		})
	}
}

func TestNestedMarksReachTheChild(t *testing.T) {
	const source = "urn:pulumi:dev::shop::random:index:Password::source"
	fromSource := func(literal any) property.Value {
		return stub.Value(literal).WithDependencies([]resource.URN{source})
	}
	inner := func(literal any) object { return object{"inner": literal} }
	for name, test := range map[string]struct {
		contents, want any
		depends        bool
	}{
		"secret leaf": {
			inner(object{"env": list{object{"key": stub.Secret("s")}}}),
			object{"env": list{object{"key": stub.Secret("s")}}},
			false,
		},
		"secret holder": {stub.Secret(inner(object{"key": "s"})), stub.Secret(object{"key": "s"}), false},
		"unknown leaf": {
			inner(object{"late": stub.Unknown, "early": 1}), object{"late": stub.Unknown, "early": 1}, false,
		},
		"unknown holder": {fromSource(stub.Unknown), stub.Unknown, true},
		"dependent leaf": {
			inner(object{"env": object{"key": fromSource("v")}}), object{"env": object{"key": "v"}}, true,
		},
		"dependent holder": {fromSource(inner("v")), "v", true},
		"all three": {
			inner(object{"a": stub.Secret("s"), "b": list{fromSource(stub.Unknown)}}),
			object{"a": stub.Secret("s"), "b": list{stub.Unknown}},
			true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			seen, err := constructCrate(t, &rpc.ConstructRequest{}, test.contents)
			require.NoError(t, err)
			child := seen["crate-child"]
			assert.Equal(t, stub.Value(test.want), child.Inputs.Get("inner"))
			if dependencies := child.GetPropertyDependencies()["inner"].GetUrns(); test.depends {
				assert.Equal(t, []string{source}, dependencies)
			} else {
				assert.Empty(t, dependencies)
			}
		})
	}
}

func TestChildrenGetThePluginsVersionAndTheComponentsTimeouts(t *testing.T) {
	given := &rpc.ConstructRequest_CustomTimeouts{Delete: "90m"}
	seen, err := constructCrate(t, &rpc.ConstructRequest{CustomTimeouts: given}, nil)
	require.NoError(t, err)
	child := seen["crate-child"]
	timeouts := child.GetCustomTimeouts()
	passedOn := []string{timeouts.GetCreate(), timeouts.GetUpdate(), timeouts.GetDelete()}
	assert.Equal(t, []string{"", "", "1h30m0s"}, passedOn)
	assert.Equal(t, "1.2.3", child.GetVersion())
}

func TestDisagreeingWithTheAWSProviderIsRefused(t *testing.T) {
	const role = `{"roleArn":"arn:aws:iam::999999999999:role/deploy"}`
	for _, test := range []struct{ key, value, advice string }{
		{"aws:region", "us-east-1", "eksready:region"},
		{"aws:profile", "prod", "eksready:profile"},
		{"aws:assumeRole", role, "eksready:assumeRole"},
		{"aws:assumeRoles", "[" + role + "]", "eksready:assumeRole"},
	} {
		seen, err := constructCrate(t, &rpc.ConstructRequest{Config: map[string]string{test.key: test.value}}, nil)
		assert.ErrorContains(t, err, test.advice)
		assert.Empty(t, seen)
	}
	agreeing := map[string]string{"aws:region": stub.Region, "aws:profile": "default"}
	_, err := constructCrate(t, &rpc.ConstructRequest{Config: agreeing}, nil)
	assert.NoError(t, err)
}

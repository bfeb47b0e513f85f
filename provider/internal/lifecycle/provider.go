package lifecycle

import (
	"context"
	_ "embed"
	"encoding/json"
	"reflect"
	"sync"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/middleware"
	"github.com/pulumi/pulumi-go-provider/middleware/cancel"

	//nolint:staticcheck // SDKs still send nested settings as JSON text.
	"github.com/pulumi/pulumi-go-provider/middleware/complexconfig"
	contextware "github.com/pulumi/pulumi-go-provider/middleware/context"
	"github.com/pulumi/pulumi-go-provider/middleware/dispatch"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Package is the Pulumi package's name.
const Package = "eksready"

// Token is the full name of one of the package's resources, functions or types.
func Token(name string) string { return Package + ":index:" + name }

// providerState is what the members of one provider process share.
type providerState struct {
	rawSettings property.Map
	session     func() (*awsapi.Session, error)
	afterSave   afterSaveQueue
	run         *run
	outcomes    outcomes
}

// Member is a resource, a component or a function.
type Member struct {
	serve    func(*providerState, dispatch.Options)
	describe func(shape.Types, *schema.PackageSpec)
}

// Custom declares a custom resource.
func Custom[A, S any](info Info, resource Resource[A, S]) Member {
	return Member{
		serve: func(h *providerState, routes dispatch.Options) {
			routes.Customs[tokens.Type(Token(info.Name))] = &custom[A, S]{info, resource, h}
		},
		describe: func(types shape.Types, pkg *schema.PackageSpec) {
			pkg.Resources[Token(info.Name)] = resourceSpec[A, S](types, info.Description, false)
		},
	}
}

func resourceSpec[A, S any](types shape.Types, description string, component bool) schema.ResourceSpec {
	inputs, outputs := types.Inputs(reflect.TypeFor[A]()), types.Outputs(reflect.TypeFor[S]())
	outputs.Description = description
	return schema.ResourceSpec{
		ObjectTypeSpec: outputs, InputProperties: inputs.Properties,
		RequiredInputs: inputs.Required, IsComponent: component,
	}
}

// Provider assembles the members. metadata is the schema without them.
func Provider(metadata schema.PackageSpec, members ...Member) p.Provider {
	h := &providerState{run: newRun()}
	routes := dispatch.Options{
		Customs:    map[tokens.Type]middleware.CustomResource{},
		Components: map[tokens.Type]middleware.ComponentResource{},
		Invokes:    map[tokens.Type]middleware.Invoke{},
	}
	for _, member := range members {
		member.serve(h, routes)
	}
	schemaText := sync.OnceValues(func() ([]byte, error) { return renderSchema(metadata, members) })
	served := dispatch.Wrap(p.Provider{
		GetSchema: func(context.Context, p.GetSchemaRequest) (p.GetSchemaResponse, error) {
			text, err := schemaText()
			return p.GetSchemaResponse{Schema: string(text)}, err
		},
		CheckConfig: checkConfig,
		DiffConfig:  diffConfig,
		Configure:   h.configure,
		// The engine also sends Cancel at the end of every run.
		Cancel: func(ctx context.Context) error {
			h.afterSave.runAll(ctx)
			h.run.end()
			return nil
		},
	}, routes)
	served = withRows(h.outcomes.record(served), h)
	withPacer := func(ctx context.Context) context.Context { return wait.WithPacer(ctx, &h.run.pacer) }
	return cancel.Wrap(withJSONSettings(contextware.Wrap(h.run.withSharedReads(served), withPacer)))
}

// withJSONSettings decodes the settings that come as JSON text. That middleware reads a schema at the start of every
// run, so it is given one with the settings alone.
func withJSONSettings(served p.Provider) p.Provider {
	decoder := served
	decoder.GetSchema = func(context.Context, p.GetSchemaRequest) (p.GetSchemaResponse, error) {
		types := shape.Types{Prefix: Token(""), Specs: map[string]schema.ComplexTypeSpec{}}
		settings := schema.ConfigSpec{Variables: types.Inputs(reflect.TypeFor[spec.Settings]()).Properties}
		text, err := json.Marshal(schema.PackageSpec{Name: Package, Config: settings})
		return p.GetSchemaResponse{Schema: string(text)}, err
	}
	served.CheckConfig = complexconfig.Wrap(decoder).CheckConfig
	return served
}

// descriptions are the comments of the fields that declare properties. `make generate` writes the file.
//
//go:embed descriptions.json
var descriptions string

func renderSchema(pkg schema.PackageSpec, members []Member) ([]byte, error) {
	pkg.Resources = map[string]schema.ResourceSpec{}
	pkg.Functions = map[string]schema.FunctionSpec{}
	pkg.Types = map[string]schema.ComplexTypeSpec{}
	types := shape.Types{Prefix: Token(""), Specs: pkg.Types}
	if err := json.Unmarshal([]byte(descriptions), &types.Descriptions); err != nil {
		return nil, err
	}
	for _, member := range members {
		member.describe(types, &pkg)
	}
	settings := types.Inputs(reflect.TypeFor[spec.Settings]()).Properties
	pkg.Config.Variables = settings
	pkg.Provider = &schema.ResourceSpec{
		ObjectTypeSpec:  schema.ObjectTypeSpec{Description: spec.Settings{}.Description(), Type: "object"},
		InputProperties: settings,
	}
	renameForCSharp(pkg)
	return json.Marshal(pkg)
}

package lifecycle

import (
	"context"
	"reflect"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/middleware/dispatch"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// Function declares a function, which reads and never writes.
func Function[A, R any](info Info, call func(context.Context, Call, A) (R, error)) Member {
	return Member{
		serve: func(h *providerState, routes dispatch.Options) {
			routes.Invokes[tokens.Type(Token(info.Name))] = function[A, R]{h, call}
		},
		describe: func(types shape.Types, pkg *schema.PackageSpec) {
			pkg.Functions[Token(info.Name)] = schema.FunctionSpec{
				Description: info.Description,
				Inputs:      new(types.Inputs(reflect.TypeFor[A]())),
				ReturnType:  &schema.ReturnTypeSpec{ObjectTypeSpec: new(types.Outputs(reflect.TypeFor[R]()))},
			}
		},
	}
}

type function[A, R any] struct {
	host *providerState
	call func(context.Context, Call, A) (R, error)
}

func (f function[A, R]) Invoke(ctx context.Context, req p.InvokeRequest) (p.InvokeResponse, error) {
	ctx = withMessages(ctx, shape.Secrets(reflect.TypeFor[A](), req.Args))
	ctx, cancel := withDefaultTimeout(ctx, 0)
	defer cancel()
	if err := shape.Validate(reflect.TypeFor[A](), req.Args).Err(); err != nil {
		return p.InvokeResponse{}, err
	}
	args, err := shape.Decode[A](req.Args)
	if err != nil {
		return p.InvokeResponse{}, err
	}
	session, err := f.host.session()
	if err != nil {
		return p.InvokeResponse{}, err
	}
	if _, err := session.Caller(ctx); err != nil {
		return p.InvokeResponse{}, err
	}
	preview, _ := ctx.Value(previewKey{}).(bool)
	result, err := f.call(ctx, Call{AWS: session, Preview: preview, Run: &f.host.run.state}, args)
	if err != nil {
		return p.InvokeResponse{}, redacted(ctx, err)
	}
	returned, err := shape.Encode(result)
	for name, value := range returned.All {
		returned = returned.Set(name, value.WithSecret(req.Args.HasSecrets() || f.host.hasSecretKubeconfigSettings()))
	}
	return p.InvokeResponse{Return: returned}, err
}

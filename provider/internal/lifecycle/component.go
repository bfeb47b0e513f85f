package lifecycle

import (
	"context"
	"reflect"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/middleware/dispatch"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Builder is a component under construction. Inputs keep their secrets, unknowns and dependencies at every depth,
// which the SDK's own conversion does not.
type Builder struct {
	Name   string
	Inputs Value
	// Inherited are the parts of Inputs that a DefaultsMerger has filled in.
	Inherited spec.InheritedInputs
	AWS       *awsapi.Session
	// SecretSettings says whether the provider's identity holds a secret.
	SecretSettings bool
	// Retained says that a destroy does not delete the component's children, by its resource options.
	Retained bool
	Pulumi   *pulumi.Context
	// Run is shared with the operations on the children.
	Run *runstate.State

	self     *pulumi.ResourceState
	version  string
	timeouts pulumi.CustomTimeouts
	run      *run
	outcomes *outcomes
	aliases  []resource.URN
	children []*Child
	err      error
	// anyNotDone says that a child has failed, or was skipped.
	anyNotDone bool
}

// Component declares a component with inputs A and outputs O. build gets the inputs' plain values too, with zero
// values for what is unknown.
func Component[A, O any](info Info, build func(context.Context, *Builder, A) (pulumi.Map, error)) Member {
	return Member{
		serve: func(h *providerState, routes dispatch.Options) {
			routes.Components[tokens.Type(Token(info.Name))] = component[A]{h, build}
		},
		describe: func(types shape.Types, pkg *schema.PackageSpec) {
			pkg.Resources[Token(info.Name)] = resourceSpec[A, O](types, info.Description, true)
		},
	}
}

type component[A any] struct {
	host  *providerState
	build func(context.Context, *Builder, A) (pulumi.Map, error)
}

// DefaultsMerger is a component's inputs, of which some are defaults for others. Nothing else sees them unmerged.
type DefaultsMerger interface {
	MergeDefaults(ctx context.Context, given property.Map) (property.Map, spec.InheritedInputs, error)
}

// checkedInputs merges before it validates, since a value that switches a default off need not be valid by itself.
func (component[A]) checkedInputs(
	ctx context.Context, given property.Map,
) (inputs property.Map, inherited spec.InheritedInputs, err error) {
	inputs = given
	if merger, ok := any(new(A)).(DefaultsMerger); ok {
		ctx = withMessages(ctx, shape.Secrets(reflect.TypeFor[A](), given))
		if inputs, inherited, err = merger.MergeDefaults(ctx, given); err != nil {
			return inputs, nil, err
		}
	}
	return inputs, inherited, shape.Validate(reflect.TypeFor[A](), inputs).Err()
}

func (c component[A]) Construct(ctx context.Context, req p.ConstructRequest) (_ p.ConstructResponse, err error) {
	defer func() { err = constructFailure(ctx, err) }()
	inputs, inherited, err := c.checkedInputs(ctx, req.Inputs)
	if err != nil {
		return p.ConstructResponse{}, err
	}
	args, err := shape.Decode[A](inputs)
	if err != nil {
		return p.ConstructResponse{}, err
	}
	session, err := c.host.session()
	if err != nil {
		return p.ConstructResponse{}, err
	}
	if err := checkMatchesAWSProviderConfig(ctx, session, req.Config); err != nil {
		return p.ConstructResponse{}, err
	}
	warnOfIgnoredOptions(withMessages(ctx, nil), req)
	c.host.run.noteArns(req)
	var blocked blockedOutputs
	construct := func(program *pulumi.Context, token, name string, _ provider.ConstructInputs,
		options pulumi.ResourceOption,
	) (*provider.ConstructResult, error) {
		c.host.outcomes.forReal.Store(!program.DryRun())
		b := &Builder{
			Name:           name,
			Inputs:         ValueOf(inputs),
			Inherited:      inherited,
			AWS:            session,
			SecretSettings: c.host.hasSecretKubeconfigSettings(),
			Retained:       isTrue(req.RetainOnDelete) || isTrue(req.Protect) || req.DeletedWith != "",
			Pulumi:         program,
			Run:            &c.host.run.state,
			self:           &pulumi.ResourceState{},
			version:        p.GetRunInfo(ctx).Version,
			run:            c.host.run,
			outcomes:       &c.host.outcomes,
			aliases:        req.Aliases,
		}
		parsed, err := pulumi.NewResourceOptions(options)
		if err != nil {
			return nil, err
		}
		if parsed.CustomTimeouts != nil { // Unlike protect, these do not reach children by themselves.
			b.timeouts = *parsed.CustomTimeouts
		}
		if err := program.RegisterComponentResource(token, name, b.self, options); err != nil {
			return nil, err
		}
		outputs, err := c.build(ctx, b, args)
		if err != nil {
			return nil, err
		}
		if b.err != nil {
			return nil, b.err
		}
		if program.DryRun() {
			b.reportImpact(ctx, req, shape.Secrets(reflect.TypeFor[A](), inputs))
		}
		blocked = b.blockedOutputs(ctx, outputs)
		result := &provider.ConstructResult{URN: b.self.URN(), State: outputs}
		return result, program.RegisterResourceOutputs(b.self, outputs)
	}
	response, err := p.ProgramConstruct(ctx, req, construct)
	response.State = blocked.addTo(response.State)
	return response, err
}

func isTrue(option *bool) bool { return option != nil && *option }

package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// custom serves one Resource to the framework.
type custom[A, S any] struct {
	Info
	resource Resource[A, S]
	host     *providerState
}

func (*custom[A, S]) args() reflect.Type { return reflect.TypeFor[A]() }

func commonStateOf(state any) *CommonState {
	return state.(interface{ common() *CommonState }).common()
}

// begin readies a call: its logger, its session, and its state, checked to be in this account and region.
func (c *custom[A, S]) begin(ctx *context.Context, urn resource.URN, stored, inputs property.Map) (*Op, *S, error) {
	secrets := append(shape.Secrets(reflect.TypeFor[S](), stored), shape.Secrets(c.args(), inputs)...)
	*ctx = withMessages(*ctx, secrets)
	state, err := shape.Decode[S](stored)
	if err != nil {
		return nil, nil, err
	}
	session, err := c.host.session()
	if err != nil {
		return nil, nil, err
	}
	caller, err := session.Caller(*ctx)
	if err != nil {
		return nil, nil, err
	}
	record := commonStateOf(&state)
	if record.AccountID != "" && (record.AccountID != caller.AccountID || record.Region != session.Region) {
		return nil, nil, fmt.Errorf("this resource is in account %s, region %s, but the provider is set up for "+
			"account %s, region %s. Nothing was changed. "+
			"Put the credentials and `eksready:region` back; a resource cannot move",
			record.AccountID, record.Region, caller.AccountID, session.Region)
	}
	op := c.host.run.op(session, urn, inputs)
	op.run.addStackIDs(record.StackIDs...)
	if op.formatOneState = record.AccountID != "" && len(record.StackIDs) == 0; op.formatOneState {
		op.run.addStackIDs(op.Stack().Name)
	}
	record.AccountID, record.Region = caller.AccountID, session.Region
	return op, &state, nil
}

// withDefaultTimeout applies a default timeout, unless customTimeouts has set a deadline.
func withDefaultTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if _, set := ctx.Deadline(); set {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, cmp.Or(timeout, 30*time.Minute))
}

func redacted(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return inPlainWords(errors.New(report.Redact(ctx, err.Error())))
}

// RepeatKeeper gets its lists as the program wrote them. From those of any other resource, Check drops repeats.
type RepeatKeeper interface{ KeepsRepeats() }

func (c *custom[A, S]) Check(ctx context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	ctx = withMessages(ctx, shape.Secrets(c.args(), req.Inputs))
	c.host.run.locked(func() { c.host.run.checked[req.Urn] = true })
	inputs := req.Inputs.Delete(newestInput) // ignoreChanges can bring back the last run's.
	defaultTags := c.host.rawSettings.Get(prop.DefaultTags.String())
	for _, f := range shape.Fields(c.args()) {
		// Merged here, a change of defaultTags shows as a diff of each resource.
		tags := shape.Overlay(defaultTags, inputs.Get(f.Name))
		if f.Is(shape.Tags) && !tags.IsNull() {
			inputs = inputs.Set(f.Name, tags)
		}
	}
	problems := shape.Validate(c.args(), inputs)
	if len(problems) == 0 {
		if _, keeps := c.resource.(RepeatKeeper); !keeps {
			inputs = shape.WithoutRepeats(c.args(), inputs)
		}
		args, err := shape.Decode[A](inputs)
		if err != nil {
			return p.CheckResponse{}, err
		}
		op := c.host.run.op(nil, req.Urn, inputs)
		if validator, ok := c.resource.(Validator[A]); ok {
			problems = validator.Validate(op, args)
		}
		inputs = c.markFoundSecrets(op, args)
		adopter, ok := c.resource.(Adopter[A])
		adopts := ok && (adopter.AdoptsExisting(args) || !shape.Known(inputs, prop.Adopt))
		var keptLive []prop.Path
		if keeper, ok := c.resource.(LiveValueKeeper[A]); ok {
			keptLive = keeper.InputsWithoutDefault(op, args)
		}
		getsDefault := func(f shape.Field) bool {
			return (!adopts || !f.Is(shape.Computed)) && !slices.Contains(keptLive, f.Path())
		}
		inputs = shape.WithDefaults(c.args(), inputs, getsDefault)
	}
	if len(problems) == 0 {
		var err error
		if inputs, err = c.withNewest(ctx, req, inputs); err != nil {
			return p.CheckResponse{}, err
		}
	}
	for _, f := range shape.Fields(c.args()) {
		if f.Is(shape.Tags) {
			blameDefaultTags(problems, f.Path(), defaultTags, req.Inputs.Get(f.Name))
		}
	}
	response := p.CheckResponse{Inputs: inputs}
	for _, problem := range problems {
		failure := p.CheckFailure{Property: problem.Path, Reason: report.Redact(ctx, problem.Reason)}
		response.Failures = append(response.Failures, failure)
	}
	return response, nil
}

func (c *custom[A, S]) Create(ctx context.Context, req p.CreateRequest) (_ p.CreateResponse, err error) {
	defer func() { c.host.run.noteFailure(req.Urn, err) }()
	ctx, cancel := withDefaultTimeout(ctx, c.Timeout)
	defer cancel()
	op, state, err := c.begin(&ctx, req.Urn, req.Properties, req.Properties)
	if err != nil {
		return p.CreateResponse{}, redacted(ctx, err)
	}
	if op.Creating = true; req.DryRun {
		if err := c.checkNameAvailable(ctx, op, state); err != nil {
			return p.CreateResponse{}, redacted(ctx, err)
		}
		if err := c.previewAdoption(ctx, op, state); err != nil {
			return p.CreateResponse{}, redacted(ctx, err)
		}
		outputs, err := c.preview(ctx, op, nil, property.Map{})
		return p.CreateResponse{Properties: outputs}, redacted(ctx, err)
	}
	op.run.updated.Store(true)
	c.host.afterSave.runTriggeredBy(ctx, req.Properties)
	commonStateOf(state).Claim = rand.Text()
	failure := redacted(ctx, c.resource.Create(ctx, op, state))
	if failure != nil && op.id == "" {
		return p.CreateResponse{}, failure
	} else if failure != nil {
		commonStateOf(state).Unfinished = c.writableInputsWithValues(req.Properties)
	}
	outputs, err := c.encodeOutputs(op, state, req.Properties)
	if err != nil {
		return p.CreateResponse{}, err
	}
	id := cmp.Or(op.id, req.Urn.Name())
	if c.hasSecretIDInput(req.Properties) {
		id = "secret-" + ownership.Digest(commonStateOf(state).Claim)
	}
	return p.CreateResponse{ID: id, Properties: outputs, PartialState: initFailure(failure)}, failure
}

// initFailure marks the state, so that the next `up` calls Update even if the program has not changed.
func initFailure(failure error) *p.InitializationFailed {
	if failure == nil {
		return nil
	}
	return &p.InitializationFailed{Reasons: []string{failure.Error()}}
}

func (c *custom[A, S]) Update(ctx context.Context, req p.UpdateRequest) (_ p.UpdateResponse, err error) {
	defer func() { c.host.run.noteFailure(req.Urn, err) }()
	ctx, cancel := withDefaultTimeout(ctx, cmp.Or(c.UpdateTimeout, c.Timeout))
	defer cancel()
	op, state, err := c.begin(&ctx, req.Urn, req.State, req.Inputs)
	if err != nil {
		return p.UpdateResponse{}, redacted(ctx, err)
	}
	c.planUpdate(op, commonStateOf(state), c.changes(commonStateOf(state), req.State, req.OldInputs, req.Inputs))
	if req.DryRun {
		outputs, err := c.preview(ctx, op, state, req.State)
		return p.UpdateResponse{Properties: outputs}, redacted(ctx, err)
	}
	want, wantErr := shape.Decode[A](req.Inputs)
	recorded, recordedErr := shape.Decode[A](req.State)
	if err := cmp.Or(wantErr, recordedErr); err != nil {
		return p.UpdateResponse{}, err
	}
	op.run.updated.Store(true)
	c.host.afterSave.runTriggeredBy(ctx, req.Inputs)
	failure := redacted(ctx, c.resource.Update(ctx, op, state, want))
	secretsFrom := []property.Map{req.Inputs}
	if failure != nil || op.postponed {
		secretsFrom = append(secretsFrom, req.State)
		c.recordFailure(op, state, recorded, want)
	} else {
		recordSuccess(op, state, want)
	}
	outputs, err := c.encodeOutputs(op, state, secretsFrom...)
	if err != nil {
		return p.UpdateResponse{}, errors.Join(failure, err)
	}
	return p.UpdateResponse{Properties: outputs, PartialState: initFailure(failure)}, failure
}

func (c *custom[A, S]) encodeOutputs(op *Op, state *S, secretsFrom ...property.Map) (property.Map, error) {
	record := commonStateOf(state)
	record.Revision, record.StackIDs = rand.Text(), op.Stack().AllIDs
	outputs, err := shape.Encode(state)
	for _, task := range op.afterSave {
		arn, _ := shape.ToPlainValue(outputs.Get(prop.Arn.String())).(string)
		c.host.afterSave.add(&afterSaveTask{triggerOutputs: []string{record.Revision, arn}, run: task})
	}
	return c.keepSecrets(outputs, secretsFrom...), err
}

func (c *custom[A, S]) Read(ctx context.Context, req p.ReadRequest) (p.ReadResponse, error) {
	op, state, err := c.begin(&ctx, req.Urn, req.Properties, req.Inputs)
	if err != nil {
		return p.ReadResponse{}, redacted(ctx, err)
	}
	importing := req.Properties.Get(prop.AccountID.String()).IsNull()
	if importing {
		importer, ok := c.resource.(Importer[S])
		if !ok {
			return p.ReadResponse{}, fmt.Errorf("a %s holds nothing in AWS, so there is nothing to import; "+
				"declare it instead", c.Name)
		}
		if err := importer.Import(req.ID, state); err != nil {
			return p.ReadResponse{}, err
		}
		commonStateOf(state).Revision, commonStateOf(state).StackIDs = importedRevision, op.Stack().AllIDs
	}
	op.Importing, commonStateOf(state).Unfinished = importing, nil // State is about to say what AWS has.
	read := func(ctx context.Context) (*S, error) { return state, c.resource.Read(ctx, op, state) }
	if _, err := awsapi.RetryNotFound(ctx, read); err != nil {
		return p.ReadResponse{}, redacted(ctx, awsapi.IgnoreGone(err))
	}
	outputs, err := shape.Encode(state)
	if err != nil {
		return p.ReadResponse{}, err
	}
	if reporter, ok := c.resource.(HealthReporter[S]); ok {
		reporter.WarnIfUnhealthy(ctx, op, state)
	}
	outputs = c.keepSecrets(outputs, req.Properties, req.Inputs)
	inputs := c.withKeptInputs(state, req.Inputs, c.liveInputs(outputs, req.Inputs, importing))
	return p.ReadResponse{ID: req.ID, Properties: outputs, Inputs: inputs}, nil
}

// liveInputs are the inputs that would give the live object. Those that have not drifted stay as they were written.
func (c *custom[A, S]) liveInputs(outputs, inputs property.Map, importing bool) property.Map {
	take := func(name string) {
		if inputs = inputs.Delete(name); !outputs.Get(name).IsNull() {
			inputs = inputs.Set(name, outputs.Get(name))
		}
	}
	if importing {
		for _, f := range shape.Fields(c.args()) {
			take(f.Name)
		}
	}
	for _, change := range shape.Diff(c.args(), outputs, inputs) {
		if !change.SecrecyOnly {
			take(change.Field.Name)
		}
	}
	return inputs
}

func (c *custom[A, S]) Delete(ctx context.Context, req p.DeleteRequest) error {
	ctx, cancel := withDefaultTimeout(ctx, c.Timeout)
	defer cancel()
	op, state, err := c.begin(&ctx, req.Urn, req.Properties, req.OldInputs)
	if err == nil {
		err = c.refuseAfterFailure(ctx, op, state)
	}
	if err == nil {
		err = c.resource.Delete(ctx, op, state)
	}
	return redacted(ctx, err)
}

// refuseAfterFailure keeps what works until a run gets through: new before old, whatever flags the run has.
func (c *custom[A, S]) refuseAfterFailure(ctx context.Context, op *Op, state *S) error {
	refusal := op.run.deleteRefusal()
	if refusal == nil || c.DeleteIsHarmless {
		return nil
	}
	if checker, ok := c.resource.(RecreateChecker[S]); ok {
		if broken, err := checker.NeedsRecreate(ctx, op, state); broken || err != nil {
			return err
		}
	}
	return refusal
}

// Package lifecycle adapts our resources to pulumi-go-provider. What every resource must do the same way lives here
// once: Check, Diff, previews, secrets, partial state, the account and region check, and the framework's shims.
package lifecycle

import (
	"context"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
)

// Resource is a custom resource with inputs A. Its state S embeds A and CommonState. Methods change the state in place,
// so that what they learned is kept even if they fail.
type Resource[A, S any] interface {
	// Create gets a state that holds the inputs. It calls Op.SetID as soon as the object exists.
	Create(ctx context.Context, op *Op, state *S) error
	// Read refreshes the state, and fails with an error that awsapi.Gone accepts if the object is gone.
	Read(ctx context.Context, op *Op, state *S) error
	// Update writes the inputs that Op.Changes names, and no others. It also resumes a Create or an Update that
	// failed. On success, want is copied into the state, except for computed fields.
	Update(ctx context.Context, op *Op, state *S, want A) error
	// Delete works from state alone, and succeeds if the object is gone.
	Delete(ctx context.Context, op *Op, state *S) error
}

// Validator has rules that tags cannot express. It makes no call.
type Validator[A any] interface {
	Validate(op *Op, args A) prop.Problems
}

// SecretFinder names the inputs that are secret for what they hold, whether or not the program has marked them.
type SecretFinder[A any] interface {
	SecretInputs(op *Op, args A) []prop.Path
}

// Previewer looks ahead in preview, and changes nothing. The state is nil before a create.
type Previewer[A, S any] interface {
	Preview(ctx context.Context, op *Op, state *S, want A) error
}

// RecreateChecker can tell that the object in state is gone, going or failed for good. It is then replaced, which is
// how `up` recovers from an interrupted destroy without a refresh.
type RecreateChecker[S any] interface {
	NeedsRecreate(ctx context.Context, op *Op, state *S) (bool, error)
}

// HealthReporter is asked after a refresh has read the object. Health is no part of the state, so it causes no diff,
// and what cannot be found out is passed over.
type HealthReporter[S any] interface {
	WarnIfUnhealthy(ctx context.Context, op *Op, state *S)
}

// DiffAdjuster adjusts a diff, or refuses it.
type DiffAdjuster[A, S any] interface {
	AdjustDiff(ctx context.Context, op *Op, state *S, want A, diff *Diff) error
}

// NameConflictChecker is a resource with an identity in AWS that no two resources can share. The preview of a create
// asks whether it is free.
type NameConflictChecker[S any] interface {
	CheckNameAvailable(ctx context.Context, op *Op, state *S) error
}

// Importer fills in enough of a state, from an id, for Read to do the rest.
type Importer[S any] interface {
	Import(id string, state *S) error
}

// Adopter can take over an object and keep its live values: computed inputs then get no default.
type Adopter[A any] interface {
	AdoptsExisting(args A) bool
}

// CommonState is the part of state that every resource has.
type CommonState struct {
	// The AWS account that holds the resource. Credentials for another account are refused.
	AccountID string `json:"accountId"`
	// The AWS region that holds the resource. Settings for another region are refused.
	Region string `json:"region"`
	// Changes with every create and update. Give it to a Barrier's guards to have the barrier check again.
	Revision string `json:"revision" is:"volatile"`
	// Starts a tag on the object while this resource is the one that may delete it.
	Claim string `json:"claim,omitempty"`
	// A digest of the object's ARN, if it was adopted. It is then deleted only while it bears the claim.
	AdoptedObject string `json:"adoptedObject,omitempty"`
	// The ids by which the stack knows its own tags, whatever it is called.
	StackIDs []string `json:"stackIds,omitempty"`
	// The inputs that a failed create or update may have written in part. The next update writes them again.
	Unfinished []string `json:"unfinished,omitempty" is:"volatile"`
}

const importedRevision = "imported"

// JustImported reports whether the resource has had no update since it was imported.
func (r *CommonState) JustImported() bool { return r.Revision == importedRevision }

func (r *CommonState) common() *CommonState { return r }

// Op is one call from the engine.
type Op struct {
	AWS *awsapi.Session
	URN resource.URN
	// Run is shared by all the operations of this preview, update, refresh or destroy.
	Run *runstate.State
	// Creating is true throughout a Create, also in the Update that it may end with.
	Creating bool
	// Importing is true in the Read of an import, which takes every entry of a shared collection for its own.
	Importing bool

	inputs           property.Map
	id               string
	afterSave        []func(context.Context) error
	unchangedOutputs []string
	predictedOutputs property.Map
	postponed        bool
	adopts           bool
	lostClaim        bool
	run              *run
	// formatOneState is for a state that has no stack ids.
	formatOneState         bool
	changed, partlyWritten []string
}

// NewOp is an operation that no call from the engine stands behind, with a run of its own.
func NewOp(session *awsapi.Session, urn resource.URN) *Op {
	return newRun().op(session, urn, property.Map{})
}

func (r *run) op(session *awsapi.Session, urn resource.URN, inputs property.Map) *Op {
	return &Op{AWS: session, URN: urn, Run: &r.state, inputs: inputs, run: r}
}

// Known reports whether the input at a path is known. Outside a preview everything is.
func (op *Op) Known(path prop.Path) bool { return shape.Known(op.inputs, path) }

// KeepOutputKnown tells a preview that a volatile output will not move in this update.
func (op *Op) KeepOutputKnown(output prop.Path) {
	op.unchangedOutputs = append(op.unchangedOutputs, output.String())
}

// PredictOutput tells a preview the value that a volatile output will have after this update.
func (op *Op) PredictOutput(output prop.Path, value string) {
	op.predictedOutputs = op.predictedOutputs.Set(output.String(), property.New(value))
}

// RetryNextRun lets an Update succeed without its inputs counting as applied, so that the next run tries again.
func (op *Op) RetryNextRun() { op.postponed = true }

// SetID records the id. From then on a failure keeps the resource in state, and the next run resumes it.
func (op *Op) SetID(id string) { op.id = id }

// AfterStateSaved runs task when the engine is known to have saved the resource: when another resource arrives with
// its revision or ARN among its inputs, or when the run ends.
func (op *Op) AfterStateSaved(task func(context.Context) error) {
	op.afterSave = append(op.afterSave, task)
}

// ChildOf reports whether the resource's parent is a component of this package and type.
func (op *Op) ChildOf(component string) bool {
	return strings.HasSuffix(string(op.URN.QualifiedType()), Token(component)+"$"+string(op.URN.Type()))
}

// Info declares a resource to the provider.
type Info struct {
	Name, Description string
	// Timeout bounds each operation, unless customTimeouts does. The default is half an hour.
	Timeout time.Duration
	// UpdateTimeout is for resources whose updates take much longer than that.
	UpdateTimeout time.Duration
	// DeleteIsHarmless is for a Delete that takes nothing from a living cluster. It goes on after a failure.
	DeleteIsHarmless bool
}

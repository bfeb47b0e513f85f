package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"

	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// run is what one provider process learns during one preview, update, refresh or destroy.
type run struct {
	command func() fate.Command
	answers func() *answerRecord
	// updated is true once a create or an update has been more than a preview.
	updated atomic.Bool

	mu sync.Mutex
	// stackID comes from the id that the engine gave the provider resource, which is in state before anything is made.
	// A new version or an explicit provider has another, so each resource also records the ids known so far.
	stackID    string
	stackIDs   []string
	stackIDDir stackIDDir
	// noProviderID is for a CLI that does not tell a provider its id.
	noProviderID bool
	// checked has the resources of the program, and diffed those in state, with whether they have changes.
	checked, diffed map[resource.URN]bool
	// components has the name of each child's component, by the child's name.
	components map[string]string
	// dependentArns and declaredRoles are what MayBeMade goes by.
	dependentArns runstate.Map[componentArn, bool]
	declaredRoles runstate.Map[string, bool]
	notes         impactNotes
	// unfinishedAdoptions are by Op.reporter.
	unfinishedAdoptions runstate.Map[string, adoptionFinishers]
	// atEnd has the tasks of Op.AtEndOfRun.
	atEnd afterSaveQueue
	// failed is the first resource whose create or update failed.
	failed resource.URN
	// state is the resources' own part, and pacer that of their waits.
	state runstate.State
	pacer wait.Pacer
}

func newRun() *run {
	return &run{
		command: sync.OnceValue(parentCommand), checked: map[resource.URN]bool{}, diffed: map[resource.URN]bool{},
		components: map[string]string{}, answers: sync.OnceValue(answerRecordOfCommand),
	}
}

func parentCommand() fate.Command {
	args, _ := cliProcess().CmdlineSlice() // No arguments make no known command.
	return fate.ParseCommand(args, os.Environ())
}

func (r *run) locked(act func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	act()
}

func (r *run) setStackIdentity(given stackIdentity) {
	r.locked(func() {
		r.stackIDDir, r.noProviderID = given.folder, given.providerID == ""
		// The preview of a new provider has no id, and has tagged nothing yet.
		if !r.noProviderID && given.providerID != plugin.UnknownStringValue {
			r.stackID = ownership.Digest(given.providerID)
		}
	})
	r.addStackIDs(r.stackID)
}

func (r *run) end() {
	r.atEnd.runAll(context.Background())
	r.locked(func() { r.stackIDDir.removeOwnFiles() })
	r.answers().cleanUp(r.updated.Load())
}

func (r *run) addStackIDs(ids ...string) {
	r.locked(func() {
		for _, id := range ids {
			if id != "" && !slices.Contains(r.stackIDs, id) {
				r.stackIDs = append(r.stackIDs, id)
				r.stackIDDir.publish(id)
			}
		}
	})
}

func (r *run) noteFailure(urn resource.URN, failure error) {
	if failure != nil {
		r.locked(func() { r.failed = cmp.Or(r.failed, urn) })
	}
}

// deleteRefusal refuses a delete under --continue-on-error. The engine does not know that one thing takes over from
// another, and would delete the old one although the new one has failed.
func (r *run) deleteRefusal() (err error) {
	r.locked(func() {
		if r.failed != "" {
			err = fmt.Errorf("it was not deleted, since %s failed in this run, and may have been meant to take over. "+
				"It goes in the first `pulumi up` that succeeds", r.failed.Name())
		}
	})
	return err
}

// Stack is the stack, by every id that the run has met so far.
func (op *Op) Stack() (stack ownership.Stack) {
	stack.Name = op.URN.Project().String() + "/" + op.URN.Stack().String()
	op.run.locked(func() {
		stack.ID, stack.AllIDs = op.run.stackID, slices.Concat(op.run.stackIDs, op.run.stackIDDir.ids())
		if op.run.noProviderID {
			stack.AllIDs = append(stack.AllIDs, stack.Name)
		}
	})
	stack.AllIDs = slices.Compact(slices.Sorted(slices.Values(stack.AllIDs)))
	return stack
}

// AddFormatOneStackID is given the tags of an object that bears the resource's claim. A state of format 1 has no ids,
// and the stack may have been renamed since it set them.
func (op *Op) AddFormatOneStackID(tags ownership.Tags) {
	if op.formatOneState {
		op.run.addStackIDs(ownership.StackIDOf(tags))
	}
}

// Command is that of the CLI that started the provider.
func (op *Op) Command() fate.Command { return op.run.command() }

// ReplacedOnRequest reports whether the command names this resource for replacement.
func (op *Op) ReplacedOnRequest() bool { return op.Command().Replaces(string(op.URN)) }

// InProgram reports whether the program has the resource. A refresh diffs the others too.
func (op *Op) InProgram() (declared bool) {
	op.run.locked(func() { declared = op.run.checked[op.URN] })
	return declared
}

// Resumes reports whether the engine asks for an update that no diff has shown, as it does after a failure.
func (op *Op) Resumes() (resumes bool) {
	op.run.locked(func() { resumes = !op.Creating && !op.run.diffed[op.URN] })
	return resumes
}

// InState reports whether the engine has diffed the resource, so that a create is a replacement.
func (op *Op) InState() (diffed bool) {
	op.run.locked(func() { _, diffed = op.run.diffed[op.URN] })
	return diffed
}

// Component names the component of this package that the resource is a child of, if this process made it.
func (op *Op) Component() (name string) {
	op.run.locked(func() { name = op.run.components[op.URN.Name()] })
	return name
}

// TeardownSettings are the teardown inputs with the overrides of the run's environment.
func (op *Op) TeardownSettings(inputs spec.ClusterTeardown) (spec.TeardownSettings, error) {
	return spec.ResolveTeardown(inputs, os.Getenv)
}

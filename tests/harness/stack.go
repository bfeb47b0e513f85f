package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

// Stack is a Pulumi stack in a folder of its own. Flags given to its methods go to the CLI.
type Stack struct {
	account *Account
	dir     string
	env     []string
}

var stackCount atomic.Int64

// NewStack makes a stack that runs the described program.
func (a *Account) NewStack(t testing.TB, described program.Program) *Stack {
	t.Helper()
	stack := a.emptyStack(t).WithEnv(program.VersionVariable + "=" + Version(t))
	project := program.Project("e2e", Tool("program-interpreter"))
	stack.WriteFile(t, "Pulumi.yaml", project)
	stack.SetProgram(t, described)
	stack.initialize(t)
	return stack
}

// NewExampleStack makes a stack that runs a copy of an example, such as "basic/python".
func (a *Account) NewExampleStack(t testing.TB, example string) *Stack {
	t.Helper()
	return a.stageExample(t, example, "")
}

// stageExample takes the SDK from the folder dist, or from the checkout if that is empty.
func (a *Account) stageExample(t testing.TB, example, dist string) *Stack {
	t.Helper()
	// `make lint` checks the types; checking them again would slow every command.
	stack := a.emptyStack(t).WithEnv("PULUMI_NODEJS_TRANSPILE_ONLY=true")
	Run(t, stack.dir, RepoPath("tests/tools/stage-example"), RepoPath("examples", example), stack.dir, dist)
	stack.initialize(t)
	return stack
}

func (a *Account) emptyStack(t testing.TB) *Stack {
	return &Stack{account: a, dir: t.TempDir()}
}

func (s *Stack) initialize(t testing.TB) {
	t.Helper()
	name := fmt.Sprintf("test%d", stackCount.Add(1))
	s.Start(t, "stack", "init", name).Succeeds(t)
	s.env = append(s.env, "PULUMI_STACK="+name)
}

// Rename gives the stack a new name. What WithEnv returned before keeps the old one.
func (s *Stack) Rename(t testing.TB) {
	t.Helper()
	name := fmt.Sprintf("renamed%d", stackCount.Add(1))
	s.Start(t, "stack", "rename", name).Succeeds(t)
	s.env = append(s.env, "PULUMI_STACK="+name)
}

// SetProgram replaces the program that later commands run.
func (s *Stack) SetProgram(t testing.TB, described program.Program) {
	t.Helper()
	s.WriteFile(t, program.File, toJSON(t, described))
}

// SetConfig sets a configuration value: a string as it is, anything else as JSON.
func (s *Stack) SetConfig(t testing.TB, key string, value any) {
	t.Helper()
	text, isString := value.(string)
	if !isString {
		text = toJSON(t, value)
	}
	s.Start(t, "config", "set", "--plaintext", key, text).Succeeds(t)
}

// WriteFile writes a file into the stack's folder and returns its path.
func (s *Stack) WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WithEnv returns the same stack, with more NAME=VALUE variables for the commands run through it.
func (s *Stack) WithEnv(variables ...string) *Stack {
	return &Stack{account: s.account, dir: s.dir, env: slices.Concat(s.env, variables)}
}

// Start starts any pulumi command and does not wait for it.
func (s *Stack) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return s.account.Command(t, s.dir, s.env, Tool("pulumi"), slices.Concat([]string{"--non-interactive"}, args)...)
}

// Kubectl starts kubectl with the given kubeconfig text.
func (s *Stack) Kubectl(t testing.TB, kubeconfig string, args ...string) *Process {
	t.Helper()
	flags := []string{"--kubeconfig", s.WriteFile(t, "kubeconfig", kubeconfig), "--cache-dir", ".kube"}
	return s.account.Command(t, s.dir, s.env, Tool("kubectl"), append(flags, args...)...)
}

// StartUp starts `pulumi up`, for a test that acts while it runs.
func (s *Stack) StartUp(t testing.TB, flags ...string) *Process {
	t.Helper()
	return s.startOperation(t, "up", flags)
}

// StartDestroy starts `pulumi destroy`, for a test that acts while it runs.
func (s *Stack) StartDestroy(t testing.TB, flags ...string) *Process {
	t.Helper()
	return s.startOperation(t, "destroy", flags)
}

// startOperation skips the preview; pass --skip-preview=false to have it.
func (s *Stack) startOperation(t testing.TB, operation string, flags []string) *Process {
	t.Helper()
	return s.Start(t, slices.Concat([]string{operation, "--yes", "--skip-preview"}, flags)...)
}

// Up requires `pulumi up` to succeed and returns its output.
func (s *Stack) Up(t testing.TB, flags ...string) string {
	t.Helper()
	return s.StartUp(t, flags...).Succeeds(t)
}

// UpFails requires `pulumi up` to fail and returns its output.
func (s *Stack) UpFails(t testing.TB, flags ...string) string {
	t.Helper()
	return s.StartUp(t, flags...).Fails(t)
}

// Refresh requires `pulumi refresh` to succeed and returns its output.
func (s *Stack) Refresh(t testing.TB, flags ...string) string {
	t.Helper()
	return s.startOperation(t, "refresh", flags).Succeeds(t)
}

// RefreshFails requires `pulumi refresh` to fail and returns its output.
func (s *Stack) RefreshFails(t testing.TB, flags ...string) string {
	t.Helper()
	return s.startOperation(t, "refresh", flags).Fails(t)
}

// Destroy requires `pulumi destroy` to succeed and returns its output.
func (s *Stack) Destroy(t testing.TB, flags ...string) string {
	t.Helper()
	return s.StartDestroy(t, flags...).Succeeds(t)
}

// DestroyFails requires `pulumi destroy` to fail and returns its output.
func (s *Stack) DestroyFails(t testing.TB, flags ...string) string {
	t.Helper()
	return s.StartDestroy(t, flags...).Fails(t)
}

func toJSON(t testing.TB, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func fromJSON[T any](t testing.TB, text string) T {
	t.Helper()
	var value T
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

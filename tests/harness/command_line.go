package harness

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Exit is how a command ended.
type Exit struct {
	Status int
	// Stdout is its standard output, and Output both streams.
	Stdout, Output string
}

// Eksready runs the command eksready to its end, with the sandbox's environment followed by env.
func (a *Account) Eksready(t testing.TB, env []string, args ...string) Exit {
	t.Helper()
	p := a.Command(t, t.TempDir(), env, RepoPath("bin", "eksready"), args...)
	var status int
	err := p.Wait(t)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		status = exit.ExitCode()
	} else {
		require.NoError(t, err, "%s", p)
	}
	return Exit{Status: status, Stdout: p.stdout.String(), Output: p.Output()}
}

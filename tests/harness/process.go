package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// commandTimeout turns a hang into a failure that shows the command's output.
const commandTimeout = 8 * time.Minute

// Process is a command running in a process group of its own.
type Process struct {
	cmd            *exec.Cmd
	stdout, output syncBuffer
	done           chan struct{}
	err            error
	// quiet keeps the output out of the log of a failed test.
	quiet atomic.Bool
	// interrupted is set by Ctrl-C, after which Pulumi can exit with 0 and leave steps undone.
	interrupted atomic.Bool
}

// Command starts a program in dir with the sandbox's environment, followed by env. Its output is
// logged if the test fails, and it does not outlive the test.
func (a *Account) Command(t testing.TB, dir string, env []string, path string, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir = dir
	p.cmd.Env = append(append(os.Environ(), a.Env()...), env...)
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.output), &p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// A plugin that survives the CLI would hold the pipes open.
	p.cmd.WaitDelay = 2 * time.Second
	require.NoError(t, p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		a.collectHarm(p)
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Kill()
		p.assertWellWorded(t)
		if t.Failed() && !p.quiet.Load() {
			t.Logf("$ %s\n%s", p, abridge(p.Output()))
		}
	})
	return p
}

// String is the command line.
func (p *Process) String() string {
	return strings.Join(p.cmd.Args, " ")
}

// Output is what the command has written so far, to either stream.
func (p *Process) Output() string {
	return p.output.String()
}

// Interrupt does what Ctrl-C does in a terminal.
func (p *Process) Interrupt() {
	p.interrupted.Store(true)
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT) // It may have just ended.
}

// Kill ends the command and its plugins without giving them a chance to clean up.
func (p *Process) Kill() {
	select {
	case <-p.done:
		return
	default:
	}
	// Pulumi gives each plugin a group of its own, so ours does not reach them.
	for _, pid := range append([]int{-p.cmd.Process.Pid}, descendants(p.cmd.Process.Pid)...) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have just ended.
	}
	<-p.done
}

// Wait returns the command's error once it has ended.
func (p *Process) Wait(t testing.TB) error {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(commandTimeout):
		t.Fatalf("%s did not end within %s", p, commandTimeout)
	}
	return p.err
}

// Succeeds waits for the command, requires success and returns its standard output.
func (p *Process) Succeeds(t testing.TB) string {
	t.Helper()
	require.NoError(t, p.Wait(t), "%s", p)
	return p.stdout.String()
}

// Fails waits for the command, requires failure and returns all of its output.
func (p *Process) Fails(t testing.TB) string {
	t.Helper()
	require.Error(t, p.Wait(t), "%s should fail", p)
	return p.Output()
}

// descendants lists the processes that pid started, directly or not.
func descendants(pid int) []int {
	table, _ := exec.Command("ps", "-A", "-o", "pid=,ppid=").Output() // Without ps, the group alone is killed.
	children := map[int][]int{}
	for line := range strings.Lines(string(table)) {
		var child, parent int
		if _, err := fmt.Sscan(line, &child, &parent); err == nil {
			children[parent] = append(children[parent], child)
		}
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// abridge keeps the end of a long output, which is where Pulumi reports errors.
func abridge(output string) string {
	const limit = 6000
	if len(output) <= limit {
		return output
	}
	return "[...]" + output[len(output)-limit:]
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

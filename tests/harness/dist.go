package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Dist names the files that `make dist` writes for this machine.
type Dist struct {
	Dir, Plugin, Tarball, Wheel, Checksums string
}

// BuildDist runs `make dist` into a folder that lasts as long as the test.
func BuildDist(t testing.TB) Dist {
	t.Helper()
	dir, version := t.TempDir(), Version(t)
	Run(t, RepoPath(), "make", "dist", "DIST="+dir, "PLATFORMS=")
	// Python spells a prerelease in its own way.
	wheels, err := filepath.Glob(filepath.Join(dir, "pulumi_eksready-*-py3-none-any.whl"))
	require.NoError(t, err)
	plugin := fmt.Sprintf("pulumi-resource-eksready-v%s-%s-%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	require.Len(t, wheels, 1)
	return Dist{
		Dir:       dir,
		Plugin:    filepath.Join(dir, plugin),
		Tarball:   filepath.Join(dir, "eksready-pulumi-eksready-"+version+".tgz"),
		Wheel:     wheels[0],
		Checksums: filepath.Join(dir, "pulumi-eksready_"+version+"_checksums.txt"),
	}
}

// NewPackagedStack is NewExampleStack with the SDK and the account's plugin installed from dist.
func (a *Account) NewPackagedStack(t testing.TB, example string, dist Dist) *Stack {
	t.Helper()
	stack := a.stageExample(t, example, dist.Dir)
	a.removePlugin(t)
	stack.Start(t, "plugin", "install", "resource", "eksready", Version(t), "--file", dist.Plugin).Succeeds(t)
	return stack
}

// GitURL commits the working tree, as it is, to a new repository and returns its URL.
func GitURL(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	Run(t, dir, "git", "init", "--quiet", "--bare")
	git := []string{
		"--git-dir", dir, "--work-tree", RepoPath(),
		"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false",
	}
	Run(t, RepoPath(), "git", slices.Concat(git, []string{"add", "--all"})...)
	commit := []string{"commit", "--quiet", "--no-verify", "--message", "Snapshot"}
	Run(t, RepoPath(), "git", slices.Concat(git, commit)...)
	return "file://" + dir
}

// ReinstallFromGit returns the same Python stack, with the plugin from `make install` in a clone of url, and the SDK
// from pip's own clone.
func (s *Stack) ReinstallFromGit(t testing.TB, url string) *Stack {
	t.Helper()
	s.account.removePlugin(t)
	s.account.Command(t, s.dir, nil, RepoPath("tests/tools/install-from-git"), url).Succeeds(t)
	command := filepath.Join(s.account.Getenv("PULUMI_HOME"), "bin", "eksready")
	require.Equal(t, Version(t)+"\n", Run(t, s.dir, command, "--version"))

	// The virtual environment is shared, so this copy goes in front of it and not into it.
	site := t.TempDir()
	Run(t, s.dir, filepath.Join(s.dir, "venv", "bin", "pip"), "install", "--no-deps", "--target", site,
		"git+"+url+"#subdirectory=sdk/python")
	require.FileExists(t, filepath.Join(site, "pulumi_eksready", "pulumi-plugin.json"))
	return s.WithEnv("PYTHONPATH=" + site)
}

// removePlugin makes sure that only the next install can serve the stack.
func (a *Account) removePlugin(t testing.TB) {
	t.Helper()
	folder := filepath.Join(a.Getenv("PULUMI_HOME"), "plugins", "resource-eksready-v"+Version(t))
	require.DirExists(t, folder)
	require.NoError(t, os.RemoveAll(folder))
}

// Run requires a command that needs no sandbox to succeed in dir, and returns its standard output.
func Run(t testing.TB, dir, name string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	// In a git hook these would lead git to the checkout's own repository.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_INDEX_FILE" || name == "GIT_WORK_TREE"
	})
	err := cmd.Run()
	require.NoError(t, err, "%s\n%s%s", cmd, &stdout, &stderr)
	return stdout.String()
}

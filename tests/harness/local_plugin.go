package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// UninstallPlugin leaves nothing of the plugin in Pulumi's home, as on a new machine.
func (a *Account) UninstallPlugin(t testing.TB) {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join(a.Getenv("PULUMI_HOME"), "plugins", "resource-eksready-*"))
	require.NoError(t, err)
	for _, folder := range folders {
		require.NoError(t, os.RemoveAll(folder))
	}
}

// EditProject rewrites the stack's Pulumi.yaml.
func (s *Stack) EditProject(t testing.TB, edit func(string) string) {
	t.Helper()
	project, err := os.ReadFile(filepath.Join(s.dir, "Pulumi.yaml"))
	require.NoError(t, err)
	s.WriteFile(t, "Pulumi.yaml", edit(string(project)))
}

// AddToProject appends a line to the stack's Pulumi.yaml.
func (s *Stack) AddToProject(t testing.TB, line string) {
	t.Helper()
	s.EditProject(t, func(project string) string { return project + line + "\n" })
}

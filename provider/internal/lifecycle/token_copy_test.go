package lifecycle

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATokenCopyIsLeftOnlyWhereNoPluginWouldBeFound(t *testing.T) {
	const file, own = "pulumi-resource-eksready", "resource-eksready-v0.0.0-token.0.10.0"
	for name, test := range map[string]struct {
		installed      string
		onPath, copied bool
	}{
		"nothing":           {copied: true},
		"another package":   {installed: "resource-kubernetes-v4.25.0", copied: true},
		"an earlier copy":   {installed: "resource-eksready-v0.0.0-token.0.9.0", copied: true},
		"an empty copy":     {installed: own, copied: true},
		"a later copy":      {installed: "resource-eksready-v0.0.0-token.0.11.0"},
		"an older release":  {installed: "resource-eksready-v0.1.0"},
		"a plugin on PATH":  {onPath: true},
		"the release alone": {installed: "resource-eksready-v0.10.0"},
	} {
		t.Run(name, func(t *testing.T) {
			home, commands := t.TempDir(), t.TempDir()
			t.Setenv("PULUMI_HOME", home)
			t.Setenv("PATH", commands)
			if test.installed != "" {
				require.NoError(t, os.MkdirAll(filepath.Join(home, "plugins", test.installed), 0o700))
			}
			if test.onPath {
				require.NoError(t, os.WriteFile(filepath.Join(commands, file), nil, 0o700))
			}
			require.NoError(t, keepTokenCopy(t.Context(), "0.10.0"))
			copied := filepath.Join(home, "plugins", own, file)
			if test.copied {
				assert.FileExists(t, copied)
				assert.True(t, isTokenCopy(copied))
			} else {
				assert.NoDirExists(t, filepath.Dir(copied))
			}
		})
	}
	assert.False(t, isTokenCopy(filepath.Join("plugins", "resource-eksready-v0.10.0", file)))
}

func TestATokenCopyFollowsANewBuild(t *testing.T) {
	plugins := t.TempDir()
	target := filepath.Join(plugins, "copy", "plugin")
	for _, build := range []string{"first", "second"} {
		source := filepath.Join(t.TempDir(), "plugin")
		require.NoError(t, os.WriteFile(source, []byte(build), 0o700))
		for range 2 {
			require.NoError(t, placeCopy(source, filepath.Dir(target), "plugin"))
		}
		content, err := os.ReadFile(target)
		require.NoError(t, err)
		assert.Equal(t, build, string(content))
	}
	left, err := filepath.Glob(filepath.Join(plugins, "*", "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{target}, left)
	assert.Error(t, placeCopy(target, filepath.Join(target, "under-a-file"), "plugin"))
}

package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

func TestTheDemoPrintsALineAStep(t *testing.T) {
	t.Parallel()
	output := harness.Run(t, harness.RepoPath(), "make", "--no-print-directory", "demo")

	steps := []string{"Build the plugin", "pulumi up", "pulumi destroy", "Look for anything left", "In all"}
	for _, step := range steps {
		assert.Regexp(t, `(?m)^ *\d+ s  `+step, output)
	}
	assert.Regexp(t, `(?m)(^\S+ +Ready .*\n){2}`, output)
	assert.NotContains(t, output, "Resources:")
	assert.Less(t, strings.Count(output, "\n"), 50, output)
}

func TestAStepOfTheDemoShowsItsLogOnlyIfItFails(t *testing.T) {
	t.Parallel()
	step := func(status string) (string, error) {
		cmd := exec.CommandContext(t.Context(), harness.RepoPath("tests/tools/demo/step"), "Count",
			"sh", "-c", "seq 101 102; seq 103 104 >&2; exit "+status)
		cmd.Env = append(cmd.Environ(), "DEMO_LOGS="+t.TempDir())
		output, err := cmd.CombinedOutput()
		return string(output), err
	}

	output, err := step("0")
	require.NoError(t, err)
	assert.Regexp(t, `^ *\d+ s  Count\n$`, output)

	output, err = step("3")
	require.EqualError(t, err, "exit status 3")
	assert.Contains(t, output, "Count: FAILED")
	assert.Contains(t, output, "101\n102\n103\n104\n")
}

// A dependency at another version is compiled again, and so is everything that imports it.
func TestTheDemosModulesShareCompiledPackages(t *testing.T) {
	t.Parallel()
	requirements := func(module string) map[string]string {
		var file struct {
			Require []struct{ Path, Version string }
		}
		printed := harness.Run(t, harness.RepoPath(module), "go", "mod", "edit", "-json")
		require.NoError(t, json.Unmarshal([]byte(printed), &file))
		versions := map[string]string{}
		for _, required := range file.Require {
			versions[required.Path] = required.Version
		}
		return versions
	}
	providers := requirements(".")
	for _, module := range []string{"tests", "tests/tools/pulumi", "tests/tools/language-hosts"} {
		for path, version := range requirements(module) {
			// The hosts are those of an old release.
			isHosts := filepath.Base(module) == "language-hosts" && path == "github.com/pulumi/pulumi/sdk/v3"
			if want, shared := providers[path]; shared && !isHosts {
				assert.Equal(t, want, version, "%s in %s/go.mod", path, module)
			}
		}
	}
}

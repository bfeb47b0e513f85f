package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// TestBasicExample runs the main job as a new user would: from what `make dist` writes, outside the checkout.
// The tutorial's tests do so for TypeScript.
func TestBasicExample(t *testing.T) {
	t.Parallel()
	dist := harness.BuildDist(t)
	t.Run("packages", func(t *testing.T) { checkPackages(t, dist) })

	for _, source := range []string{"python", "go", "python from git"} {
		t.Run(source, func(t *testing.T) {
			language, fromGit := strings.CutSuffix(source, " from git")
			if fromGit {
				harness.Long(t)
			}
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			stack := account.NewPackagedStack(t, "basic/"+language, dist)
			if fromGit {
				stack = stack.ReinstallFromGit(t, harness.GitURL(t))
			}
			stack.SetConfig(t, "subnetIds", account.Network().Private)

			assert.Len(t, stack.Preview(t).OfType("ControlPlane").Changes("create"), 1)
			account.AssertNoLeaks(t)

			stack.Up(t)
			outputs := stack.Outputs(t)
			name := outputs.String(t, "name")
			assertDNSWorks(t, account, name)
			assert.Equal(t, "1.34", *describeCluster(t, account, name).Version)
			assert.JSONEq(t, prefixDelegation, *describeAddon(t, account, name, "vpc-cni").ConfigurationValues)
			input := &eks.ListFargateProfilesInput{ClusterName: &name}
			profiles, err := account.EKS.ListFargateProfiles(t.Context(), input)
			require.NoError(t, err)
			assert.Len(t, profiles.FargateProfileNames, 1)
			nodes := readyNodes(t, account, name)
			require.Len(t, nodes, 2)
			kubeconfig := outputs.String(t, "kubeconfig")
			assert.Contains(t, stack.Kubectl(t, kubeconfig, "get", "nodes").Succeeds(t), nodes[0].Name)

			stack.Up(t, "--expect-no-changes")

			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

// checkPackages looks for what a run of the examples would not miss.
func checkPackages(t *testing.T, dist harness.Dist) {
	run := func(name string, args ...string) string { return harness.Run(t, dist.Dir, name, args...) }

	var sums []string
	for _, path := range []string{dist.Plugin, dist.Tarball, dist.Wheel} {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		sums = append(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256(content), filepath.Base(path)))
	}
	listed, err := os.ReadFile(dist.Checksums)
	require.NoError(t, err)
	assert.ElementsMatch(t, sums, slices.Collect(strings.Lines(string(listed))))

	pluginFiles := strings.Fields(run("tar", "-tzf", dist.Plugin))
	assert.ElementsMatch(t, []string{"pulumi-resource-eksready", "LICENSE"}, pluginFiles)
	unpacked := t.TempDir()
	run("tar", "-xzf", dist.Plugin, "-C", unpacked)
	run("cp", filepath.Join(unpacked, "pulumi-resource-eksready"), filepath.Join(unpacked, "eksready"))
	assert.Contains(t, run(filepath.Join(unpacked, "eksready")), "doctor")

	npmFiles := strings.Fields(run("tar", "-tzf", dist.Tarball))
	assert.Subset(t, npmFiles, []string{"package/index.d.ts", "package/LICENSE"})
	var manifest struct{ Scripts, Dependencies map[string]string }
	require.NoError(t, json.Unmarshal([]byte(run("tar", "-xzOf", dist.Tarball, "package/package.json")), &manifest))
	assert.Empty(t, manifest.Scripts)
	assert.Equal(t, []string{"@pulumi/pulumi"}, slices.Collect(maps.Keys(manifest.Dependencies)))

	wheel := run("python3", "-m", "zipfile", "--list", dist.Wheel)
	wheelFiles := []string{"pulumi_eksready/py.typed", "pulumi_eksready/pulumi-plugin.json", "licenses/LICENSE"}
	for _, name := range wheelFiles {
		assert.Contains(t, wheel, name)
	}

	modules := func(packages ...string) []string {
		list := []string{"list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}
		return strings.Fields(harness.Run(t, harness.RepoPath("sdk"), "go", append(list, packages...)...))
	}
	const pulumi = "github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	allowed := append(modules(pulumi, pulumi+"/config"), "github.com/eksready/pulumi-eksready/sdk")
	assert.Subset(t, allowed, modules("./..."), "the Go SDK needs more than Pulumi's own")
}

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

// importedCluster is another tool's cluster, with the stack that runs what `eksready import` printed for it.
type importedCluster struct {
	foreignCluster
	stack  harness.SourceStack
	source string
}

// assertOnlyTagsChange runs the first `up`, whose output must include its preview.
func (c *importedCluster) assertOnlyTagsChange(t *testing.T, up func() string) {
	t.Helper()
	pods, before := c.awaitPods(t), c.account.History()
	assert.Regexp(t, `Adopts cluster `+c.name+`\n( +Adopts .*\n)+ +Only tags change`, up())
	writes := c.account.History().Since(before).Writes()
	tagging := writes.Calls("TagResource", "UntagResource", "CreateOrUpdateTags", "DeleteTags",
		"TagOpenIDConnectProvider", "UntagOpenIDConnectProvider")
	require.NotEmpty(t, tagging)
	assert.Equal(t, tagging, writes)
	c.assertNoDiff(t)
	assert.Equal(t, pods, c.awaitPods(t))
}

func (c *importedCluster) assertNoDiff(t *testing.T) {
	t.Helper()
	c.stack.Start(t, "preview", "--refresh", "--expect-no-changes").Succeeds(t)
}

func (c *importedCluster) deploy(t *testing.T, source string) {
	t.Helper()
	require.NotEqual(t, c.source, source)
	c.source = source
	c.stack.SetSource(t, source)
	fewest := c.fewestServing(t, "web", func() { c.stack.Up(t) })
	assert.GreaterOrEqual(t, fewest, 2, "serving pods, of which the budget wants 2")
}

// upgrade edits the version alone. Nodes whose template names an image stay behind.
func (c *importedCluster) upgrade(t *testing.T, nodesBehind int) {
	t.Helper()
	c.account.AllowHarm(harm.ForeignChange, " (version|releaseVersion|addonVersion)$")
	require.Equal(t, 1, strings.Count(c.source, `"1.33"`))
	c.deploy(t, strings.Replace(c.source, `"1.33"`, `"1.34"`, 1))
	assert.Equal(t, "1.34", *describeCluster(t, c.account, c.name).Version)
	var versions []string
	for _, node := range readyNodes(t, c.account, c.name) {
		versions = append(versions, node.Status.NodeInfo.KubeletVersion[:len("v1.34")])
	}
	assert.Contains(t, versions, "v1.34")
	assert.Len(t, slices.DeleteFunc(versions, func(v string) bool { return v == "v1.34" }), nodesBehind)
	assert.Empty(t, c.stack.Preview(t).Changes())
}

func importAndAdopt(t *testing.T, made foreignCluster, language harness.Language) *importedCluster {
	t.Helper()
	printed := made.account.Eksready(t, nil, "import", "--cluster", made.name, "--language", string(language))
	require.Zero(t, printed.Status, printed.Output)
	c := &importedCluster{made, made.account.NewSourceStack(t, language, printed.Stdout), printed.Stdout}
	c.assertOnlyTagsChange(t, func() string { return c.stack.Up(t, "--skip-preview=false") })
	return c
}

// TestTheTerraformGuide does this in TypeScript.
func TestImportingAClusterOfOpenTofu(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, language := range []harness.Language{harness.Python, harness.Go, harness.YAML} {
		t.Run(string(language), func(t *testing.T) {
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			made, tofu := madeByOpenTofu(t, account, "prod")
			c := importAndAdopt(t, made, language)
			handOverFromTerraform(t, tofu, c.source)
			c.upgrade(t, 1)
			c.stack.Destroy(t)
			always, ofOldNodes := readGuide(t, terraformGuide, leftoversHeading, "").leftovers(t)
			assertLeft(t, account, slices.Concat(always, ofOldNodes, keptByTerraform)...)
		})
	}
}

func TestImportingAClusterOfTheAWSCLI(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for i, language := range harness.Languages() {
		t.Run(string(language), func(t *testing.T) {
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			mode := []string{"CONFIG_MAP", "API_AND_CONFIG_MAP"}[i%2]
			c := importAndAdopt(t, madeByAWSCLI(t, account, "legacy", mode), language)
			c.upgrade(t, 0)
			assert.Equal(t, []string{"workers"}, nodeGroupNames(t, account, c.name))
			c.stack.Destroy(t)
			roles := []string{"iam:role legacy-cluster", "iam:role legacy-nodes", "iam:role legacy-fargate"}
			if mode != "CONFIG_MAP" {
				roles = append(roles, "iam:role legacy-viewer")
			}
			assertLeft(t, account, roles...)
		})
	}
}

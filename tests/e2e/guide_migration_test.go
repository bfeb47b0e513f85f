package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

const (
	terraformGuide   = "from-terraform-aws-eks.md"
	pulumiGuide      = "from-pulumi-eks.md"
	adoptionHeading  = "## Moving a living cluster"
	nodesHeading     = "### Moving the nodes"
	leftoversHeading = "### What a destroy leaves"
)

// keptByTerraform is what testdata/terraform holds outside its module.
var keptByTerraform = []string{"^iam:role prod$", `^ec2:security-group \S+ \(database\)$`}

// importByGuide runs the two blocks with which both guides begin.
func importByGuide(t *testing.T, g *guide, made foreignCluster) *importedCluster {
	t.Helper()
	c := &importedCluster{foreignCluster: made, stack: made.account.NewSourceStack(t, harness.TypeScript, "")}
	g.run(t, c.stack)
	c.source = c.stack.Script(t, "cat index.ts").Succeeds(t)
	c.assertOnlyTagsChange(t, func() string { return g.run(t, c.stack) })
	return c
}

// handOverFromTerraform runs the printed commands, and checks that they take out what was adopted and no more.
func handOverFromTerraform(t *testing.T, tofu *harness.Tofu, source string) {
	t.Helper()
	addresses := func() []string { return strings.Split(tofu.Start(t, "state", "list").Succeeds(t), "\n") }
	adopted := regexp.MustCompile(`^(module\.eks\.)?aws_(eks_|autoscaling_group|iam_openid_connect_provider)`)
	wanted := slices.DeleteFunc(addresses(), adopted.MatchString)
	tofu.Script(t, handoverCommands(t, source, "Terraform")).Succeeds(t)
	assert.Equal(t, wanted, addresses())
	tofu.Script(t, "grep -q aws_eks_cluster before-handover-*.tfstate").Succeeds(t)
}

// admitToDatabase is all that is left of cluster.tf without the module: values in place of its outputs.
func admitToDatabase(t *testing.T, tofu *harness.Tofu, securityGroups tags) {
	t.Helper()
	var clients string
	for key, id := range securityGroups {
		clients += fmt.Sprintf("%s = %q,", key, id)
	}
	tofu.WriteFile(t, "cluster.tf", "locals { database_clients = {"+clients+"} }")
}

func leaveTerraform(t *testing.T, account *harness.Account) (*importedCluster, *harness.Tofu) {
	t.Helper()
	made, tofu := madeByOpenTofu(t, account, "prod")
	g := readGuide(t, terraformGuide, adoptionHeading, nodesHeading)
	c := importByGuide(t, g, made)
	pods := c.awaitPods(t)
	handOverFromTerraform(t, tofu, c.source)
	g.run(t, tofu)
	admitToDatabase(t, tofu, tags{"nodes": leakedIDs(t, account, "(prod-node-")[0]})
	g.run(t, tofu)
	assert.Equal(t, pods, c.awaitPods(t))
	return c, tofu
}

// leakedIDs gives the id or the name of each thing in the account whose line holds the text.
func leakedIDs(t *testing.T, account *harness.Account, texts ...string) (ids []string) {
	t.Helper()
	for _, text := range texts {
		leaks := leaksWith(t, account, text)
		require.Len(t, leaks, 1, text)
		ids = append(ids, strings.Fields(leaks[0])[1])
	}
	return ids
}

func TestTheTerraformGuide(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c, _ := leaveTerraform(t, account)
	c.upgrade(t, 1)
	c.stack.Destroy(t)
	always, ofOldNodes := readGuide(t, terraformGuide, leftoversHeading, "").leftovers(t)
	assertLeft(t, account, slices.Concat(always, ofOldNodes, keptByTerraform)...)
}

func TestTheTerraformGuideWithNewNodes(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c, tofu := leaveTerraform(t, account)
	old := leakedIDs(t, account, "(prod-node-")[0]
	successor := *describeCluster(t, account, c.name).ResourcesVpcConfig.ClusterSecurityGroupId
	apply := func(clients tags) {
		admitToDatabase(t, tofu, clients)
		tofu.Start(t, "apply", "-auto-approve").Succeeds(t)
	}
	c.moveNodes(t, nodeMove{
		page:      terraformGuide,
		groups:    []string{"workers", "system"},
		roles:     leakedIDs(t, account, "iam:role workers-", "iam:role system-"),
		templates: leakedIDs(t, account, "(workers-", "(system-"),
		before: func(admitting string) {
			assert.Contains(t, admitting, "database")
			apply(tags{"nodes": old, "new": successor})
		},
		after: func() { apply(tags{"new": successor}) },
	})
	ofControlPlane := describeCluster(t, account, c.name).ResourcesVpcConfig.SubnetIds
	assert.ElementsMatch(t, account.Network().Isolated, ofControlPlane)
	tofu.Start(t, "plan", "-detailed-exitcode").Succeeds(t)
	c.upgrade(t, 0)
	c.stack.Destroy(t)
	always, _ := readGuide(t, terraformGuide, leftoversHeading, "").leftovers(t)
	assertLeft(t, account, slices.Concat(always, keptByTerraform)...)
}

func leavePulumiEKS(t *testing.T, account *harness.Account) *importedCluster {
	t.Helper()
	made, old := madeByPulumiEKS(t, account)
	g := readGuide(t, pulumiGuide, adoptionHeading, nodesHeading)
	c := importByGuide(t, g, made)
	old.Script(t, handoverCommands(t, c.source, "pulumi-eks")).Succeeds(t)
	var names []string
	for _, urn := range regexp.MustCompile(`URN: .*::(.*)`).FindAllStringSubmatch(g.run(t, old), -1) {
		names = append(names, urn[1])
	}
	assert.ElementsMatch(t, []string{"kept-vpc", "kept-bucket", "kept-staging", "kept-staging-eksCluster"}, names)
	return c
}

func TestThePulumiEKSGuide(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c := leavePulumiEKS(t, account)
	c.upgrade(t, 2)
	c.stack.Destroy(t)
	always, ofOldNodes := readGuide(t, pulumiGuide, leftoversHeading, "").leftovers(t)
	assertLeft(t, account, slices.Concat(always, ofOldNodes)...)
}

func TestThePulumiEKSGuideWithNewNodes(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c := leavePulumiEKS(t, account)
	c.moveNodes(t, nodeMove{
		page:      pulumiGuide,
		groups:    []string{"prod", "system"},
		roles:     leakedIDs(t, account, "iam:role prod-instanceRole-"),
		templates: leakedIDs(t, account, "(prod-launchTemplate-"),
		before:    func(admitting string) { assert.Contains(t, admitting, "prod-eksClusterSecurityGroup") },
		after:     func() {},
	})
	c.upgrade(t, 0)
	c.stack.Destroy(t)
	always, _ := readGuide(t, pulumiGuide, leftoversHeading, "").leftovers(t)
	assertLeft(t, account, always...)
}

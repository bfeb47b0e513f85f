package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

func TestAStackIsNotKnownByItsName(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	c := startSharedCluster(t, account, object{
		"enabledClusterLogTypes": []string{"audit"}, "logGroup": object{"retentionInDays": 365},
		"teardown": object{"logGroup": "delete"},
	})
	c.run(t, "a twin in another backend makes and destroys a cluster of its own", c.testTwin)
	c.run(t, "a twin cannot adopt the cluster", c.testAdoptingTwin)
	c.run(t, "renaming what has a fixed identity needs an alias", c.testRenamedResources)
	c.run(t, "a renamed stack edits and destroys its cluster", func(t *testing.T) {
		c.assertRenamedStackHoldsCluster(t)
		account.AssertNoLeaks(t)
	})
	c.run(t, "also one that it adopted", func(t *testing.T) {
		adoptByHand(t, account).assertRenamedStackHoldsCluster(t)
	})
}

// twin has the project's and the stack's name, in a backend of its own.
func (c *sharedCluster) twin(t *testing.T, described program.Program) *harness.Stack {
	t.Helper()
	name := strings.TrimSpace(c.stack.Start(t, "stack", "--show-name").Succeeds(t))
	twin := c.account.NewStack(t, described).
		WithEnv("PULUMI_BACKEND_URL=file://"+t.TempDir(), "PULUMI_STACK="+name, "AWS_EXECUTION_ENV=twin", briefLogWatch)
	twin.Start(t, "stack", "init", name).Succeeds(t)
	return twin
}

func (c *sharedCluster) testTwin(t *testing.T) {
	before, tagsBefore := must(c.account.Leaks(t.Context()))(t), c.describe(t).Tags
	twin := c.twin(t, c.program(object{"logGroup": object{"retentionInDays": 1}}))
	c.assertLogsStay(t, "audit", func() {
		twin.Up(t, "--replace", "**::another") // That lifts no check for the rest.
		assert.NotEqual(t, c.name, twin.Outputs(t).String(t, "name"))
		assert.EqualValues(t, 365, c.logRetention(t))
		twin.Destroy(t)
	})
	assert.Equal(t, before, must(c.account.Leaks(t.Context()))(t))
	assert.Equal(t, tagsBefore, c.describe(t).Tags)
}

func (c *sharedCluster) testAdoptingTwin(t *testing.T) {
	before, cluster := must(c.account.Leaks(t.Context()))(t), c.describe(t)
	twin := c.twin(t, program.New(program.Cluster("prod", object{"adopt": object{"clusterArn": *cluster.Arn}})))
	assert.Contains(t, twin.UpFails(t), "another or an earlier stack named ")
	twin.Destroy(t)
	assert.Equal(t, before, must(c.account.Leaks(t.Context()))(t))
	assert.Equal(t, cluster.Tags, c.describe(t).Tags)
}

// assertRenameNeedsAlias gives one resource of a program that is deployed a new name. Nothing may refer to it.
func assertRenameNeedsAlias(t *testing.T, stack *harness.Stack, deployed []program.Resource, index int) {
	t.Helper()
	resources, old := slices.Clone(deployed), deployed[index].Name
	resources[index].Name = "renamed"
	stack.SetProgram(t, program.New(resources...))
	errors := stack.StartWithEvents(t, "preview").Outcome(t).Errors
	assertSays(t, strings.Join(errors, "\n"), "alias", strconv.Quote(old))
}

func (c *sharedCluster) testRenamedResources(t *testing.T) {
	auditor, _ := newUser(t, c.account, "auditor")
	resources := c.program(nil,
		inCluster("Namespace", "shop-namespace", object{"name": "shop"}),
		inCluster("AccessEntry", "auditor-entry", object{"principalArn": auditor}),
		inCluster("Addon", "monitoring-addon", object{"addonName": "eks-node-monitoring-agent"}),
		program.Custom("Role", "backup-role",
			object{"name": "backup", "assumeRolePolicy": trustPolicy("ec2.amazonaws.com")}),
	).Resources
	c.stack.SetProgram(t, program.New(resources...))
	c.stack.Up(t)
	for i := 1; i < len(resources); i++ {
		t.Run(resources[i].Name, func(t *testing.T) { assertRenameNeedsAlias(t, c.stack, resources, i) })
	}

	for i := 1; i < len(resources); i++ {
		resources[i].Name, resources[i].Aliases = "new-"+resources[i].Name, []string{resources[i].Name}
	}
	c.stack.SetProgram(t, program.New(resources...))
	assert.Empty(t, c.stack.Preview(t).Removals())
	c.declare(t, nil).Up(t)
}

func (c *sharedCluster) testRenamedCluster(t *testing.T) {
	deployed := c.program(nil).Resources
	aliased := slices.Clone(deployed)
	aliased[0].Name, aliased[0].Aliases = "renamed", []string{"prod"}
	assertAliasSuffices := func() {
		c.stack.SetProgram(t, program.New(aliased...))
		preview := c.stack.StartWithEvents(t, "preview").Outcome(t)
		assert.Empty(t, preview.Errors)
		// A refused up leaves the new name in state, so the old component may go, with no child.
		assert.Equal(t, preview.Plan.OfType("Cluster").Removals(), preview.Plan.Removals())
	}
	assertAliasSuffices()
	assertRenameNeedsAlias(t, c.stack, deployed, 0)
	before := c.account.History()
	c.stack.UpFails(t)
	assert.Empty(t, c.account.History().Since(before).Writes(), "an up without a preview is refused before any write")

	assertAliasSuffices() // The user takes the advice of the up that failed.
	c.declare(t, nil).Up(t)
}

func (c *sharedCluster) assertRenamedStackHoldsCluster(t *testing.T) {
	arn := *c.describe(t).Arn
	c.stack.Rename(t)
	assert.Empty(t, c.declare(t, nil).Preview(t).Removals())
	c.declare(t, object{"tags": object{"team": "ops"}}).Up(t)
	assert.Equal(t, "ops", c.describe(t).Tags["team"])
	assert.Equal(t, arn, *c.describe(t).Arn)
	c.assertUnharmed(t)
	c.stack.Destroy(t)
	c.assertGone(t)
}

// adoptByHand makes a cluster without Pulumi, and a stack that adopts it.
func adoptByHand(t *testing.T, account *harness.Account) *sharedCluster {
	t.Helper()
	const name = "legacy"
	maker := &naiveClient{account: account, roles: map[string]*string{}}
	maker.createRole(t, "eks", "AmazonEKSClusterPolicy")
	// The deployer makes it, and so is its administrator.
	created, err := eks.NewFromConfig(account.DeployerConfig()).CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: new(name), RoleArn: maker.roles["eks"],
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: account.Network().Private},
		AccessConfig:       &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApi},
	})
	require.NoError(t, err)
	account.Await(t, name, func(h harness.History) harness.History {
		return h.States("Cluster").Named(name).WithStatus("ACTIVE")
	})
	inputs := object{"adopt": object{"clusterArn": *created.Cluster.Arn}}
	c := &sharedCluster{account: account, name: name, inputs: inputs}
	c.stack = account.NewStack(t, c.program(nil)).WithEnv(briefLogWatch)
	c.stack.Up(t)
	return c
}

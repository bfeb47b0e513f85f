package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// identities are the outputs whose values differ from one sandbox to the next.
var identities = []string{
	"name", "arn", "claim", "revision", "roleId", "launchTemplateId", "clusterIdentifier", "endpoint",
	"certificateAuthorityData", "vpcId", "clusterSecurityGroupId", "oidcIssuer", "securityGroupId", "associationId",
	"url", "uid",
}

// TestStacksOfEarlierReleasesPreviewWithNoReplacement deploys each fixture's program, and swaps the resulting state
// for the fixture's. Only the ids of the new objects are carried over, so names, parents and shapes are the old ones.
func TestStacksOfEarlierReleasesPreviewWithNoReplacement(t *testing.T) {
	t.Parallel()
	programs := must(filepath.Glob("testdata/stacks/*.program.json"))(t)
	require.NotEmpty(t, programs)
	for _, programFile := range programs {
		release := strings.TrimSuffix(filepath.Base(programFile), ".program.json")
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			account, stack := stackOfRelease(t, release, programFile, "0.0.1")
			before := account.History()
			isProvider := func(step string) bool { return strings.Contains(step, "pulumi:providers:") }
			assert.Empty(t, slices.DeleteFunc(stack.Preview(t).Removals(), isProvider))
			stack.Up(t)
			assert.Empty(t, account.History().Since(before).Writes().Where(func(e harness.Event) bool {
				return strings.HasPrefix(e.Action, "Create") || strings.HasPrefix(e.Action, "Delete") ||
					e.Action == "UpdateNodegroupVersion"
			}))
			assert.NotEmpty(t, stack.State(t).Only(t, "Cluster").Outputs["platformVersion"], "a later output")
			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
		t.Run(release+", renamed and destroyed with no up", func(t *testing.T) {
			t.Parallel()
			account, stack := stackOfRelease(t, release, programFile, harness.Version(t))
			c := newKubeUser(t, account, stack.State(t).Only(t, "ControlPlane").ID)
			c.addDeployment(t, "strict", 2, "")
			c.setPDB(t, "strict", 2)
			stack.Rename(t)
			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

// stackOfRelease names a version of the provider in the state, which is the one that a plain destroy starts.
func stackOfRelease(t *testing.T, release, programFile, provider string) (*harness.Account, *harness.Stack) {
	if release == harness.Version(t) {
		harness.Long(t) // Every other test runs this release.
	}
	account := harness.Start(t, sandbox.Options{})
	stack := account.NewStack(t, program.New()).WithEnv(briefLogWatch)
	var toSandbox, toFixture []string
	for i, id := range account.Network().Private {
		placeholder := fmt.Sprint("subnet-fixture", i)
		toSandbox, toFixture = append(toSandbox, placeholder, id), append(toFixture, id, placeholder)
	}
	programText := string(must(os.ReadFile(programFile))(t))
	stack.WriteFile(t, program.File, strings.NewReplacer(toSandbox...).Replace(programText))
	stack.Up(t)
	live := stack.State(t)
	// The stack's name begins every URN, and ends that of the root.
	name := strings.TrimPrefix(strings.Split(live.Resources[0].URN, "::")[0], "urn:pulumi:")
	for _, form := range []string{"urn:pulumi:%s::", "Stack::e2e-%s"} {
		own, fixture := fmt.Sprintf(form, name), fmt.Sprintf(form, "fixture")
		toSandbox, toFixture = append(toSandbox, fixture, own), append(toFixture, own, fixture)
	}

	stateFile := strings.Replace(programFile, ".program.", ".state.", 1)
	if _, err := os.Stat(stateFile); os.IsNotExist(err) && os.Getenv("EKSREADY_RECORD") != "" {
		recorded := strings.NewReplacer(toFixture...).Replace(live.PortableJSON(t))
		require.NoError(t, os.WriteFile(stateFile, []byte(recorded), 0o600))
	}
	text := strings.NewReplacer(toSandbox...).Replace(string(must(os.ReadFile(stateFile))(t)))
	text = withLiveIdentities(t, text, live)
	text = strings.NewReplacer(
		"default_"+strings.ReplaceAll(release, ".", "_"), "default_"+strings.ReplaceAll(provider, ".", "_"),
		`"version": "`+release+`"`, `"version": "`+provider+`"`).Replace(text)
	if release == "0.1.0" {
		tagAsFormatOne(t, account, live)
	}
	stack.ReplaceResources(t, text)
	return account, stack
}

func withLiveIdentities(t *testing.T, text string, live harness.State) string {
	var old []harness.Resource
	require.NoError(t, json.Unmarshal([]byte(text), &old))
	swaps := map[string]string{}
	for _, was := range old {
		i := slices.IndexFunc(live.Resources, func(r harness.Resource) bool { return r.URN == was.URN })
		if strings.HasPrefix(was.Type, "pulumi:") {
			continue
		}
		require.GreaterOrEqual(t, i, 0, "%s no longer exists under that name", was.URN)
		for _, key := range identities {
			if from, _ := was.Outputs[key].(string); from != "" {
				swaps[from], _ = live.Resources[i].Outputs[key].(string)
			}
		}
	}
	var pairs []string
	for _, from := range slices.SortedFunc(maps.Keys(swaps), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, from, swaps[from])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

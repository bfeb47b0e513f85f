package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/live/probe"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// TestTheScenariosForARealAccount points the program of `make test-aws` at the sandbox.
func TestTheScenariosForARealAccount(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{Faults: map[string]string{
		// Two probes must make their calls within these, also on a busy machine.
		"latency.cluster.update": "300", "latency.balancer.interfaces": "200",
		"latency.nodegroup.eviction-timeout": "100",
	}})
	extraPolicy, err := os.ReadFile(harness.RepoPath("docs", "test-aws-policy.json"))
	require.NoError(t, err)
	_, err = account.IAM.PutUserPolicy(t.Context(), &iam.PutUserPolicyInput{
		UserName: new("deployer"), PolicyName: new("test-aws"), PolicyDocument: new(string(extraPolicy)),
	})
	require.NoError(t, err)
	reportFile := filepath.Join(t.TempDir(), "report.md")
	report := func() string {
		text, err := os.ReadFile(reportFile)
		require.NoError(t, err)
		return string(text)
	}
	subnets := account.Network().Private
	start := func(id, answer string) *harness.Process {
		env := []string{"ACCOUNT=" + id, "SUBNETS=" + strings.Join(subnets, ","), "REPORT=" + reportFile, briefLogWatch}
		testAWS := harness.RepoPath("bin", "test-aws")
		return account.Command(t, t.TempDir(), env, "sh", "-c", `echo "$1" | "$0"`, testAWS, answer)
	}
	providerSums := func() string {
		sums, err := os.ReadFile(harness.RepoPath("go.sum"))
		require.NoError(t, err)
		return string(sums)
	}
	sumsBefore := providerSums()

	output := start("111122223333", "111122223333").Fails(t)
	assert.Contains(t, output, "the credentials are for account "+simulation.AccountID)
	assertSays(t, start(simulation.AccountID, "yes").Fails(t), "US dollar", "nothing was made")
	assert.Empty(t, account.History().Writes())

	subnets = []string{account.Network().Private[0], account.Network().Public[0]} // These are in one zone.
	start(simulation.AccountID, simulation.AccountID).Fails(t)
	assertSays(t, report(), "up gives a working cluster: FAILED", "zone", "no-op-updates: could-not-probe")

	subnets = account.Network().Private
	withoutHazard := probeWithoutHazard(t, account, "update-holds-off", "one-update")
	assertSays(t, start(simulation.AccountID, simulation.AccountID).Succeeds(t), "Every scenario passed", reportFile)
	for _, assumption := range probe.Assumptions() {
		assert.Contains(t, report(), "### "+assumption.ID+": holds\n")
	}
	assertSays(t, report(), "ResourceInUseException: Cannot", "PodEvictionFailure", "cluster.create took")
	assert.NotContains(t, report(), simulation.AccountID)
	assert.Equal(t, probe.Differs, withoutHazard().Verdict, withoutHazard().Observed)
	for _, call := range []string{"CreateCluster", "UpdateClusterVersion", "DeleteLoadBalancer", "DeleteCluster"} {
		assert.Len(t, account.History().OfProvider().Calls(call).WithStatus("ok"), 1, call)
	}
	account.AssertNoLeaks(t)
	assert.Equal(t, sumsBefore, providerSums(), "Pulumi took the provider's module for the program's")
}

// probeWithoutHazard repeats a probe with a hazard switched off. It holds up the run as that deletes the probes' node
// group, which saves a second cluster.
func probeWithoutHazard(t *testing.T, account *harness.Account, id, hazard string) func() probe.Result {
	assumptions := probe.Assumptions()
	assumption := assumptions[slices.IndexFunc(assumptions, func(a probe.Assumption) bool { return a.ID == id })]
	result := sync.OnceValue(func() probe.Result {
		clusters, err := account.EKS.ListClusters(t.Context(), nil)
		if !assert.NoError(t, err) || !assert.Len(t, clusters.Clusters, 1) {
			return probe.Result{}
		}
		assert.NoError(t, account.SetFault("off."+hazard, ""))
		defer account.ClearFault("off." + hazard)
		return probe.New(account.DeployerConfig(), clusters.Clusters[0], nil).Probe(t.Context(), assumption)
	})
	account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Action == "DeleteNodegroup" && call.Name == "probe" {
			result()
		}
		return sandbox.Verdict{}
	})
	return result
}

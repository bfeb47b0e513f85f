package e2e

import (
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/addon"
)

const identityAgent = "eks-pod-identity-agent"

// versionsByAddon is what is installed, or should be.
type versionsByAddon map[string]string

func (c *sharedCluster) addonVersions(t *testing.T) versionsByAddon {
	t.Helper()
	versions := versionsByAddon{}
	pages := eks.NewListAddonsPaginator(c.account.EKS, &eks.ListAddonsInput{ClusterName: &c.name})
	for pages.HasMorePages() {
		for _, name := range must(pages.NextPage(t.Context()))(t).Addons {
			versions[name] = *describeAddon(t, c.account, c.name, name).AddonVersion
		}
	}
	return versions
}

// newestBuild is an add-on's newest version while the fault addon-builds has a value.
func newestBuild(name, kubernetes string, build int) string {
	offered, _ := addon.Find(name)
	all := addon.WithBuilds(offered.Versions(kubernetes), build)
	return all[len(all)-1]
}

// patched has the named add-ons at their newest.
func (v versionsByAddon) patched(kubernetes string, build int, names ...string) versionsByAddon {
	v = maps.Clone(v)
	for _, name := range names {
		v[name] = newestBuild(name, kubernetes, build)
	}
	return v
}

// upWhileAWSPublishes sets addon-builds after the preview of one `pulumi up`, and before its update looks.
func (c *sharedCluster) upWhileAWSPublishes(t *testing.T, build string) string {
	t.Helper()
	var published atomic.Bool
	up := c.stack.StartUp(t, "--skip-preview=false")
	c.account.Intercept(func(sandbox.Call) sandbox.Verdict {
		if strings.Contains(up.Output(), "Updating (") && !published.Swap(true) {
			assert.NoError(t, c.account.SetFault("addon-builds", build))
		}
		return sandbox.Verdict{}
	})
	defer c.account.Intercept(nil)
	output := up.Succeeds(t)
	require.True(t, published.Load())
	return output
}

func TestPatchLevelMovesAddonsAndTakesThemBack(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const pinned = "v1.3.7-eksbuild.1"
	unpinned := []string{"coredns", "kube-proxy", "vpc-cni"}
	addons := func(dns object) object { return object{identityAgent: object{"addonVersion": pinned}, "coredns": dns} }
	labelled := addons(object{"configurationValues": object{"podLabels": object{"team": "net"}}})
	c := startSharedCluster(t, startQuickAccount(t), object{
		"version": "1.33", "nodeGroups": object{"system": nodeGroup(1)}, "addons": labelled,
	})
	first := c.addonVersions(t)
	january := first.patched("1.33", 1, unpinned...)

	c.declare(t, object{"patchLevel": "2027-01"})
	output := c.upWhileAWSPublishes(t, "2")
	assertSays(t, output, "coredns "+first["coredns"]+" to "+january["coredns"])
	require.Equal(t, january, c.addonVersions(t), "the versions that the preview showed")
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))

	// The later builds have no podLabels.
	refusal := c.declare(t, object{"patchLevel": "2027-02"}).PreviewFails(t)
	assertSays(t, refusal, "addons.coredns.configurationValues.podLabels", newestBuild("coredns", "1.33", 2))

	c.account.Intercept(func(call sandbox.Call) (verdict sandbox.Verdict) {
		if call.Action == "UpdateAddon" && strings.Contains(call.Name, "coredns") && call.Handled {
			verdict.ErrorCode = "InvalidRequestException"
		}
		return verdict
	})
	c.declare(t, object{"patchLevel": "2027-02", "addons": addons(object{})}).UpFails(t)
	c.account.Intercept(nil)
	require.Equal(t, first.patched("1.33", 2, unpinned...), c.addonVersions(t))
	c.declare(t, object{"patchLevel": "2027-01"}).Up(t, "--refresh")
	require.Equal(t, january, c.addonVersions(t))

	c.declare(t, object{"addons": addons(object{"addonVersion": "latest"})}).Up(t)
	assert.Equal(t, first.patched("1.33", 2, "coredns"), c.addonVersions(t))
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
	setFault(t, c.account, "addon-builds", "3")
	updated := c.stack.Preview(t).OfType("Addon").Changes()
	require.Len(t, updated, 1)
	assert.Contains(t, updated[0], "coredns")
}

// startAddonCluster has no nodes, so that only its add-ons move.
func startAddonCluster(t *testing.T, inputs object) *sharedCluster {
	t.Helper()
	inputs = with(object{"version": "1.33", "addons": object{"coredns": object{"enabled": false}}}, inputs)
	return startSharedCluster(t, startQuickAccount(t), inputs)
}

var daemonSetAddons = []string{identityAgent, "kube-proxy", "vpc-cni"}

func TestAPatchOfAddonsThatWasKilledOrPlanned(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startAddonCluster(t, nil)
	first := c.addonVersions(t)

	c.declare(t, object{"patchLevel": program.Secret("confidential")})
	require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
		func(call sandbox.Call) bool { return call.Action == "UpdateAddon" && call.Accepted }))
	c.stack.Unlock(t)
	require.NotEqual(t, first, c.addonVersions(t))
	c.declare(t, nil).Up(t)
	assert.Equal(t, first, c.addonVersions(t), "after a revert of what the state never heard of")
	assert.NotContains(t, describeAddon(t, c.account, c.name, "vpc-cni").Tags, "eksready.io/patches")

	plan := filepath.Join(t.TempDir(), "plan.json")
	planned := c.declare(t, object{"patchLevel": "a"}).WithEnv("PULUMI_EXPERIMENTAL=true")
	planned.Preview(t, "--save-plan", plan)
	setFault(t, c.account, "addon-builds", "2")
	assertSays(t, planned.UpFails(t, "--plan", plan), "violates plan", "newestVersion")
	assert.Equal(t, first, c.addonVersions(t))
	planned.Preview(t, "--save-plan", plan)
	planned.Up(t, "--plan", plan)
	assert.Equal(t, first.patched("1.33", 2, daemonSetAddons...), c.addonVersions(t))

	c.account.ClearFault("addon-builds")
	c.declare(t, object{"patchLevel": program.Unknown("b")})
	assertSays(t, c.stack.Start(t, "preview").Succeeds(t), "vpc-cni "+newestBuild("vpc-cni", "1.33", 2))
	c.stack.Up(t)
	assert.Equal(t, first.patched("1.33", 2, daemonSetAddons...), c.addonVersions(t), "AWS withdrew them")
	setFault(t, c.account, "addon-builds", "3")
	c.declare(t, object{"patchLevel": "c"}).Up(t)
	c.account.ClearFault("addon-builds")
	assertSays(t, previewSays(t, c.declare(t, object{"patchLevel": "b"})),
		"add-on vpc-cni cannot go to "+newestBuild("vpc-cni", "1.33", 2), "EKS does not offer that")
}

func TestTheAddonsOfAPatchedClusterGoUpAndDownWithIt(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startAddonCluster(t, object{"patchLevel": "a", "allowRollback": true, "addons": object{
		"coredns": object{"enabled": false}, identityAgent: object{"addonVersion": "latest"},
	}})
	first := c.addonVersions(t)
	require.Equal(t, first.patched("1.33", 1, daemonSetAddons...), first, "a new cluster starts patched")

	c.declare(t, object{"version": "1.34"})
	upgraded := first.patched("1.34", 1, daemonSetAddons...)
	assertSays(t, c.upWhileAWSPublishes(t, "2"), "kube-proxy "+first["kube-proxy"]+" to "+upgraded["kube-proxy"])
	require.Equal(t, upgraded, c.addonVersions(t))
	c.account.ClearFault("addon-builds")

	pinned := object{"coredns": object{"enabled": false}, "vpc-cni": object{"addonVersion": upgraded["vpc-cni"]}}
	assertSays(t, c.declare(t, object{"addons": pinned}).PreviewFails(t), "does not support both Kubernetes 1.34 and")

	before := c.account.History()
	c.declare(t, nil).Up(t)
	first["kube-proxy"] = "v1.33.0-eksbuild.1" // The only one that both versions support.
	assert.Equal(t, first, c.addonVersions(t))
	assert.Equal(t, "1.33", *c.describe(t).Version)
	since := c.account.History().Since(before)
	harness.AssertBefore(t, since.Calls("UpdateAddon"), since.Calls("UpdateClusterVersion"))
	assert.Empty(t, c.stack.Preview(t, "--refresh").Changes("update", "replace"))
}

func TestAnAddonThatIsTakenOverKeepsItsVersionUntilTheNextPatch(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "eks-node-monitoring-agent"
	c := startAddonCluster(t, nil)
	input := &eks.CreateAddonInput{
		ClusterName: &c.name, AddonName: new(name), ConfigurationValues: new(`{"podLabels":{"team":"net"}}`),
	}
	original := *must(c.account.EKS.CreateAddon(t.Context(), input))(t).Addon.AddonVersion
	harness.Eventually(t, "the add-on", func() bool {
		return describeAddon(t, c.account, c.name, name).Status == types.AddonStatusActive
	})
	declare := func(inputs object) *harness.Stack {
		return c.declare(t, nil, inCluster("Addon", "agent", with(object{"addonName": name, "adopt": true}, inputs)))
	}
	declare(object{"patchLevel": "a"}).Up(t)
	assert.Equal(t, original, c.addonVersions(t)[name])
	declare(object{"patchLevel": "b"}).Up(t)
	assert.Equal(t, newestBuild(name, "1.33", 1), c.addonVersions(t)[name])

	// Another stack that imports it finds a history that is not its own.
	other := c.account.NewStack(t, program.New())
	other.Start(t, "import", "--yes", "--skip-preview", "--generate-code=false", "--protect=false",
		program.Token("Addon"), "agent", c.name+":"+name).Succeeds(t)
	imported := other.State(t).Only(t, "Addon").Inputs
	other.SetProgram(t, program.New(program.Custom("Addon", "agent", imported)))
	assert.Empty(t, other.Preview(t).OfType("Addon").Changes())

	setFault(t, c.account, "addon-builds", "2")
	assertSays(t, previewSays(t, declare(object{"patchLevel": "c"})),
		"EKS will refuse the update: configurationValues.podLabels")
	assertSays(t, declare(object{"patchLevel": "b", "addonVersion": "latest"}).PreviewFails(t),
		"configurationValues.podLabels")
	declare(object{"patchLevel": "a"}).Up(t)
	assert.Equal(t, original, c.addonVersions(t)[name])
}

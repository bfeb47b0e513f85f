package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestTutorialFromPackages(t *testing.T) {
	t.Parallel()
	// A clone has another path, so the provider would be compiled again. tests/docs checks the program's types.
	r := startTutorial(t, "src="+harness.RepoPath(), "PULUMI_NODEJS_TRANSPILE_ONLY=true")
	r.skip(t, "git clone")
	r.makeProject(t)
	r.paste(t, "pulumi plugin install")
	r.skip(t, "npm pack")
	r.deployPatchAndDestroy(t)
}

func TestTutorialFromGit(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	r := startTutorial(t, "url="+harness.GitURL(t))
	r.paste(t, "git clone")
	r.makeProject(t)
	r.skip(t, "pulumi plugin install")
	r.paste(t, "npm pack")
	command := filepath.Join(r.account.Getenv("PULUMI_HOME"), "bin", "eksready")
	assert.Equal(t, harness.Version(t)+"\n", harness.Run(t, r.dir, command, "--version"))
	r.deployPatchAndDestroy(t)
}

// tutorial is docs/tutorial.md, followed in one shell that starts in an empty folder, with no plugin installed.
type tutorial struct {
	*guide
	account *harness.Account
	dir     string
	env     []string
	// shell is the file that keeps the shell's folder and variables from one block to the next.
	shell string
}

func startTutorial(t *testing.T, env ...string) *tutorial {
	account := harness.Start(t, sandbox.Options{})
	// EKS's 15 minutes for an eviction would be seconds here, which a busy machine can need to start a pod.
	require.NoError(t, account.SetFault("latency.nodegroup.eviction-timeout", "1e6"))
	require.NoError(t, os.RemoveAll(filepath.Join(account.Getenv("PULUMI_HOME"), "plugins")))
	quick := []string{briefLogWatch, "npm_config_prefer_offline=true", "npm_config_audit=false"}
	return &tutorial{
		guide: readGuide(t, "tutorial.md", "# Tutorial", ""), account: account, dir: t.TempDir(),
		env:   slices.Concat(env, quick, []string{"KUBECACHEDIR=" + t.TempDir()}),
		shell: filepath.Join(t.TempDir(), "shell"),
	}
}

func (r *tutorial) Script(t testing.TB, script string) *harness.Process {
	t.Helper()
	return r.account.Script(t, r.dir, r.env, fmt.Sprintf(`touch %[1]q && . %[1]q
		%[2]s
		{ export -p; printf 'cd %%q\n' "$PWD"; } > %[1]q`, r.shell, script))
}

// paste runs the next block, which must be the one with that command.
func (r *tutorial) paste(t *testing.T, command string) string {
	t.Helper()
	require.Contains(t, r.blocks[0], command)
	return r.run(t, r)
}

// skip passes over a block that is for a reader who has chosen otherwise.
func (r *tutorial) skip(t *testing.T, command string) {
	t.Helper()
	require.Contains(t, r.blocks[0], command)
	r.blocks = r.blocks[1:]
}

func (r *tutorial) makeProject(t *testing.T) {
	r.skip(t, `eks-sandbox" run`) // The harness has started one.
	r.paste(t, "SANDBOX_VPC_ID")
	r.skip(t, "AWS_PROFILE")
	r.paste(t, "mkdir hello-eks")
	files := regexp.MustCompile("(?s)Save this as `([^`]+)`:\n\n```\\w+\n(.*?)```").FindAllStringSubmatch(r.text, -1)
	for _, file := range files {
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, "hello-eks", file[1]), []byte(file[2]), 0o600))
	}
}

func (r *tutorial) deployPatchAndDestroy(t *testing.T) {
	samples := r.code("text")
	require.Len(t, samples, 3)
	created := r.paste(t, "pulumi up")
	assert.NotContains(t, created, "warning")
	for _, row := range regexp.MustCompile("(?m)^\\| `(hello-[^`]+)`").FindAllStringSubmatch(r.text, -1) {
		assert.Contains(t, created, " "+row[1]+" created")
	}
	clusters := must(r.account.EKS.ListClusters(t.Context(), nil))(t).Clusters
	require.Len(t, clusters, 1)
	c := &sharedCluster{account: r.account, name: clusters[0], kubeUser: newKubeUser(t, r.account, clusters[0])}
	assertDNSWorks(t, r.account, c.name)
	assert.Len(t, c.servingPods(t, "web"), 2, "as soon as up returns")

	assertShows(t, r.paste(t, "kubectl get nodes"), samples[0])
	r.skip(t, "curl")
	c.assertWebIsServed(t)

	oldNodes, oldVersions := c.instances(t), c.patchedVersions(t)
	r.paste(t, "new-releases")
	var patched string
	fewest := c.fewestServing(t, "web", func() { patched = r.paste(t, "patchLevel") })
	assert.Positive(t, fewest, "replicas that served during the patch")
	assertShows(t, patched, samples[1])
	for part, version := range c.patchedVersions(t) {
		assert.NotEqual(t, oldVersions[part], version, part)
	}
	r.paste(t, "--expect-no-changes")
	for _, instance := range c.instances(t) {
		assert.NotContains(t, oldNodes, instance)
	}
	c.assertWebIsServed(t)

	r.paste(t, "pulumi destroy")
	assertShows(t, r.paste(t, "leftovers"), samples[2])
	r.paste(t, "pulumi stack rm")
	assert.Empty(t, r.paste(t, "eks-sandbox leaks"))
	r.account.AssertNoLeaks(t)
}

// assertWebIsServed follows a request's way: from the load balancer to both nodes, and from the Service to both pods.
func (c *sharedCluster) assertWebIsServed(t *testing.T) {
	t.Helper()
	require.Len(t, c.instances(t), 2)
	require.Len(t, must(c.targets(t.Context()))(t), 1, "load balancers")
	c.awaitTargets(t, c.instances(t))
	harness.Eventually(t, "the Service to have two ready endpoints", func() bool {
		ofWeb := metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=web"}
		ready := 0
		for _, slice := range must(c.DiscoveryV1().EndpointSlices("default").List(t.Context(), ofWeb))(t).Items {
			for _, endpoint := range slice.Endpoints {
				if *endpoint.Conditions.Ready {
					ready++
				}
			}
		}
		return ready == 2
	})
}

// patchedVersions are those of the only node group's image, and of an early and a late add-on.
func (c *sharedCluster) patchedVersions(t *testing.T) map[string]string {
	input := &eks.DescribeNodegroupInput{ClusterName: &c.name, NodegroupName: &c.groupNames(t)[0]}
	return map[string]string{
		"image":   *must(c.account.EKS.DescribeNodegroup(t.Context(), input))(t).Nodegroup.ReleaseVersion,
		"vpc-cni": *describeAddon(t, c.account, c.name, "vpc-cni").AddonVersion,
		"coredns": *describeAddon(t, c.account, c.name, "coredns").AddonVersion,
	}
}

// assertShows looks for a page's sample in an output, whatever the spacing. In the sample, … stands for any text.
func assertShows(t *testing.T, output, sample string) {
	t.Helper()
	pattern := regexp.QuoteMeta(strings.Join(strings.Fields(sample), " "))
	assert.Regexp(t, strings.NewReplacer(" ", `\s+`, "…", ".+").Replace(pattern), output)
}

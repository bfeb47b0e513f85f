package e2e

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

type leftoversReport struct {
	ClusterExists     bool
	Deleted, Findings []struct{ Type, ID, VpcID, Proof, Kept string }
	Blockers          []string
}

func leftoversOf(t *testing.T, exit harness.Exit) (report leftoversReport) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(exit.Stdout), &report), exit.Output)
	return report
}

func (r leftoversReport) idsToDelete() (ids []string) {
	for _, finding := range r.Findings {
		if finding.Kept == "" {
			ids = append(ids, finding.ID)
		}
	}
	return ids
}

// TestSweepClearsWhatOpenTofuLeaves uses the benchmark's cluster, with a load balancer and control plane logs.
func TestSweepClearsWhatOpenTofuLeaves(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{Faults: map[string]string{
		"off.service-linked-roles": "",
		"latency.log-group":        "604800", // So that it returns after OpenTofu has deleted it, as in real time.
	}})
	const cluster = "bench"
	network := account.Network()
	tofu := account.NewTofu(t, harness.RepoPath("tests", "bench", "baseline"), object{
		"name": cluster, "subnets": network.Private, "node_subnets": network.Private,
		"groups": []string{"web"}, "nodes_per_group": 2, "profiles": []string{},
		"logs": true, "config_map": false, "timer": "1s",
	})
	tofu.Start(t, "apply", "-auto-approve").Succeeds(t)
	services := account.Kubernetes(t, cluster).CoreV1().Services(metav1.NamespaceDefault)
	must(services.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "front"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{}))(t)
	harness.Eventually(t, "a load balancer", func() bool {
		return len(must(services.Get(t.Context(), "front", metav1.GetOptions{}))(t).Status.LoadBalancer.Ingress) > 0
	})
	sweep := func(flags ...string) harness.Exit {
		return account.Eksready(t, []string{"EKSREADY_TEARDOWN_LOG_WATCH=1s"}, slices.Concat(
			[]string{"sweep", "--cluster", cluster, "--vpc", network.VPCID, "--keep-tags", "keep=*"}, flags)...)
	}

	start := account.History()
	living := account.Eksready(t, nil, "leftovers", "--cluster", cluster)
	assert.Equal(t, 1, living.Status)
	assert.Regexp(t, `(?s)load balancer .* kubernetes.io/cluster/bench=owned .*The cluster exists`, living.Stdout)
	for want, flags := range map[string][]string{
		"cluster bench exists in " + network.VPCID:      {"--yes"},
		"has no VPC " + network.VPCID + " in eu-west-1": {"--yes", "--region", "eu-west-1"},
	} {
		refused := sweep(flags...)
		assert.Equal(t, 2, refused.Status)
		assert.Contains(t, refused.Output, want)
	}

	tofu.Start(t, "destroy", "-auto-approve").Succeeds(t)
	account.AdvanceClock(7 * 24 * time.Hour)
	leaks := func() []string { return must(account.Leaks(t.Context()))(t) }
	for _, kind := range []string{"network-interface", "security-group", "load-balancer", "log-group"} {
		harness.Eventually(t, "OpenTofu to have left a "+kind, func() bool {
			return strings.Contains(strings.Join(leaks(), "\n"), kind)
		})
	}
	leftByTofu := leaks()
	set := newLookAlikeSet(t, account, cluster, 1)
	set.plant(3)
	similarLogs := &logs.CreateLogGroupInput{LogGroupName: new("/aws/eks/bench/cluster-2")}
	must(logs.NewFromConfig(account.ObserverConfig()).CreateLogGroup(t.Context(), similarLogs))(t)
	ofLookAlikes := slices.DeleteFunc(leaks(), func(leak string) bool { return slices.Contains(leftByTofu, leak) })

	listed := sweep()
	assert.Equal(t, 1, listed.Status)
	assert.Contains(t, listed.Stdout, "add --yes")
	assert.Empty(t, account.History().Since(start).OfProvider().Writes())

	swept := sweep("--yes")
	require.Equal(t, 0, swept.Status, swept.Output)
	assert.Regexp(t, `log group +/aws/eks/bench/cluster .* kept: .*--log-group`, swept.Stdout)
	left := slices.DeleteFunc(leaks(), func(leak string) bool { return slices.Contains(ofLookAlikes, leak) })
	require.Len(t, left, 1)
	assert.Contains(t, left[0], "log-group")

	swept = sweep("--yes", "--log-group", "delete")
	require.Equal(t, 0, swept.Status, swept.Output)
	assert.ElementsMatch(t, ofLookAlikes, leaks())
	set.assertSpared(t, account.History().Since(start).OfProvider().Writes())
}

// TestSweepFreesADestroyThatHangsOnANodeSecurityGroup uses the cluster of terraform-aws-eks, whose nodes are not in
// EKS's own group.
func TestSweepFreesADestroyThatHangsOnANodeSecurityGroup(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	c, tofu := madeByOpenTofu(t, account, "prod")
	budgets := c.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	require.NoError(t, budgets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

	destroy := tofu.Start(t, "destroy", "-auto-approve", "-parallelism=30")
	for _, line := range []string{
		`aws_eks_cluster\S*: Destroying`, `aws_eks_cluster\S*: Destruction complete`,
		`aws_security_group.this\["node"\]: Still destroying`,
	} {
		harness.Eventually(t, line, func() bool { return regexp.MustCompile(line).MatchString(destroy.Output()) })
	}
	swept := account.Eksready(t, nil, "sweep", "--cluster", c.name, "--vpc", account.Network().VPCID, "--yes")
	require.Equal(t, 0, swept.Status, swept.Output)
	assert.Regexp(t, `a security group with kubernetes.io/cluster/prod=owned +deleted`, swept.Stdout)
	destroy.Succeeds(t)
	for _, leak := range must(account.Leaks(t.Context()))(t) {
		assert.NotRegexp(t, "^(ec2|elb)", leak)
	}
}

// TestLeftoversAndSweepOfEveryKind needs no cluster, and starts from its name alone.
func TestLeftoversAndSweepOfEveryKind(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	const cluster = "prod"
	vpc := account.Network().VPCID
	run := func(args ...string) harness.Exit {
		return account.Eksready(t, nil, append(args, "--cluster", cluster, "--json", "--volumes", "delete")...)
	}
	clean := run("leftovers")
	assert.Equal(t, 0, clean.Status)
	assert.Empty(t, leftoversOf(t, clean).Findings)

	set := newLookAlikeSet(t, account, cluster, 0)
	var doomed []leftover
	for _, kind := range slices.Sorted(maps.Keys(leftoverKinds)) {
		doomed = append(doomed, leftoverKinds[kind](set.fresh()))
	}
	protected := set.fresh().protectedBalancer()
	set.spare("a protected load balancer", protected)
	elsewhere := set.fresh()
	elsewhere.testVPC = elsewhere.otherVPC
	stray := leftoverKinds["controller group"](elsewhere)
	set.spare("a group in another VPC", stray)

	start := account.History()
	anywhere := run("leftovers")
	assert.Equal(t, 1, anywhere.Status)
	vpcOf := map[string]string{}
	for _, finding := range leftoversOf(t, anywhere).Findings {
		assert.NotEmpty(t, finding.Proof, finding.ID)
		vpcOf[finding.ID] = finding.VpcID
	}
	assert.Equal(t, elsewhere.vpc, vpcOf[stray.id])
	assert.Equal(t, vpc, vpcOf[doomed[0].id])
	planned := leftoversOf(t, run("sweep", "--vpc", vpc)).idsToDelete()
	assert.ElementsMatch(t, planned, leftoversOf(t, run("leftovers", "--vpc", vpc)).idsToDelete())

	refused := run("sweep", "--vpc", vpc, "--yes", "--instances", "refuse")
	assert.Equal(t, 2, refused.Status)
	assert.Contains(t, refused.Output, "--instances is refuse")
	assert.Empty(t, account.History().Since(start).OfProvider().Writes())

	swept := run("sweep", "--vpc", vpc, "--yes")
	assert.Equal(t, 1, swept.Status, "the protected load balancer is still in the way")
	report := leftoversOf(t, swept)
	var deleted []string
	for _, finding := range report.Deleted {
		deleted = append(deleted, finding.ID)
	}
	assert.ElementsMatch(t, planned, deleted)
	assert.Empty(t, report.idsToDelete())
	for _, p := range doomed {
		assert.False(t, p.exists(), "%s is the cluster's, and is left", p.id)
	}
	set.assertSpared(t, account.History().Since(start).OfProvider().Writes())
}

package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestHelmCNIExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const release = "cilium"
	account := harness.Start(t, sandbox.Options{})
	stack := startExample(t, account, "helm-cni/typescript")
	// byHelm is the accepted writes of pulumi-kubernetes to one resource, such as "daemonsets".
	byHelm := func(method, resource string) harness.History {
		writes := account.History().Calls(method).Named("/" + resource).WithStatus("ok")
		return writes.Where(func(e harness.Event) bool { return e.UserAgent != "eksready" })
	}
	chartResources := []string{
		"serviceaccounts", "configmaps", "clusterroles", "clusterrolebindings", "daemonsets", "deployments",
	}

	// With the preview, in which the chart has no cluster yet.
	stack.Up(t, "--skip-preview=false")
	name := stack.Outputs(t).String(t, "name")
	assert.Len(t, readyNodes(t, account, name), 2)
	assertDNSWorks(t, account, name)
	assert.Empty(t, account.History().Calls("CreateAddon").Named("vpc-cni"))
	for _, resource := range chartResources {
		harness.AssertBefore(t, byHelm(http.MethodPost, resource), account.History().Calls("CreateNodegroup"))
	}

	c := newKubeUser(t, account, name)
	settings := must(c.CoreV1().ConfigMaps("kube-system").Get(t.Context(), release, metav1.GetOptions{}))(t)
	assert.Equal(t, *describeCluster(t, account, name).Endpoint, settings.Data["API_SERVER"])
	harness.Eventually(t, "an agent on each node, and the operator", func() bool {
		apps, options := c.AppsV1(), metav1.GetOptions{}
		agent := must(apps.DaemonSets("kube-system").Get(t.Context(), release, options))(t)
		operator := must(apps.Deployments("kube-system").Get(t.Context(), release+"-operator", options))(t)
		return agent.Status.NumberReady == 2 && operator.Status.ReadyReplicas == 1
	})

	created := account.History()
	stack.Up(t, "--refresh", "--expect-no-changes")
	assert.Empty(t, account.History().Since(created).Writes())

	stack.Destroy(t)
	account.AssertNoLeaks(t)
	history := account.History()
	for _, resource := range chartResources {
		removal := byHelm(http.MethodDelete, resource+"/"+release)
		harness.AssertBefore(t, history.States("Nodegroup"), removal)
		harness.AssertBefore(t, removal, history.Calls("DeleteCluster"))
	}
}

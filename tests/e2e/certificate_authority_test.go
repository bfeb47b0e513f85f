package e2e

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// rotatedCluster gives its kubeconfig to a Barrier, whose inputs show what a preview knows of it.
type rotatedCluster struct{ *sharedCluster }

func startRotatedCluster(t *testing.T, inputs func(*harness.Account) object) rotatedCluster {
	account := startQuickAccount(t)
	return rotatedCluster{startSharedCluster(t, account, inputs(account))}
}

// at declares a step, or none if it is empty.
func (c rotatedCluster) at(t *testing.T, step string, beside ...program.Resource) *harness.Stack {
	c.inputs = with(c.inputs, object{"certificateAuthorityRotation": step})
	if step == "" {
		delete(c.inputs, "certificateAuthorityRotation")
	}
	beside = append(beside, inCluster("Barrier", "user",
		object{"stage": "before-compute", "guards": []any{program.Ref("prod", "kubeconfig")}}))
	c.stack.SetProgram(t, c.program(nil, beside...).Exporting(with(clusterExports("prod"),
		object{"bundle": program.Ref("prod", "certificateAuthorityData")})))
	return c.stack
}

// authorities has the oldest first.
func (c rotatedCluster) authorities(t *testing.T) []types.CertificateAuthoritySummary {
	input := &eks.ListCertificateAuthoritiesInput{ClusterName: &c.name}
	all := must(c.account.EKS.ListCertificateAuthorities(t.Context(), input))(t).CertificateAuthorities
	slices.SortFunc(all, func(a, b types.CertificateAuthoritySummary) int { return a.CreatedAt.Compare(*b.CreatedAt) })
	return all
}

// assertAuthorities checks the signing statuses, that the outputs hold those CAs, and that the kubeconfig works.
func (c rotatedCluster) assertAuthorities(t *testing.T, statuses string) {
	t.Helper()
	var live []string
	outputs := c.stack.Outputs(t)
	bundle := string(must(base64.StdEncoding.DecodeString(outputs.String(t, "bundle")))(t))
	for _, authority := range c.authorities(t) {
		live = append(live, string(authority.SigningStatus))
		input := &eks.DescribeCertificateAuthorityInput{ClusterName: &c.name, CertificateAuthorityId: authority.Id}
		data := must(c.account.EKS.DescribeCertificateAuthority(t.Context(), input))(t).CertificateAuthority.Data
		assert.Contains(t, bundle, string(must(base64.StdEncoding.DecodeString(*data))(t)))
	}
	assert.Equal(t, statuses, strings.Join(live, " "))
	assert.Equal(t, len(live), strings.Count(bundle, "BEGIN CERTIFICATE"))
	assertSays(t, outputs.String(t, "kubeconfig"), outputs.String(t, "bundle"))
	c.stack.Kubectl(t, outputs.String(t, "kubeconfig"), "get", "--raw", "/version").Succeeds(t)
}

func (c rotatedCluster) readyInstances(t *testing.T) (ids []string) {
	for _, node := range readyNodes(t, c.account, c.name) {
		ids = append(ids, node.Spec.ProviderID)
	}
	return slices.Sorted(slices.Values(ids))
}

// previewedKubeconfig also checks that nothing is replaced.
func previewedKubeconfig(t *testing.T, stack *harness.Stack) any {
	t.Helper()
	plan := stack.Preview(t)
	assert.Empty(t, plan.Removals())
	user := slices.IndexFunc(plan, func(step harness.Step) bool { return strings.HasSuffix(step.URN, "::user") })
	return plan[user].NewState.Inputs["guards"].([]any)[0]
}

func TestCertificateAuthorityRotation(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startRotatedCluster(t, func(*harness.Account) object {
		own := with(nodeGroup(1), object{"type": "selfManaged"})
		return object{"nodeGroups": object{"managed": nodeGroup(1), "own": own}}
	})
	c.addDeployment(t, "shop", 2, "")
	c.setPDB(t, "shop", 1)
	old := c.readyInstances(t)
	assertSays(t, c.at(t, "activate").PreviewFails(t), "certificateAuthorityRotation", "with prepare first")

	assert.Equal(t, harness.UnknownValue, previewedKubeconfig(t, c.at(t, "prepare")))
	assert.Positive(t, c.fewestServing(t, "shop", func() { c.stack.Up(t) }))
	c.assertAuthorities(t, "IN_USE NOT_USED")
	rolled := c.readyInstances(t)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, rolled)))), 4)

	for _, step := range [][2]string{{"activate", "NOT_USED IN_USE"}, {"complete", "IN_USE"}} {
		previewed := previewedKubeconfig(t, c.at(t, step[0]))
		c.stack.Up(t)
		c.assertAuthorities(t, step[1])
		assert.Equal(t, c.stack.Outputs(t).String(t, "kubeconfig"), previewed)
		assert.Equal(t, rolled, c.readyInstances(t))
	}
	refreshed := c.stack.StartWithEvents(t, "preview", "--refresh").Outcome(t)
	assert.False(t, refreshed.Failed)
	assert.Empty(t, refreshed.Plan.Changes())
	assert.NotContains(t, strings.Join(refreshed.Warnings, ""), "certificateAuthorityRotation")
}

func TestAKubernetesProviderFollowsARotation(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startRotatedCluster(t, func(*harness.Account) object { return nil })
	for _, step := range []string{"", "prepare", "activate", "complete"} {
		metadata := object{"name": "step", "labels": object{"step": "at-" + step + "-now"}}
		c.at(t, step, program.KubernetesProvider("k8s", "prod"),
			program.KubernetesObject("k8s", "ConfigMap", "step", object{"metadata": metadata}))
		assert.Empty(t, c.stack.Preview(t).Removals(), step)
		c.stack.Up(t)
		written := must(c.CoreV1().ConfigMaps("default").Get(t.Context(), "step", metav1.GetOptions{}))(t)
		assert.Equal(t, "at-"+step+"-now", written.Labels["step"])
	}
	c.assertAuthorities(t, "IN_USE")
	assert.Empty(t, userCalls(c.account.History()).Calls("DELETE"))
}

func TestCertificateAuthorityRotationAmongOthers(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startRotatedCluster(t, func(account *harness.Account) object {
		custom := with(nodeGroup(1), object{"amiId": account.AddImage(sandbox.Image{})})
		template := must(account.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: new("theirs"),
			LaunchTemplateData: &ec2types.RequestLaunchTemplateData{EbsOptimized: new(true)},
		}))(t).LaunchTemplate
		theirs := object{"id": *template.LaunchTemplateId, "version": "1"}
		templated := with(nodeGroup(1), object{"launchTemplate": theirs})
		groups := object{"custom": custom, "templated": templated}
		return object{"certificateAuthorityRotation": "prepare", "nodeGroups": groups}
	})
	outside := func(inputs object) program.Resource {
		return program.Component("NodeGroup", "outside",
			with(nodeGroup(1), with(object{"clusterName": program.Ref("prod", "name")}, inputs)))
	}
	following := outside(object{"certificateAuthorityId": program.Ref("prod", "preparedCertificateAuthorityId")})
	killAt := func(t *testing.T, action string) {
		require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
			func(call sandbox.Call) bool { return call.Action == action && call.Accepted }))
		c.stack.Unlock(t)
	}

	c.run(t, "a new cluster is not rotated", func(t *testing.T) {
		assertSays(t, c.at(t, "activate", outside(nil)).Up(t), "made during the rotation")
		c.at(t, "complete", outside(nil)).Up(t)
		c.assertAuthorities(t, "IN_USE")
		assert.Empty(t, c.account.History().Calls("CreateCertificateAuthority"))
	})
	c.run(t, "a failed distribution is replaced, and a group outside holds the activation up", func(t *testing.T) {
		require.NoError(t, c.account.SetFault("ca-distribution-failed", ""))
		old := c.readyInstances(t)
		assertSays(t, c.at(t, "prepare", outside(nil)).UpFails(t), "could not distribute")
		assert.Equal(t, old, c.readyInstances(t))
		c.stack.Up(t)
		c.assertAuthorities(t, "IN_USE NOT_USED")
		c.at(t, "activate", outside(nil))
		for _, output := range []string{c.stack.PreviewFails(t), c.stack.UpFails(t)} {
			assertSays(t, output, "may not trust the successor CA: ip-", "do not trust the successor CA: outside-")
			assert.NotRegexp(t, "(custom|templated)-[a-z0-9]+[,.]", output)
		}
		assert.Empty(t, c.account.History().Calls("ActivateCertificateAuthority"))
	})
	c.run(t, "removing the input deletes the successor, and rolls nothing", func(t *testing.T) {
		old := c.readyInstances(t)
		c.at(t, "", following).Up(t)
		c.assertAuthorities(t, "IN_USE")
		assert.Equal(t, old, c.readyInstances(t))
		assert.Empty(t, c.stack.Preview(t).Changes())
	})
	c.run(t, "killed runs resume, and going back rolls back", func(t *testing.T) {
		c.at(t, "prepare", following)
		killAt(t, "CreateCertificateAuthority")
		c.stack.Up(t)
		rolled := c.readyInstances(t)
		c.at(t, "activate", following)
		killAt(t, "ActivateCertificateAuthority")
		c.stack.Up(t)
		c.assertAuthorities(t, "NOT_USED IN_USE")
		c.at(t, "prepare", following).Up(t)
		c.assertAuthorities(t, "IN_USE NOT_USED")
		assert.Equal(t, rolled, c.readyInstances(t))
	})
	c.run(t, "an activation by EKS is used", func(t *testing.T) {
		require.NoError(t, c.account.AgeCertificateAuthority(c.name, sandbox.FinalActivation))
		harness.Eventually(t, "EKS to activate", func() bool { return c.authorities(t)[1].SigningStatus == "IN_USE" })
		assertSays(t, c.stack.Refresh(t), "activated outside this program")
		assert.Empty(t, c.stack.Preview(t).Changes())
		c.at(t, "activate", following).Up(t)
		assertSays(t, c.at(t, "prepare", following).PreviewFails(t), "no longer offers a rollback")
		c.at(t, "complete", following)
		killAt(t, "DeleteCertificateAuthority")
		c.stack.Up(t)
		c.assertAuthorities(t, "IN_USE")
	})
	c.run(t, "a successor that EKS appended is used", func(t *testing.T) {
		before, old := c.account.History(), c.readyInstances(t)
		require.NoError(t, c.account.AgeCertificateAuthority(c.name, sandbox.AutoAppend))
		harness.Eventually(t, "EKS to append", func() bool {
			return c.authorities(t)[1].DistributionStatus == "COMPLETE"
		})
		assert.Empty(t, c.stack.Preview(t).Changes())
		assertSays(t, c.stack.Refresh(t), "EKS activates by itself from 2")
		previewed := previewedKubeconfig(t, c.at(t, "prepare", following))
		c.stack.Up(t)
		assert.Equal(t, c.stack.Outputs(t).String(t, "kubeconfig"), previewed)
		assert.NotSubset(t, c.readyInstances(t), old[:1])
		c.at(t, "activate", following).Up(t)
		c.assertAuthorities(t, "NOT_USED IN_USE")
		assert.Len(t, c.readyInstances(t), 3)
		assert.Empty(t, c.account.History().Since(before).Calls("CreateCertificateAuthority"))
	})
}

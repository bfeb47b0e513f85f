package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/dataplane"
)

const (
	ebsAddon, ebsAccount = "aws-ebs-csi-driver", "ebs-csi-controller-sa"
	efsAddon             = "aws-efs-csi-driver"
)

func TestTheIdentitiesOfAddons(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	c := startSharedCluster(t, account, object{
		"nodeGroups": object{"system": nodeGroup(2)}, "createOidcProvider": true,
	})
	c.run(t, "each move of the CNI takes one run, and aws-node never lacks its permissions", c.testCNIMoves)
	c.run(t, "somebody else's association is named and left alone", c.testForeignAssociation)
	c.run(t, "the stack's own association moves to an add-on and back", c.testAssociationMoves)
	c.run(t, "the EFS driver's nodes get its IRSA role, which stays until EKS has let go of it", c.testEFSRole)
	c.run(t, "an add-on with nowhere to run is refused, or fails soon", c.testUnschedulableAddon)
}

func withIdentity(addon, kind string) object {
	return object{"addons": object{addon: object{"identity": object{"type": kind}}}}
}

func (c *sharedCluster) systemPods(t *testing.T, selector string) []corev1.Pod {
	t.Helper()
	return must(c.CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: selector}))(t).Items
}

// watchForCrashes fails the test if a pod crashes before the returned function is called.
func (c *sharedCluster) watchForCrashes(t *testing.T, selector string) (stop func()) {
	options := metav1.ListOptions{LabelSelector: selector}
	watch := must(c.CoreV1().Pods("kube-system").Watch(t.Context(), options))(t)
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && dataplane.Crashing(pod) {
				t.Errorf("pod %s lacked its permissions", pod.Name)
			}
		}
	})
	return func() {
		watch.Stop()
		watching.Wait()
	}
}

func (c *sharedCluster) refuseCall(action string, verdict sandbox.Verdict) (undo func()) {
	c.account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Action == action {
			return verdict
		}
		return sandbox.Verdict{}
	})
	return func() { c.account.Intercept(nil) }
}

func (c *sharedCluster) testCNIMoves(t *testing.T) {
	const pods = "k8s-app=aws-node"
	defer c.watchForCrashes(t, pods)()
	nodesHavePolicy := func() bool {
		return slices.Contains(attachedPolicies(t, c.account, *c.onlyGroup(t).NodeRole), "AmazonEKS_CNI_Policy")
	}
	undo := c.refuseCall("UpdateAddon", sandbox.Verdict{ErrorCode: "InvalidRequestException"})
	c.declare(t, withIdentity("vpc-cni", "irsa")).UpFails(t)
	undo()
	assert.True(t, nodesHavePolicy(), "after a run that failed halfway")

	for _, step := range []struct{ kind, variable string }{
		{"irsa", "AWS_ROLE_ARN"},
		{"nodeRole", ""},
		{"podIdentity", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
		{"nodeRole", ""},
	} {
		c.declare(t, withIdentity("vpc-cni", step.kind)).Up(t)
		assert.Equal(t, step.variable == "", nodesHavePolicy(), step.kind)
		require.Len(t, c.systemPods(t, pods), 2)
		for _, pod := range c.systemPods(t, pods) {
			variables := pod.Spec.Containers[0].Env
			last := variables[len(variables)-1].Name
			assert.True(t, last == step.variable || step.variable == "" && !strings.HasPrefix(last, "AWS_"), last)
			assert.True(t, serving(pod), pod.Name)
		}
		if step.variable != "" {
			assert.Empty(t, c.stack.Preview(t).Changes(), "a second run after the move to "+step.kind)
		}
	}
}

func (c *sharedCluster) testForeignAssociation(t *testing.T) {
	trust := strings.Replace(trustPolicy("pods.eks.amazonaws.com"),
		`"sts:AssumeRole"`, `["sts:AssumeRole", "sts:TagSession"]`, 1)
	role := must(c.account.IAM.CreateRole(t.Context(),
		&iam.CreateRoleInput{RoleName: new("theirs"), AssumeRolePolicyDocument: &trust}))(t).Role.Arn
	for _, account := range []string{ebsAccount, "aws-node"} {
		theirs := must(c.account.EKS.CreatePodIdentityAssociation(t.Context(), &eks.CreatePodIdentityAssociationInput{
			ClusterName: &c.name, Namespace: new("kube-system"), ServiceAccount: &account, RoleArn: role,
		}))(t).Association
		t.Cleanup(func() {
			input := &eks.DeletePodIdentityAssociationInput{ClusterName: &c.name, AssociationId: theirs.AssociationId}
			must(c.account.EKS.DeletePodIdentityAssociation(context.Background(), input))(t)
		})
	}
	c.declare(t, object{"addons": object{ebsAddon: object{}, "vpc-cni": object{"identity": object{}}}})
	assertSays(t, previewSays(t, c.stack), "kube-system/"+ebsAccount, "kube-system/aws-node", "--association-id a-")

	alone := object{"addonName": ebsAddon, "podIdentityRoleArns": object{ebsAccount: *role}}
	c.declare(t, nil, inCluster("Addon", "ebs", alone))
	assertSays(t, previewSays(t, c.stack), "kube-system/"+ebsAccount)
	assertSays(t, failsWithin(t, time.Minute, c.stack), "kube-system/"+ebsAccount)
	assert.Equal(t, *role, podIdentityRole(t, c.account, c.name, "kube-system", ebsAccount))
}

func (c *sharedCluster) testAssociationMoves(t *testing.T) {
	own := program.Component("ServiceAccountRole", "volumes", object{
		"clusterName": program.Ref("prod", "name"), "namespace": "kube-system", "serviceAccount": ebsAccount,
		"policyArns": []string{"arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy"},
	})
	driver := object{"addons": object{ebsAddon: object{}}}
	role := func() string { return podIdentityRole(t, c.account, c.name, "kube-system", ebsAccount) }
	c.declare(t, nil, own).Up(t)
	assertSays(t, previewSays(t, c.declare(t, driver, own)), "can have only one", ebsAccount)

	assertSays(t, c.declare(t, driver).UpFails(t, "--target", "**-addon-**"), "this run cannot hand over")
	c.stack.Preview(t)
	c.stack.Up(t)
	assert.Contains(t, role(), "-addon-")
	assert.Len(t, describeAddon(t, c.account, c.name, ebsAddon).PodIdentityAssociations, 1)

	deletion := &eks.DeleteAddonInput{ClusterName: &c.name, AddonName: new(ebsAddon), Preserve: true}
	must(c.account.EKS.DeleteAddon(t.Context(), deletion))(t)
	c.stack.Up(t)
	assert.Len(t, describeAddon(t, c.account, c.name, ebsAddon).PodIdentityAssociations, 1,
		"an add-on that is made again is not held up by the association that it left")

	c.declare(t, nil, own).Preview(t)
	c.stack.Up(t)
	assert.Contains(t, role(), "-volumes-")
}

func (c *sharedCluster) testEFSRole(t *testing.T) {
	c.declare(t, withIdentity(efsAddon, "irsa")).Up(t)
	harness.Eventually(t, "the node pods to get the role", func() bool {
		pods := c.systemPods(t, "app=efs-csi-node")
		return len(pods) == 2 && serving(pods[0]) && serving(pods[1])
	})
	role := *describeAddon(t, c.account, c.name, efsAddon).ServiceAccountRoleArn

	// So EKS would answer if leaving the role out kept it.
	unchanged := sandbox.Verdict{ErrorCode: "InvalidParameterException", Message: "No changes needed"}
	undo := c.refuseCall("UpdateAddon", unchanged)
	assertSays(t, c.declare(t, withIdentity(efsAddon, "podIdentity")).UpFails(t), "delete-addon --preserve")
	undo()
	assert.NotNil(t, describeRole(t, c.account, role))

	// EKS takes the change, and the run ends before it has seen to the pods. A refresh then leaves no input to change.
	undo = c.refuseCall("DescribeUpdate", sandbox.Verdict{ErrorCode: "InvalidRequestException"})
	c.stack.UpFails(t)
	undo()
	harness.Eventually(t, "EKS to finish", func() bool {
		return describeAddon(t, c.account, c.name, efsAddon).Status != "UPDATING"
	})
	c.stack.Up(t, "--refresh")
	assert.Nil(t, describeAddon(t, c.account, c.name, efsAddon).ServiceAccountRoleArn)
	for _, pod := range c.systemPods(t, "app=efs-csi-node") {
		assert.NotContains(t, fmt.Sprint(pod.Spec.Containers[0].Env), role, "a pod still has the deleted role")
	}
	assert.Empty(t, c.stack.Preview(t).Changes())
}

func (c *sharedCluster) testUnschedulableAddon(t *testing.T) {
	values := object{"nodeSelector": object{"team": "nobody"}}
	c.declare(t, object{"addons": object{"metrics-server": object{"configurationValues": values}}})
	assertSays(t, previewSays(t, c.stack), "addons.metrics-server", "nowhere to run")

	alone := object{"addonName": "metrics-server", "configurationValues": values, "readyTimeout": "1m"}
	c.declare(t, nil, inCluster("Addon", "metrics", alone))
	assertSays(t, c.stack.UpFails(t), "nothing is about to add a node", "didn't match Pod's node affinity/selector")
}

func TestPodIdentityOnFargateWithKarpenter(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	dns := object{"selectors": []object{{"namespace": "kube-system", "labels": object{"k8s-app": "kube-dns"}}}}
	c := startSharedCluster(t, startQuickAccount(t), with(withIdentity(ebsAddon, "podIdentity"), object{
		"fargateProfiles": object{"dns": dns}, "karpenter": object{"enabled": true},
	}))
	assert.Contains(t, podIdentityRole(t, c.account, c.name, "kube-system", ebsAccount), "-addon-")
	assertDNSWorks(t, c.account, c.name)
}

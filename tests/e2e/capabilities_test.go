package e2e

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

const identityCenterArn = "arn:aws:sso:::instance/ssoins-0123456789abcdef"

func describeCapability(t *testing.T, account *harness.Account, cluster, name string) *types.Capability {
	t.Helper()
	input := &eks.DescribeCapabilityInput{ClusterName: &cluster, CapabilityName: &name}
	return must(account.EKS.DescribeCapability(t.Context(), input))(t).Capability
}

func capabilityCount(t *testing.T, account *harness.Account, cluster string) int {
	t.Helper()
	input := &eks.ListCapabilitiesInput{ClusterName: &cluster}
	return len(must(account.EKS.ListCapabilities(t.Context(), input))(t).Capabilities)
}

// newCapabilityRole makes a role by hand, until remove.
func newCapabilityRole(t *testing.T, account *harness.Account, name string) (arn string, remove func()) {
	t.Helper()
	trust := `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
		"Principal": {"Service": "capabilities.eks.amazonaws.com"}, "Action": ["sts:AssumeRole", "sts:TagSession"]}]}`
	input := &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}
	return *must(account.IAM.CreateRole(t.Context(), input))(t).Role.Arn, func() {
		must(account.IAM.DeleteRole(t.Context(), &iam.DeleteRoleInput{RoleName: &name}))(t)
	}
}

// addKroByHand makes a capability named by-hand, until remove.
func addKroByHand(t *testing.T, account *harness.Account, cluster, role string) (remove func()) {
	t.Helper()
	const name = "by-hand"
	must(account.EKS.CreateCapability(t.Context(), &eks.CreateCapabilityInput{
		ClusterName: &cluster, CapabilityName: new(name), Type: "KRO", RoleArn: &role,
		DeletePropagationPolicy: "RETAIN",
	}))(t)
	harness.Eventually(t, "kro", func() bool {
		return describeCapability(t, account, cluster, name).Status == "ACTIVE"
	})
	return func() {
		count := capabilityCount(t, account, cluster)
		input := &eks.DeleteCapabilityInput{ClusterName: &cluster, CapabilityName: new(name)}
		must(account.EKS.DeleteCapability(t.Context(), input))(t)
		harness.Eventually(t, "kro to go", func() bool { return capabilityCount(t, account, cluster) < count })
	}
}

func argoCdGrants(capability *types.Capability) (grants []string) {
	for _, mapping := range capability.Configuration.ArgoCd.RbacRoleMappings {
		for _, identity := range mapping.Identities {
			grants = append(grants, string(mapping.Role)+" "+*identity.Id)
		}
	}
	return grants
}

func TestCapabilitiesExample(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	stack := startExample(t, account, "capabilities/python",
		"identityCenterArn", identityCenterArn, "adminGroupId", "founders")
	name := deploy(t, stack)
	argoCd, ack := describeCapability(t, account, name, "argocd"), describeCapability(t, account, name, "ack")
	assert.EqualValues(t, "ACTIVE", ack.Status)
	assert.Equal(t, *argoCd.Configuration.ArgoCd.ServerUrl, stack.Outputs(t).String(t, "argoCdUrl"))
	assert.Equal(t, []string{"AmazonS3FullAccess"}, attachedPolicies(t, account, *ack.RoleArn))
	assert.Equal(t,
		tags{"AmazonEKSArgoCDClusterPolicy": "", "AmazonEKSArgoCDPolicy": "", "AmazonEKSClusterAdminPolicy": ""},
		grantsOf(t, account, name, *argoCd.RoleArn))
	stack.Up(t, "--refresh", "--expect-no-changes")

	stack.SetConfig(t, "adminGroupId", "platform")
	stack.Up(t)
	assert.Equal(t, []string{"ADMIN platform"}, argoCdGrants(describeCapability(t, account, name, "argocd")))

	role, removeRole := newCapabilityRole(t, account, "kro")
	removeKro := addKroByHand(t, account, name, role)
	before := account.History()
	assertSays(t, stack.DestroyFails(t), "capability by-hand is not this stack's")
	assert.Empty(t, account.History().Since(before).OfProvider().Writes())

	removeKro()
	removeRole()
	stack.Destroy(t)
	account.AssertNoLeaks(t)
	history := account.History().Since(before)
	assert.Empty(t, history.Calls(http.MethodDelete).Named("buckets/reports"), "ACK would delete the bucket")
	gone := history.States("Capability").WithStatus("DELETED")
	harness.AssertBefore(t, gone, history.Calls("DeleteNodegroup", "DeleteRole"))
}

func TestCapabilitiesThroughAClustersLife(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startSharedCluster(t, startQuickAccount(t), nil)
	role, removeRole := newCapabilityRole(t, c.account, "own")
	c.run(t, "a failed creation shows its health issue, and is replaced", c.testFailedCapability)
	c.run(t, "a new key or role keeps it", func(t *testing.T) { c.testMovedCapability(t, role) })
	c.run(t, "Argo CD keeps what others grant", c.testArgoCdEdits)
	c.run(t, "what a killed run made is removed", c.testOrphanCapability)
	c.run(t, "one made by hand is refused, and imported", func(t *testing.T) { c.testImportedCapability(t, role) })

	c.killAtCapability(t)
	c.stack.Destroy(t)
	removeRole()
	c.account.AssertNoLeaks(t)
}

func capabilities(key string, capability object) object {
	return object{"capabilities": object{key: capability}}
}

func (c *sharedCluster) testFailedCapability(t *testing.T) {
	require.NoError(t, c.account.SetFault("capability-create-failed", ""))
	stack := c.declare(t, capabilities("aws", object{"type": "ACK"}))
	assertSays(t, stack.UpFails(t), "capability ack is CREATE_FAILED (ClusterUnreachable:")
	stack.Up(t)
	assert.EqualValues(t, "ACTIVE", describeCapability(t, c.account, c.name, "ack").Status)
}

func (c *sharedCluster) testMovedCapability(t *testing.T, role string) {
	c.declare(t, capabilities("aws", object{"type": "ACK"})).Up(t)
	old := describeCapability(t, c.account, c.name, "ack")
	assert.Empty(t, c.declare(t, capabilities("renamed", object{"type": "ACK"})).Preview(t).Removals())

	ack := object{"ack": object{"disabledServices": []string{"iam"}, "enableCrossNamespace": true}}
	c.declare(t, capabilities("renamed", object{"type": "ACK", "roleArn": role, "configuration": ack})).Up(t)
	moved := describeCapability(t, c.account, c.name, "ack")
	assert.Equal(t, []string{*old.Arn, role}, []string{*moved.Arn, *moved.RoleArn})
	assert.Equal(t, &types.AckConfigResponse{DisabledServices: []string{"iam"}, EnableCrossNamespace: new(true)},
		moved.Configuration.Ack)
	assert.NotContains(t, c.principals(t), *old.RoleArn)
	assert.Empty(t, leaksWith(t, c.account, "capability-ack"))

	c.declare(t, capabilities("renamed", object{"type": "ACK", "roleArn": role})).
		Up(t, "--replace", "**::prod-capability-ack")
	assert.Equal(t, *old.Arn, *describeCapability(t, c.account, c.name, "ack").Arn)
}

func (c *sharedCluster) testArgoCdEdits(t *testing.T) {
	declare := func(settings object, viewer string) *harness.Stack {
		argoCd := with(object{
			"awsIdc": object{"idcInstanceArn": identityCenterArn},
			"rbacRoleMappings": []object{
				{"role": "VIEWER", "identities": []object{{"id": viewer, "type": "SSO_USER"}}},
			},
		}, settings)
		return c.declare(t, capabilities("cd", object{"type": "ARGOCD", "configuration": object{"argoCd": argoCd}}))
	}
	viewer := func(id string) []types.ArgoCdRoleMapping {
		return []types.ArgoCdRoleMapping{{Role: "VIEWER", Identities: []types.SsoIdentity{{Id: &id, Type: "SSO_USER"}}}}
	}
	private := object{"networkAccess": object{"vpceIds": []string{"vpce-1"}}}
	declare(private, "ann").Up(t)
	update := must(c.account.EKS.UpdateCapability(t.Context(), &eks.UpdateCapabilityInput{
		ClusterName: &c.name, CapabilityName: new("argocd"),
		Configuration: &types.UpdateCapabilityConfiguration{ArgoCd: &types.UpdateArgoCdConfig{
			RbacRoleMappings: &types.UpdateRoleMappings{
				AddOrUpdateRoleMappings: viewer("bob"), RemoveRoleMappings: viewer("ann"),
			},
		}},
	}))(t).Update
	awaitUpdate(t, c.account, eks.DescribeUpdateInput{Name: &c.name, CapabilityName: new("argocd")}, update)

	assertSays(t, previewSays(t, declare(object{"namespace": "other"}, "ann")),
		"configuration.argoCd.namespace: EKS cannot change this")
	restored := declare(object{"namespace": "argocd"}, "ann").Up(t, "--refresh", "--skip-preview=false")
	assertSays(t, restored, "widens access")
	live := describeCapability(t, c.account, c.name, "argocd")
	assert.Equal(t, []string{"VIEWER ann", "VIEWER bob"}, argoCdGrants(live))
	assert.Empty(t, live.Configuration.ArgoCd.NetworkAccess.VpceIds)
}

// killAtCapability leaves a capability that is in no state.
func (c *sharedCluster) killAtCapability(t *testing.T) {
	t.Helper()
	stack := c.declare(t, capabilities("kro", object{"type": "KRO"}))
	created := func(call sandbox.Call) bool { return call.Action == "CreateCapability" && call.Accepted }
	require.True(t, c.account.KillAt(t, func() *harness.Process { return stack.StartUp(t) }, created))
	stack.Unlock(t)
}

func (c *sharedCluster) testOrphanCapability(t *testing.T) {
	c.killAtCapability(t)
	c.declare(t, nil).Up(t)
	assert.Zero(t, capabilityCount(t, c.account, c.name))
	assert.Empty(t, leaksWith(t, c.account, "capability"))
}

func (c *sharedCluster) testImportedCapability(t *testing.T, role string) {
	remove := addKroByHand(t, c.account, c.name, role)
	assertSays(t, previewSays(t, c.declare(t, capabilities("kro", object{"type": "KRO"}))),
		"capability by-hand already exists")

	imported := inCluster("Capability", "kro", object{"type": "KRO", "roleArn": role})
	imported.Import, imported.RetainOnDelete = c.name+":by-hand", true
	c.declare(t, nil, imported).Up(t)
	assert.Empty(t, c.stack.Preview(t).Changes())
	assert.Equal(t, "by-hand", c.stack.State(t).Only(t, "Capability").Outputs["name"])
	c.declare(t, nil).Up(t)
	remove()
}

func TestADeployerThatMayNotListCapabilitiesDestroys(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	account.Deny(t, "eks:ListCapabilities", "eks:DescribeCapability")
	account.AllowDenial("^eks:ListCapabilities$")
	c := startSharedCluster(t, account, nil)
	c.stack.Up(t, "--refresh", "--expect-no-changes")
	role, removeRole := newCapabilityRole(t, account, "kro")
	removeKro := addKroByHand(t, account, c.name, role)

	assertSays(t, c.stack.DestroyFails(t), "a capability would stop the destroy", "it has capabilities. Delete them")
	removeKro()
	removeRole()
	c.stack.Destroy(t)
	account.AssertNoLeaks(t)
}

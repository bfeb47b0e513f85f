package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func TestAnEditTakesBackAllItGaveAndNoMore(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	c := startSharedCluster(t, account, object{
		"nodeGroups": object{"web": nodeGroup(1)}, "enabledClusterLogTypes": []string{"audit"},
	})
	c.run(t, "a revert removes the taint and label of a killed run", c.testKilledTaint)
	c.run(t, "a revert removes the boundary of a failed run", c.testFailedBoundary)
	c.run(t, "a replacement in place revokes what the program has dropped", c.testReplacedGrantees)
	c.run(t, "a kept log group can be used again", c.testKeptLogGroup)
	c.run(t, "an ENI that a node left does not keep a security group", c.testGroupHeldByENI)
	c.run(t, "scaling in past a budget is refused", c.testScalingIn)
	c.run(t, "forceDelete reaches a group that is already replaced", c.testForcedPredecessor)
}

func (c *sharedCluster) testKilledTaint(t *testing.T) {
	c.declare(t, c.editedGroup(object{
		"labels": object{"tier": "batch"}, "taints": []object{{"key": "batch", "effect": "PREFER_NO_SCHEDULE"}},
	}))
	require.True(t, c.account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
		func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupConfig" && call.Accepted }))
	c.stack.Unlock(t)
	harness.Eventually(t, "the taint", func() bool { return len(c.onlyGroup(t).Taints) > 0 })

	c.declare(t, nil).Up(t)
	assert.Empty(t, c.onlyGroup(t).Taints)
	assert.NotContains(t, c.onlyGroup(t).Labels, "tier")
}

func namedRole(inputs object) program.Resource {
	const trust = `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}]}`
	return program.Custom("Role", "tools", with(object{"name": "tools", "assumeRolePolicy": trust}, inputs))
}

func (c *sharedCluster) testFailedBoundary(t *testing.T) {
	bounded := func() bool {
		out := must(c.account.IAM.GetRole(t.Context(), &iam.GetRoleInput{RoleName: new("tools")}))(t)
		return out.Role.PermissionsBoundary != nil
	}
	c.declare(t, nil, namedRole(nil)).Up(t)
	c.declare(t, nil, namedRole(object{
		"permissionsBoundary": managedPolicyArn("ReadOnlyAccess"),
		"policyArns":          []string{managedPolicyArn("AdministratorAccess"), managedPolicyArn("ReadOnlyAccess")},
	}))
	c.failSecondCall(t, "AttachRolePolicy")
	require.True(t, bounded())

	c.declare(t, nil, namedRole(nil)).Up(t)
	assert.False(t, bounded())
}

func (c *sharedCluster) testReplacedGrantees(t *testing.T) {
	user, _ := newUser(t, c.account, "auditor")
	declare := func(rolePolicy, entryPolicy string) *harness.Stack {
		granted := object{
			"only": object{"policyArn": accessPolicy(entryPolicy), "accessScope": object{"type": "cluster"}},
		}
		entries := object{"auditor": object{"principalArn": user, "accessPolicies": granted}}
		return c.declare(t, object{"accessEntries": entries},
			namedRole(object{"policyArns": []string{managedPolicyArn(rolePolicy)}}))
	}
	declare("AdministratorAccess", "AmazonEKSClusterAdminPolicy").Up(t)
	declare("ReadOnlyAccess", "AmazonEKSViewPolicy").Up(t, "--replace", "**::tools", "--replace=**::*auditor")
	assert.Equal(t, []string{"ReadOnlyAccess"}, attachedPolicies(t, c.account, "tools"))
	assert.Equal(t, []string{"AmazonEKSViewPolicy"}, slices.Collect(maps.Keys(grantsOf(t, c.account, c.name, user))))
}

func (c *sharedCluster) testKeptLogGroup(t *testing.T) {
	c.declare(t, object{"teardown": object{"logGroup": "keep"}}).Up(t)
	c.assertLogsStay(t, "kept", func() {
		c.declare(t, object{"teardown": object{"logGroup": "keep"}, "enabledClusterLogTypes": []string{}}).Up(t)
		c.stack.SetProgram(t, c.program(object{"enabledClusterLogTypes": []string{}},
			program.Custom("LogGroup", "logs", object{"name": *c.logGroupName()})))
		c.stack.Up(t)
	})
	delete(c.inputs, "enabledClusterLogTypes")
}

func (c *sharedCluster) testGroupHeldByENI(t *testing.T) {
	network := c.account.Network()
	vpcID := *c.describe(t).ResourcesVpcConfig.VpcId
	c.declare(t, nil, program.Custom("SecurityGroup", "extra", object{"vpcId": vpcID})).Up(t)
	id := c.stack.State(t).Only(t, "SecurityGroup").Outputs["securityGroupId"].(string)
	must(c.account.EC2.CreateNetworkInterface(t.Context(), &ec2.CreateNetworkInterfaceInput{
		SubnetId: &network.Private[0], Groups: []string{id}, Description: new("aws-K8S-i-0123456789abcdef0"),
	}))(t)

	c.declare(t, nil).Up(t)
	input := &ec2.DescribeSecurityGroupsInput{GroupIds: []string{id}}
	_, err := c.account.EC2.DescribeSecurityGroups(t.Context(), input)
	assert.ErrorContains(t, err, "NotFound")
}

func (c *sharedCluster) testScalingIn(t *testing.T) {
	sized := func(size int, more object) object {
		scaling := object{"minSize": 1, "maxSize": size, "desiredSize": size}
		return c.editedGroup(with(object{"scalingConfig": scaling}, more))
	}
	c.declare(t, sized(2, nil)).Up(t)
	harness.Eventually(t, "a second node", func() bool { return len(readyNodes(t, c.account, c.name)) == 2 })
	c.runApp(t, "strict", 2, 2, "")
	said := previewSays(t, c.declare(t, sized(1, nil)))
	assertSays(t, said, "PodDisruptionBudget default/strict-budget", "forceDelete")
	c.assertPodsUntouched(t, "strict", func() { c.stack.UpFails(t) })
	assert.EqualValues(t, 2, *c.onlyGroup(t).ScalingConfig.DesiredSize)

	c.setPDB(t, "strict", 0)
	harness.Eventually(t, "the budget to be relaxed", func() bool {
		pdbs := c.PolicyV1().PodDisruptionBudgets("default")
		pdb := must(pdbs.Get(t.Context(), "strict-budget", metav1.GetOptions{}))(t)
		return pdb.Status.DisruptionsAllowed == 2
	})
	c.stack.Up(t)
	assert.EqualValues(t, 1, *c.onlyGroup(t).ScalingConfig.DesiredSize)
}

func (c *sharedCluster) testForcedPredecessor(t *testing.T) {
	c.runApp(t, "strict", 2, 2, "")
	c.inputs = with(c.inputs, c.editedGroup(object{"instanceTypes": []string{"m5.large"}}))
	c.assertPodsUntouched(t, "strict", func() {
		assertSays(t, c.declare(t, nil).WithEnv(briefDrain).UpFails(t), "forceDelete")
	})
	c.assertUnharmed(t)

	c.declare(t, c.editedGroup(object{"forceDelete": true})).WithEnv(briefDrain).Up(t)
	assert.Equal(t, []string{"m5.large"}, c.onlyGroup(t).InstanceTypes)
	c.assertHarmed(t, harm.PodPastBudget, "strict|coredns")
}

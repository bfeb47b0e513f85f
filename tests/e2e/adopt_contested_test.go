package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// stripProviderTags does to the cluster and its group what Terraform's next apply does while it holds them.
func (c foreignCluster) stripProviderTags(t *testing.T) {
	t.Helper()
	cluster, group := describeCluster(t, c.account, c.name), describeGroup(t, c.account, c.name, "workers")
	for arn, all := range map[string]tags{*cluster.Arn: cluster.Tags, *group.NodegroupArn: group.Tags} {
		input := &eks.UntagResourceInput{ResourceArn: &arn}
		for key := range all {
			if strings.HasPrefix(key, "eksready.io/") {
				input.TagKeys = append(input.TagKeys, key)
			}
		}
		must(c.account.EKS.UntagResource(t.Context(), input))(t)
	}
}

func TestAdoptingWhatOthersStillUse(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "legacy"
	account := harness.Start(t, sandbox.Options{})
	c := madeByAWSCLI(t, account, name, "CONFIG_MAP")
	withGroups := func(groups object) program.Program {
		return program.New(program.Cluster("prod", object{
			"adopt": object{"clusterArn": *describeCluster(t, account, name).Arn}, "nodeGroups": groups,
		}))
	}
	stack := account.NewStack(t, withGroups(object{"a": adopting("workers", object{"labels": object{"new": "yes"}})}))
	letsGo := func(t *testing.T) {
		c.stripProviderTags(t)
		c.assertWritesOnlyTags(t, func() {
			assert.Contains(t, stack.Destroy(t), "let go of node group workers and left it as it is, since it was")
		})
		assert.Equal(t, []string{"workers"}, nodeGroupNames(t, account, name))
		assert.Empty(t, c.providerTags(t))
	}

	t.Run("after a failed first up, a destroy lets go of what has lost its tags", func(t *testing.T) {
		refusing(account, func(call sandbox.Call) bool { return call.Action == "UpdateNodegroupConfig" },
			func() { stack.UpFails(t) })
		letsGo(t)
	})

	t.Run("--replace does not keep a first up from adopting, and an up puts lost tags back", func(t *testing.T) {
		stack.SetProgram(t, withGroups(object{"a": adopting("workers", nil)}))
		c.assertWritesOnlyTags(t, func() { stack.Up(t, "--replace", "**group*") })
		had := c.providerTags(t)
		require.Contains(t, had, "workers claim")
		c.stripProviderTags(t)
		c.assertWritesOnlyTags(t, func() { stack.Up(t, "--refresh") })
		assert.Equal(t, had, c.providerTags(t))
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("the group stays while another node has its role", func(t *testing.T) {
		ctx, profile := t.Context(), new("karpenter")
		made := must(account.IAM.CreateInstanceProfile(ctx,
			&iam.CreateInstanceProfileInput{InstanceProfileName: profile}))(t).InstanceProfile
		must(account.IAM.AddRoleToInstanceProfile(ctx,
			&iam.AddRoleToInstanceProfileInput{InstanceProfileName: profile, RoleName: new(name + "-nodes")}))(t)
		node := must(account.EC2.RunInstances(ctx, &ec2.RunInstancesInput{
			ImageId: new(account.AddImage(sandbox.Image{Version: "1.33"})), InstanceType: "m6i.large",
			MinCount: new(int32(1)), MaxCount: new(int32(1)), SubnetId: &account.Network().Private[0],
			IamInstanceProfile: &ec2types.IamInstanceProfileSpecification{Arn: made.Arn},
		}))(t).Instances[0]
		stack.SetProgram(t, withGroups(object{"b": object{}}))
		said := stack.PreviewFails(t)
		assert.Contains(t, said, "EKS would take its role out of aws-auth, and so shut out the nodes of "+
			*node.InstanceId+". First")
		stack.SetProgram(t, withGroups(object{"a": object{"instanceTypes": []string{"m6i.xlarge"}}}))
		assert.NotEmpty(t, stack.Preview(t).Changes(), "a successor with the role keeps the mapping")
	})

	t.Run("a Preflight that would lose its records is refused", func(t *testing.T) {
		stack.SetProgram(t, withGroups(object{"a": object{}}))
		assert.Contains(t, stack.PreviewFails(t, "--replace", "**preflight"), `adopt: { name: "workers" }`)
	})

	t.Run("after an up that went through, a destroy lets go of what has lost its tags", letsGo)
}

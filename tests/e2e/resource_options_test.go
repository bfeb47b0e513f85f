package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// TestResourceOptionsPage runs the program and the commands of docs/resource-options.md.
func TestResourceOptionsPage(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	page := readGuide(t, "resource-options.md", "# Resource options", "")
	source := page.code("ts")[0]
	stack := account.NewSourceStack(t, harness.TypeScript, source)
	stack.SetConfig(t, "subnetIds", account.Network().Private)
	stack.SetConfig(t, "team", "red")
	assert.NotContains(t, stack.Up(t), "has no effect")

	cluster := stack.State(t).Only(t, "ControlPlane").ID
	groupNames := func() []string {
		input := &eks.ListNodegroupsInput{ClusterName: &cluster}
		return must(account.EKS.ListNodegroups(t.Context(), input))(t).Nodegroups
	}
	// teams has the label of each group, by its key.
	teams := func() tags {
		found := tags{}
		for _, name := range groupNames() {
			input := &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name}
			key, _, _ := strings.Cut(name, "-")
			found[key] = must(account.EKS.DescribeNodegroup(t.Context(), input))(t).Nodegroup.Labels["team"]
		}
		return found
	}

	t.Run("a child has the URN that the page spells", func(t *testing.T) {
		_, urn, _ := strings.Cut(strings.TrimSpace(page.code("text")[0]), "<project>")
		assert.Contains(t, page.run(t, stack), urn)
	})

	t.Run("a transform changes a child's inputs, and its ignoreChanges holds", func(t *testing.T) {
		arn := *describeCluster(t, account, cluster).RoleArn
		role := &iam.ListRoleTagsInput{RoleName: new(arn[strings.LastIndex(arn, "/")+1:])}
		found := tags{}
		for _, tag := range must(account.IAM.ListRoleTags(t.Context(), role))(t).Tags {
			found[*tag.Key] = *tag.Value
		}
		assert.Equal(t, "yes", found["audit"])

		stack.SetConfig(t, "team", "green")
		stack.Up(t)
		assert.Equal(t, tags{"web": "red", "batch": "green"}, teams())
	})

	const transforms = "transforms: [adjust]"
	require.Contains(t, source, transforms)
	stack.SetSource(t, strings.Replace(source, transforms, `ignoreChanges: ["nodeGroups", "labels"]`, 1))
	stack.SetConfig(t, "team", "blue")

	t.Run("--target updates one child", func(t *testing.T) {
		page.run(t, stack)
		assert.Equal(t, tags{"web": "red", "batch": "blue"}, teams())
	})

	t.Run("ignoreChanges on the component ignores nothing, and is warned of", func(t *testing.T) {
		assert.Contains(t, stack.Up(t), "ignoreChanges (nodeGroups, labels) has no effect on a component")
		assert.Equal(t, tags{"web": "blue", "batch": "blue"}, teams())
	})

	t.Run("--replace replaces one group, new before old, and never the control plane", func(t *testing.T) {
		before := account.History()
		page.run(t, stack)
		since := account.History().Since(before)
		deletions := since.Calls("DeleteNodegroup").WithStatus("ok")
		require.Len(t, deletions, 1)
		assert.Contains(t, deletions.First(t).Name, "batch")
		harness.AssertBefore(t, since.States("Nodegroup").WithStatus("ACTIVE"), deletions)
		assert.Len(t, groupNames(), 2)

		before = account.History()
		assert.Contains(t, stack.PreviewFails(t, "--replace", "**::prod-control-plane"), "cannot be replaced")
		assert.Empty(t, account.History().Since(before).Writes())
	})

	stack.WithEnv(briefLogWatch).Destroy(t)
	account.AssertNoLeaks(t)
}

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

// nodeMove is what a reader of docs/moving-nodes.md knows of their own cluster.
type nodeMove struct {
	// page is the guide that sets the variables and shows the edit.
	page string
	// groups are the keys in that guide, with which the old groups' names start, in the order of moving.
	groups           []string
	roles, templates []string
	// before is given the groups that admit the old nodes. after runs once the nodes have moved.
	before func(admitting string)
	after  func()
}

func (c *importedCluster) moveNodes(t *testing.T, move nodeMove) {
	t.Helper()
	admin := administrator{c.account}
	start := readGuide(t, move.page, nodesHeading, leftoversHeading)
	steps := readGuide(t, "moving-nodes.md", "# Moving adopted nodes", "")
	steps.variables = start.variables
	start.run(t, admin)
	steps.run(t, admin)
	move.before(steps.run(t, admin))

	before := c.account.History()
	assert.Contains(t, steps.start(t, admin).Fails(t), "is still in use", "deleting the security group too early")
	oldNodes, oldSettings := c.nodeSettings(t)
	for _, key := range move.groups {
		c.account.AllowHarm(harm.ForeignChange, `^(node group \S+/|Auto Scaling group )`+key+`-[0-9a-f]+\b`)
		c.deploy(t, withGroupOfGuide(t, c.source, start.code("ts")[0], key))
	}
	newNodes, newSettings := c.nodeSettings(t)
	for _, node := range newNodes {
		assert.NotContains(t, oldNodes, node)
	}
	assert.ElementsMatch(t, oldSettings, newSettings)
	calls := c.account.History().Since(before)
	assert.Empty(t, calls.Calls("DeleteRole", "DeleteLaunchTemplate", "DeleteSecurityGroup"))

	move.after()
	pods := c.awaitPods(t)
	naive := admin.Script(t, fmt.Sprintf(`. %q; aws ec2 delete-security-group --group-id "$OLD"`, steps.variables))
	assert.Contains(t, naive.Fails(t), "DependencyViolation")
	steps.run(t, admin)
	steps.run(t, admin,
		"ROLES=("+strings.Join(move.roles, " ")+")", "TEMPLATES=("+strings.Join(move.templates, " ")+")")
	assert.Equal(t, pods, c.awaitPods(t))
	c.assertNoDiff(t)
}

// withGroupOfGuide gives the printed group that adopts <key>-… the inputs that the guide shows for the key.
func withGroupOfGuide(t *testing.T, source, example, key string) string {
	t.Helper()
	shown := regexp.MustCompile(`(?s)\n    ` + key + `: (\{.*?\n    \})`).FindStringSubmatch(example)
	require.NotNil(t, shown, "the guide shows no group %s", key)
	for _, group := range regexp.MustCompile(`(?s)\{\n {12}\S.*?\n {8}\}`).FindAllString(source, -1) {
		if strings.Contains(group, `adopt: { name: "`+key+`-`) {
			return strings.Replace(source, group, shown[1], 1)
		}
	}
	require.Fail(t, "the program adopts no group "+key, source)
	return ""
}

// nodeSettings gives the nodes' instances, and for each what a move must keep: its type, hop limit and own tags.
func (c *importedCluster) nodeSettings(t *testing.T) (instances, settings []string) {
	t.Helper()
	for _, node := range readyNodes(t, c.account, c.name) {
		id := node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
		input := &ec2.DescribeInstancesInput{InstanceIds: []string{id}}
		instance := must(c.account.EC2.DescribeInstances(t.Context(), input))(t).Reservations[0].Instances[0]
		assert.Contains(t, c.account.Network().Private, *instance.SubnetId)
		own := withoutProviderTags(ec2TagMap(instance.Tags))
		notOwn := regexp.MustCompile(`^(aws:|eks:|kubernetes\.io/cluster/|k8s\.io/cluster-autoscaler/)`)
		maps.DeleteFunc(own, func(key, _ string) bool { return notOwn.MatchString(key) })
		var hopLimit int32
		if instance.MetadataOptions != nil {
			hopLimit = aws.ToInt32(instance.MetadataOptions.HttpPutResponseHopLimit)
		}
		instances = append(instances, id)
		settings = append(settings, fmt.Sprint(instance.InstanceType, " hop limit ", hopLimit, " tags ", own))
	}
	t.Log(settings)
	return instances, settings
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func testDrift(t *testing.T, account *harness.Account, stack *harness.Stack, d *draft, name string) {
	t.Run("a failure to authenticate drops nothing from state", func(t *testing.T) {
		before := len(stack.State(t).Resources)
		account.Intercept(func(call sandbox.Call) sandbox.Verdict {
			if call.Service == "sts" {
				return sandbox.Verdict{}
			}
			return sandbox.Verdict{ErrorCode: "AccessDeniedException", HTTPStatus: http.StatusForbidden}
		})
		defer account.Intercept(nil)
		stack.RefreshFails(t)
		assert.Contains(t, stack.WithEnv("AWS_REGION=eu-west-1").RefreshFails(t), "a resource cannot move")
		assert.Len(t, stack.State(t).Resources, before)
	})

	t.Run("a preview with a refresh asks for nothing twice", func(t *testing.T) {
		before := len(account.History())
		stack.Preview(t, "--refresh")
		asked := map[string]int{}
		calls := account.History()[before:].OfProvider().Calls("GetRole", "DescribeNodegroup", "DescribeAddon")
		for _, call := range calls {
			asked[call.Action+" "+call.Name]++
		}
		require.NotEmpty(t, asked)
		for question, times := range asked {
			assert.Equal(t, 1, times, question)
		}
	})

	t.Run("drift is shown and mended, and what was deleted by hand comes back", func(t *testing.T) {
		const workerPolicy = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
		cluster, group := describeCluster(t, account, name), describeGroup(t, account, name, "system")
		role := new(path.Base(*group.NodeRole))
		driftedTags := &eks.TagResourceInput{ResourceArn: cluster.Arn, Tags: tags{"stray": "1", "team": "drifted"}}
		must(account.EKS.TagResource(t.Context(), driftedTags))(t)
		detach := &iam.DetachRolePolicyInput{RoleName: role, PolicyArn: new(workerPolicy)}
		must(account.IAM.DetachRolePolicy(t.Context(), detach))(t)
		groupUpdate := must(account.EKS.UpdateNodegroupConfig(t.Context(), &eks.UpdateNodegroupConfigInput{
			ClusterName:   &name,
			NodegroupName: group.NodegroupName,
			Labels:        &types.UpdateLabelsPayload{AddOrUpdateLabels: tags{"stray": "1", "pool": "drifted"}},
		}))(t).Update
		awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &name, NodegroupName: group.NodegroupName}, groupUpdate)
		addonUpdate := must(account.EKS.UpdateAddon(t.Context(), &eks.UpdateAddonInput{
			ClusterName:         &name,
			AddonName:           new("vpc-cni"),
			ConfigurationValues: new("env:\n  MAX_ENI: '2'\n"),
		}))(t).Update
		awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &name, AddonName: new("vpc-cni")}, addonUpdate)
		before := account.History()
		coreDNS := &eks.DeleteAddonInput{ClusterName: &name, AddonName: new("coredns")}
		must(account.EKS.DeleteAddon(t.Context(), coreDNS))(t)
		must(account.EKS.DeleteFargateProfile(t.Context(), &eks.DeleteFargateProfileInput{
			ClusterName:        &name,
			FargateProfileName: &profileNames(t, account, name)[0],
		}))(t)
		logs := cloudwatchlogs.NewFromConfig(account.ObserverConfig())
		logGroup := &cloudwatchlogs.DeleteLogGroupInput{LogGroupName: new("/aws/eks/" + name + "/cluster")}
		must(logs.DeleteLogGroup(t.Context(), logGroup))(t)
		account.Await(t, "the profile to go", func(h harness.History) harness.History {
			return h.Since(before).States("FargateProfile").WithStatus("DELETED")
		})

		stack.Refresh(t)
		plan := stack.Preview(t)
		for _, drifted := range []string{"ControlPlane", "Role", "ManagedNodeGroup", "Addon"} {
			assert.Len(t, plan.OfType(drifted).Changes("update"), 1, drifted)
		}
		assert.Len(t, plan.Changes("create"), 3)

		account.AllowHarm(harm.ForeignChange, "team|pool|configurationValues")
		stack.Up(t)
		mended := *d // With the entries that the program never listed.
		mended.labels = merged(d.labels, tags{"stray": "1"})
		assert.Equal(t, "1", describeCluster(t, account, name).Tags["stray"])
		untag := &eks.UntagResourceInput{ResourceArn: cluster.Arn, TagKeys: []string{"stray"}}
		must(account.EKS.UntagResource(t.Context(), untag))(t)
		mended.assertHolds(t, account, name, *group.ScalingConfig.DesiredSize)
		assertDNSWorks(t, account, name)
		assert.Len(t, leaksWith(t, account, "logs:log-group"), 1)
		assert.Len(t, attachedPolicies(t, account, *role), 3)
	})

	t.Run("another person's run leaves the creator in", func(t *testing.T) {
		arn, env := newUser(t, account, "colleague")
		entry := &eks.CreateAccessEntryInput{ClusterName: &name, PrincipalArn: &arn}
		must(account.EKS.CreateAccessEntry(t.Context(), entry))(t)
		must(account.EKS.AssociateAccessPolicy(t.Context(), &eks.AssociateAccessPolicyInput{
			ClusterName:  &name,
			PrincipalArn: &arn,
			PolicyArn:    new(accessPolicy("AmazonEKSClusterAdminPolicy")),
			AccessScope:  &types.AccessScope{Type: "cluster"},
		}))(t)
		before := account.History()
		d.tags = tags{"by": "colleague"}
		stack.SetProgram(t, d.program(name))
		stack.WithEnv(env...).Up(t, "--refresh")
		assert.Equal(t, "colleague", describeCluster(t, account, name).Tags["by"])
		assert.Empty(t, account.History().Since(before).Calls("CreateAccessEntry", "DeleteAccessEntry"))
	})
}

func accessPolicy(name string) string { return "arn:aws:eks::aws:cluster-access-policy/" + name }

// testImport imports each AWS object of a stack into another, by its id, and declares it as the import recorded it.
func testImport(t *testing.T, account *harness.Account, source *harness.Stack) {
	var wanted []object
	for i, resource := range source.State(t).Resources {
		typeName := path.Base(strings.ReplaceAll(resource.Type, ":", "/"))
		if resource.Outputs["claim"] != nil && !slices.Contains(typesWithNoAWSObject, typeName) {
			wanted = append(wanted, object{
				"type":    resource.Type,
				"name":    fmt.Sprint("imported-", i),
				"id":      resource.ID,
				"version": harness.Version(t),
			})
		}
	}
	require.NotEmpty(t, wanted)
	before := account.History()
	stack := account.NewStack(t, program.New())
	file := stack.WriteFile(t, "import.json", string(must(json.Marshal(object{"resources": wanted}))(t)))
	stack.Start(t, "import", "--yes", "--skip-preview", "--generate-code=false", "--protect=false",
		"--file", file).Succeeds(t)

	var declared []program.Resource
	for _, resource := range stack.State(t).Resources {
		if _, name, imported := strings.Cut(resource.URN, "::imported-"); imported {
			declared = append(declared, program.Resource{
				Kind:   program.KindCustom,
				Type:   resource.Type,
				Name:   "imported-" + name,
				Inputs: resource.Inputs,
			})
		}
	}
	require.Len(t, declared, len(wanted))
	stack.SetProgram(t, program.New(declared...))
	assert.Empty(t, stack.Preview(t).Changes())
	assert.Empty(t, account.History().Since(before).Writes())
}

func TestAClusterDeletedByHandComesBack(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "phoenix"
	account := harness.Start(t, sandbox.Options{})
	stack := account.NewStack(t, program.New(program.Cluster("prod", object{
		"name": name, "subnetIds": account.Network().Private, "nodeGroups": object{"system": nodeGroup(1)},
	})))
	stack.Up(t)
	for _, flags := range [][]string{nil, {"--refresh"}} {
		deleteClusterByHand(t, account, name)
		stack.Up(t, flags...)
		assertDNSWorks(t, account, name)
	}
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

// typesWithNoAWSObject are left out of an import.
var typesWithNoAWSObject = []string{"Preflight", "Barrier", "Sweep", "StaySignal", "Prune", "TeardownGuard", "Manifest"}

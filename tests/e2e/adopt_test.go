package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

func TestAdoptingAClusterOfTheAWSCLI(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "legacy"
	account := harness.Start(t, sandbox.Options{})
	cli := func(args ...string) { account.Command(t, t.TempDir(), nil, harness.Tool("aws"), args...).Succeeds(t) }
	await := func(kind string) {
		account.Await(t, kind, func(h harness.History) harness.History { return h.States(kind).WithStatus("ACTIVE") })
	}
	maker := &naiveClient{account: account, roles: map[string]*string{}}
	maker.createRole(t, "eks", "AmazonEKSClusterPolicy")
	cli("eks", "create-cluster", "--name", name,
		"--role-arn", *maker.roles["eks"],
		"--kubernetes-version", "1.33",
		"--tags", "owner=ops",
		"--resources-vpc-config", "publicAccessCidrs=0.0.0.0/0,subnetIds="+strings.Join(account.Network().Private, ","),
		"--logging", `{"clusterLogging": [{"types": ["audit"], "enabled": true}]}`)
	await("Cluster")
	cli("eks", "create-addon", "--cluster-name", name,
		"--addon-name", "vpc-cni",
		"--addon-version", "v1.19.6-eksbuild.1",
		"--configuration-values", prefixDelegation,
		"--resolve-conflicts", "OVERWRITE")
	await("Addon")
	made := describeCluster(t, account, name)
	require.EqualValues(t, "CONFIG_MAP", made.AccessConfig.AuthenticationMode)

	t.Run("NodeGroup and getKubeconfig serve a cluster that no stack holds", func(t *testing.T) {
		described := func(instanceType string) program.Program {
			return program.New(
				program.Component("NodeGroup", "extra", object{
					"clusterName":   name,
					"instanceTypes": []string{instanceType},
				}),
				program.Invoke("getKubeconfig", "access", object{"clusterName": name}),
			).Exporting(object{"kubeconfig": program.Ref("access", "kubeconfig")})
		}
		stack := account.NewStack(t, described("m6i.hugest"))
		// Pulumi stores these two as a number and a boolean.
		stack.Start(t, "config", "set-all", "--path",
			"--plaintext", "eksready:allowedAccountIds[0]="+simulation.AccountID,
			"--plaintext", "eksready:defaultTags.backup=true").Succeeds(t)
		assert.Contains(t, stack.PreviewFails(t), " instanceTypes[0]: region us-west-2 has no instance type")
		stack.SetProgram(t, described("m6i.large"))
		stack.Up(t)
		nodes := readyNodes(t, account, name)
		require.Len(t, nodes, 1)
		assert.Equal(t, "true", describeGroup(t, account, name, "extra").Tags["backup"])
		kubeconfig := stack.Outputs(t).String(t, "kubeconfig")
		assert.Contains(t, stack.Kubectl(t, kubeconfig, "get", "nodes").Succeeds(t), nodes[0].Name)
		assert.Empty(t, stack.Preview(t).Changes())
		account.AllowHarm(harm.PodPastBudget, "kube-system/coredns") // It is EKS's own, and this is the last group.
		require.True(t, account.KillAt(t, func() *harness.Process { return stack.StartDestroy(t) },
			func(call sandbox.Call) bool { return call.Action == "DeleteNodegroup" && call.Handled }))
		account.Await(t, "the group to go", func(h harness.History) harness.History {
			return h.States("Nodegroup").WithStatus("DELETED")
		})
		require.NotEmpty(t, leaksWith(t, account, "aws-K8S-"))
		stack.Unlock(t)
		stack.Destroy(t)
		assert.Empty(t, leaksWith(t, account, "aws-K8S-"), "the interfaces of a group that went between two runs")
		assert.Equal(t, made, describeCluster(t, account, name))
	})

	inputs := object{"adopt": object{"clusterArn": *made.Arn}, "addons": object{"vpc-cni": object{}}}
	stack := account.NewStack(t, program.New(program.Cluster("prod", inputs)))

	t.Run("adoption keeps every live value, and only adds marks", func(t *testing.T) {
		before := account.History()
		stack.Up(t, "--skip-preview=false")
		writes := account.History().Since(before).Writes()
		assert.Equal(t, writes.Calls("TagResource", "UntagResource"), writes)
		adopted := describeCluster(t, account, name)
		adopted.Tags = withoutProviderTags(adopted.Tags)
		assert.Equal(t, made, adopted)
		stack.Refresh(t)
		assert.Empty(t, stack.Preview(t).Changes())
	})

	t.Run("edits then change what they name, and no more", func(t *testing.T) {
		account.AllowHarm(harm.ForeignChange, "legacy (version|authenticationMode)$|vpc-cni addonVersion$")
		inputs = with(inputs, object{
			"version":            "1.34",
			"authenticationMode": "API",
			"tags":               object{"team": "red"},
			"nodeGroups":         object{"system": nodeGroup(1)},
		})
		stack.SetProgram(t, program.New(program.Cluster("prod", inputs)))
		stack.Up(t)
		live := describeCluster(t, account, name)
		assert.Equal(t, "1.34", *live.Version)
		assert.EqualValues(t, "API", live.AccessConfig.AuthenticationMode)
		assert.Equal(t, tags{"owner": "ops", "team": "red"}, withoutProviderTags(live.Tags))
		assert.Equal(t, made.ResourcesVpcConfig, live.ResourcesVpcConfig)
		assert.Equal(t, made.Logging, live.Logging)
		assert.JSONEq(t, prefixDelegation, *describeAddon(t, account, name, "vpc-cni").ConfigurationValues)
		assert.Len(t, readyNodes(t, account, name), 1)
	})

	oidcInput := &iam.CreateOpenIDConnectProviderInput{Url: made.Identity.Oidc.Issuer}
	oidcArn := must(account.IAM.CreateOpenIDConnectProvider(t.Context(), oidcInput))(t).OpenIDConnectProviderArn
	assertGivenBack := func(t *testing.T) {
		input := &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: oidcArn}
		live := must(account.IAM.GetOpenIDConnectProvider(t.Context(), input))(t)
		for _, tag := range live.Tags {
			assert.NotContains(t, *tag.Key, "eksready.io/", "a tag would keep the next stack from adopting it")
		}
	}

	t.Run("an OIDC provider that was there before outlasts a stack that does not hold its cluster", func(t *testing.T) {
		described := func(more object) program.Program {
			given := object{"issuer": strings.TrimPrefix(*made.Identity.Oidc.Issuer, "https://"), "adopt": true}
			return program.New(program.Custom("OidcProvider", "irsa", with(given, more)))
		}
		other := account.NewStack(t, described(nil))
		for _, more := range []object{nil, {"clusterName": name}} {
			other.SetProgram(t, described(more))
			other.Up(t)
			other.Destroy(t)
			assertGivenBack(t)
		}
		other.SetProgram(t, described(object{"clusterName": "misspelt"}))
		assert.Contains(t, other.UpFails(t), "clusterName: ")
		assertGivenBack(t)
	})

	t.Run("and the add-on that used it, but goes with the cluster", func(t *testing.T) {
		for _, wanted := range []bool{true, false, true} {
			edited := with(inputs, object{"createOidcProvider": wanted})
			stack.SetProgram(t, program.New(program.Cluster("prod", edited)))
			if stack.Up(t); !wanted {
				assertGivenBack(t)
			}
		}
	})

	stack.Destroy(t)
	neverHeld := []string{"iam:role naive-eks", "logs:log-group /aws/eks/legacy/cluster"}
	assert.ElementsMatch(t, neverHeld, must(account.Leaks(t.Context()))(t), "what the stack never held")
}

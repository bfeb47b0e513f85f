package e2e

import (
	"strings"
	"testing"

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

func syncPeriod(period string) object {
	return object{"horizontalPodAutoscalerControllerConfig": object{"horizontalPodAutoscalerSyncPeriod": period}}
}

// liveTuning is a cluster's settings, flat enough to compare at once.
type liveTuning struct {
	tier, eventTTL, syncPeriod, strategy string
	minPort, gcThreshold                 int32
	weights                              int
	zonalShift                           bool
}

func tuningOf(cluster *types.Cluster) liveTuning {
	api, manager := cluster.KubeApiServerConfig, cluster.KubeControllerManagerConfig
	scoring := cluster.KubeSchedulerConfig.NodeResourcesFit.ScoringStrategy
	return liveTuning{
		tier:        string(cluster.ControlPlaneScalingConfig.Tier),
		eventTTL:    *api.EventTtl,
		minPort:     api.ServiceNodePortRange.MinPort,
		syncPeriod:  *manager.HorizontalPodAutoscalerControllerConfig.HorizontalPodAutoscalerSyncPeriod,
		gcThreshold: *manager.PodGcControllerConfig.TerminatedPodGcThreshold,
		strategy:    string(scoring.Type),
		weights:     len(scoring.Resources),
		zonalShift:  cluster.ZonalShiftConfig != nil && *cluster.ZonalShiftConfig.Enabled,
	}
}

func configureByHand(t *testing.T, account *harness.Account, cluster string, input eks.UpdateClusterConfigInput) {
	t.Helper()
	input.Name = &cluster
	update := must(account.EKS.UpdateClusterConfig(t.Context(), &input))(t).Update
	awaitUpdate(t, account, eks.DescribeUpdateInput{Name: &cluster}, update)
}

func eventTTL(text string) eks.UpdateClusterConfigInput {
	return eks.UpdateClusterConfigInput{KubeApiServerConfig: &types.KubeApiServerConfigRequest{EventTtl: &text}}
}

func TestControlPlaneSettingsAndOutputs(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const readOnly = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
	account := startQuickAccount(t)
	network := account.Network()
	rule := func(target string) object {
		return object{"appliesTo": target, "fromPort": 443, "cidrBlocks": []string{"10.0.0.0/16"}}
	}
	plain := object{
		"version":            "1.33",
		"subnetIds":          network.Private,
		"tags":               object{"team": "red", "scope": "all"},
		"nodeGroups":         object{"web": nodeGroup(1)},
		"fargateProfiles":    object{"batch": fargateProfile("batch")},
		"securityGroupRules": object{"api": rule("controlPlane"), "nodes": rule("nodes")},
		"logGroup":           object{"retentionInDays": 7},
		"karpenter":          object{"enabled": true},
	}
	tuned := with(plain, object{
		"controlPlaneSubnetIds":   network.Isolated,
		"controlPlaneScalingTier": "tier-xl",
		"zonalShift":              true,
		"kubeApiServerConfig":     object{"eventTtl": "1800s"},
		"kubeControllerManagerConfig": with(syncPeriod("10s"), object{
			"podGcControllerConfig": object{"terminatedPodGcThreshold": 10000},
		}),
		"kubeSchedulerConfig": object{"nodeResourcesFit": object{"scoringStrategy": object{
			"type": "MostAllocated", "resources": []object{{"name": "cpu", "weight": 5}},
		}}},
		"serviceRole": object{"policyArns": []string{readOnly}},
		"clusterTags": object{"scope": "cluster"},
	})
	stack := account.NewStack(t, withOutputsInUse(tuned)).WithEnv(briefLogWatch)
	stack.Up(t, "--skip-preview=false")
	name := stack.State(t).Only(t, "ControlPlane").ID
	live := func() *types.Cluster { return describeCluster(t, account, name) }
	policies := func() (arns []string) {
		input := &iam.ListAttachedRolePoliciesInput{RoleName: describeRole(t, account, *live().RoleArn).RoleName}
		for _, policy := range must(account.IAM.ListAttachedRolePolicies(t.Context(), input))(t).AttachedPolicies {
			arns = append(arns, *policy.PolicyArn)
		}
		return arns
	}

	t.Run("a new cluster has them all, and its compute is in subnetIds", func(t *testing.T) {
		assert.Equal(t, liveTuning{"tier-xl", "1800s", "10s", "MostAllocated", 30000, 10000, 1, true}, tuningOf(live()))
		assert.Empty(t, account.History().Calls("UpdateClusterConfig"))
		assert.ElementsMatch(t, network.Isolated, live().ResourcesVpcConfig.SubnetIds)
		group := describeGroup(t, account, name, "web")
		assert.ElementsMatch(t, network.Private, group.Subnets)
		assert.ElementsMatch(t, network.Private, stack.State(t).Only(t, "FargateProfile").Outputs["subnetIds"])
		assert.Equal(t, tags{"team": "red", "scope": "cluster"}, withoutProviderTags(live().Tags))
		assert.Equal(t, "all", group.Tags["scope"])
		assert.Contains(t, policies(), readOnly)
	})
	t.Run("outputs", func(t *testing.T) { testOutputs(t, account, stack, tuned) })

	t.Run("preview refuses what EKS would", func(t *testing.T) {
		stack.SetProgram(t, withOutputsInUse(with(tuned, object{
			"controlPlaneScalingTier": "standard",
			"kubeApiServerConfig":     object{"eventTtl": "2h"},
			"controlPlaneSubnetIds":   network.Isolated[:2],
		})))
		assertSays(t, stack.PreviewFails(t), "kubeApiServerConfig.eventTtl: EKS takes 10m to 60m",
			"10s needs a controlPlaneScalingTier", "controlPlaneSubnetIds: they must cover exactly")
	})

	t.Run("what is removed is reset, and what was never listed is left", func(t *testing.T) {
		configureByHand(t, account, name, eks.UpdateClusterConfigInput{
			KubeApiServerConfig: &types.KubeApiServerConfigRequest{
				ServiceNodePortRange: &types.ServiceNodePortRange{MinPort: 20000, MaxPort: 32767},
			},
		})
		stack.SetProgram(t, withOutputsInUse(with(plain, object{"controlPlaneEgressMode": "CUSTOMER_ROUTED"})))
		before := account.History()
		assertSays(t, stack.Up(t, "--skip-preview=false"), "this cannot be undone")
		assert.Equal(t, liveTuning{"standard", "60m", "15s", "LeastAllocated", 20000, 12500, 2, false},
			tuningOf(live()))
		assert.ElementsMatch(t, network.Private, live().ResourcesVpcConfig.SubnetIds)
		assert.EqualValues(t, "CUSTOMER_ROUTED", live().ResourcesVpcConfig.ControlPlaneEgressMode)
		assert.Equal(t, "all", live().Tags["scope"])
		assert.NotContains(t, policies(), readOnly)
		since := account.History().Since(before)
		assert.Empty(t, since.Calls("UpdateClusterConfig").Failed())
		assert.Empty(t, since.Calls("CreateNodegroup", "UpdateNodegroupVersion", "CreateFargateProfile"))
	})

	t.Run("dropping subnetIds and the egress mode changes nothing", func(t *testing.T) {
		stack.SetProgram(t, withOutputsInUse(with(plain, object{"subnetIds": nil})))
		assert.Empty(t, stack.Preview(t, "--refresh").Changes("create", "update", "replace", "delete"))
	})
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestControlPlaneSettingsThroughDriftAndFailure(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	ports := object{"minPort": 20000, "maxPort": 32767}
	c := startSharedCluster(t, account, object{"kubeApiServerConfig": object{"eventTtl": "1h"}})
	live := func() liveTuning { return tuningOf(describeCluster(t, account, c.name)) }

	c.run(t, "drift stays until a refresh has shown it", func(t *testing.T) {
		c.stack.Refresh(t)
		require.Empty(t, c.stack.Preview(t).Changes(), "1h is EKS's 60m")
		configureByHand(t, account, c.name, eventTTL("20m"))
		c.inputs["kubeApiServerConfig"] = object{"eventTtl": "1h", "serviceNodePortRange": ports}
		c.declare(t, nil).Up(t)
		assert.Equal(t, liveTuning{"standard", "20m", "15s", "LeastAllocated", 20000, 12500, 0, false}, live())
		account.AllowHarm(harm.ForeignChange, "eventTtl")
		c.stack.Up(t, "--refresh")
		assert.Equal(t, "1h", live().eventTTL)
	})

	c.run(t, "a revert takes back what a failed update wrote", func(t *testing.T) {
		c.declare(t, object{
			"controlPlaneScalingTier":     "tier-xl",
			"kubeControllerManagerConfig": syncPeriod("5s"),
			"preflight":                   warnOnly("control-plane-settings"),
		})
		assert.Contains(t, c.stack.UpFails(t), "from 10s to 15s")
		require.Equal(t, "tier-xl", live().tier)
		c.declare(t, nil).Up(t)
		assert.Equal(t, "standard", live().tier)
	})

	c.run(t, "a killed update is resumed", func(t *testing.T) {
		c.declare(t, object{"controlPlaneScalingTier": "tier-2xl", "kubeControllerManagerConfig": syncPeriod("12s")})
		require.True(t, account.KillAt(t, func() *harness.Process { return c.stack.StartUp(t) },
			func(call sandbox.Call) bool { return call.Action == "UpdateClusterConfig" && call.Handled }))
		c.stack.Unlock(t)
		c.stack.Up(t)
		assert.Equal(t, liveTuning{"tier-2xl", "1h", "12s", "LeastAllocated", 20000, 12500, 0, false}, live())
	})

	c.run(t, "Auto Mode's management of the Gateway API changes by itself", func(t *testing.T) {
		for _, managed := range []bool{true, false} {
			c.inputs["autoMode"] = object{"enabled": true, "nodePools": []string{}, "manageGatewayApiCrds": managed}
			c.declare(t, nil).Up(t, "--refresh")
			balancing := describeCluster(t, account, c.name).KubernetesNetworkConfig.ElasticLoadBalancing
			assert.Equal(t, managed, *balancing.GatewayApi.Crds.Managed)
		}
	})

	c.run(t, "an upgrade gives the new platform version", func(t *testing.T) {
		c.declare(t, object{"version": "1.35"}).Up(t)
		assert.Equal(t, *describeCluster(t, account, c.name).PlatformVersion,
			c.stack.State(t).Only(t, "Cluster").Outputs["platformVersion"])
	})
	c.stack.Destroy(t)
	account.AssertNoLeaks(t)
}

func TestAnAdoptedControlPlaneKeepsItsSettings(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "legacy"
	account := startQuickAccount(t)
	network := account.Network()
	maker := &naiveClient{account: account, roles: map[string]*string{}}
	maker.createRole(t, "eks", "AmazonEKSClusterPolicy")
	account.Command(t, t.TempDir(), nil, harness.Tool("aws"), "eks", "create-cluster", "--name", name,
		"--role-arn", *maker.roles["eks"], "--zonal-shift-config", "enabled=true",
		"--resources-vpc-config", "endpointPrivateAccess=true,subnetIds="+strings.Join(network.Isolated, ","),
	).Succeeds(t)
	account.Await(t, "the cluster", func(h harness.History) harness.History {
		return h.States("Cluster").WithStatus("ACTIVE")
	})
	configureByHand(t, account, name, eventTTL("20m"))
	made := describeCluster(t, account, name)
	inputs := object{
		"adopt":                 object{"clusterArn": *made.Arn},
		"controlPlaneSubnetIds": network.Isolated,
		"subnetIds":             network.Private,
		"nodeGroups":            object{"web": nodeGroup(1), "own": with(nodeGroup(1), object{"type": "selfManaged"})},
		"authenticationMode":    "API_AND_CONFIG_MAP",
	}
	account.AllowHarm(harm.ForeignChange, "legacy authenticationMode$")
	stack := account.NewStack(t, program.New(program.Cluster("prod", with(inputs, object{"zonalShift": true}))))
	stack.Up(t, "--skip-preview=false")
	assert.ElementsMatch(t, network.Private, describeGroup(t, account, name, "web").Subnets)
	state := stack.State(t)
	own, outputs := state.Only(t, "SelfManagedNodeGroup").Outputs, state.Only(t, "Cluster").Outputs
	assert.ElementsMatch(t, network.Private, own["subnetIds"])
	assert.Subset(t, outputs["nodeGroups"].(object)["own"], object{
		"autoScalingGroupName": own["name"], "instanceProfileArn": state.Only(t, "InstanceProfile").Outputs["arn"],
	})
	versions := outputs["nodeGroupVersions"].(object)
	assert.Equal(t, versions["web"], versions["own"])

	before := account.History()
	stack.SetProgram(t, program.New(program.Cluster("prod", with(inputs, object{"subnetIds": nil}))))
	stack.Up(t, "--refresh")
	assert.Empty(t, account.History().Since(before).Calls("UpdateClusterConfig"))
	assert.Equal(t, tuningOf(made), tuningOf(describeCluster(t, account, name)))
	assert.ElementsMatch(t, network.Private, stack.State(t).Only(t, "Cluster").Outputs["subnetIds"])
	stack.Destroy(t)
}

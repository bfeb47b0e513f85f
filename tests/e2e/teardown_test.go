package e2e

import (
	"fmt"
	"net/http"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controllers"
)

const (
	busyClusterName = "lived"
	busyLogGroup    = "/aws/eks/lived/cluster"
	briefLogWatch   = "EKSREADY_TEARDOWN_LOG_WATCH=2s"
)

// busyCluster is a cluster with all that workloads make in AWS.
type busyCluster struct {
	kubeUser
	account                      *harness.Account
	stack                        *harness.Stack
	nodeRole                     string
	deleteVolume, retainedVolume string
}

func busyProgram(account *harness.Account, teardown object, more ...program.Resource) program.Program {
	cluster := program.Cluster("prod", object{
		"name": busyClusterName, "subnetIds": account.Network().Private, "nodeGroups": object{"system": nodeGroup(2)},
		"addons": object{
			"aws-ebs-csi-driver": object{},
			"vpc-cni":            object{"configurationValues": object{"env": object{"ENABLE_POD_ENI": "true"}}},
		},
		"enabledClusterLogTypes": []string{"api"}, "logGroup": object{"retentionInDays": 7}, "teardown": teardown,
	})
	return program.New(append([]program.Resource{cluster}, more...)...).
		Exporting(object{"nodeRole": program.Ref("prod", "nodeGroups.system.roleArn")})
}

func startBusyCluster(t *testing.T, account *harness.Account, described program.Program) busyCluster {
	t.Helper()
	stack := account.NewStack(t, described).WithEnv(briefLogWatch)
	stack.Up(t)
	c := busyCluster{
		kubeUser: newKubeUser(t, account, busyClusterName),
		account:  account,
		stack:    stack,
		nodeRole: stack.Outputs(t).String(t, "nodeRole"),
	}
	require.NoError(t, controllers.InstallLoadBalancerController(t.Context(), c.config))
	require.NoError(t, controllers.InstallKarpenter(t.Context(), c.config, path.Base(c.nodeRole)))
	require.NoError(t, controllers.InstallStorageClasses(t.Context(), c.config))
	c.addService(t, "default", "classic", "")
	c.addService(t, "default", "in-tree", inTreeNLB)
	c.addService(t, "default", "controlled", controllerNLB)
	c.addIngress(t, "default", "web")
	c.addDeployment(t, "elastic", 1, "nodeSelector: {karpenter.sh/nodepool: default}")
	c.addDeployment(t, "strict", 2, "")
	c.setPDB(t, "strict", 2)
	c.deleteVolume, c.retainedVolume = c.addVolume(t, controllers.DeleteClass), c.addVolume(t, controllers.RetainClass)
	require.Len(t, leaksWith(t, account, "elb:load-balancer"), 4)
	return c
}

func (c busyCluster) assertOnlyVolumesLeft(t *testing.T, output string, volumes ...string) {
	t.Helper()
	var kept []string
	for _, id := range volumes {
		kept = append(kept, "ec2:volume "+id)
		assert.Contains(t, output, "kept volume "+id+" of PersistentVolumeClaim default/")
	}
	assert.ElementsMatch(t, kept, must(c.account.Leaks(t.Context()))(t))
}

// assertRefused checks that a destroy stops with the reasons, and has written nothing.
func (c busyCluster) assertRefused(t *testing.T, stack *harness.Stack, reasons ...string) {
	t.Helper()
	before := c.account.History()
	output := stack.DestroyFails(t)
	for _, reason := range reasons {
		assert.Contains(t, output, reason)
	}
	assert.Empty(t, c.account.History().Since(before).Writes())
}

func TestDestroyWithDeadControllers(t *testing.T) {
	t.Parallel()
	faults := map[string]string{"latency.log-group": "1e6", "nodegroup-delete-failed": ""}
	account := harness.Start(t, sandbox.Options{Faults: faults})
	c := startBusyCluster(t, account, busyProgram(account, nil))
	for _, controller := range []string{controllers.LoadBalancerController, controllers.Karpenter} {
		require.NoError(t, controllers.Uninstall(t.Context(), c.config, controller))
	}

	t.Run("the log group is made before the cluster, with its retention", func(t *testing.T) {
		harness.AssertBefore(t, account.History().Calls("CreateLogGroup"), account.History().Calls("CreateCluster"))
		logs := cloudwatchlogs.NewFromConfig(account.ObserverConfig())
		groups := must(logs.DescribeLogGroups(t.Context(), nil))(t).LogGroups
		require.Len(t, groups, 1)
		assert.Equal(t, busyLogGroup, *groups[0].LogGroupName)
		assert.EqualValues(t, 7, *groups[0].RetentionInDays)
	})

	t.Run("getLeftovers shows what a sweep would find, and writes nothing", func(t *testing.T) {
		before := account.History()
		leftovers := program.Invoke("getLeftovers", "look", object{
			"clusterName": busyClusterName,
			"vpcId":       account.Network().VPCID,
		})
		look := account.NewStack(t, program.New(leftovers).Exporting(object{
			"exists":   program.Ref("look", "clusterExists"),
			"findings": program.Ref("look", "findings"),
		}))
		look.Up(t)
		outputs := look.Outputs(t)
		assert.Equal(t, true, outputs["exists"])
		counts := map[any]int{}
		for _, finding := range outputs["findings"].([]any) {
			counts[finding.(object)["type"]]++
		}
		wanted := map[any]int{"load balancer": 4, "instance": 1, "instance profile": 1, "launch template": 1}
		assert.Subset(t, counts, wanted)
		assert.Contains(t, fmt.Sprint(outputs["findings"]), c.retainedVolume)
		assert.Empty(t, account.History().Since(before).Writes())
	})

	t.Run("a destroy that could not finish stops before anything goes, with every reason", func(t *testing.T) {
		balancing := elbv2.NewFromConfig(account.ObserverConfig())
		protected := must(balancing.DescribeLoadBalancers(t.Context(), nil))(t).LoadBalancers[0].LoadBalancerArn
		protect := func(on bool) {
			attribute := elbtypes.LoadBalancerAttribute{
				Key:   new("deletion_protection.enabled"),
				Value: new(fmt.Sprint(on)),
			}
			must(balancing.ModifyLoadBalancerAttributes(t.Context(), &elbv2.ModifyLoadBalancerAttributesInput{
				LoadBalancerArn: protected,
				Attributes:      []elbtypes.LoadBalancerAttribute{attribute},
			}))(t)
		}
		protect(true)
		must(account.EKS.CreateNodegroup(t.Context(), &eks.CreateNodegroupInput{
			ClusterName:   new(busyClusterName),
			NodegroupName: new("by-hand"),
			NodeRole:      &c.nodeRole,
			Subnets:       account.Network().Private,
			ScalingConfig: noNodes,
		}))(t)
		refusing := c.stack.WithEnv("EKSREADY_TEARDOWN_LOAD_BALANCERS=refuse", "EKSREADY_TEARDOWN_INSTANCES=refuse")
		c.assertRefused(t, refusing,
			*protected+" cannot be deleted: its deletion protection is on", "node group by-hand is not this stack's",
			"teardown.loadBalancers is refuse", "teardown.instances is refuse")
		misconfigured := c.stack.WithEnv("EKSREADY_TEARDOWN_VOLUMES=all")
		c.assertRefused(t, misconfigured, "EKSREADY_TEARDOWN_VOLUMES: must be one of keep, delete")

		protect(false)
		account.ClearFault("nodegroup-delete-failed")
		deleteNodeGroupByHand(t, account, busyClusterName, "by-hand")
		require.NoError(t, account.SetFault("nodegroup-delete-failed", ""))
	})

	var lateLogs sync.Once
	account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Action == "DeleteLogGroup" && call.Accepted {
			lateLogs.Do(func() { account.AdvanceClock(2e6 * time.Second) })
		}
		return sandbox.Verdict{}
	})
	before := account.History()
	destroy := c.stack.StartDestroy(t)
	account.Await(t, "the first cordon", func(h harness.History) harness.History {
		return h.Since(before).Calls(http.MethodPatch)
	})
	account.AdvanceClock(20 * time.Minute)
	output := destroy.Succeeds(t)
	down := account.History().Since(before)

	t.Run("one destroy leaves only the volumes", func(t *testing.T) {
		c.assertOnlyVolumesLeft(t, output, c.deleteVolume, c.retainedVolume)
		kinds := []string{
			"load balancer",
			"target group",
			"security group",
			"network interface",
			"instance",
			"launch template",
			"instance profile",
		}
		for _, kind := range kinds {
			assert.Contains(t, output, "deleted "+kind+" ")
		}
	})

	t.Run("nodes are cordoned, emptied past their budgets and relieved of the CNI before they go", func(t *testing.T) {
		patches := down.Calls(http.MethodPatch).Named("/nodes/").WithStatus("ok")
		deletes := down.Calls(http.MethodDelete).Named("/pods/strict").WithStatus("ok")
		require.Len(t, patches, 4, "a cordon and a label for each of two nodes")
		harness.AssertBefore(t, patches[:2], deletes)
		harness.AssertBefore(t, deletes, patches[2:])
		harness.AssertBefore(t, patches, down.Calls("DeleteNodegroup"))
		assert.Empty(t, down.Named("/eviction"))
	})

	t.Run("a token that expires on the way is renewed", func(t *testing.T) {
		assert.NotEmpty(t, down.WithStatus("401"))
		assert.NotContains(t, output, "left to EKS's own drain")
	})

	t.Run("a group whose deletion failed is deleted again", func(t *testing.T) {
		assert.NotEmpty(t, down.States("Nodegroup").WithStatus("DELETE_FAILED"))
	})

	t.Run("the sweep starts only once the cluster is gone", func(t *testing.T) {
		sweepCalls := down.Calls("DeleteLoadBalancer", "TerminateInstances")
		harness.AssertBefore(t, down.States("Cluster").WithStatus("DELETED"), sweepCalls)
	})

	t.Run("the log group comes back and is deleted again", func(t *testing.T) {
		assert.Len(t, down.Calls("DeleteLogGroup").WithStatus("ok"), 2)
	})
}

func TestDestroyWithLiveControllers(t *testing.T) {
	t.Parallel()
	account := harness.Start(t, sandbox.Options{})
	// As a cluster of the same name leaves it.
	logs := cloudwatchlogs.NewFromConfig(account.ObserverConfig())
	must(logs.CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new(busyLogGroup)}))(t)
	described := func(more ...program.Resource) program.Program {
		drain := inCluster("WorkloadDrain", "drain", object{
			"kinds":            []string{"Ingress", "Service"},
			"withinNamespaces": []string{"shop"},
		})
		return busyProgram(account, object{"volumes": "delete", "logGroup": "delete"}, append(more, drain)...)
	}
	c := startBusyCluster(t, account, described())
	c.apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
	c.addIngress(t, "shop", "front")
	c.addService(t, "shop", "checkout", controllerNLB)

	t.Run("Namespace", func(t *testing.T) { testNamespaces(t, c, described) })

	t.Run("replacing a WorkloadDrain drains nothing", func(t *testing.T) {
		before := account.History()
		c.stack.Up(t, "--replace", "**::drain")
		assert.Empty(t, account.History().Since(before).Writes())
	})

	t.Run("nor does a targeted destroy, or removing the last resource of its provider", func(t *testing.T) {
		alone := program.New(program.Custom("WorkloadDrain", "drain", object{
			"clusterName": busyClusterName,
			"kinds":       []string{"Ingress"},
		}))
		apps, before := account.NewStack(t, alone), account.History()
		apps.Up(t)
		apps.Destroy(t, "--target", "**::drain")
		apps.Up(t)
		apps.SetProgram(t, program.New())
		assert.Contains(t, apps.Up(t), "nothing was drained")
		assert.Empty(t, account.History().Since(before).Writes())
	})

	before := account.History()
	output := c.stack.Destroy(t)
	down := account.History().Since(before)

	t.Run("WorkloadDrain has the controller remove the objects that it names, and no others", func(t *testing.T) {
		drained := down.Calls(http.MethodDelete).Named("namespaces/shop/")
		harness.AssertBefore(t, drained, down.Calls("TagResource", "DeleteAddon"))
		assert.Len(t, drained, 2)
		swept := down.Calls("DeleteLoadBalancer").WithStatus("ok")
		assert.Len(t, swept, 4, "those of the default namespace are the sweep's")
	})

	t.Run("one destroy leaves only the Retain volume", func(t *testing.T) {
		c.assertOnlyVolumesLeft(t, output, c.retainedVolume)
	})
}

// inCluster is a custom resource in the Cluster named "prod".
func inCluster(typeName, name string, inputs object) program.Resource {
	inputs["clusterName"] = program.Ref("prod", "name")
	inputs["clusterIdentifier"] = program.Ref("prod", "clusterIdentifier")
	return program.Custom(typeName, name, inputs)
}

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

var rolledAtOnce = flag.Int("at-once", 3, "the maxUnavailable of the part roll")

const (
	rolledNodes = 30
	// rolledPods are of one Deployment, whose PodDisruptionBudget lets a tenth of them be down.
	rolledPods = 2 * rolledNodes
	// releaseLabel is a label of the nodes, and so an edit of it rolls them.
	releaseLabel = "example.com/release"
)

// bootsAndDrains is the least that they take in any order, if one new node is tried first, no old node is drained
// before its successor is Ready, and the group is never more than atOnce nodes larger. Each of those places then
// serves one boot and one drain after the other, and all but the first begin a boot late. A budget only adds to it.
func bootsAndDrains(nodes, atOnce int) time.Duration {
	takes := fault.NewSet(0).Duration
	boot := takes(fault.AutoScalingStep) + takes(fault.NodeBoot) + takes(fault.PodStart) // The pod is the CNI's.
	turn := boot + takes(fault.PodStop)
	turns := time.Duration((nodes + atOnce - 1) / atOnce)
	if (nodes-1)%atOnce == 0 { // The first place alone has the last turn.
		return turns * turn
	}
	return boot + turns*turn
}

// measureRoll times the `pulumi up` that replaces every node of a self-managed group, in real time.
func measureRoll(ctx context.Context) (table, error) {
	if *rolledAtOnce < 1 {
		return nil, fmt.Errorf("-at-once: %d is not 1 or more", *rolledAtOnce)
	}
	figures := newColumn(ours.name)
	// Only the cluster's creation is hurried.
	hurried := map[string]string{}
	for _, latency := range []fault.Latency{
		fault.ClusterCreate, fault.APIReady, fault.APIFlapping, fault.IAM, fault.Access, fault.AutoScalingStep,
		fault.NodeBoot, fault.Addon("vpc-cni"), fault.Addon("coredns"), fault.Addon("kube-proxy"),
		fault.Addon("eks-pod-identity-agent"),
	} {
		hurried["latency."+string(latency)] = "1"
	}
	return table{figures}, try(ctx, ours, "roll", sandbox.Options{Speed: 1, Faults: hurried}, func(t *trial) error {
		if err := t.newStack(ctx, t.rolledProgram("old")); err != nil {
			return err
		}
		if err := t.run(ctx, t.up...).err; err != nil {
			return err
		}
		// Those of the API server count from the cluster's creation, which may be less than their usual length ago.
		delete(hurried, "latency."+string(fault.APIReady))
		delete(hurried, "latency."+string(fault.APIFlapping))
		delete(hurried, "latency."+string(fault.Access))
		for name := range hurried {
			t.ClearFault(name)
		}
		client, err := t.kubernetes()
		if err != nil {
			return err
		}
		err = errors.Join(runUnderBudget(ctx, client), t.writeJSON(program.File, t.rolledProgram("new")))
		if err != nil {
			return err
		}
		roll := t.run(ctx, t.up...)
		if roll.err != nil {
			return roll.err
		}
		// No tool can launch from a new version of a template before Auto Scaling sees it.
		turns, extra := bootsAndDrains(rolledNodes, *rolledAtOnce).Seconds(), mostExtraInstances(roll.events)
		floor := turns + fault.NewSet(0).Duration(fault.Subnet).Seconds()
		figures.set(fmt.Sprintf("Rolling %d nodes, %d at once", rolledNodes, *rolledAtOnce),
			"%.0f s, %.3f × the floor of %.0f s", roll.seconds, roll.seconds/floor, floor)
		figures.set("Over the boots and drains alone", "%.3f × %.0f s", roll.seconds/turns, turns)
		figures.set("The most extra instances at once", "%d", extra)
		figures.set("Pods ended past their budget, and other harm", "%d", len(t.Harm()))
		figures.set("AWS calls a second", "%.2f", float64(roll.calls(toAWS))/roll.seconds)
		figures.set("The plugin's CPU time and memory", "%.1f s, %s", roll.plugin.cpuSeconds, roll.plugin.memory())
		if harm := t.Harm(); extra > *rolledAtOnce || len(harm) > 0 {
			return fmt.Errorf("the roll had %d extra instances, and did this harm: %v", extra, harm)
		}
		return hasOnlyNewNodes(ctx, client)
	})
}

func (t *trial) rolledProgram(release string) program.Program {
	return program.New(program.Cluster("bench", object{
		"name": clusterName, "version": "1.34", "subnetIds": t.Network().Private,
		"nodeGroups": object{"web": object{
			"type":          "selfManaged",
			"instanceTypes": []string{"m6i.large"},
			"scalingConfig": object{"minSize": rolledNodes, "maxSize": rolledNodes},
			"updateConfig":  object{"maxUnavailable": *rolledAtOnce},
			"labels":        object{releaseLabel: release},
		}},
	}))
}

// runUnderBudget returns once every pod of the workload is Ready.
func runUnderBudget(ctx context.Context, client kubernetes.Interface) error {
	meta := metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web"}}
	selector := &metav1.LabelSelector{MatchLabels: meta.Labels}
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(rolledPods)),
		Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: pod},
	}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: selector, MaxUnavailable: new(intstr.FromString("10%")),
	}}
	budgets := client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	_, budgetErr := budgets.Create(ctx, budget, metav1.CreateOptions{})
	_, err := client.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, deployment, metav1.CreateOptions{})
	if err := errors.Join(budgetErr, err); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		budget, err := budgets.Get(ctx, meta.Name, metav1.GetOptions{})
		return err == nil && budget.Status.CurrentHealthy == rolledPods, err
	})
}

// mostExtraInstances counts as Auto Scaling does, which leaves out an instance that is terminating.
func mostExtraInstances(events []sandbox.Event) (most int) {
	extra := 0
	for _, event := range events {
		if event.Action == "Instance" {
			extra += map[string]int{"Pending": 1, "Terminating": -1}[event.Status]
			most = max(most, extra)
		}
	}
	return most
}

func hasOnlyNewNodes(ctx context.Context, client kubernetes.Interface) error {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	releases := map[string]int{}
	for _, node := range nodes.Items {
		releases[node.Labels[releaseLabel]]++
	}
	if releases["new"] != rolledNodes || len(releases) != 1 {
		return fmt.Errorf("%d new nodes should be left, and these are: %v", rolledNodes, releases)
	}
	return nil
}

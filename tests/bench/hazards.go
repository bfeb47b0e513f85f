package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/dataplane"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// hazardOptions keep real time, since both tools poll in it, and shorten only waits that no hazard depends on. The
// seed draws the hazards' lengths, and which calls are throttled.
func hazardOptions(seed int) sandbox.Options {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	between := func(least, most int) string { return strconv.Itoa(least + random.IntN(most-least+1)) }
	return sandbox.Options{Speed: 1, Seed: int64(seed), Faults: map[string]string{
		"latency.cluster.create":   "20",
		"latency.cluster.delete":   "20",
		"latency.nodegroup.delete": "20",
		"latency.addon.coredns":    "5",
		"latency.api":              between(10, 90),
		"latency.addon.vpc-cni":    between(35, 105),
		"latency.log-group":        between(10, 40),
		"throttle":                 "0.05",
	}}
}

// tally counts, over the seeds, how often each thing held.
type tally struct {
	sync.Mutex
	rows []string
	held map[string]int
	left []string
}

func (t *tally) note(row string, held bool) {
	t.Lock()
	defer t.Unlock()
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if held {
		t.held[row]++
	}
}

// measureHazards takes one cluster for each seed through all the hazards that let it come up.
func measureHazards(ctx context.Context) (table, error) {
	return sideBySide(func(c contender, figures *column) error {
		results := &tally{held: map[string]int{}}
		var trials errgroup.Group
		trials.SetLimit(3)
		for seed := 1; seed <= *seeds; seed++ {
			trials.Go(func() error {
				return try(ctx, c, fmt.Sprint("hazards-", seed), hazardOptions(seed), func(t *trial) error {
					return t.meetHazards(ctx, results)
				})
			})
		}
		err := trials.Wait()
		for _, row := range results.rows {
			figures.set(row, "%d of %d", results.held[row], *seeds)
		}
		figures.set("Left behind, in all", "%s", countByType(results.left))
		return err
	})
}

func (t *trial) meetHazards(ctx context.Context, results *tally) error {
	if err := t.describe(ctx, plan{groups: 1, nodesPerGroup: 2, logs: true, configMap: true}); err != nil {
		return err
	}
	up := t.run(ctx, t.up...)
	client, err := t.kubernetes()
	if err != nil {
		return err
	}
	_, missing := client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(ctx, "first", metav1.GetOptions{})
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	results.note("Create succeeds at the first try", up.err == nil && missing == nil)
	results.note("Late API: the first Kubernetes call succeeds", missing == nil)
	missedSettings := func(node corev1.Node) bool {
		return !strings.Contains(node.Annotations[dataplane.CNIEnvAnnotation], `"ENABLE_PREFIX_DELEGATION":"true"`)
	}
	allHaveSettings := len(nodes.Items) > 0 && !slices.ContainsFunc(nodes.Items, missedSettings)
	results.note("Slow CNI: every node starts with its settings", allHaveSettings)

	if err := addBalancer(ctx, client); err != nil {
		return err
	}
	results.note("Destroy succeeds at the first try", t.run(ctx, t.destroy...).err == nil)
	left, err := t.settledLeaks(ctx)
	for _, kind := range [][2]string{
		{"Leaked ENIs: none is left", "network-interface"},
		{"Live load balancer: it is gone", "load-balancer"},
		{"Returning log group: it is gone", "log-group"},
	} {
		isOfKind := func(leak string) bool { return strings.Contains(strings.Fields(leak)[0], kind[1]) }
		results.note(kind[0], !slices.ContainsFunc(left, isOfKind))
	}
	results.Lock()
	defer results.Unlock()
	results.left = append(results.left, left...)
	return err
}

func addBalancer(ctx context.Context, client kubernetes.Interface) error {
	services := client.CoreV1().Services(metav1.NamespaceDefault)
	spec := corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}}
	front := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "front"}, Spec: spec}
	_, err := services.Create(ctx, front, metav1.CreateOptions{})
	simulation.PollUntil(ctx, func() bool {
		service, _ := services.Get(ctx, "front", metav1.GetOptions{}) // A failed look is tried again.
		return err != nil || len(service.Status.LoadBalancer.Ingress) > 0
	})
	return cmp.Or(err, ctx.Err())
}

// settledLeaks first lets AWS do what it does by itself after a destroy.
func (t *trial) settledLeaks(ctx context.Context) ([]string, error) {
	pause(ctx, 45*time.Second)
	return t.Leaks(ctx)
}

// measureNoRoute puts the nodes where they cannot get out. The baseline runs at speed 10, since AWS takes 15
// minutes to give up. Our own minute of patience is real time at any speed.
func measureNoRoute(ctx context.Context) (table, error) {
	return sideBySide(func(c contender, figures *column) error {
		named, failed, cleaned := make([]string, *seeds), make([]string, *seeds), make([]string, *seeds)
		var trials errgroup.Group
		trials.SetLimit(3)
		for i := range *seeds {
			options := sandbox.Options{Speed: 10, Seed: int64(i + 1), Faults: map[string]string{"throttle": "0.05"}}
			if c.name == ours.name {
				options.Speed = 1
			}
			trials.Go(func() error {
				pause(ctx, time.Duration(i%3)*10*time.Second) // Starting takes the whole machine.
				return try(ctx, c, fmt.Sprint("route-", i+1), options, func(t *trial) (err error) {
					named[i], failed[i], cleaned[i], err = t.meetNoRoute(ctx)
					return err
				})
			})
		}
		err := trials.Wait()
		figures.set("A message names the missing route after", "%s", strings.Join(named, ", "))
		figures.set("Create fails after", "%s", strings.Join(failed, ", "))
		figures.set("Destroy then succeeds at the first try", "%s", strings.Join(cleaned, ", "))
		return err
	})
}

func (t *trial) meetNoRoute(ctx context.Context) (named, failed, cleaned string, err error) {
	if err := t.describe(ctx, plan{groups: 1, nodesPerGroup: 2, nodeSubnets: t.Network().Isolated}); err != nil {
		return "", "", "", err
	}
	up := t.run(ctx, t.up...)
	if up.err == nil {
		return "", "", "", errors.New("the create succeeded with no route out")
	}
	named, cleaned = "never", "no"
	if i := slices.IndexFunc(up.lines, func(l line) bool { return strings.Contains(l.text, "no route out") }); i >= 0 {
		named = fmt.Sprintf("%.0f s", up.lines[i].at)
	}
	if t.run(ctx, t.destroy...).err == nil {
		cleaned = "yes"
	}
	return named, fmt.Sprintf("%.0f s", up.seconds), cleaned, nil
}

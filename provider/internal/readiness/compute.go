package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// AwaitCompute waits until each of the named compute of a kind works: it has its minimum of Ready nodes or, where there
// are none to count, it is ACTIVE.
func (c *Checker) AwaitCompute(ctx context.Context, kind compute.Kind, names []string) error {
	what := "nodes"
	if !kind.HasNodes() {
		what = kind.String() + "s"
	}
	var watches []wait.Watch
	if c.Kube != nil && kind.HasNodes() {
		watches = append(watches, c.Kube.WatchNodes(kind.NodeLabel()))
	}
	look := &computeLook{Checker: c, start: time.Now()}
	return c.waitForEach(ctx, what, names, func(ctx context.Context, name string) error {
		return look.check(ctx, compute.Ref{Kind: kind, Name: name})
	}, watches...)
}

// longestReuse is how long a wait for nodes goes by what AWS last said of their group.
const longestReuse = 10 * time.Second

// computeLook keeps each change of a node from costing calls to AWS. What it remembers can only say "not yet".
type computeLook struct {
	*Checker
	start, reuseUntil time.Time
	live              compute.State
	ref               compute.Ref
	instances         []string
}

func (l *computeLook) check(ctx context.Context, ref compute.Ref) error {
	cluster := compute.Cluster{AWS: l.AWS, Name: l.clusterName()}
	if l.ref == ref && time.Now().Before(l.reuseUntil) {
		nodes, err := cluster.Nodes(ctx, l.Kube, ref)
		if err = cmp.Or(err, l.requireMinimum(nodes)); err != nil {
			return err
		}
	}
	live, err := cluster.Describe(ctx, ref)
	if err != nil {
		return err
	}
	notActive := l.requireActive(ref.String(), live.Health)
	cannotHeal := notActive != nil && !wait.Transient(notActive)
	if cannotHeal || l.Kube == nil || !ref.HasNodes() {
		return notActive
	}
	nodes, err := cluster.Nodes(ctx, l.Kube, ref)
	if err != nil || CheckReadyNodeCount(int(live.Size.Min), nodes, nil) == nil {
		return err
	}
	l.ref, l.live, l.reuseUntil = ref, live, time.Now().Add(min(time.Since(l.start), longestReuse))
	l.instances, _ = cluster.Instances(ctx, ref) // They only add detail to the reason.
	return l.requireMinimum(nodes)
}

func (l *computeLook) requireMinimum(nodes []corev1.Node) error {
	if err := CheckReadyNodeCount(int(l.live.Size.Min), nodes, l.instances); err != nil {
		return wait.NotYet("%s is %s: %v", l.ref, l.live.Health, err)
	}
	return nil
}

// CheckReadyNodeCount accepts enough Ready nodes, and otherwise names the instances that have not joined or are not
// Ready.
func CheckReadyNodeCount(needed int, nodes []corev1.Node, instances []string) error {
	ready := 0
	var reasons []string
	notJoined := slices.Clone(instances)
	for i := range nodes {
		node := &nodes[i]
		instanceID := awsapi.LastSegment(node.Spec.ProviderID)
		notJoined = slices.DeleteFunc(notJoined, func(id string) bool { return id == instanceID })
		if isReady, why := kube.NodeReady(node); isReady {
			ready++
		} else {
			reasons = append(reasons, fmt.Sprintf("%s is not Ready (%s)", node.Name, why))
		}
	}
	if ready >= needed {
		return nil
	}
	for _, id := range notJoined {
		reasons = append(reasons, id+" has not joined")
	}
	text := fmt.Sprintf("%d of %d nodes Ready", ready, needed)
	if len(reasons) > 0 {
		text += "; " + report.JoinFew(reasons)
	}
	return errors.New(text)
}

// NotReadyInstances says which instances of a group are not Ready nodes, as far as can be seen.
func NotReadyInstances(ctx context.Context, cluster compute.Cluster, client *kube.Client, ref compute.Ref) []string {
	instances, err := cluster.Instances(ctx, ref)
	if err != nil {
		return nil
	}
	nodes, err := cluster.Nodes(ctx, client, ref)
	if err != nil {
		return nil
	}
	if err := CheckReadyNodeCount(len(instances), nodes, instances); err != nil {
		return []string{err.Error()}
	}
	return nil
}

package drain

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// The engine runs only --parallel Deletes at once. So the first group's Delete acts for the others that go with it.
// That is never all that they get: whatever it fails to do, or misses, each group's own drain does.

// DrainTogether drains groups as one, and is only for a cluster that is going. No pod is deleted until every node is
// cordoned. It names the nodes that need no other drain, and fails only if the context ends.
func (g Group) DrainTogether(ctx context.Context, groups []compute.Ref) (sets.Set[string], error) {
	g.IgnorePDBs, g.Change = true, func() compute.Change { return compute.Change{Removed: groups} }
	g.status = "the pods of " + report.Counted(len(groups), "node group") + " to leave"
	drain := g.drainOf(ctx, groups)
	if drain == nil {
		return nil, ctx.Err()
	}
	err := drain.run(ctx)
	drained := sets.New[string]()
	enis := sweep.NodeENIs{AWS: g.AWS, Cluster: g.Cluster}
	for i := range drain.nodes {
		drained.Insert(drain.nodes[i].Name)
		enis.Instances = append(enis.Instances, instanceOf(&drain.nodes[i]))
	}
	switch {
	case ctx.Err() != nil:
	case wait.TimedOut(err): // Each group would wait as long again.
		report.Warn(ctx, goingOnWarning, err)
	case err != nil:
		return nil, nil
	default:
		enis.AwaitDetached(ctx, drain.instancesHoldingPodIPs)
		g.stopCNI(ctx, drain.nodes)
	}
	if ctx.Err() != nil {
		g.UndoDrains(ctx, groups)
		return nil, ctx.Err()
	}
	return drained, nil
}

// CordonAhead keeps the pods of this group off others that go later in the run, in a cluster that stays. It moves no
// pod, and cordons nothing for a drain that will be refused. UndoDrains undoes it.
func (g Group) CordonAhead(ctx context.Context, groups []compute.Ref) {
	drain := g.drainOf(ctx, groups)
	if drain == nil {
		return
	}
	if _, err := g.checkedReschedulePlan(ctx, g.kube); err != nil {
		return
	}
	g.IgnorePDBs = false // So that the nodes stay in load balancers.
	_ = drain.cordonAll(ctx)
	if ctx.Err() != nil {
		g.UndoDrains(ctx, groups)
	}
}

// drainOf connects, and is nil if the nodes cannot be found at the first try.
func (g *Group) drainOf(ctx context.Context, groups []compute.Ref) *nodeDrain {
	var err error
	if g.kube, err = kube.Connect(g.AWS, g.Cluster); err != nil || g.Settings.SkipKubernetes {
		return nil
	}
	owners, err := g.cluster().Owners(ctx, groups...)
	if err != nil || g.kube.Probe(ctx) != nil {
		return nil
	}
	return &nodeDrain{Group: g, together: owners}
}

// UndoDrains puts back in service the nodes of those groups that AWS has not begun to delete.
func (g Group) UndoDrains(ctx context.Context, groups []compute.Ref) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if g.Settings.SkipKubernetes {
		return
	}
	client, err := kube.Connect(g.AWS, g.Cluster)
	if err == nil {
		err = client.Probe(ctx)
	}
	if err == nil {
		stays := notBeingDeleted(ctx, g.cluster())
		wanted := func(group compute.Ref) bool { return slices.Contains(groups, group) && stays(group) }
		err = restoreNodes(ctx, g.cluster(), client, g.Stack, wanted)
	}
	if err != nil {
		report.Warn(ctx, "nodes may still be cordoned, until the next `pulumi up`: %v", err)
	}
}

// notBeingDeleted asks AWS once about each group.
func notBeingDeleted(ctx context.Context, cluster compute.Cluster) func(compute.Ref) bool {
	staying := map[compute.Ref]bool{}
	return func(group compute.Ref) bool {
		if _, asked := staying[group]; !asked {
			live, err := cluster.Describe(ctx, group)
			staying[group] = !awsapi.Gone(err) && !live.Health.DeletionBegun()
		}
		return staying[group]
	}
}

// isDrainedAlready reports whether DrainTogether has seen to every node that the group has now.
func (g *Group) isDrainedAlready(ctx context.Context) bool {
	if len(g.DrainedNodes) == 0 {
		return false
	}
	nodes, err := g.cluster().Nodes(ctx, g.kube, g.Target)
	return err == nil && !slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		return !g.DrainedNodes.Has(node.Name) || !node.Spec.Unschedulable
	})
}

// fewNodes are asked for their pods one by one. For more, one list of all pods takes fewer calls.
const fewNodes = 8

// deletePods is the rest of a pass over several groups. It keeps only the names of pods, since they may be all of a
// large cluster's.
func (d *nodeDrain) deletePods(ctx context.Context) error {
	type podID struct {
		namespace, name string
		uid             k8stypes.UID
	}
	var running []podID
	var stopping []string
	note := func(pod *corev1.Pod) {
		stopping = append(stopping, "pod "+podName(pod)+" is stopping")
		if pod.DeletionTimestamp == nil {
			running = append(running, podID{pod.Namespace, pod.Name, pod.UID})
		}
	}
	occupied, nodesPerList := d.occupied(), 1
	if len(occupied) > fewNodes {
		nodesPerList = len(occupied)
	}
	for nodes := range slices.Chunk(occupied, nodesPerList) {
		if err := d.eachPodToLeave(ctx, note, nodes...); err != nil {
			return err
		}
	}
	err := forEachAtOnce(ctx, running, func(pod *podID) error {
		onlyThisOne := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.uid}}
		err := d.kube.CoreV1().Pods(pod.namespace).Delete(ctx, pod.name, onlyThisOne)
		if apierrors.IsConflict(err) { // A later pod has its name.
			return nil
		}
		return kube.IgnoreGone(err)
	})
	if err == nil && len(stopping) > 0 {
		return wait.NotYet("%s", report.JoinFew(stopping))
	}
	return err
}

// callsAtOnce hides the way to the API server and back. The client's limit of calls a second still holds.
const callsAtOnce = 16

// forEachAtOnce acts on every item, whether or not others fail, and gives the first error. It starts no more calls
// once the API server has failed one.
func forEachAtOnce[T any](ctx context.Context, items []T, act func(*T) error) error {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		calls.Go(func() error {
			err := act(&items[i])
			if kube.FailureKindOf(err) != "" {
				stop()
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

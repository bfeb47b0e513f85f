package drain

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// DrainTogether drains groups as one, and is only for a cluster that is going. No pod is removed until every node is
// cordoned. A group whose Delete has not begun may turn out to be protected or retained, so its pods are only evicted,
// and a node on which one is refused keeps its CNI and its load balancers. It names the nodes that need no other
// drain, and fails only if the context ends.
func (g Group) DrainTogether(
	ctx context.Context, groups []compute.Ref, deleteBegun func(compute.Ref) bool,
) (sets.Set[string], error) {
	g.IgnorePDBs, g.Change = true, func() compute.Change { return compute.Change{Removed: groups} }
	g.status = "the pods of " + report.Counted(len(groups), "node group") + " to leave"
	drain := g.drainOf(ctx, groups, deleteBegun)
	if drain == nil {
		return nil, ctx.Err()
	}
	err := drain.run(ctx)
	drained := sets.New[string]()
	if err == nil || wait.TimedOut(err) {
		drained = drain.finishEmptyNodes(ctx)
	}
	if ctx.Err() != nil {
		g.UndoDrains(ctx, groups)
		return nil, ctx.Err()
	}
	isOthers := func(node *corev1.Node) bool { owner, _ := drain.together.Of(node); return owner != g.Target }
	if own := slices.DeleteFunc(drain.occupied(), isOthers); wait.TimedOut(err) && len(own) > 0 {
		report.Warn(ctx, goingOnWarning, err) // This group has had its time. The others have their own.
		for _, node := range own {
			drained.Insert(node.Name)
		}
	}
	return drained, nil
}

// finishEmptyNodes takes them out of load balancers, and stops their CNI once it has released its addresses.
func (d *nodeDrain) finishEmptyNodes(ctx context.Context) sets.Set[string] {
	var empty []corev1.Node
	names, enis := sets.New[string](), sweep.NodeENIs{AWS: d.AWS, Cluster: d.Cluster}
	for i, node := range d.nodes {
		if pods, listed := d.podsToEvict[node.Name]; listed && len(pods) == 0 {
			empty = append(empty, node)
			names.Insert(node.Name)
			enis.Instances = append(enis.Instances, instanceOf(&d.nodes[i]))
		}
	}
	exclude := func(node *corev1.Node) error { return d.exclude(ctx, node) }
	if len(empty) == 0 || forEachAtOnce(ctx, empty, exclude) != nil {
		return nil
	}
	enis.AwaitDetached(ctx, d.instancesHoldingPodIPs)
	d.stopCNI(ctx, empty)
	return names
}

// CordonAhead keeps the pods of this group off others that go later in the run, in a cluster that stays. It moves no
// pod, and cordons nothing for a drain that will be refused. UndoDrains undoes it.
func (g Group) CordonAhead(ctx context.Context, groups []compute.Ref) {
	drain := g.drainOf(ctx, groups, func(compute.Ref) bool { return false })
	if drain == nil {
		return
	}
	if _, err := g.checkedReschedulePlan(ctx, g.kube); err != nil {
		return
	}
	_ = drain.cordonAll(ctx)
	if ctx.Err() != nil {
		g.UndoDrains(ctx, groups)
	}
}

// drainOf connects, and is nil if the nodes cannot be found at the first try.
func (g *Group) drainOf(ctx context.Context, groups []compute.Ref, deleteBegun func(compute.Ref) bool) *nodeDrain {
	var err error
	if g.kube, err = kube.Connect(g.AWS, g.Cluster); err != nil || g.Settings.SkipKubernetes {
		return nil
	}
	owners, err := g.cluster().Owners(ctx, groups...)
	if err != nil || g.kube.Probe(ctx) != nil {
		return nil
	}
	return &nodeDrain{Group: g, together: owners, deleteBegun: deleteBegun, refused: map[k8stypes.UID]bool{}}
}

// mayBeSpared reports whether the node is of another group, whose Delete may never come.
func (d *nodeDrain) mayBeSpared(node *corev1.Node) bool {
	owner, found := d.together.Of(node)
	return found && !d.deleteBegun(owner)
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
		err = client.TryAPI(ctx)
	}
	if err == nil {
		restored := wait.For{What: "nodes to be put back in service"}
		err = restored.Until(ctx, func(ctx context.Context) error { return g.restoreGroups(ctx, client, groups) })
	}
	if err != nil {
		report.Warn(ctx, "nodes may still be cordoned, until the next `pulumi up`: %v", err)
	}
}

func (g Group) restoreGroups(ctx context.Context, client *kube.Client, groups []compute.Ref) error {
	owners, err := g.cluster().Owners(ctx, groups...)
	if err != nil {
		return err
	}
	nodes, err := client.Nodes(ctx, "")
	if err != nil {
		return err
	}
	stays := notBeingDeleted(ctx, g.cluster())
	nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool {
		record, drained := drainUndoRecordOf(&node)
		owner, found := owners.Of(&node)
		return !drained || !g.Stack.MatchesNameAtID(record.Stack) || !found || !stays(owner)
	})
	return forEachAtOnce(ctx, nodes, func(node *corev1.Node) error { return Undo(ctx, client, node) })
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

// removePods is the rest of a pass over several groups. It keeps only the names of pods, since they may be all of a
// large cluster's. A pod whose eviction is refused is not waited for.
func (d *nodeDrain) removePods(ctx context.Context) error {
	type removal struct {
		namespace, name string
		uid             k8stypes.UID
		evict, refused  bool
	}
	var removals []removal
	var stopping []string
	occupied, spared := d.occupied(), map[string]bool{}
	for _, node := range occupied {
		spared[node.Name] = d.mayBeSpared(node)
	}
	note := func(pod *corev1.Pod) {
		if evict := spared[pod.Spec.NodeName]; pod.DeletionTimestamp != nil {
			stopping = append(stopping, "pod "+podName(pod)+" is stopping")
		} else if !evict || !d.refused[pod.UID] {
			removals = append(removals, removal{namespace: pod.Namespace, name: pod.Name, uid: pod.UID, evict: evict})
		}
	}
	nodesPerList := 1
	if len(occupied) > fewNodes {
		nodesPerList = len(occupied)
	}
	for nodes := range slices.Chunk(occupied, nodesPerList) {
		if err := d.eachPodToLeave(ctx, note, nodes...); err != nil {
			return err
		}
	}
	err := forEachAtOnce(ctx, removals, func(pod *removal) error {
		err := removePod(ctx, d.kube, pod.namespace, pod.name, pod.uid, pod.evict)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // A conflict: a later pod has its name.
			return nil
		}
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered && pod.evict {
			pod.refused = true
			return nil
		}
		return kube.ClassifyError(err)
	})
	for _, pod := range removals {
		if pod.refused {
			d.refused[pod.uid] = true
		} else {
			stopping = append(stopping, "pod "+pod.namespace+"/"+pod.name+" is stopping")
		}
	}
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

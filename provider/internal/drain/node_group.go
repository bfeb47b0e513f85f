package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// ownDrainWarning takes the name of the group.
// https://docs.aws.amazon.com/eks/latest/userguide/delete-managed-node-group.html
const ownDrainWarning = "the nodes of %s are left to EKS's own drain, which gives PodDisruptionBudgets 5 minutes"

const goingOnWarning = "going on, since PodDisruptionBudgets protect nothing here: %v"

// Group is a node group on its way out. Every step touches its own nodes only, unless it is given other groups.
type Group struct {
	Removal
	Stack ownership.Stack
	// DrainedNodes are what DrainTogether gave, if it has run.
	DrainedNodes sets.Set[string]

	// ENIs are those of the group's instances. They are known once DrainAndStopCNI has begun.
	ENIs sweep.NodeENIs

	kube *kube.Client
}

// DrainAndStopCNI readies the group for deletion: it cordons the nodes, takes them out of load balancers, removes the
// pods, lets the CNI release their addresses, and stops the CNI. If it fails, the nodes are put back as they were.
func (g *Group) DrainAndStopCNI(ctx context.Context, alreadyDeleting bool) error {
	instances, err := g.cluster().Instances(ctx, g.Target)
	g.ENIs = sweep.NodeENIs{AWS: g.AWS, Cluster: g.Cluster, Group: g.Target, Instances: instances, Settings: g.Settings}
	if err != nil || alreadyDeleting || len(instances) == 0 {
		return err
	}
	if g.Settings.SkipKubernetes && !g.Target.Kind.ManagedByEKS() {
		return g.endUndrained(ctx, errors.New("the run skips Kubernetes"))
	} else if g.Settings.SkipKubernetes {
		report.Warn(ctx, ownDrainWarning, g.Target.Name)
		return nil
	}
	if g.kube, err = kube.Connect(g.AWS, g.Cluster); err != nil {
		return err
	}
	if err := g.kube.TryAPI(ctx); err != nil {
		g.kube = nil
		return g.withoutKubernetes(ctx, err)
	}
	if g.isDrainedAlready(ctx) {
		return nil
	}
	if err := g.awaitProviderIDs(ctx); err != nil {
		return err
	}
	for {
		drain := &nodeDrain{Group: g}
		err := g.drainOnce(ctx, drain)
		again := false
		if err == nil {
			again, err = g.gainedNodes(ctx, drain.nodes)
		}
		if err != nil {
			g.UndoDrain(ctx)
		}
		if err != nil || !again {
			return err
		}
	}
}

func (g *Group) drainOnce(ctx context.Context, drain *nodeDrain) error {
	err := drain.run(ctx)
	if err != nil && ctx.Err() == nil && g.IgnorePDBs {
		report.Warn(ctx, goingOnWarning, err)
		return nil
	}
	if err == nil {
		drain.exclusion.awaitConnections(ctx)
		g.ENIs.AwaitDetached(ctx, drain.instancesHoldingPodIPs)
		g.stopCNI(ctx, drain.nodes)
		err = ctx.Err()
	}
	return err
}

// gainedNodes reports whether a node has joined since the pods left, as an autoscaler may have one do for those very
// pods. Only EKS would drain it.
func (g *Group) gainedNodes(ctx context.Context, drained []corev1.Node) (gained bool, err error) {
	if g.Target.Kind.ManagedByEKS() {
		return false, nil
	}
	if err := g.awaitProviderIDs(ctx); err != nil {
		return false, err
	}
	err = g.waitForPodsToLeave().Until(ctx, func(ctx context.Context) error {
		instances, err := g.cluster().Instances(ctx, g.Target)
		g.ENIs.Instances = slices.Compact(slices.Sorted(slices.Values(append(instances, g.ENIs.Instances...))))
		if err != nil || g.IgnorePDBs {
			return err
		}
		nodes, err := g.cluster().Nodes(ctx, g.kube, g.Target)
		gained = slices.ContainsFunc(nodes, func(node corev1.Node) bool {
			return !slices.ContainsFunc(drained, func(old corev1.Node) bool { return old.Name == node.Name })
		})
		return err
	})
	return gained, err
}

// endUndrained lets nodes that EKS would not drain go only if no PodDisruptionBudget counts.
func (g *Group) endUndrained(ctx context.Context, cause error) error {
	if ctx.Err() != nil || !g.IgnorePDBs {
		return fmt.Errorf("%s was not removed, since nothing else would drain its nodes, and %w. "+
			"Run this where the API server can be reached. %s", g.Target, cause, forceAdvice)
	}
	report.Warn(ctx, "the nodes of %s end undrained: %v", g.Target.Name, cause)
	return nil
}

// withoutKubernetes goes on where no PodDisruptionBudget counts, or where the API server could never be reached from
// here.
func (g *Group) withoutKubernetes(ctx context.Context, cause error) error {
	if !g.Target.Kind.ManagedByEKS() {
		return g.endUndrained(ctx, cause)
	}
	mayGoOn := g.IgnorePDBs || kube.PrivateEndpointUnreachable(g.Cluster, cause)
	if ctx.Err() != nil || !mayGoOn {
		return fmt.Errorf("%s was not removed, since its pods could not be moved safely: %w. %s",
			g.Target, cause, spec.SkipKubernetesAdvice)
	}
	report.Warn(ctx, ownDrainWarning+": %v", g.Target.Name, cause)
	return nil
}

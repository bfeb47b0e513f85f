package controllers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
)

// stack is the AWS resources of one claim. They are made one by one, and removed in the opposite order.
type stack struct {
	*balancers
	claim
	steps []step
	done  int
	// protectionLifted: the annotation that switched deletion protection on has been taken back.
	protectionLifted bool

	groups                              []string
	targetGroupARN, balancerARN, domain string
}

type step struct{ do, undo func(context.Context) error }

func (st *stack) advance(ctx context.Context) error {
	if st.done == len(st.steps) {
		return nil
	}
	if err := st.steps[st.done].do(ctx); err != nil {
		return err
	}
	st.done++
	return nil
}

func (st *stack) retreat(ctx context.Context) error {
	if st.done == 0 {
		return nil
	}
	if undo := st.steps[st.done-1].undo; undo != nil {
		if err := account.IgnoreNotFound(undo(ctx)); err != nil {
			return err
		}
	}
	st.done--
	return nil
}

func (b *balancers) newStack(c claim) *stack {
	st := &stack{balancers: b, claim: c}
	st.steps = []step{st.finalizerStep()}
	switch {
	case c.kind == "classic":
		name := st.balancerName()
		description := fmt.Sprintf("Security group for Kubernetes ELB %s (%s/%s)", name, c.namespace, c.name)
		st.steps = append(st.steps, st.groupStep("k8s-elb-"+name, description), st.nodeRuleStep(), st.classicStep())
	case c.owner == inTree:
		st.steps = append(st.steps, st.nodeRuleStep(), st.targetGroupStep(), st.balancerStep(), st.listenerStep())
	default:
		st.steps = append(st.steps, st.backendStep(), st.groupStep(st.generatedName("group"), "[k8s] Managed SecurityGroup for LoadBalancer"),
			st.targetGroupStep(), st.balancerStep(), st.listenerStep())
	}
	if c.owner == awsController {
		st.steps = append(st.steps, st.bindingStep())
	}
	st.steps = append(st.steps, step{do: st.publishAddress})
	return st
}

// markPrefix begins the names of a stack's tags and finalizer, such as "ingress.k8s.aws/".
func (st *stack) markPrefix() string {
	kind, domain := "service", "k8s.aws"
	if st.resource == ingresses {
		kind = "ingress"
	}
	if st.owner == autoMode {
		domain = "eks.amazonaws.com"
	}
	return kind + "." + domain + "/"
}

// tags are the ownership marks of one of the stack's resources.
func (st *stack) tags(resource string) map[string]string {
	id := st.namespace + "/" + st.name
	if st.owner == inTree {
		return map[string]string{account.OwnedTag(st.Cluster.Name): "owned", "kubernetes.io/service-name": id}
	}
	return map[string]string{st.clusterTag(): st.Cluster.Name, st.markPrefix() + "stack": id, st.markPrefix() + "resource": resource}
}

func (st *stack) clusterTag() string {
	if st.owner == autoMode {
		return autoClusterTag
	}
	return "elbv2.k8s.aws/cluster"
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

func stripped(name string) string { return notAlphanumeric.ReplaceAllString(name, "") }

func shortHash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:10] }

func (st *stack) generatedName(purpose string) string {
	return fmt.Sprintf("k8s-%.8s-%.8s-%s", stripped(st.namespace), stripped(st.name), shortHash(purpose+string(st.uid)))
}

func (st *stack) balancerName() string {
	if st.owner == inTree {
		return ("a" + strings.ReplaceAll(string(st.uid), "-", ""))[:32]
	}
	return st.generatedName("balancer")
}

func (st *stack) finalizerStep() step {
	finalizer := st.markPrefix() + "resources"
	if st.owner == inTree {
		finalizer = "service.kubernetes.io/load-balancer-cleanup"
	}
	return step{
		do:   func(ctx context.Context) error { return st.setFinalizer(ctx, st.ref, finalizer, true) },
		undo: func(ctx context.Context) error { return st.setFinalizer(ctx, st.ref, finalizer, false) },
	}
}

func (st *stack) bindingStep() step {
	binding := ref{bindings, st.namespace, st.generatedName("targets")}
	return step{
		do: func(ctx context.Context) error {
			return st.create(ctx, binding, "TargetGroupBinding", bindingFinalizer, map[string]any{"targetGroupARN": st.targetGroupARN})
		},
		undo: func(ctx context.Context) error { return st.remove(ctx, binding, bindingFinalizer) },
	}
}

func (st *stack) publishAddress(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"status":{"loadBalancer":{"ingress":[{"hostname":%q}]}}}`, st.domain)
	_, err := st.Plane.Dynamic.Resource(st.resource).Namespace(st.namespace).Patch(ctx, st.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

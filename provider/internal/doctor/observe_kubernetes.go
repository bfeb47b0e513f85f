package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/awsauth"
	"github.com/eksready/pulumi-eksready/provider/internal/cleanup"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const kubernetesAccess = "an access entry with AmazonEKSAdminViewPolicy, or with the role in docs/doctor-role.yaml"

type kubernetesFacts struct {
	// apiFailure is why the API server was not read at all.
	apiFailure error
	// callerHasEntry and callerMayRead say what EKS has granted, and are read only if the API server refuses.
	callerHasEntry, callerMayRead bool

	sawNodes       bool
	nodes          []corev1.Node
	nodeOfInstance map[string]*corev1.Node
	nodeNamed      map[string]*corev1.Node
	// awsAuth is nil if it was not read.
	awsAuth *corev1.ConfigMap

	sawWorkloads bool
	workloads    []*workload
	// pods are all of a small cluster, and of a large one some of each workload that is in trouble.
	pods    []*corev1.Pod
	budgets []policyv1.PodDisruptionBudget

	terminating []terminating
	webhooks    []webhook
	apiServices []kube.Object
}

// terminating is a namespace that is being deleted.
type terminating struct {
	name string
	cleanup.Termination
	// held names the objects that have finalizers.
	held []string
}

func (o *observer) readKubernetes(ctx context.Context, timeout time.Duration) {
	if o.cluster.Status != ekstypes.ClusterStatusActive && o.cluster.Status != ekstypes.ClusterStatusUpdating {
		return
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := kube.Connect(o.aws, o.cluster)
	if err == nil {
		err = kube.TryAFewTimes(limited, timeout*5/8, client.Probe)
	}
	if kind := kube.FailureKindOf(err); kind == kube.Unauthorized || kind == kube.Forbidden {
		o.readCallerAccess(ctx)
	}
	if err != nil && (kube.FailureKindOf(err) != kube.Forbidden || o.callerMayRead) {
		o.apiFailure = err
		return
	}
	together(
		func() { o.readNodes(limited, client) },
		func() { o.readWorkloads(limited, client) },
		func() { o.readNamespaces(limited, client) },
		func() { o.readWebhooks(limited, client) },
		func() {
			resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1",
				Resource: "apiservices"}
			found, err := client.List(limited, resource, "")
			if o.saw(limited, "APIServices", kubernetesAccess, err) {
				o.apiServices = found
			}
		},
		func() {
			if awsapi.AuthenticationMode(o.cluster) == spec.EntriesOnly {
				return
			}
			if live, err := awsauth.Read(limited, client); o.saw(limited, "aws-auth", kubernetesAccess, err) {
				o.awsAuth = live
			}
		},
	)
}

// readCallerAccess only tells a broken cluster from a caller who was never let in, so doubt is not reported.
func (o *observer) readCallerAccess(ctx context.Context) {
	principal, err := o.aws.Principal(ctx)
	if err != nil {
		return
	}
	input := &eks.ListAssociatedAccessPoliciesInput{ClusterName: o.cluster.Name, PrincipalArn: &principal}
	policies, err := awsapi.AllPages(ctx, eks.NewListAssociatedAccessPoliciesPaginator(o.aws.EKS, input),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []ekstypes.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	o.callerHasEntry = err == nil
	o.callerMayRead = slices.ContainsFunc(policies, func(p ekstypes.AssociatedAccessPolicy) bool {
		name := awsapi.LastSegment(aws.ToString(p.PolicyArn))
		return awsapi.OrZero(p.AccessScope).Type == ekstypes.AccessScopeTypeCluster &&
			(name == "AmazonEKSClusterAdminPolicy" || name == "AmazonEKSAdminViewPolicy")
	})
}

func (o *observer) readNodes(ctx context.Context, client *kube.Client) {
	nodes, err := client.Nodes(ctx, "")
	if o.saw(ctx, "nodes", kubernetesAccess, err) {
		o.setNodes(nodes)
	}
}

func (f *kubernetesFacts) setNodes(nodes []corev1.Node) {
	f.sawNodes, f.nodes = true, nodes
	f.nodeOfInstance, f.nodeNamed = map[string]*corev1.Node{}, map[string]*corev1.Node{}
	for i, node := range nodes {
		f.nodeOfInstance[awsapi.LastSegment(node.Spec.ProviderID)], f.nodeNamed[node.Name] = &nodes[i], &nodes[i]
	}
}

func (o *observer) readNamespaces(ctx context.Context, client *kube.Client) {
	list, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Terminating"})
	if !o.saw(ctx, "namespaces", kubernetesAccess, kube.ClassifyError(err)) {
		return
	}
	o.terminating = make([]terminating, len(list.Items))
	var withFinalizers []*terminating
	for i, namespace := range list.Items {
		o.terminating[i] = terminating{name: namespace.Name, Termination: cleanup.TerminationOf(&namespace, time.Now())}
		if len(o.terminating[i].Finalizers) > 0 {
			withFinalizers = append(withFinalizers, &o.terminating[i])
		}
	}
	const what = "the objects that hold namespaces"
	forEach(firstFew(o, what, withFinalizers), func(t *terminating) {
		for _, resource := range t.Remaining {
			o.saw(ctx, what, kubernetesAccess, t.readHeld(ctx, client, resource))
		}
	})
}

// readHeld reads only metadata, and not even that of Secrets, whose annotations can hold their data.
func (t *terminating) readHeld(ctx context.Context, client *kube.Client, resource schema.GroupResource) error {
	if resource == corev1.Resource("secrets") {
		return nil
	}
	version := "v1"
	if resource.Group != "" {
		var group metav1.APIGroup
		err := client.CoreV1().RESTClient().Get().AbsPath("/apis", resource.Group).Do(ctx).Into(&group)
		if err != nil {
			return kube.IgnoreGone(err)
		}
		version = group.PreferredVersion.Version
	}
	return client.EachMetadata(ctx, resource.WithVersion(version), t.name, func(object *metav1.PartialObjectMetadata) {
		if len(object.Finalizers) > 0 {
			t.held = append(t.held, strings.Join([]string{resource.String(), object.Name}, "/"))
		}
	})
}

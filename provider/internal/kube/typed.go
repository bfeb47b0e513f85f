package kube

import (
	"context"
	"errors"
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	k8stypes "k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// These are the few typed clients that the provider uses, under client-go's names. Its clientset would link every
// version of every API, and register them all at each start.

// Typed is the client of one built-in resource.
type Typed[Object, List any] interface {
	Get(context.Context, string, metav1.GetOptions) (*Object, error)
	List(context.Context, metav1.ListOptions) (*List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
	Create(context.Context, *Object, metav1.CreateOptions) (*Object, error)
	Update(context.Context, *Object, metav1.UpdateOptions) (*Object, error)
	Patch(context.Context, string, k8stypes.PatchType, []byte, metav1.PatchOptions, ...string) (*Object, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Namespaced gives the client of a resource in one namespace, or in all.
type Namespaced[Object, List any] = func(namespace string) Typed[Object, List]

// ClusterWide gives the client of a resource that has no namespace.
type ClusterWide[Object, List any] = func() Typed[Object, List]

// Groups are the built-in API groups.
type Groups struct {
	CoreV1                  func() Core
	AppsV1                  func() Apps
	AdmissionregistrationV1 func() Admission
	AutoscalingV2           func() Autoscaling
	DiscoveryV1             func() Discovery
	PolicyV1                func() Policy
	StorageV1               func() Storage
}

// Core is the API group with no name.
type Core struct {
	ConfigMaps        Namespaced[corev1.ConfigMap, corev1.ConfigMapList]
	Events            Namespaced[corev1.Event, corev1.EventList]
	Namespaces        ClusterWide[corev1.Namespace, corev1.NamespaceList]
	Nodes             ClusterWide[corev1.Node, corev1.NodeList]
	PersistentVolumes ClusterWide[corev1.PersistentVolume, corev1.PersistentVolumeList]
	Pods              Namespaced[corev1.Pod, corev1.PodList]
	ServiceAccounts   Namespaced[corev1.ServiceAccount, corev1.ServiceAccountList]
	Services          Namespaced[corev1.Service, corev1.ServiceList]
	// RESTClient is for subresources, and for paths outside any group.
	RESTClient func() rest.Interface
}

// Apps is the API group apps.
type Apps struct {
	DaemonSets   Namespaced[appsv1.DaemonSet, appsv1.DaemonSetList]
	Deployments  Namespaced[appsv1.Deployment, appsv1.DeploymentList]
	StatefulSets Namespaced[appsv1.StatefulSet, appsv1.StatefulSetList]
	// GetScale reads the subresource scale of a resource such as replicasets.
	GetScale func(ctx context.Context, resource, namespace, name string) (*autoscalingv1.Scale, error)
}

type (
	mutating       = admissionv1.MutatingWebhookConfiguration
	mutatingList   = admissionv1.MutatingWebhookConfigurationList
	validating     = admissionv1.ValidatingWebhookConfiguration
	validatingList = admissionv1.ValidatingWebhookConfigurationList
	autoscaler     = autoscalingv2.HorizontalPodAutoscaler
	autoscalerList = autoscalingv2.HorizontalPodAutoscalerList
	pdb            = policyv1.PodDisruptionBudget
	pdbList        = policyv1.PodDisruptionBudgetList
	endpoints      = discoveryv1.EndpointSlice
	endpointsList  = discoveryv1.EndpointSliceList
	volume         = corev1.PersistentVolume
	volumeList     = corev1.PersistentVolumeList
)

// Admission is the API group admissionregistration.k8s.io.
type Admission struct {
	MutatingWebhookConfigurations   ClusterWide[mutating, mutatingList]
	ValidatingWebhookConfigurations ClusterWide[validating, validatingList]
}

// Autoscaling is the API group autoscaling.
type Autoscaling struct {
	HorizontalPodAutoscalers Namespaced[autoscaler, autoscalerList]
}

// Discovery is the API group discovery.k8s.io.
type Discovery struct {
	EndpointSlices Namespaced[endpoints, endpointsList]
}

// Policy is the API group policy.
type Policy struct {
	PodDisruptionBudgets Namespaced[pdb, pdbList]
}

// Storage is the API group storage.k8s.io.
type Storage struct {
	CSIDrivers ClusterWide[storagev1.CSIDriver, storagev1.CSIDriverList]
}

var (
	scheme     = typedScheme()
	codecs     = serializer.NewCodecFactory(scheme)
	parameters = runtime.NewParameterCodec(scheme)
)

func typedScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		admissionv1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme,
		corev1.AddToScheme, discoveryv1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme,
	)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}

// newGroups makes clients that share their connections and their limit of calls.
func newGroups(config rest.Config) (Groups, error) {
	httpClient, err := rest.HTTPClientFor(&config)
	if err != nil {
		return Groups{}, err
	}
	if config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}
	b := &groupBuilder{config: config, http: httpClient}
	core := b.add(corev1.SchemeGroupVersion)
	apps := b.add(appsv1.SchemeGroupVersion)
	admission := b.add(admissionv1.SchemeGroupVersion)
	autoscaling := b.add(autoscalingv2.SchemeGroupVersion)
	discovery := b.add(discoveryv1.SchemeGroupVersion)
	policy := b.add(policyv1.SchemeGroupVersion)
	storage := b.add(storagev1.SchemeGroupVersion)
	return Groups{
		CoreV1: always(Core{
			ConfigMaps:        namespaced[corev1.ConfigMap, corev1.ConfigMapList](core, "configmaps"),
			Events:            namespaced[corev1.Event, corev1.EventList](core, "events"),
			Namespaces:        always(namespaced[corev1.Namespace, corev1.NamespaceList](core, "namespaces")("")),
			Nodes:             always(namespaced[corev1.Node, corev1.NodeList](core, "nodes")("")),
			PersistentVolumes: always(namespaced[volume, volumeList](core, "persistentvolumes")("")),
			Pods:              namespaced[corev1.Pod, corev1.PodList](core, "pods"),
			ServiceAccounts:   namespaced[corev1.ServiceAccount, corev1.ServiceAccountList](core, "serviceaccounts"),
			Services:          namespaced[corev1.Service, corev1.ServiceList](core, "services"),
			RESTClient:        always(core.rest),
		}),
		AppsV1: always(Apps{
			DaemonSets:   namespaced[appsv1.DaemonSet, appsv1.DaemonSetList](apps, "daemonsets"),
			Deployments:  namespaced[appsv1.Deployment, appsv1.DeploymentList](apps, "deployments"),
			StatefulSets: namespaced[appsv1.StatefulSet, appsv1.StatefulSetList](apps, "statefulsets"),
			GetScale:     apps.getScale,
		}),
		AdmissionregistrationV1: always(Admission{
			always(namespaced[mutating, mutatingList](admission, "mutatingwebhookconfigurations")("")),
			always(namespaced[validating, validatingList](admission, "validatingwebhookconfigurations")("")),
		}),
		AutoscalingV2: always(Autoscaling{
			namespaced[autoscaler, autoscalerList](autoscaling, "horizontalpodautoscalers"),
		}),
		DiscoveryV1: always(Discovery{namespaced[endpoints, endpointsList](discovery, "endpointslices")}),
		PolicyV1:    always(Policy{namespaced[pdb, pdbList](policy, "poddisruptionbudgets")}),
		StorageV1: always(Storage{
			always(namespaced[storagev1.CSIDriver, storagev1.CSIDriverList](storage, "csidrivers")("")),
		}),
	}, b.err
}

func always[T any](value T) func() T { return func() T { return value } }

type groupBuilder struct {
	config rest.Config
	http   *http.Client
	err    error
}

type groupClient struct {
	rest rest.Interface
}

func (b *groupBuilder) add(version schema.GroupVersion) groupClient {
	config := b.config
	config.GroupVersion, config.APIPath = &version, apiRoot(version.Group)
	config.NegotiatedSerializer = codecs.WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(&config, b.http)
	b.err = errors.Join(b.err, err)
	return groupClient{client}
}

func (g groupClient) getScale(ctx context.Context, resource, namespace, name string) (*autoscalingv1.Scale, error) {
	scale := &autoscalingv1.Scale{}
	request := g.rest.Get().Namespace(namespace).Resource(resource).Name(name).SubResource("scale")
	return scale, request.Do(ctx).Into(scale)
}

func apiRoot(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis"
}

type objectPointer[Object any] interface {
	*Object
	runtime.Object
	metav1.Object
}

type listPointer[List any] interface {
	*List
	runtime.Object
}

func namespaced[Object, List any, O objectPointer[Object], L listPointer[List]](
	group groupClient, resource string,
) Namespaced[Object, List] {
	return func(namespace string) Typed[Object, List] {
		var client any = gentype.NewClientWithList(resource, group.rest, parameters, namespace,
			func() O { return new(Object) }, func() L { return new(List) }, gentype.PrefersProtobuf[O]())
		return client.(Typed[Object, List]) // The compiler cannot see that O is *Object.
	}
}

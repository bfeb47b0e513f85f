package fakekube

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// groupsOf serves the typed clients from a fake clientset. What has no typed client meets an empty Server.
func groupsOf(api *fake.Clientset) kube.Groups {
	empty, _ := kube.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: inProcess{&Server{}}, QPS: -1})
	core := empty.CoreV1()
	serveClusterWide(&core.Nodes, api.CoreV1().Nodes)
	serve(&core.ConfigMaps, api.CoreV1().ConfigMaps)
	serve(&core.Events, api.CoreV1().Events)
	serveClusterWide(&core.Namespaces, api.CoreV1().Namespaces)
	serveClusterWide(&core.PersistentVolumes, api.CoreV1().PersistentVolumes)
	serve(&core.Pods, api.CoreV1().Pods)
	serve(&core.ServiceAccounts, api.CoreV1().ServiceAccounts)
	serve(&core.Services, api.CoreV1().Services)
	var (
		apps        kube.Apps
		admission   kube.Admission
		autoscaling kube.Autoscaling
		discovery   kube.Discovery
		policy      kube.Policy
		storage     kube.Storage
	)
	serve(&apps.DaemonSets, api.AppsV1().DaemonSets)
	serve(&apps.Deployments, api.AppsV1().Deployments)
	serve(&apps.StatefulSets, api.AppsV1().StatefulSets)
	apps.GetScale = func(ctx context.Context, resource, namespace, name string) (*autoscalingv1.Scale, error) {
		return map[string]func(context.Context, string, metav1.GetOptions) (*autoscalingv1.Scale, error){
			"deployments":  api.AppsV1().Deployments(namespace).GetScale,
			"replicasets":  api.AppsV1().ReplicaSets(namespace).GetScale,
			"statefulsets": api.AppsV1().StatefulSets(namespace).GetScale,
		}[resource](ctx, name, metav1.GetOptions{})
	}
	webhooks := api.AdmissionregistrationV1()
	serveClusterWide(&admission.MutatingWebhookConfigurations, webhooks.MutatingWebhookConfigurations)
	serveClusterWide(&admission.ValidatingWebhookConfigurations, webhooks.ValidatingWebhookConfigurations)
	serve(&autoscaling.HorizontalPodAutoscalers, api.AutoscalingV2().HorizontalPodAutoscalers)
	serve(&discovery.EndpointSlices, api.DiscoveryV1().EndpointSlices)
	serve(&policy.PodDisruptionBudgets, api.PolicyV1().PodDisruptionBudgets)
	serveClusterWide(&storage.CSIDrivers, api.StorageV1().CSIDrivers)
	return kube.Groups{
		CoreV1:                  func() kube.Core { return core },
		AppsV1:                  func() kube.Apps { return apps },
		AdmissionregistrationV1: func() kube.Admission { return admission },
		AutoscalingV2:           func() kube.Autoscaling { return autoscaling },
		DiscoveryV1:             func() kube.Discovery { return discovery },
		PolicyV1:                func() kube.Policy { return policy },
		StorageV1:               func() kube.Storage { return storage },
	}
}

func serve[Object, List, Client any](field *kube.Namespaced[Object, List], client func(string) Client) {
	*field = func(namespace string) kube.Typed[Object, List] {
		return any(client(namespace)).(kube.Typed[Object, List])
	}
}

func serveClusterWide[Object, List, Client any](field *kube.ClusterWide[Object, List], client func() Client) {
	*field = func() kube.Typed[Object, List] { return any(client()).(kube.Typed[Object, List]) }
}

package userdata

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodeConfigMediaType  = "application/node.eks.aws"
	nodeConfigAPIVersion = "node.eks.aws/v1alpha1"
	nodeConfigKind       = "NodeConfig"
)

// nodeConfig has the fields that nodeadm publishes, and their types. A newer nodeadm may have more.
// https://awslabs.github.io/amazon-eks-ami/nodeadm/doc/api
// https://github.com/awslabs/amazon-eks-ami/blob/062cf5189ebd0576ec628abc7fac1dd51c416970/nodeadm/api/v1alpha1/nodeconfig_types.go
type nodeConfig struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       nodeConfigSpec    `json:"spec"`
}

type nodeConfigSpec struct {
	Cluster struct {
		Name                 string `json:"name"`
		APIServerEndpoint    string `json:"apiServerEndpoint"`
		CertificateAuthority []byte `json:"certificateAuthority"`
		CIDR                 string `json:"cidr"`
		EnableOutpost        bool   `json:"enableOutpost"`
		ID                   string `json:"id"`
	} `json:"cluster"`
	Containerd struct {
		Config          tomlText       `json:"config"`
		BaseRuntimeSpec map[string]any `json:"baseRuntimeSpec"`
	} `json:"containerd"`
	Instance struct {
		LocalStorage struct {
			Strategy       storageStrategy `json:"strategy"`
			MountPath      string          `json:"mountPath"`
			DisabledMounts []disabledMount `json:"disabledMounts"`
		} `json:"localStorage"`
		Storage struct {
			Volumes []struct {
				Device       string   `json:"device"`
				MountTargets []string `json:"mountTargets"`
				FsType       string   `json:"fsType"`
			} `json:"volumes"`
		} `json:"storage"`
		Environment map[string]map[string]string `json:"environment"`
		Network     struct {
			Nameservers []string `json:"nameservers"`
			Domains     []string `json:"domains"`
		} `json:"network"`
	} `json:"instance"`
	Kubelet struct {
		Config            kubeletConfig `json:"config"`
		Flags             kubeletFlags  `json:"flags"`
		MaxPodsExpression string        `json:"maxPodsExpression"`
	} `json:"kubelet"`
	FeatureGates map[featureGate]bool `json:"featureGates"`
}

// These types have rules beyond their shape.
type (
	tomlText        string
	storageStrategy string
	disabledMount   string
	featureGate     string
	kubeletFlags    []string
	kubeletConfig   map[string]any
)

// commonKubeletConfig has the kubelet's fields that are most often set. nodeadm passes on any others too.
// https://kubernetes.io/docs/reference/config-api/kubelet-config.v1beta1/
type commonKubeletConfig struct {
	AllowedUnsafeSysctls            []string          `json:"allowedUnsafeSysctls"`
	ClusterDNS                      []string          `json:"clusterDNS"`
	ContainerLogMaxFiles            int32             `json:"containerLogMaxFiles"`
	ContainerLogMaxSize             string            `json:"containerLogMaxSize"`
	CPUManagerPolicy                string            `json:"cpuManagerPolicy"`
	EvictionHard                    map[string]string `json:"evictionHard"`
	EvictionSoft                    map[string]string `json:"evictionSoft"`
	EvictionSoftGracePeriod         map[string]string `json:"evictionSoftGracePeriod"`
	FeatureGates                    map[string]bool   `json:"featureGates"`
	ImageGCHighThresholdPercent     int32             `json:"imageGCHighThresholdPercent"`
	ImageGCLowThresholdPercent      int32             `json:"imageGCLowThresholdPercent"`
	KubeReserved                    map[string]string `json:"kubeReserved"`
	MaxPods                         int32             `json:"maxPods"`
	PodPidsLimit                    int64             `json:"podPidsLimit"`
	RegisterWithTaints              []map[string]any  `json:"registerWithTaints"`
	SerializeImagePulls             bool              `json:"serializeImagePulls"`
	ShutdownGracePeriod             duration          `json:"shutdownGracePeriod"`
	ShutdownGracePeriodCriticalPods duration          `json:"shutdownGracePeriodCriticalPods"`
	SystemReserved                  map[string]string `json:"systemReserved"`
}

type duration string

// fieldsOf gives a struct's fields by their names in YAML.
func fieldsOf(object reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = field.Type
	}
	return fields
}

// parentsOf lists the fields, at or below one, that have a field of this name.
func parentsOf(name string, at fieldPath, object reflect.Type) (parents []string) {
	if object == reflect.TypeFor[kubeletConfig]() {
		object = reflect.TypeFor[commonKubeletConfig]()
	}
	if object.Kind() != reflect.Struct {
		return nil
	}
	fields := fieldsOf(object)
	if fields[name] != nil {
		return []string{at.String()}
	}
	for _, child := range sortedKeys(fields) {
		parents = append(parents, parentsOf(name, at.with(child), fields[child])...)
	}
	return parents
}

// nearest is the published name that takes the fewest edits to reach. It is close if a typo could explain them.
func nearest(name string, published []string) (best string, isClose bool) {
	const longest = 100 // The distance takes time in proportion, and no published name comes near.
	name = strings.ToLower(name[:min(len(name), longest)])
	distance := func(to string) int { return levenshtein.Distance(name, strings.ToLower(to), nil) }
	best = slices.MinFunc(published, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= max(2, len(best)/4)
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

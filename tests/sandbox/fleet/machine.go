package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// Spec describes a node to launch.
type Spec struct {
	// Nodegroup is "" for a node that EKS does not manage.
	Nodegroup                      string
	Subnet                         account.Subnet
	InstanceType, ImageID, Version string
	RoleARN, InstanceProfile       string
	SecurityGroups                 []string
	InstanceTags, VolumeTags       map[string]string
	InterfaceTags                  map[string]string
	Labels                         map[string]string
	Taints                         []corev1.Taint
	Finalizers                     []string
	// MaxPods of 0 means the number that the instance type and the CNI's settings give.
	MaxPods int
	// HostOnlyMetadata keeps pods off the host network from the node's role.
	HostOnlyMetadata bool
	// BuiltInCNI is for Auto Mode's nodes, which need no CNI pod.
	BuiltInCNI bool
	// CanJoin reports whether the node could register now. Nil means that it can.
	CanJoin func() bool
}

// Machine is an instance and its node.
type Machine struct {
	Spec
	InstanceID, NodeName, Address string

	bootedAt time.Duration
	cniEnv   map[string]string
	// registered: the Node was created. seen: the cache has shown it. left: it is gone again.
	registered, seen, left bool
	ready, terminated      bool
	network                network
}

// Health is how far a machine has come.
type Health int

// The healths, from best to worst.
const (
	// Healthy is a Ready node.
	Healthy Health = iota
	// Starting needs only time.
	Starting
	// NoCNI has joined, but nothing gives it a working pod network.
	NoCNI
	// NotJoined cannot reach the cluster, or is not let in.
	NotJoined
	// Gone was terminated, or its Node was deleted.
	Gone
)

// Launch starts an instance, which joins the cluster once it has booted.
func (f *Fleet) Launch(ctx context.Context, spec Spec) (*Machine, error) {
	m := &Machine{Spec: spec, bootedAt: f.world.After(fault.NodeBoot), cniEnv: f.currentCNIEnv()}
	input := &ec2.RunInstancesInput{
		MinCount: new(int32(1)), MaxCount: new(int32(1)), ImageId: &spec.ImageID, InstanceType: types.InstanceType(spec.InstanceType),
		SubnetId: &spec.Subnet.ID, SecurityGroupIds: spec.SecurityGroups,
		TagSpecifications: slices.Concat(
			account.TagsFor(spec.InstanceTags, types.ResourceTypeInstance), account.TagsFor(spec.VolumeTags, types.ResourceTypeVolume),
			account.TagsFor(spec.InterfaceTags, types.ResourceTypeNetworkInterface),
		),
	}
	if spec.InstanceProfile != "" {
		input.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &spec.InstanceProfile}
	}
	// An instance that EC2 has made must be known here, even if ctx ends meanwhile.
	launched, err := f.account.EC2.RunInstances(f.world.Context(), input)
	if err != nil {
		return nil, err
	}
	instance := launched.Instances[0]
	m.InstanceID, m.NodeName, m.Address = *instance.InstanceId, *instance.PrivateDnsName, *instance.PrivateIpAddress
	f.mu.Lock()
	defer f.mu.Unlock()
	// Every other node runs a CNI that does not know the cluster's name, and so leaves it out of its tags.
	m.network.knowsCluster = len(f.machines)%2 == 1
	f.machines = append(f.machines, m)
	f.recordNode(m.NodeName, m.Nodegroup, "LAUNCHED")
	return m, nil
}

// Terminate ends a machine. Interfaces that its CNI still holds are leaked; with mustLeak, at least one is.
func (f *Fleet) Terminate(ctx context.Context, m *Machine, mustLeak bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.terminated {
		return nil
	}
	if _, err := f.account.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{m.InstanceID}}); err != nil {
		return err
	}
	return f.retire(ctx, m, mustLeak)
}

func (f *Fleet) retire(ctx context.Context, m *Machine, mustLeak bool) error {
	m.terminated = true
	leakErr := f.abandonInterfaces(ctx, m, mustLeak)
	f.noteLeft(ctx, m)
	if err := f.kube.CoreV1().Nodes().Delete(ctx, m.NodeName, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		f.world.Report(ctx, "deleting node "+m.NodeName, err)
	}
	return leakErr
}

func (f *Fleet) noteLeft(ctx context.Context, m *Machine) {
	if !m.left {
		m.left = true
		f.cluster.NodeEnded(ctx, m)
		f.recordNode(m.NodeName, m.Nodegroup, "DELETED")
	}
}

// Health judges a machine.
func (f *Fleet) Health(m *Machine) Health {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case m.left:
		return Gone
	case m.ready:
		return Healthy
	case !m.registered && !f.canJoin(m):
		return NotJoined
	case m.registered && !m.BuiltInCNI && !f.expectsCNI(m):
		return NoCNI
	}
	return Starting
}

func (f *Fleet) runMachine(ctx context.Context, m *Machine, pods []*corev1.Pod) error {
	if !m.terminated && f.account.Terminated(m.InstanceID) {
		return f.retire(ctx, m, false)
	}
	node := f.Nodes.Get("", m.NodeName)
	if m.seen && node == nil {
		f.noteLeft(ctx, m)
	}
	switch {
	case m.left:
		return f.collectPods(ctx, m, pods)
	case !m.registered:
		return f.register(ctx, m)
	case node == nil:
		return nil
	}
	m.seen = true
	hasCNI := m.BuiltInCNI || runsCNI(pods)
	failures := []error{f.runCNI(ctx, m, pods), f.updateNode(ctx, m, node, hasCNI)}
	host := f.hostOn(ctx, m, pods)
	for _, pod := range pods {
		f.report(ctx, "pod "+pod.Name, f.runPod(ctx, pod, host))
	}
	return errors.Join(failures...)
}

// collectPods does at once what Kubernetes' own collector does a real minute after a node has gone.
func (f *Fleet) collectPods(ctx context.Context, m *Machine, pods []*corev1.Pod) error {
	for _, other := range f.machines {
		if other.NodeName == m.NodeName && !other.left {
			return nil // EC2 has given the address, and so the name, to a new instance.
		}
	}
	for _, pod := range pods {
		if err := f.removePod(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// canJoin also needs the role to be in the instance's profile, which is where the kubelet's credentials come from.
func (f *Fleet) canJoin(m *Machine) bool {
	hasRole := m.InstanceProfile == "" || f.account.ProfileRole(m.InstanceProfile) == path.Base(m.RoleARN)
	return hasRole && (m.CanJoin == nil || m.CanJoin())
}

func (f *Fleet) register(ctx context.Context, m *Machine) error {
	if f.world.Clock.Now() < m.bootedAt || !f.canJoin(m) {
		return nil
	}
	labels := map[string]string{
		corev1.LabelArchStable: Architecture(m.InstanceType), corev1.LabelInstanceTypeStable: m.InstanceType,
		corev1.LabelTopologyZone: m.Subnet.Zone, "topology.k8s.aws/zone-id": m.Subnet.ZoneID,
	}
	maps.Copy(labels, m.Labels)
	node := newNode(m.NodeName, m.Address, m.Version, labels, m.maxPods())
	node.Annotations = map[string]string{CNIEnvAnnotation: m.cniEnvJSON()}
	node.Finalizers = m.Finalizers
	node.Spec = corev1.NodeSpec{ProviderID: "aws:///" + m.Subnet.Zone + "/" + m.InstanceID, Taints: m.Taints}
	_, err := f.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	m.registered = err == nil
	return err
}

// updateNode makes a node Ready once it has a CNI. It then stays Ready, as the CNI's files stay on a real one.
func (f *Fleet) updateNode(ctx context.Context, m *Machine, node *corev1.Node, hasCNI bool) error {
	if !f.world.Faults.On(fault.FrozenCNI) {
		m.cniEnv = f.currentCNIEnv()
		if node.Annotations[CNIEnvAnnotation] != m.cniEnvJSON() {
			node = node.DeepCopy()
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, CNIEnvAnnotation, m.cniEnvJSON())
			setCapacity(node, m.maxPods())
			_, err := f.kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
			return err
		}
	}
	if m.ready || !hasCNI {
		return nil
	}
	if err := f.markReady(ctx, node); err != nil {
		return err
	}
	m.ready = true
	f.recordNode(m.NodeName, m.Nodegroup, "Ready")
	return nil
}

func (m *Machine) cniEnvJSON() string {
	encoded, _ := json.Marshal(m.cniEnv) // A map of strings always encodes.
	return string(encoded)
}

// maxPods follows the interface limits of the common instance sizes, and EKS's cap of 110.
func (m *Machine) maxPods() int {
	if m.MaxPods > 0 {
		return m.MaxPods
	}
	_, size, _ := strings.Cut(m.InstanceType, ".")
	limit, limited := map[string]int{"nano": 4, "micro": 4, "small": 11, "medium": 17, "large": 29, "xlarge": 58, "2xlarge": 58}[size]
	if !limited || m.BuiltInCNI || m.cniEnv["ENABLE_PREFIX_DELEGATION"] == "true" {
		return 110
	}
	return limit
}

package fleet

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

const (
	vpcCNI                = "aws-node"
	addressesPerInterface = 9
)

// cniDaemons are the DaemonSets that give a node a pod network. All but the VPC CNI are overlays.
var cniDaemons = []string{vpcCNI, "cilium", "calico-node"}

// network is what a machine's CNI holds in EC2.
type network struct {
	knowsCluster bool
	secondaries  []*secondary
	lastDevice   int32
	// trunkAndBranch exist once a pod has started with ENABLE_POD_ENI.
	trunkAndBranch []string
	lastOverlay    netip.Addr
}

// secondary is an interface whose addresses go to pods.
type secondary struct {
	id, attachmentID string
	free             []string
	taken            map[types.UID]string
	usedAt           time.Duration
}

func runsCNI(pods []*corev1.Pod) bool { return runsDaemon(pods, cniDaemons...) }

// expectsCNI reports whether a CNI exists and is not known to fail on a machine.
func (f *Fleet) expectsCNI(m *Machine) bool {
	for _, pod := range f.Pods.List() {
		if pod.Spec.NodeName == m.NodeName && ownedByDaemon(pod, cniDaemons...) && Crashing(pod) {
			return false
		}
	}
	for _, daemon := range f.DaemonSets.List() {
		if slices.Contains(cniDaemons, daemon.Name) {
			return true
		}
	}
	return false
}

func (f *Fleet) currentCNIEnv() map[string]string {
	env := map[string]string{}
	if daemon := f.DaemonSets.Get(metav1.NamespaceSystem, vpcCNI); daemon != nil {
		for _, variable := range daemon.Spec.Template.Spec.Containers[0].Env {
			env[variable.Name] = variable.Value
		}
	}
	return env
}

// assignAddress returns "" while the node has no working CNI.
func (f *Fleet) assignAddress(ctx context.Context, m *Machine, pod *corev1.Pod, pods []*corev1.Pod) (string, error) {
	if !runsDaemon(pods, vpcCNI) {
		if !m.BuiltInCNI && !runsCNI(pods) {
			return "", nil
		}
		if !m.network.lastOverlay.IsValid() {
			m.network.lastOverlay = netip.AddrFrom4([4]byte{100, 64, byte(slices.Index(f.machines, m)), 1})
		}
		m.network.lastOverlay = m.network.lastOverlay.Next()
		return m.network.lastOverlay.String(), nil
	}
	if m.cniEnv["ENABLE_POD_ENI"] == "true" && m.network.trunkAndBranch == nil {
		if err := f.addTrunk(ctx, m); err != nil {
			return "", err
		}
	}
	for _, eni := range m.network.secondaries {
		if address, assigned := eni.taken[pod.UID]; assigned {
			return address, nil
		}
	}
	i := slices.IndexFunc(m.network.secondaries, func(eni *secondary) bool { return len(eni.free) > 0 })
	if i < 0 {
		if err := f.addSecondary(ctx, m); err != nil {
			return "", err
		}
		i = len(m.network.secondaries) - 1
	}
	eni := m.network.secondaries[i]
	eni.taken[pod.UID], eni.free = eni.free[0], eni.free[1:]
	return eni.taken[pod.UID], nil
}

func (f *Fleet) createSecondary(ctx context.Context, m *Machine) (*secondary, error) {
	tags := map[string]string{
		"node.k8s.amazonaws.com/instance_id": m.InstanceID, "node.k8s.amazonaws.com/createdAt": time.Now().UTC().Format(time.RFC3339),
	}
	if m.network.knowsCluster {
		tags["cluster.k8s.amazonaws.com/name"], tags["eks:eni:owner"] = f.cluster.Name, "amazon-vpc-cni"
	}
	created, err := f.account.EC2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId: &m.Subnet.ID, Groups: m.SecurityGroups, Description: new("aws-K8S-" + m.InstanceID),
		SecondaryPrivateIpAddressCount: new(int32(addressesPerInterface)),
		TagSpecifications:              account.TagsFor(tags, ec2types.ResourceTypeNetworkInterface),
	})
	if err != nil {
		return nil, err
	}
	eni := &secondary{id: *created.NetworkInterface.NetworkInterfaceId, taken: map[types.UID]string{}, usedAt: f.world.Clock.Now()}
	for _, address := range created.NetworkInterface.PrivateIpAddresses[1:] {
		eni.free = append(eni.free, *address.PrivateIpAddress)
	}
	return eni, nil
}

func (f *Fleet) addSecondary(ctx context.Context, m *Machine) error {
	eni, err := f.createSecondary(ctx, m)
	if err != nil {
		return err
	}
	m.network.secondaries = append(m.network.secondaries, eni)
	eni.attachmentID, err = f.attach(ctx, m, eni.id)
	return err
}

func (f *Fleet) attach(ctx context.Context, m *Machine, interfaceID string) (attachmentID string, err error) {
	m.network.lastDevice++
	attached, err := f.account.EC2.AttachNetworkInterface(ctx, &ec2.AttachNetworkInterfaceInput{
		InstanceId: &m.InstanceID, NetworkInterfaceId: &interfaceID, DeviceIndex: &m.network.lastDevice,
	})
	if err != nil {
		return "", err
	}
	return *attached.AttachmentId, nil
}

// addTrunk does the VPC resource controller's work: a trunk for the node, and one branch on it.
func (f *Fleet) addTrunk(ctx context.Context, m *Machine) error {
	create := func(kind string, marks map[string]string) (string, error) {
		tags := map[string]string{account.OwnedTag(f.cluster.Name): "owned", "eks:eni:owner": "eks-vpc-resource-controller", account.InterfaceTypeFact: kind}
		maps.Copy(tags, marks)
		id, err := f.account.CreateInterface(ctx, account.Interface{
			SubnetID: m.Subnet.ID, Groups: m.SecurityGroups, Description: fmt.Sprintf("aws-k8s-%s-eni", kind), Tags: tags,
		})
		if err == nil {
			m.network.trunkAndBranch = append(m.network.trunkAndBranch, id)
		}
		return id, err
	}
	trunk, err := create("trunk", nil)
	if err != nil {
		return err
	}
	if _, err := f.attach(ctx, m, trunk); err != nil {
		return err
	}
	_, err = create("branch", map[string]string{"vpcresources.k8s.aws/trunk-eni-id": trunk, "vpcresources.k8s.aws/vlan-id": "1"})
	return err
}

// runCNI takes back the addresses of pods that are gone, and releases an interface that has been idle for a while.
func (f *Fleet) runCNI(ctx context.Context, m *Machine, pods []*corev1.Pod) error {
	if !runsDaemon(pods, vpcCNI) {
		return nil
	}
	now := f.world.Clock.Now()
	for i, eni := range m.network.secondaries {
		for uid, address := range eni.taken {
			eni.usedAt = now
			if !containsPod(pods, uid) {
				delete(eni.taken, uid)
				eni.free = append(eni.free, address)
			}
		}
		if len(eni.taken) > 0 || now < eni.usedAt+f.world.Faults.Duration(fault.CNIRelease) {
			continue
		}
		m.network.secondaries = slices.Delete(m.network.secondaries, i, i+1)
		if _, err := f.account.EC2.DetachNetworkInterface(ctx, &ec2.DetachNetworkInterfaceInput{AttachmentId: &eni.attachmentID}); account.IgnoreNotFound(err) != nil {
			return err
		}
		return f.account.DeleteInterfaces(ctx, eni.id)
	}
	return nil
}

// abandonInterfaces settles what a terminated machine's CNI still held.
func (f *Fleet) abandonInterfaces(ctx context.Context, m *Machine, mustLeak bool) error {
	if f.world.Faults.On(fault.LeakedInterfaces) {
		if !mustLeak || len(m.network.secondaries) > 0 {
			return nil
		}
		// This is the one that the CNI had detached, and had no time to delete.
		_, err := f.createSecondary(ctx, m)
		return err
	}
	held := m.network.trunkAndBranch
	for _, eni := range m.network.secondaries {
		held = append(held, eni.id)
	}
	return f.account.DeleteInterfaces(ctx, held...)
}

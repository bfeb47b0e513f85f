package dataplane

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

// MachineSpec describes a node to launch.
type MachineSpec struct {
	// Nodegroup is "" for a node that EKS does not manage.
	Nodegroup                      string
	Subnet                         account.Subnet
	InstanceType, ImageID, Version string
	RoleARN, InstanceProfile       string
	SecurityGroups                 []string
	InstanceTags, VolumeTags       map[string]string
	ENITags                        map[string]string
	Labels                         map[string]string
	Taints                         []corev1.Taint
	Finalizers                     []string
	// Template is the launch template, if any, for its key pair, placement group and capacity reservation.
	Template types.ResponseLaunchTemplateData
	// MaxPods of 0 means the number that the instance type and the CNI's settings give.
	MaxPods int
	// HostOnlyMetadata is an IMDS hop limit of 1: only pods on the host network can use the node's role.
	HostOnlyMetadata bool
	// BuiltInCNI is for Auto Mode's nodes, which need no CNI pod.
	BuiltInCNI bool
	// Trusts is the PEM of the CAs in its user data. Nil means that it asks EKS at launch.
	Trusts []byte
	// CanJoin reports whether the node could register now. Nil means that it can.
	CanJoin func() bool
}

// Machine is an instance and its node.
type Machine struct {
	MachineSpec
	InstanceID, NodeName string
	// Address is of the cluster's IP family. It is "" in an IPv6 cluster if the subnet has no IPv6 range.
	Address string

	bootedAt time.Duration
	cniEnv   map[string]string
	// registered: the Node was created. cached: the cache has shown it. gone: it was removed again.
	registered, cached, gone bool
	ready, terminated        bool
	cni                      cniState
}

// Health is how far a machine has come.
type Health int

// The values of Health, from best to worst.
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

// RunInput asks EC2 for the machine's instance.
func (spec MachineSpec) RunInput() *ec2.RunInstancesInput {
	input := &ec2.RunInstancesInput{
		MinCount:         new(int32(1)),
		MaxCount:         new(int32(1)),
		ImageId:          &spec.ImageID,
		InstanceType:     types.InstanceType(spec.InstanceType),
		SubnetId:         &spec.Subnet.ID,
		SecurityGroupIds: spec.SecurityGroups,
		TagSpecifications: slices.Concat(
			account.TagSpecifications(spec.InstanceTags, types.ResourceTypeInstance),
			account.TagSpecifications(spec.VolumeTags, types.ResourceTypeVolume),
			account.TagSpecifications(spec.ENITags, types.ResourceTypeNetworkInterface),
		),
	}
	if spec.InstanceProfile != "" {
		input.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &spec.InstanceProfile}
	}
	applyTemplate(input, spec.Template)
	return input
}

func applyTemplate(input *ec2.RunInstancesInput, template types.ResponseLaunchTemplateData) {
	input.KeyName = template.KeyName
	if metadata := template.MetadataOptions; metadata != nil {
		input.MetadataOptions = &types.InstanceMetadataOptionsRequest{
			HttpTokens:              types.HttpTokensState(metadata.HttpTokens),
			HttpPutResponseHopLimit: metadata.HttpPutResponseHopLimit,
		}
	}
	if placement := template.Placement; placement != nil {
		input.Placement = &types.Placement{GroupName: placement.GroupName}
	}
	if market := template.InstanceMarketOptions; market != nil {
		input.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: market.MarketType}
	}
	if wanted := template.CapacityReservationSpecification; wanted != nil && wanted.CapacityReservationTarget != nil {
		input.CapacityReservationSpecification = &types.CapacityReservationSpecification{
			CapacityReservationTarget: &types.CapacityReservationTarget{
				CapacityReservationId: wanted.CapacityReservationTarget.CapacityReservationId,
			},
		}
	}
}

// Launch starts an instance, which joins the cluster once it has booted.
func (dp *DataPlane) Launch(ctx context.Context, spec MachineSpec) (*Machine, error) {
	m := dp.newMachine(spec)
	// An instance that EC2 has made must be known here, even if ctx ends meanwhile.
	launched, err := dp.account.EC2.RunInstances(dp.sim.Context(), spec.RunInput())
	if err != nil {
		return nil, err
	}
	return dp.add(ctx, m, launched.Instances[0]), nil
}

// Adopt is Launch for an instance that somebody else has just started.
func (dp *DataPlane) Adopt(ctx context.Context, spec MachineSpec, instance types.Instance) *Machine {
	return dp.add(ctx, dp.newMachine(spec), instance)
}

func (dp *DataPlane) newMachine(spec MachineSpec) *Machine {
	if spec.Trusts == nil {
		spec.Trusts = dp.currentBundle()
	}
	return &Machine{MachineSpec: spec, bootedAt: dp.sim.Deadline(fault.NodeBoot), cniEnv: dp.currentCNIEnv()}
}

func (dp *DataPlane) add(ctx context.Context, m *Machine, instance types.Instance) *Machine {
	m.InstanceID, m.NodeName, m.Address = *instance.InstanceId, *instance.PrivateDnsName, *instance.PrivateIpAddress
	if dp.cluster.IPv6 {
		dp.sim.LogError(ctx, "giving IPv6 to "+m.InstanceID, dp.attachIPv6(dp.sim.Context(), m, instance))
	}
	dp.mu.Lock()
	defer dp.mu.Unlock()
	// Every second node runs a CNI that does not know the cluster's name, and so leaves it out of its ENIs' tags.
	m.cni.tagsClusterName = len(dp.machines)%2 == 1
	dp.machines = append(dp.machines, m)
	dp.recordNode(m.NodeName, m.Nodegroup, "LAUNCHED")
	return m
}

// Stop is Terminate for a machine whose instance somebody else is about to stop or terminate.
func (dp *DataPlane) Stop(ctx context.Context, m *Machine, mustLeak bool) error {
	dp.mu.Lock()
	defer dp.mu.Unlock()
	if m.terminated || ctx.Err() != nil {
		return nil
	}
	return dp.handleTerminated(ctx, m, mustLeak)
}

// Terminate ends a machine. ENIs that its CNI still holds are leaked; with mustLeak, at least one is.
func (dp *DataPlane) Terminate(ctx context.Context, m *Machine, mustLeak bool) error {
	dp.mu.Lock()
	defer dp.mu.Unlock()
	if m.terminated {
		return nil
	}
	input := &ec2.TerminateInstancesInput{InstanceIds: []string{m.InstanceID}}
	if _, err := dp.account.EC2.TerminateInstances(ctx, input); err != nil {
		return err
	}
	return dp.handleTerminated(ctx, m, mustLeak)
}

func (dp *DataPlane) handleTerminated(ctx context.Context, m *Machine, mustLeak bool) error {
	m.terminated = true
	leakErr := dp.leakOrDeleteENIs(ctx, m, mustLeak)
	dp.noteGone(ctx, m)
	if err := dp.kube.CoreV1().Nodes().Delete(ctx, m.NodeName, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		dp.sim.LogError(ctx, "deleting node "+m.NodeName, err)
	}
	return leakErr
}

func (dp *DataPlane) noteGone(ctx context.Context, m *Machine) {
	if !m.gone {
		m.gone = true
		dp.cluster.OnNodeRemoved(ctx, m)
		dp.recordNode(m.NodeName, m.Nodegroup, "DELETED")
	}
}

// Health reports how far a machine has come.
func (dp *DataPlane) Health(m *Machine) Health {
	dp.mu.Lock()
	defer dp.mu.Unlock()
	switch {
	case m.gone:
		return Gone
	case m.ready:
		return Healthy
	case !m.registered && !dp.canJoin(m):
		return NotJoined
	case m.registered && !m.BuiltInCNI && !dp.expectsCNI(m):
		return NoCNI
	}
	return Starting
}

func (dp *DataPlane) runMachine(ctx context.Context, m *Machine, pods []*corev1.Pod) error {
	if !m.terminated && dp.account.Terminated(m.InstanceID) {
		return dp.handleTerminated(ctx, m, false)
	}
	node := dp.Nodes.Get("", m.NodeName)
	if m.cached && node == nil {
		dp.noteGone(ctx, m)
	}
	switch {
	case m.gone:
		return dp.removeOrphanedPods(ctx, m, pods)
	case !m.registered:
		return dp.register(ctx, m)
	case node == nil:
		return nil
	}
	m.cached = true
	if !dp.reachesAPI(m) {
		return dp.markCutOff(ctx, node, m.Nodegroup, &m.ready)
	}
	hasCNI := m.BuiltInCNI || runsCNI(pods)
	failures := []error{dp.runCNI(ctx, m, pods), dp.updateNode(ctx, m, node, hasCNI)}
	host := dp.hostOn(ctx, m, pods)
	for _, pod := range pods {
		dp.logError(ctx, "pod "+pod.Name, dp.runPod(ctx, pod, host))
	}
	return errors.Join(failures...)
}

// removeOrphanedPods does at once what Kubernetes' own collector does a real minute after a node has gone.
func (dp *DataPlane) removeOrphanedPods(ctx context.Context, m *Machine, pods []*corev1.Pod) error {
	for _, other := range dp.machines {
		if other.NodeName == m.NodeName && !other.gone {
			return nil // EC2 has given the address, and so the name, to a new instance.
		}
	}
	for _, pod := range pods {
		if err := dp.removePod(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// canJoin also needs the role to be in the instance profile, which is where the kubelet's credentials come from.
// https://docs.aws.amazon.com/eks/latest/userguide/create-node-role.html
func (dp *DataPlane) canJoin(m *Machine) bool {
	hasRole := m.InstanceProfile == "" || dp.account.InstanceProfileRole(m.InstanceProfile) == path.Base(m.RoleARN)
	return hasRole && m.Address != "" && dp.reachesAPI(m) && (m.CanJoin == nil || m.CanJoin())
}

func (dp *DataPlane) register(ctx context.Context, m *Machine) error {
	if dp.sim.Clock.Now() < m.bootedAt || !dp.canJoin(m) {
		return nil
	}
	labels := map[string]string{
		corev1.LabelArchStable:         Architecture(m.InstanceType),
		corev1.LabelInstanceTypeStable: m.InstanceType,
		corev1.LabelTopologyZone:       m.Subnet.Zone,
		"topology.k8s.aws/zone-id":     m.Subnet.ZoneID,
	}
	maps.Copy(labels, m.Labels)
	node := dp.newNode(m.NodeName, m.Address, m.Version, labels, m.maxPods())
	node.Annotations = map[string]string{CNIEnvAnnotation: m.cniEnvJSON()}
	node.Finalizers = m.Finalizers
	node.Spec = corev1.NodeSpec{ProviderID: "aws:///" + m.Subnet.Zone + "/" + m.InstanceID, Taints: m.Taints}
	_, err := dp.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	m.registered = err == nil
	return err
}

// updateNode makes a node Ready once it has a CNI. It then stays Ready, as the CNI's files stay on a real one.
func (dp *DataPlane) updateNode(ctx context.Context, m *Machine, node *corev1.Node, hasCNI bool) error {
	if !dp.sim.Faults.On(fault.FrozenCNI) {
		m.cniEnv = dp.currentCNIEnv()
		if node.Annotations[CNIEnvAnnotation] != m.cniEnvJSON() {
			node = node.DeepCopy()
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, CNIEnvAnnotation, m.cniEnvJSON())
			setCapacity(node, m.maxPods())
			_, err := dp.kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
			return err
		}
	}
	if _, offered := node.Status.Capacity[PodENIResource]; m.cni.trunkAndBranch != nil && !offered {
		return dp.offerBranches(ctx, node)
	}
	if m.ready || !hasCNI {
		return nil
	}
	if err := dp.markReady(ctx, node); err != nil {
		return err
	}
	m.ready = true
	dp.recordNode(m.NodeName, m.Nodegroup, "Ready")
	return nil
}

func (m *Machine) cniEnvJSON() string {
	encoded, _ := json.Marshal(m.cniEnv) // A map of strings always encodes.
	return string(encoded)
}

// podsBySize is how many pods the ENIs of the common instance sizes have addresses for.
// https://github.com/awslabs/amazon-eks-ami/blob/32d2ac42612e6cff05df03e7be8094cfa9250da1/files/eni-max-pods.txt
var podsBySize = map[string]int{
	"nano":    4,
	"micro":   4,
	"small":   11,
	"medium":  17,
	"large":   29,
	"xlarge":  58,
	"2xlarge": 58,
}

// maxPods follows podsBySize, or with prefix delegation the default limit of 110.
// https://docs.aws.amazon.com/eks/latest/userguide/cni-increase-ip-addresses.html
func (m *Machine) maxPods() int {
	if m.MaxPods > 0 {
		return m.MaxPods
	}
	_, size, _ := strings.Cut(m.InstanceType, ".")
	limit, limited := podsBySize[size]
	if !limited || m.BuiltInCNI || m.cniEnv["ENABLE_PREFIX_DELEGATION"] == "true" {
		return 110
	}
	return limit
}

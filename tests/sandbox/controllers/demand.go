package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fleet"
	"github.com/eksready/pulumi-eksready/tests/sandbox/release"
)

// demand launches a node for the pods that have none. It remembers which node was meant for which pod,
// so that a pod that fits nowhere costs one node and not an endless row of them.
type demand struct {
	*Set
	meantFor map[types.UID]*fleet.Machine
	launched int
}

func newDemand(s *Set) demand { return demand{Set: s, meantFor: map[types.UID]*fleet.Machine{}} }

func (d *demand) unmet() []*corev1.Pod {
	pods := d.Fleet.Pods.List()
	for _, m := range d.meantFor {
		if d.Fleet.Health(m) == fleet.Starting {
			return nil
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner, m := metav1.GetControllerOf(pod), d.meantFor[pod.UID]
		return !fleet.Unschedulable(pod) || owner != nil && owner.Kind == "DaemonSet" || m != nil && d.Fleet.Health(m) != fleet.Gone
	})
}

// launch fills in the placement of a node, and starts it for the given pods.
func (d *demand) launch(ctx context.Context, spec fleet.Spec, pods []*corev1.Pod) (m *fleet.Machine, err error) {
	spec.Subnet, spec.SecurityGroups = d.Cluster.Subnets[d.launched%len(d.Cluster.Subnets)], []string{d.Cluster.SecurityGroupID}
	spec.InstanceType, spec.Version = "c6a.large", d.Cluster.Version()
	spec.ImageID = release.ImageID(spec.Version)
	if spec.CanJoin, err = d.Cluster.JoinCheck(ctx, spec.Subnet.ID, spec.RoleARN); err != nil {
		return nil, err
	}
	if m, err = d.Fleet.Launch(ctx, spec); err != nil {
		return nil, err
	}
	d.launched++
	for _, pod := range pods {
		d.meantFor[pod.UID] = m
	}
	return m, nil
}

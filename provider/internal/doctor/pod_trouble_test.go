package doctor

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// stallDNS leaves a self-managed CoreDNS with no Ready pod.
func (w *world) stallDNS(phase corev1.PodPhase, since time.Duration) {
	stalled := pod("kube-system", "coredns", "i-web", "")
	stalled.Status = corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: "False", Message: "unready: [coredns]", LastTransitionTime: ago(since)},
	}}
	if phase == corev1.PodPending {
		stalled.Status.ContainerStatuses = pod("", "", "i-web", "ContainerCreating").Status.ContainerStatuses
	}
	w.Put(deployment("kube-system", "coredns", 0), stalled)
}

func (w *world) fillPodSubnet() {
	full := *w.subnet
	full.SubnetId, full.AvailableIpAddressCount = new("subnet-pods"), new(int32(0))
	w.answerWith(&ec2.DescribeSubnetsOutput{Subnets: []ec2types.Subnet{*w.subnet, full}})
	w.instances[0].NetworkInterfaces = []ec2types.InstanceNetworkInterface{
		{Description: new("aws-K8S-i-web"), SubnetId: full.SubnetId},
	}
}

func TestPodsThatHaveANodeAndAreNotReady(t *testing.T) {
	tryEach(t, []breakage{
		{name: "starting", apply: func(w *world) { w.stallDNS("Running", time.Minute) }},
		{name: "never Ready", apply: func(w *world) { w.stallDNS("Running", time.Hour) },
			finding: `kube-system/coredns: pod .* is not Ready on node-i-web \(unready.*for 1h0m`},
		{name: "never started", apply: func(w *world) { w.stallDNS("Pending", time.Hour) },
			finding: "coredns: pod .* ContainerCreating.*for 1h0m.*describe pod"},
		{name: "on a silent node", finding: `not-ready\]`,
			apply: func(w *world) { w.stallDNS("Running", time.Hour); w.Put(node("i-web", "Unknown", "")) }},
		{name: "a full subnet that no pod waits for", apply: (*world).fillPodSubnet, remark: "subnet-pods: it has 0"},
		{name: "a full subnet", finding: `free-addresses\] subnet subnet-pods.*coredns.*ContainerCreating`,
			apply: func(w *world) { w.stallDNS("Pending", time.Hour); w.fillPodSubnet() }},
	})
}

// strand leaves no node, both groups at size 0, and a pod that waits.
func (w *world) strand(namespace string, since time.Duration) {
	w.loseOwnNode()
	w.Remove("nodes", "", "node-i-web")
	w.instances, w.own.Instances, w.own.DesiredCapacity = nil, nil, new(int32(0))
	w.web.ScalingConfig = &ekstypes.NodegroupScalingConfig{DesiredSize: new(int32(0))}
	waiting := pod(namespace, "app", "", "")
	waiting.CreationTimestamp = ago(since)
	w.Put(deployment(namespace, "app", 0), waiting)
}

func (w *world) useAutoMode() {
	w.answerWith(&eks.ListNodegroupsOutput{})
	w.own.Tags, w.entry.Type = append(w.own.Tags, w.own.Tags[0]), new("EC2")
	w.own.Tags[1].Key = new(nodeGroupTag) // It is then nobody's.
	w.cluster.ComputeConfig = &ekstypes.ComputeConfigResponse{
		Enabled: new(true), NodePools: []string{"system"}, NodeRoleArn: new(nodeRoleArn),
	}
}

func TestPodsOfAClusterWithNoNode(t *testing.T) {
	const days = 72 * time.Hour
	tryEach(t, []breakage{
		{name: "groups at size 0", apply: func(w *world) { w.strand("kube-system", days) }, remark: "no node fits"},
		{name: "a group that has just been scaled up", remark: "no node fits",
			apply: func(w *world) { w.strand("kube-system", days); w.own.DesiredCapacity = new(int32(1)) }},
		{name: "Auto Mode at work", apply: func(w *world) { w.strand("kube-system", time.Minute); w.useAutoMode() }},
		{name: "Auto Mode launches nothing", finding: "kube-system/app: .*no node fits",
			apply: func(w *world) { w.strand("kube-system", days); w.useAutoMode() }},
		{name: "nor for an application", finding: "shop/app: .*no node fits.*nodeclaims",
			apply: func(w *world) { w.strand("shop", days); w.useAutoMode() }},
		{name: "Auto Mode has no route", finding: `route-out\] subnet subnet-1.*Auto Mode.*shop/app`,
			apply: func(w *world) { w.strand("shop", days); w.useAutoMode(); w.route.State = "blackhole" }},
		{name: "Karpenter on Fargate launches nothing", finding: "shop/app: .*nodeclaims", apply: func(w *world) {
			w.strand("shop", days)
			w.Put(deployment("karpenter", "karpenter", 2), fargateNode("True", days))
		}},
	})
}

func TestWhenAnImageIsBlamed(t *testing.T) {
	// failOnNewImage has the pods of an application run on two nodes of ami-1, and fail on some of ami-2.
	failOnNewImage := func(app, reason string, edit func(*corev1.Pod), instances ...string) func(*world) {
		return func(w *world) {
			w.Put(deployment("shop", app, 1), pod("shop", app, "i-web", ""), pod("shop", app, "i-own", ""))
			for _, id := range instances {
				w.launch(id, awsapi.AutoScalingGroupTag, "own").ImageId = new("ami-2")
				failing := pod("shop", app, id, reason)
				edit(failing)
				w.Put(node(id, "True", ""), failing)
			}
		}
	}
	same := func(*corev1.Pod) {}
	newer := func(p *corev1.Pod) { p.Labels[appsv1.ControllerRevisionHashLabelKey] = "2" }
	const blamed = `node-image\] image ami-2.*shop/web`
	tryEach(t, []breakage{
		{name: "two pods", apply: failOnNewImage("web", crash, same, "i-a", "i-b"), finding: blamed},
		{name: "one pod", apply: failOnNewImage("web", crash, same, "i-a"), remark: "shop/web"},
		{name: "failed pulls", apply: failOnNewImage("web", "ImagePullBackOff", same, "i-a", "i-b"),
			remark: "shop/web"},
		{name: "a new revision", apply: failOnNewImage("web", crash, newer, "i-a", "i-b"), remark: "shop/web"},
		{name: "one pod each of two workloads", finding: blamed, apply: func(w *world) {
			failOnNewImage("web", crash, same, "i-a")(w)
			failOnNewImage("cart", crash, same, "i-b")(w)
		}},
		{name: "a DaemonSet on the image's only node", finding: blamed, apply: func(w *world) {
			failOnNewImage("web", crash, same, "i-a")(w)
			for instance, reason := range map[string]string{"i-a": crash, "i-web": "", "i-own": ""} {
				daemon := pod("shop", "web", instance, reason)
				daemon.OwnerReferences[0].Kind = "DaemonSet"
				w.Put(daemon)
			}
		}},
	})
}

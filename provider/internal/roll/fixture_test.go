package roll

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

// fixture serves a simulation through the APIs of AWS and Kubernetes. Each node has one pod, web-<instance>.
type fixture struct {
	*simulation
	t      *testing.T
	server *fakekube.Server
	group  SelfManagedGroup

	// writes are the calls so far that changed something. From the write numbered killAt on, every call fails.
	writes []string
	killAt int
	// blocked are the pods whose PodDisruptionBudget allows no eviction.
	blocked map[string]bool
	// onAWS and onKube may answer a call in the simulation's place.
	onAWS  func(input any) any
	onKube func(fakekube.Call) error

	// answering is held for each call, since nodes are watched, and patched side by side.
	answering sync.Mutex

	launchFailure string
	registered    map[string]bool
	// cancel ends the run, as Ctrl-C does.
	cancel func()
}

func newFixture(t *testing.T, size compute.Size) *fixture {
	f := &fixture{
		simulation: newSimulation(1, size), t: t, server: fakekube.NewServer(t),
		blocked: map[string]bool{}, registered: map[string]bool{}, launchFailure: "The image id does not exist.",
	}
	f.server.Intercept = f.intercept
	network := &ekstypes.VpcConfigResponse{VpcId: new("vpc-1")}
	f.group = SelfManagedGroup{
		AWS: fakeaws.Session(t, f.answer), Name: "web", ReadyTimeout: 20 * time.Second,
		Cluster:  &ekstypes.Cluster{Name: new("prod"), ResourcesVpcConfig: network},
		Settings: spec.TeardownSettings{Timeout: 10 * time.Second},
	}
	f.registerNodes()
	return f
}

// run is Run, with no connection and on a fake clock.
func (f *fixture) run(ctx context.Context, target SelfManagedTarget) (err error) {
	synctest.Test(f.t, func(*testing.T) {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		f.cancel = cancel
		var r *run
		if r, err = f.group.look(ctx, target); err == nil {
			r.kube = f.server.Client()
			err = r.reachTarget(ctx)
		}
	})
	return err
}

func (f *fixture) rollTo(version string) error {
	return f.run(f.t.Context(), SelfManagedTarget{LaunchTemplateVersion: version})
}

func (f *fixture) registerNodes() {
	for _, m := range f.machines {
		if m.node == "" || f.registered[m.id] {
			continue
		}
		f.registered[m.id] = true
		f.server.Put(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: m.node, Labels: map[string]string{corev1.LabelTopologyZone: m.zone}},
			Spec:       corev1.NodeSpec{ProviderID: "aws:///" + m.zone + "/" + m.id},
			Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}, podOn(m))
	}
}

func podOn(m *machine) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-" + m.id, UID: k8stypes.UID(m.id), Labels: map[string]string{"app": "web"},
		},
		Spec:   corev1.PodSpec{NodeName: m.node},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func (f *fixture) killed() bool { return f.killAt > 0 && len(f.writes) >= f.killAt }

func (f *fixture) intercept(call fakekube.Call) error {
	f.answering.Lock()
	defer f.answering.Unlock()
	if f.killed() {
		return apierrors.NewBadRequest("killed")
	}
	if f.onKube != nil {
		if err := f.onKube(call); err != nil {
			return err
		}
	}
	if call.Verb == "eviction" && f.blocked[call.Name] {
		refusal := apierrors.NewTooManyRequests("Cannot evict pod", 0)
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{
			{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget strict needs 3 healthy pods"},
		}
		return refusal
	}
	if call.Verb != "get" && call.Verb != "list" {
		f.writes = append(f.writes, call.String())
	}
	if call.Verb == "eviction" || call.Verb == "delete" {
		f.find(strings.TrimPrefix(call.Name, "web-")).empty = true
		f.server.Remove("pods", "shop", call.Name)
	}
	return nil
}

func (f *fixture) answer(input any) any {
	f.answering.Lock()
	defer f.answering.Unlock()
	if f.killed() {
		return errors.New("killed")
	}
	if f.onAWS != nil {
		if answer := f.onAWS(input); answer != nil {
			return answer
		}
	}
	if answer := f.read(input); answer != nil {
		return answer
	}
	f.writes = append(f.writes, fakeaws.Operation(input))
	return f.write(input)
}

func (f *fixture) read(input any) any {
	switch input := input.(type) {
	case *autoscaling.DescribeAutoScalingGroupsInput:
		f.tick()
		f.registerNodes()
		return f.description()
	case *autoscaling.DescribeWarmPoolInput:
		out := &autoscaling.DescribeWarmPoolOutput{}
		for _, version := range f.warmed {
			out.Instances = append(out.Instances, types.Instance{LaunchTemplate: templateAt(version)})
		}
		return out
	case *autoscaling.DescribeScalingActivitiesInput:
		out := &autoscaling.DescribeScalingActivitiesOutput{}
		for n := f.failedLaunches; n > 0; n-- {
			out.Activities = append(out.Activities, types.Activity{
				ActivityId: new(fmt.Sprint(n)), Description: new("Launching a new EC2 instance"),
				StatusCode: types.ScalingActivityStatusCodeFailed, StatusMessage: &f.launchFailure,
			})
		}
		return out
	case *ec2.DescribeLaunchTemplateVersionsInput:
		data := &ec2types.ResponseLaunchTemplateData{ImageId: new(contentOf(input.Versions[0]))}
		return &ec2.DescribeLaunchTemplateVersionsOutput{
			LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{{LaunchTemplateData: data}},
		}
	case *ec2.DescribeNetworkInterfacesInput:
		return &ec2.DescribeNetworkInterfacesOutput{}
	case *eks.ListFargateProfilesInput:
		return &eks.ListFargateProfilesOutput{}
	}
	return nil
}

func templateAt(version string) *types.LaunchTemplateSpecification {
	return &types.LaunchTemplateSpecification{LaunchTemplateId: new("lt-1"), Version: &version}
}

func (f *fixture) description() *autoscaling.DescribeAutoScalingGroupsOutput {
	g := types.AutoScalingGroup{
		MinSize: new(f.size.Min), DesiredCapacity: new(f.size.Desired), MaxSize: new(f.size.Max),
		AvailabilityZones: f.zones, LaunchTemplate: templateAt(f.launch.version),
	}
	if f.launch.types != "" {
		template := &types.LaunchTemplate{LaunchTemplateSpecification: g.LaunchTemplate}
		for name := range strings.FieldsSeq(f.launch.types) {
			template.Overrides = append(template.Overrides, types.LaunchTemplateOverrides{InstanceType: &name})
		}
		g.LaunchTemplate, g.MixedInstancesPolicy = nil, &types.MixedInstancesPolicy{LaunchTemplate: template}
	}
	for key, value := range f.tags {
		g.Tags = append(g.Tags, types.TagDescription{Key: &key, Value: &value})
	}
	if !f.rebalances {
		g.SuspendedProcesses = []types.SuspendedProcess{{ProcessName: new(RebalanceProcess)}}
	}
	if pool := f.warmPool; pool != nil {
		g.WarmPoolConfiguration = &types.WarmPoolConfiguration{
			MinSize: new(pool.min), MaxGroupPreparedCapacity: new(pool.maxPrepared),
		}
	}
	for _, m := range f.machines {
		g.Instances = append(g.Instances, types.Instance{
			InstanceId: &m.id, AvailabilityZone: &m.zone, InstanceType: &m.instanceType,
			LifecycleState: types.LifecycleStateInService, LaunchTemplate: templateAt(m.version),
			ProtectedFromScaleIn: new(m.protected),
		})
	}
	return &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: []types.AutoScalingGroup{g}}
}

func (f *fixture) described() awsapi.AutoScalingGroup {
	return awsapi.AutoScalingGroup{AutoScalingGroup: f.description().AutoScalingGroups[0]}
}

func (f *fixture) write(input any) any {
	switch input := input.(type) {
	case *autoscaling.CreateOrUpdateTagsInput:
		for _, tag := range input.Tags {
			f.tags[*tag.Key] = *tag.Value
		}
		return &autoscaling.CreateOrUpdateTagsOutput{}
	case *autoscaling.DeleteTagsInput:
		for _, tag := range input.Tags {
			delete(f.tags, *tag.Key)
		}
		return &autoscaling.DeleteTagsOutput{}
	case *autoscaling.UpdateAutoScalingGroupInput:
		given := types.AutoScalingGroup{
			LaunchTemplate: input.LaunchTemplate, MixedInstancesPolicy: input.MixedInstancesPolicy,
		}
		if next := launchOf(awsapi.AutoScalingGroup{AutoScalingGroup: given}); next.version != "" {
			f.launch = next
		}
		require.NoError(f.t, f.resize(input.MinSize, input.DesiredCapacity, input.MaxSize))
		return &autoscaling.UpdateAutoScalingGroupOutput{}
	case *autoscaling.PutWarmPoolInput:
		f.warmPool = &warmPoolSize{*input.MinSize, *input.MaxGroupPreparedCapacity}
		return &autoscaling.PutWarmPoolOutput{}
	case *autoscaling.SuspendProcessesInput:
		f.rebalances = false
		return &autoscaling.SuspendProcessesOutput{}
	case *autoscaling.ResumeProcessesInput:
		f.rebalances = true
		return &autoscaling.ResumeProcessesOutput{}
	case *autoscaling.SetInstanceProtectionInput:
		for _, id := range input.InstanceIds {
			f.find(id).protected = *input.ProtectedFromScaleIn
		}
		return &autoscaling.SetInstanceProtectionOutput{}
	case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
		id := *input.InstanceId
		require.NoError(f.t, f.terminate(id, aws.ToBool(input.ShouldDecrementDesiredCapacity)))
		f.server.Remove("nodes", "", "node-"+id)
		return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{}
	}
	return nil
}

// settings are what a roll may change for a while, and must put back.
func (f *fixture) settings() string {
	nodes, err := f.server.Client().Nodes(f.t.Context(), "")
	require.NoError(f.t, err)
	var marks []string
	for _, node := range nodes {
		if node.Spec.Unschedulable || len(node.Annotations) > 0 || len(node.Labels) > 1 {
			marks = append(marks, fmt.Sprint(node.Name, node.Spec.Unschedulable, node.Annotations, node.Labels))
		}
	}
	return fmt.Sprintf("%+v, pool %+v, rebalances %t, %d protected, tags %v, nodes %v, harm %v",
		f.size, f.warmPool, f.rebalances, f.count(func(m *machine) bool { return m.protected }), f.tags, marks, f.harm)
}

package roll

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

// How long after its launch an instance is a Ready node, and how long after its termination EC2 ends it, its ENI is
// detached, and Auto Scaling stops listing it.
const (
	bootTime   = 50 * time.Second
	endTime    = 8 * time.Second
	detachTime = 12 * time.Second
	unlistTime = 53 * time.Second
)

// timedFixture goes by the clock where the simulation goes by chance. A drain takes no time.
type timedFixture struct {
	*fixture
	launchedAt, terminatedAt map[string]time.Time
	first, last              time.Time
	ec2Denied                bool
}

func newTimedFixture(t *testing.T, nodes int32) *timedFixture {
	f := &timedFixture{
		fixture:    newFixture(t, compute.Size{Min: nodes, Desired: nodes, Max: nodes}),
		launchedAt: map[string]time.Time{}, terminatedAt: map[string]time.Time{},
	}
	f.group.ReadyTimeout = 10 * time.Minute
	f.onAWS = f.answerByClock
	f.onKube = func(fakekube.Call) error { f.advance(); return nil }
	return f
}

func (f *timedFixture) advance() {
	for len(f.machines) < int(f.size.Desired) {
		// Among zones that are equally empty, the same one always wins.
		zone := slices.MinFunc([]string{"a", "b", "c"}, func(a, b string) int { return f.inZone(a) - f.inZone(b) })
		m := f.start(f.launch.version)
		m.zone, f.launchedAt[m.id] = zone, time.Now()
	}
	for _, m := range f.machines {
		if m.node == "" && time.Since(f.launchedAt[m.id]) >= bootTime {
			m.join()
		}
	}
	f.registerNodes()
}

func (f *timedFixture) terminatedWithin(limit time.Duration) (ids []string) {
	for id, at := range f.terminatedAt {
		if time.Since(at) < limit {
			ids = append(ids, id)
		}
	}
	return ids
}

func (f *timedFixture) answerByClock(input any) any {
	if f.last = time.Now(); f.first.IsZero() {
		f.first = f.last
	}
	switch input := input.(type) {
	case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
		f.terminatedAt[*input.InstanceId] = time.Now()
		serving := f.count(func(m *machine) bool { return m.node != "" && !m.empty })
		assert.GreaterOrEqual(f.t, serving, int(f.size.Min), "an old node went before its successor was Ready")
	case *autoscaling.DescribeAutoScalingGroupsInput:
		f.advance()
		out := f.description()
		for _, id := range f.terminatedWithin(unlistTime) {
			leaving := types.Instance{InstanceId: &id, LifecycleState: types.LifecycleStateTerminating}
			out.AutoScalingGroups[0].Instances = append(out.AutoScalingGroups[0].Instances, leaving)
		}
		return out
	case *ec2.DescribeInstancesInput:
		if f.ec2Denied {
			return errors.New("denied")
		}
		var running ec2types.Reservation
		for _, id := range f.terminatedWithin(endTime) {
			running.Instances = append(running.Instances, ec2types.Instance{InstanceId: &id})
		}
		return &ec2.DescribeInstancesOutput{Reservations: []ec2types.Reservation{running}}
	case *ec2.DescribeNetworkInterfacesInput:
		out := &ec2.DescribeNetworkInterfacesOutput{}
		for _, id := range f.terminatedWithin(detachTime) {
			out.NetworkInterfaces = append(out.NetworkInterfaces, ec2types.NetworkInterface{
				Description: new("aws-K8S-" + id), Status: ec2types.NetworkInterfaceStatusInUse,
			})
		}
		return out
	}
	return nil
}

// timeRoll gives the seconds from the first call to the last.
func (f *timedFixture) timeRoll(atOnce int32) float64 {
	old := f.ids()
	target := SelfManagedTarget{
		LaunchTemplateVersion: goodVersion, UpdateConfig: spec.UpdateConfig{MaxUnavailable: atOnce},
	}
	require.NoError(f.t, f.run(f.t.Context(), target))
	assert.Empty(f.t, f.harm)
	assert.True(f.t, f.balanced())
	assert.Len(f.t, f.launchedAt, len(old))
	assert.LessOrEqual(f.t, f.peak, len(old)+int(atOnce))
	assert.False(f.t, slices.ContainsFunc(f.ids(), func(id string) bool { return slices.Contains(old, id) }))
	return f.last.Sub(f.first).Seconds()
}

func TestARollTakesLittleMoreThanItsBoots(t *testing.T) {
	// One node boots alone before the waves.
	for _, c := range []struct{ nodes, atOnce, boots int32 }{{3, 3, 2}, {12, 3, 5}, {12, 4, 4}, {30, 5, 7}} {
		t.Run(fmt.Sprintf("%d nodes, %d at once", c.nodes, c.atOnce), func(t *testing.T) {
			floor := float64(c.boots)*bootTime.Seconds() + detachTime.Seconds()
			took := newTimedFixture(t, c.nodes).timeRoll(c.atOnce)
			assert.GreaterOrEqual(t, took, floor)
			assert.Less(t, took, floor+1.5*float64(c.boots+1))
		})
	}
}

func TestWithoutEC2sAnswerARollWaitsUntilAutoScalingHasDroppedTheInstances(t *testing.T) {
	f := newTimedFixture(t, 1)
	f.ec2Denied = true
	assert.GreaterOrEqual(t, f.timeRoll(1), (bootTime + unlistTime).Seconds())
}

func TestNodesArePatchedSideBySide(t *testing.T) {
	const patchTime = time.Second
	f := newTimedFixture(t, 6)
	f.group.Settings.Timeout = time.Minute
	f.server.Latency = map[string]time.Duration{"patch": patchTime}
	f.timeRoll(6)
	assert.Less(t, f.launchedAt["i-007"].Sub(f.first), 2*patchTime, "until the first launch")
	assert.Contains(t, f.launchedAt, "i-007")
}

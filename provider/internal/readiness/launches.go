package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Launches follows the launches of one Auto Scaling group.
type Launches struct {
	Group string

	earlier      []string
	failingSince time.Time
}

// PassOverEarlier keeps the failures so far from ending the wait, since their cause may have been mended.
func (l *Launches) PassOverEarlier(ctx context.Context, session *awsapi.Session) error {
	activities, err := session.RecentActivities(ctx, l.Group)
	for _, activity := range awsapi.FailedLaunches(activities) {
		l.earlier = append(l.earlier, aws.ToString(activity.ActivityId))
	}
	return err
}

// AwaitLaunches waits until the group has as many Ready nodes as it wants. A launch that fails ends the wait.
func (c *Checker) AwaitLaunches(ctx context.Context, launches *Launches) error {
	ref := compute.Ref{Kind: compute.SelfManagedNodeGroup{}, Name: launches.Group}
	// AWS comes first, so that a failed launch does not wait for a late API server.
	err := c.waitForEach(ctx, "the instances of "+ref.String(), []string{ref.Name},
		func(ctx context.Context, _ string) error { return c.checkLaunches(ctx, launches, false) })
	if err == nil {
		err = c.AwaitAPI(ctx, 1, "that the instances of "+ref.Name+" have joined")
	}
	if err != nil || c.Kube == nil {
		return err
	}
	return c.waitForEach(ctx, "the nodes of "+ref.String(), []string{ref.Name},
		func(ctx context.Context, _ string) error { return c.checkLaunches(ctx, launches, true) },
		c.Kube.WatchNodes(""))
}

func (c *Checker) checkLaunches(ctx context.Context, launches *Launches, asNodes bool) error {
	group, err := c.AWS.AutoScalingGroup(ctx, launches.Group)
	if err != nil {
		return err
	} else if group.IsDeleting() {
		return fmt.Errorf("%s is being deleted. Run `pulumi up` again, which replaces it", launches.Group)
	}
	inService, wanted := group.InService(), int(aws.ToInt32(group.DesiredCapacity))
	if len(inService) < wanted {
		activities, err := c.AWS.RecentActivities(ctx, launches.Group)
		if err != nil {
			return err
		}
		return launches.judge(group, awsapi.FailedLaunches(activities), time.Now())
	}
	if !asNodes {
		return nil
	}
	nodes, err := c.Kube.Nodes(ctx, "")
	if err != nil {
		return err
	}
	if err := CheckReadyNodeCount(wanted, nodesOn(nodes, inService), inService); err != nil {
		return wait.NotYet("%v", err)
	}
	return nil
}

// judge is for a group that lacks instances. It asks for more time unless a launch has failed for good.
func (l *Launches) judge(group awsapi.AutoScalingGroup, failed []types.Activity, now time.Time) error {
	progress := fmt.Sprintf("%d of %d instances in service", len(group.InService()), aws.ToInt32(group.DesiredCapacity))
	if group.Suspends("Launch") {
		return fmt.Errorf("%s has %s, and its process Launch is suspended. Resume it", l.Group, progress)
	}
	if len(failed) == 0 {
		l.failingSince = time.Time{}
		return wait.NotYet("%s", progress)
	}
	message := strings.TrimSuffix(aws.ToString(failed[0].StatusMessage), ".")
	failed = slices.DeleteFunc(slices.Clone(failed), func(activity types.Activity) bool {
		return slices.Contains(l.earlier, aws.ToString(activity.ActivityId))
	})
	if len(failed) > 0 {
		l.failingSince = cmp.Or(l.failingSince, now)
	}
	if len(failed) == 0 || now.Sub(l.failingSince) < group.LaunchRetryLimit(message, len(failed)) {
		return wait.NotYet("%s; the last launch failed: %s", progress, message)
	}
	return fmt.Errorf("%s has %s, and Auto Scaling could not launch another: %s. %s",
		l.Group, progress, message, mendAdvice)
}

func nodesOn(nodes []corev1.Node, instances []string) []corev1.Node {
	return slices.DeleteFunc(nodes, func(node corev1.Node) bool {
		return !slices.Contains(instances, awsapi.LastSegment(node.Spec.ProviderID))
	})
}

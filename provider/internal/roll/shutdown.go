package roll

import (
	"context"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// shutdownTimeout is how long a run waits for terminated instances to go. A lifecycle hook may hold them for hours.
const shutdownTimeout = 5 * time.Minute

// deleteLeakedENIs waits for the terminated instances to go, and deletes what the VPC CNI left of them. A failure only
// warns: the group works, and its cluster's sweep finds them too.
func (r *run) deleteLeakedENIs(ctx context.Context, resumed bool) {
	if ctx.Err() != nil || len(r.ended) == 0 && !resumed {
		return
	}
	if err := r.awaitShutdown(ctx); err != nil {
		report.Warn(ctx, "going on: %v", err)
	}
	var err error
	enis := r.enisOf(r.ended)
	if resumed {
		err = enis.InferInstances(ctx)
	}
	if err == nil {
		err = enis.DeleteLeaked(ctx)
	}
	if err != nil {
		report.Warn(ctx, "the old instances may have left ENIs: %v", err)
	}
}

func (r *run) enisOf(instances []string) *sweep.NodeENIs {
	return &sweep.NodeENIs{AWS: r.AWS, Cluster: r.Cluster, Group: r.ref(), Instances: instances, Settings: r.Settings}
}

// awaitShutdown ends once EC2 has ended the instances and detached their ENIs. Auto Scaling may list them for longer.
func (r *run) awaitShutdown(ctx context.Context) error {
	var listed []string
	gone := wait.For{What: "terminated instances to go", Timeout: shutdownTimeout}
	err := gone.Until(ctx, func(ctx context.Context) error {
		live, err := r.AWS.AutoScalingGroup(ctx, r.Name)
		listed = terminating(live)
		if running := r.notEnded(ctx, listed); len(running) > 0 {
			return wait.NotYet("%s still shutting down", report.JoinFew(running))
		}
		return err
	})
	if err == nil {
		r.enisOf(listed).AwaitDetached(ctx, nil)
	}
	return err
}

// notEnded gives them all where EC2 does not answer, which leaves it to Auto Scaling to say when they have gone.
func (r *run) notEnded(ctx context.Context, ids []string) []string {
	if len(ids) == 0 {
		return nil
	}
	instances, err := r.AWS.Instances(ctx, awsapi.Filter("instance-id", ids...))
	if err != nil {
		return ids
	}
	return awsapi.InstanceIDs(instances)
}

package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// refusalLimit is how many calls in a row Auto Scaling may refuse as invalid, each after a new look.
const refusalLimit = 5

// SelfManagedGroup is an Auto Scaling group to roll or resize.
type SelfManagedGroup struct {
	AWS     *awsapi.Session
	Cluster *ekstypes.Cluster
	Name    string
	Stack   ownership.Stack
	// Settings has the timeout of each drain.
	Settings spec.TeardownSettings
	// ReadyTimeout is how long a roll may wait with no node becoming Ready.
	ReadyTimeout time.Duration
}

// SelfManagedTarget is what the group should be. What is empty stays as it is.
type SelfManagedTarget struct {
	LaunchTemplateVersion string
	// InstanceTypes come only with a version. TypeInTemplate says that the one type needs no mixed instances policy.
	InstanceTypes  []string
	TypeInTemplate bool

	Sizes        spec.ScalingConfig
	UpdateConfig spec.UpdateConfig
	// ForceUpdate deletes the pods of an old node that could not be evicted in time. ForceDelete deletes those of a
	// node that goes with no successor, and does not try to evict them.
	ForceUpdate, ForceDelete bool
}

// overrides are the types that the group's mixed instances policy is to have. Another order alone changes nothing.
func (t SelfManagedTarget) overrides(live awsapi.AutoScalingGroup) string {
	switch {
	case t.LaunchTemplateVersion == "", t.TypeInTemplate:
		return ""
	case len(t.InstanceTypes) == 0, ownership.SameSet(t.InstanceTypes, live.InstanceTypes()):
		return launchOf(live).types
	}
	return strings.Join(t.InstanceTypes, " ")
}

// run is one attempt at a target.
type run struct {
	SelfManagedGroup
	target SelfManagedTarget
	want   goal
	// wantedTypes are those that an instance may have. If there are none, any will do.
	wantedTypes []string
	// kube is nil while no instance has to come or go.
	kube *kube.Client

	// record is the tag's. After the first read it is what this run last wrote.
	record record
	// These are from the last look. nodes is by instance.
	live              awsapi.AutoScalingGroup
	group             group
	nodes             map[string]*corev1.Node
	withoutProviderID []corev1.Node

	// contents has the template's versions, and nil for one that is gone.
	contents          map[string]*ec2types.ResponseLaunchTemplateData
	warmPoolIsEmpty   bool
	drained, stranded map[string]bool
	ended             []string
	written           recentWrites
	refusals          int
	progress          progress
	// awaited means that the last step was to wait for nodes.
	awaited bool
}

// Run replaces the nodes that differ from the target, and sets the group's sizes. It goes on from whatever an earlier
// run left. If it fails, it takes back what it has added and leaves the old nodes in service.
func (g SelfManagedGroup) Run(ctx context.Context, target SelfManagedTarget) error {
	r, err := g.look(ctx, target)
	if err != nil {
		return err
	}
	return r.reachTarget(ctx)
}

func (r *run) reachTarget(ctx context.Context) (err error) {
	resumed := r.record.open
	if !resumed && !r.judge().hasWork() {
		return r.converge(ctx)
	}
	if err := r.begin(ctx); err != nil {
		return fmt.Errorf("%s was left as it is: %w", r.ref(), err)
	}
	if err = r.converge(ctx); err != nil {
		err = r.undo(ctx, err)
	}
	r.deleteLeakedENIs(ctx, resumed)
	return err
}

func (g SelfManagedGroup) ref() compute.Ref {
	return compute.Ref{Kind: compute.SelfManagedNodeGroup{}, Name: g.Name}
}

// look reads AWS only.
func (g SelfManagedGroup) look(ctx context.Context, target SelfManagedTarget) (r *run, err error) {
	r = &run{
		SelfManagedGroup: g,
		target:           target,
		want:             goal{sizes: target.Sizes, limits: target.UpdateConfig},
		wantedTypes:      target.InstanceTypes,
		contents:         map[string]*ec2types.ResponseLaunchTemplateData{},
		drained:          map[string]bool{},
		stranded:         map[string]bool{},
		written:          recentWrites{},
		progress:         progress{movedAt: time.Now(), seenReady: map[string]bool{}},
	}
	r.want.launch.version = target.LaunchTemplateVersion
	if err := (wait.For{What: "AWS to answer", Timeout: g.ReadyTimeout}).Until(ctx, r.observe); err != nil {
		return nil, err
	}
	if err := CheckCountsInstances(r.live); err != nil {
		return nil, err
	}
	r.want.launch.types = target.overrides(r.live)
	r.want.zones = int32(len(r.live.AvailabilityZones))
	if r.record, err = parseRecord(r.live.TagMap()); err != nil {
		return nil, fmt.Errorf("the tag %s of %s has been changed: %w. Delete the tag, and check the group's sizes",
			ownership.RollTag, g.ref(), err)
	}
	return r, nil
}

func (r *run) judge() *judgement { return judge(r.group, r.record, r.want) }

// begin refuses what could not be finished, before anything is changed.
func (r *run) begin(ctx context.Context) (err error) {
	for _, process := range []string{"Launch", "Terminate"} {
		if r.live.Suspends(process) && (process == "Terminate" || r.want.launch.version != "") {
			return fmt.Errorf("its process %s is suspended. Resume it, and run the command again", process)
		}
	}
	if earlier := r.failedLaunches(ctx); len(earlier) > 0 {
		r.progress.earlierFailure = aws.ToString(earlier[0].ActivityId)
	}
	if r.kube == nil && (len(r.group.instances) > 0 || r.judge().wantedSize > 0) {
		return r.connect(ctx)
	}
	return nil
}

func (r *run) connect(ctx context.Context) error {
	client, err := kube.Connect(r.AWS, r.Cluster)
	if err == nil && r.Settings.SkipKubernetes {
		err = errors.New("the run skips Kubernetes")
	} else if err == nil {
		err = wait.For{What: "the API server", Timeout: 3 * kube.OptionalAPITimeout}.Until(ctx, client.Probe)
	}
	if err != nil {
		return fmt.Errorf("nothing else would drain its nodes, and %w. "+
			"Run this where the API server can be reached", err)
	}
	r.kube = client
	return nil
}

// converge takes steps until there is none left.
func (r *run) converge(ctx context.Context) error {
	r.progress.moved()
	counted := wait.WithProgress(ctx, r.replacedNodes)
	for {
		var next step
		limit := max(time.Until(r.progress.movedAt.Add(r.ReadyTimeout)), time.Second)
		movedAt, boots := r.progress.movedAt, r.boots()
		moves := wait.For{What: r.judge().String(), Timeout: limit}
		if boots.upToKubelets {
			moves.Watches = []wait.Watch{r.kube.WatchNodes("")}
		}
		err := moves.Until(counted, func(ctx context.Context) (err error) {
			next, err = r.step(ctx)
			moved := r.progress.movedAt != movedAt || r.boots() != boots
			if _, waits := next.(await); waits && wait.Transient(err) && moved {
				return nil // The status line, the deadline or the pace has changed.
			}
			return err
		})
		if timeout, ok := errors.AsType[*wait.Timeout](err); ok && ctx.Err() == nil {
			timeout.After = time.Since(r.progress.movedAt)
		}
		if drain, ok := next.(drainNodes); ok && err == nil {
			err = r.drain(ctx, drain)
		}
		if _, finished := next.(done); finished || err != nil {
			return err
		}
		if time.Since(r.progress.movedAt) > 2*r.ReadyTimeout {
			return fmt.Errorf("no progress in %s: something else keeps changing the group", 2*r.ReadyTimeout)
		}
	}
}

// step looks, decides, and makes the call. It leaves a drain to its caller, since that has a timeout of its own.
func (r *run) step(ctx context.Context) (step, error) {
	if err := r.observe(ctx); err != nil {
		return nil, err
	}
	r.want.sizes.DesiredSize = r.progress.yield(r.judge())
	j := r.judge()
	if r.kube == nil && len(j.instances) > 0 && (j.hasWork() || r.record.open) { // An autoscaler has just added one.
		if err := r.connect(ctx); err != nil {
			return nil, err
		}
		return r.step(ctx)
	}
	next := nextStep(r.group, r.record, r.want)
	waits, isWait := next.(await)
	r.awaited = isWait
	if err := r.progress.checkLaunchesNew(j); err != nil {
		r.awaited = true
		return nil, err
	}
	if isWait {
		reason, err := r.checkLaunches(ctx, waits.reason)
		if err != nil {
			return nil, err
		}
		return next, wait.NotYet("%s", reason)
	}
	err := r.call(ctx, next)
	if _, isRecord := next.(writeRecord); err == nil && !isRecord {
		r.refusals = 0
	}
	return next, err
}

// drain lets the judge look for another way once, if a pod's volume has no other node in its zone.
func (r *run) drain(ctx context.Context, next drainNodes) error {
	going := drain.Instances{
		AWS: r.AWS, Cluster: r.Cluster, Kube: r.kube, Stack: r.Stack, Settings: r.Settings,
		Group: r.Name, IDs: idsOf(next.instances), Status: r.judge().String(),
		Rolling:    next.replacing && !r.want.undoing,
		IgnorePDBs: r.target.ForceDelete && !next.replacing && !r.want.undoing,
	}
	if going.Rolling {
		ctx = wait.WithProgress(ctx, r.replacedNodes)
	}
	for _, i := range next.instances {
		if next.replacedLater && r.nodes[i.id] != nil {
			going.Successors = append(going.Successors, r.nodes[i.id])
		}
	}
	err := going.Drain(ctx)
	blocked, isBlocked := errors.AsType[*drain.BlockedError](err)
	if isBlocked && slices.ContainsFunc(blocked.Stranded, func(id string) bool { return !r.stranded[id] }) {
		for _, id := range blocked.Stranded {
			r.stranded[id] = true
		}
		return nil
	}
	if isBlocked && going.Rolling && r.target.ForceUpdate {
		report.Warn(ctx, "deleting the pods, since forceUpdateVersion is set: %s", blocked.Reason)
		going.IgnorePDBs = true
		err = going.Drain(ctx)
	}
	if err != nil {
		return err
	}
	for _, id := range going.IDs {
		r.drained[id] = true
	}
	r.progress.moved()
	return nil
}

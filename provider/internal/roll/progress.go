package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
)

// A launch that is refused ends the roll once it has failed so often, or for so long, unless an instance that goes can
// make room for it. Until then Auto Scaling may succeed in another zone, or with another type.
const (
	launchFailureCount = 3
	launchFailureLimit = 20 * time.Second
)

// errLaunchesOld ends a roll that would otherwise go on for ever.
var errLaunchesOld = errors.New("the group keeps launching instances from something other than the new version. " +
	"Remove any launch template that its mixed instances policy has for a single type")

// progress is what a run remembers, to tell a roll that moves from one that does not. A later run needs none of it.
type progress struct {
	movedAt   time.Time
	seenReady map[string]bool

	// seenOld are the old instances since the group has launched new ones, and mayBeOld is how many there can be.
	seenOld  map[string]bool
	mayBeOld int
	// lastOwn is the group's own size at the last look, or nil.
	lastOwn *int32

	// earlierFailure is the last failed launch before this run.
	earlierFailure string
	failingSince   time.Time
}

func (p *progress) moved() { p.movedAt = time.Now() }

func (p *progress) noteIfNewlyReady(i instance) bool {
	if !i.ready() || i.outdated || p.seenReady[i.id] {
		return false
	}
	p.seenReady[i.id] = true
	p.moved()
	return true
}

// boots is how far the new instances have come. Each change begins a new wait, whose first looks follow each other
// closely: a node that has joined is soon Ready.
type boots struct {
	joined int32
	// upToKubelets means that Auto Scaling has done its part, and only a change of a node can end the wait.
	upToKubelets bool
}

func (r *run) boots() boots {
	g := r.group
	launching := g.unfilled() != 0 || g.outdatedWarmed > 0 || g.has(func(i instance) bool { return !i.inService })
	return boots{
		joined:       g.count(func(i instance) bool { return i.node != "" }),
		upToKubelets: r.awaited && r.kube != nil && !launching,
	}
}

// checkLaunchesNew fails if there are more old instances than there can be.
func (p *progress) checkLaunchesNew(j *judgement) error {
	if !j.rolls() || j.switches() || j.outdatedWarmed > 0 {
		return nil
	}
	if p.seenOld == nil {
		p.seenOld, p.mayBeOld = map[string]bool{}, len(j.old)+int(max(j.unfilled(), 0))
	}
	for _, i := range j.old {
		p.seenOld[i.id] = true
	}
	if len(p.seenOld) > p.mayBeOld {
		return errLaunchesOld
	}
	return nil
}

// yield gives the desired size to aim at. Once the group has had the program's, or an autoscaler has raised it while it
// was being lowered, the size is the autoscaler's again. Otherwise the two would never stop undoing each other.
func (p *progress) yield(j *judgement) *int32 {
	wanted, last := j.want.sizes.DesiredSize, p.lastOwn
	p.lastOwn = &j.own
	switch {
	case wanted == nil || j.own == *wanted:
		return nil
	case last != nil && *last > *wanted && j.own > *last && len(j.old) == 0:
		return new(*wanted + j.own - *last)
	}
	return wanted
}

// String completes "waiting for ...".
func (j *judgement) String() string {
	if !j.rolls() {
		return fmt.Sprintf("the group to have %d nodes", j.wantedSize)
	}
	fresh := j.count(func(i instance) bool { return !i.outdated && i.ready() })
	return fmt.Sprintf("the roll (%d new nodes Ready, %d old ones left)", fresh, len(j.old))
}

// replacedNodes leads the status line of a roll. It counts from the group alone, so a resumed roll goes on counting.
func (r *run) replacedNodes(context.Context) string {
	j := r.judge()
	all := max(int(j.own), len(j.old))
	if !j.rolls() || all == 0 {
		return ""
	}
	return drain.NodeCount(all-len(j.old), all)
}

// failedLaunches gives those since the run began, the newest first. They only sharpen a reason, so what cannot be read
// is taken for none.
func (r *run) failedLaunches(ctx context.Context) []types.Activity {
	activities, _ := r.AWS.RecentActivities(ctx, r.Name)
	failed := awsapi.FailedLaunches(activities)
	isEarlier := func(a types.Activity) bool { return aws.ToString(a.ActivityId) == r.progress.earlierFailure }
	if n := slices.IndexFunc(failed, isEarlier); n >= 0 {
		return failed[:n]
	}
	return failed
}

// checkLaunches adds to a reason why Auto Scaling launches nothing, and fails if waiting will not mend that.
func (r *run) checkLaunches(ctx context.Context, reason string) (string, error) {
	var failed []types.Activity
	if r.group.unfilled() > 0 {
		failed = r.failedLaunches(ctx)
	}
	if len(failed) == 0 {
		r.progress.failingSince = time.Time{}
		return reason, nil
	}
	cause := strings.TrimSuffix(aws.ToString(failed[0].StatusMessage), ".")
	r.progress.failingSince = cmp.Or(r.progress.failingSince, time.Now())
	failingFor := time.Since(r.progress.failingSince)
	lasting := len(failed) >= launchFailureCount || failingFor > launchFailureLimit
	if !lasting || failingFor < r.live.LaunchRetryLimit(cause, len(failed)) {
		return reason + ": " + cause, nil
	}
	r.want.noCapacity = r.want.noCapacity || lacksCapacity(cause)
	makesRoom := r.judge().minimal() || len(r.ended) > 0 || len(terminating(r.live)) > 0
	if lacksCapacity(cause) && makesRoom {
		return reason + ": " + cause, nil
	}
	return reason, fmt.Errorf("no instance can be launched: %s", cause)
}

// lacksCapacity reports whether a launch could succeed once another instance has gone.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ts-as-instancelaunchfailure.html
// Assumed: the wording of the messages, which that page gives only in part.
func lacksCapacity(message string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc([]string{
		"capacity", "vcpu", "limitexceeded", "limit exceeded", "quota", "instance(s) are already running",
		"maxspotinstancecount", "free addresses",
	}, func(fragment string) bool { return strings.Contains(message, fragment) })
}

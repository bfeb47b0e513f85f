package owned

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// A wait that is longer than usual asks Kubernetes why, every so often.
const (
	diagnosticsDelay    = 3 * time.Minute
	diagnosticsInterval = 30 * time.Second
)

// statusCheck accepts an object with nil, asks for more time with wait.NotYet, or fails the wait.
type statusCheck = func(what string, live awsapi.ObjectStatus) error

// Await waits until check accepts the object, and gives the last status that it read.
func (o Object) Await(ctx context.Context, check statusCheck) (awsapi.ObjectStatus, error) {
	timeout, _ := time.ParseDuration(o.ReadyTimeout) // Check has seen to it.
	ready := wait.For{
		What: o.What, Timeout: timeout, Advice: "It stays in state: `pulumi up` resumes the wait",
		IfStopped: "AWS will still finish its work on it. The next `pulumi up` waits for that, and then does the rest",
	}
	start := time.Now()
	p := statusPoll{object: o, check: check, lastSeen: start, nextDiagnostics: start.Add(diagnosticsDelay)}
	err := ready.Until(ctx, p.poll)
	if err == nil || o.KubernetesDiagnostics == nil || errors.Is(err, context.Canceled) {
		return p.live, err
	}
	if p.diagnostics != "" && wait.TimedOut(err) { // The error has them already.
		return p.live, err
	}
	return p.live, fmt.Errorf("%w%s", err, o.diagnostics(context.WithoutCancel(ctx)))
}

// statusPoll is what Await remembers between reads.
type statusPoll struct {
	object          Object
	check           statusCheck
	live            awsapi.ObjectStatus
	lastSeen        time.Time
	misses          int
	diagnostics     string
	nextDiagnostics time.Time
}

func (p *statusPoll) poll(ctx context.Context) error {
	o := p.object
	live, err := o.Describe(ctx)
	if awsapi.Gone(err) {
		p.misses++
		shouldBeVisible := p.live.TaggingID != "" || time.Since(p.lastSeen) > awsapi.VisibilityLimit
		if p.misses > 2*awsapi.NotFoundReadsRequired && shouldBeVisible {
			return fmt.Errorf("%s has disappeared. Run `pulumi up` to make it again", o.What)
		}
		return wait.NotYet("it is not visible yet")
	} else if err != nil {
		return err
	}
	p.live = live
	p.lastSeen = time.Now()
	p.misses = 0
	err = p.check(o.What, live)
	if !wait.Transient(err) {
		return err
	}
	if o.KubernetesDiagnostics != nil && time.Now().After(p.nextDiagnostics) {
		p.nextDiagnostics = time.Now().Add(diagnosticsInterval)
		p.diagnostics = o.diagnostics(ctx)
	}
	operation := o.Operations.Create
	if live.Status != awsapi.Creating { // Any other status may end at any moment.
		operation.RarelyUnder = 0
	}
	return operation.NotYet("%v%s", err, p.diagnostics)
}

func (o Object) diagnostics(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if details := o.KubernetesDiagnostics(ctx); len(details) > 0 {
		return ". Kubernetes says: " + strings.Join(details, "; ")
	}
	return ""
}

// ActiveHistory keeps an object that has become unhealthy from failing every edit of its tags. The barriers judge its
// health.
type ActiveHistory struct {
	// Whether it has been ACTIVE as it is now set up. Until then, every update waits for that.
	HasBeenActive bool `json:"proven"`
}

// RecordIfActive notes a read that found the object ACTIVE.
func (h *ActiveHistory) RecordIfActive(live awsapi.ObjectStatus) {
	h.HasBeenActive = h.HasBeenActive || live.Status == awsapi.Active
}

// AwaitFirstActive waits for ACTIVE, unless the object has been so before.
func (h *ActiveHistory) AwaitFirstActive(ctx context.Context, o Object) error {
	if h.HasBeenActive {
		return nil
	}
	live, err := o.Await(ctx, readiness.RequireActive)
	h.RecordIfActive(live)
	return err
}

// RequireUpdatable accepts an object that has no operation under way, healthy or not: an update may be the cure.
func RequireUpdatable(what string, live awsapi.ObjectStatus) error {
	if live.Status == awsapi.Degraded || live.Status == "UPDATE_FAILED" {
		return nil
	}
	return readiness.RequireActive(what, live)
}

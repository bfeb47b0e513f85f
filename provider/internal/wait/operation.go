package wait

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Operation is work that EKS has accepted and does by itself, such as making a node group.
//
// What follows the operations of a cluster mostly needs all of them, so only the last to end costs time. They
// therefore share one close poll: one wait leads, the others look seldom, and when the leader ends the next looks at
// once. Each probe is still a fresh read.
type Operation struct {
	// Cluster is the name of the cluster that it is in. Without one, the wait is for no operation.
	Cluster string
	// RarelyUnder is a time that it seldom beats. It only spaces the probes: a quicker one is seen a little late.
	RarelyUnder time.Duration
	// Pause spaces the probes after that time, while it leads. On average its end is seen half of that late.
	Pause time.Duration
	// Serial is for one of those that EKS takes one after another. It leads, since the next waits for it alone.
	Serial bool
}

// NotYet is how a probe says that the operation is still running, and so gives its wait the pace of one.
func (o Operation) NotYet(format string, args ...any) error {
	return runningError{NotYetError(fmt.Sprintf(format, args...)), o}
}

type runningError struct {
	NotYetError
	operation Operation
}

func (e runningError) Unwrap() error { return e.NotYetError }

const (
	// seldomPause is that of a wait that does not lead.
	seldomPause = 15 * time.Second
	// earlyPause is that of a leader that does not expect an end yet.
	earlyPause = 10 * time.Second
	// usualLeadPause is for an operation that has no Pause.
	usualLeadPause = 2 * time.Second
	// slowOperation is how long some operation of the run must have taken before a young wait pauses for long. An
	// emulator ends them all sooner.
	slowOperation = 30 * time.Second
	// quickOperation is how long any leader is followed closely, unless the run is known to be slow.
	quickOperation = 3 * time.Second
)

func (p *pace) operationPause() time.Duration {
	elapsed, operation := time.Since(p.start), p.operation
	if elapsed > max(operation.RarelyUnder/2, slowOperation) {
		p.pacer.slow.Store(true)
	}
	pause := cmp.Or(operation.Pause, usualLeadPause)
	// A young wait looks closely all the same, in case everything is quick here.
	whileYoung := elapsed / 10
	switch untilExpected := operation.RarelyUnder - elapsed; {
	case p.pacer.leaderOf(operation.Cluster) != p:
		pause, whileYoung = seldomPause, elapsed/2
	case untilExpected > pause:
		if pause = min(untilExpected, earlyPause); elapsed > max(operation.RarelyUnder/20, quickOperation) {
			whileYoung = elapsed / 4
		}
	}
	if p.pacer.slow.Load() && operation.RarelyUnder > 0 {
		return pause
	}
	return min(pause, max(whileYoung, shortestPause))
}

func (p *Pacer) join(wait *pace, operation Operation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait.operation = operation; wait.promoted == nil {
		wait.promoted = make(chan struct{}, 1)
		p.operations = append(p.operations, wait)
	}
}

func (p *Pacer) leave(wait *pace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cluster := wait.operation.Cluster
	led := leaderAmong(p.operations, cluster) == wait
	p.operations = slices.DeleteFunc(p.operations, func(other *pace) bool { return other == wait })
	if next := leaderAmong(p.operations, cluster); led && next != nil {
		signal(next.promoted)
	}
}

func (p *Pacer) leaderOf(cluster string) *pace {
	p.mu.Lock()
	defer p.mu.Unlock()
	return leaderAmong(p.operations, cluster)
}

// leaderAmong is the cluster's first serial operation, or else its first.
func leaderAmong(operations []*pace, cluster string) (leader *pace) {
	for _, wait := range operations {
		if wait.operation.Cluster == cluster && (leader == nil || wait.operation.Serial && !leader.operation.Serial) {
			leader = wait
		}
	}
	return leader
}

package wait

import (
	"math"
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
	// Serial is for one of those that EKS takes one after another. It leads, since the next waits for it alone.
	Serial bool
	// Slack is how late its end may be seen at no cost, because what follows has to wait anyway.
	Slack time.Duration
}

const (
	// seldomPause is that of a wait that does not lead, or does not expect an end yet.
	seldomPause = 15 * time.Second
	// longestLeadPause bounds how late the end of a cluster's last operation is seen.
	longestLeadPause = 2 * time.Second
	// leadPauseAtOneSecond scales the leader's pause, which grows with the root of the time that has passed. Of all ways
	// to spend a number of calls on operations of unknown lengths, that loses the least time in sum.
	leadPauseAtOneSecond = 150 * time.Millisecond
	// slowOperation is how long an operation must have taken, at least, before RarelyUnder is believed. An emulator
	// ends them all sooner.
	slowOperation = 30 * time.Second
)

func (p *pace) operationPause() time.Duration {
	elapsed, operation := time.Since(p.start), p.Operation
	if elapsed > max(operation.RarelyUnder, slowOperation) {
		p.pacer.slow.Store(true)
	}
	byRoot := time.Duration(float64(leadPauseAtOneSecond) * math.Sqrt(elapsed.Seconds()))
	pause := max(min(byRoot, longestLeadPause), usualPause, operation.Slack)
	if p.pacer.leaderOf(operation.Cluster) != p {
		pause = seldomPause
	}
	pause = max(pause, min(operation.RarelyUnder-elapsed, seldomPause))
	if p.pacer.slow.Load() && operation.RarelyUnder > 0 {
		return pause
	}
	return p.tenthOfElapsed(pause)
}

func (p *Pacer) join(wait *pace) {
	if wait.promoted != nil {
		return
	}
	wait.promoted = make(chan struct{}, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.operations = append(p.operations, wait)
}

func (p *Pacer) leave(wait *pace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cluster := wait.Operation.Cluster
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
		if wait.Operation.Cluster == cluster && (leader == nil || wait.Operation.Serial && !leader.Operation.Serial) {
			leader = wait
		}
	}
	return leader
}

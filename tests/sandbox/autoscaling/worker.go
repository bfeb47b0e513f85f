package autoscaling

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// work is what the worker does without the lock, after it has decided on it with the lock. Nil is none.
type work func()

// run keeps the group at its size until it is deleted.
func (g *group) run() {
	simulation.PollUntil(g.ctx, func() (gone bool) {
		for {
			var next work
			g.locked(func() {
				if gone = g.groups[g.name] != g; !gone {
					next = g.step()
				}
			})
			if next == nil || g.ctx.Err() != nil {
				return gone
			}
			next()
		}
	})
}

func (g *group) step() work {
	for _, i := range slices.Clone(g.instances) {
		g.checkHealth(i)
		if next := g.advance(i); next != nil {
			return next
		}
	}
	now := g.sim.Clock.Now()
	if g.deleting() {
		for _, i := range g.those(func(i *instance) bool { return !i.terminating() }) {
			g.beginTermination(i, causeUser)
		}
		if len(g.instances) == 0 && now >= g.actAt {
			delete(g.groups, g.name)
			g.record("AutoScalingGroup", g.name, "DELETED")
		}
		return nil
	}
	// Auto Scaling takes a step to notice that there is something to do, and then does all of it.
	switch decide := g.nextDecision(); {
	case decide == nil:
		g.actAt = 0
	case g.actAt == 0:
		g.actAt = g.sim.Deadline(fault.AutoScalingStep)
	case now >= g.actAt:
		return decide()
	}
	return nil
}

// advance takes an instance through its lifecycle. It is InService whether or not it has joined a cluster.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ec2-auto-scaling-lifecycle.html
func (g *group) advance(i *instance) work {
	now := g.sim.Clock.Now()
	if i.reclaimedAt != 0 && now >= i.reclaimedAt {
		i.reclaimedAt = 0
		return func() { g.terminate(i, false) }
	}
	switch {
	case !i.changing() || now < i.advanceAt:
	case i.pending() && i.warm():
		return g.finishWarming(i)
	case i.pending() && g.heldByHooks(i, onLaunch, types.LifecycleStatePendingWait):
	case i.pending() && i.actions.abandoned:
		g.beginTermination(i, causeUnhealthy)
	case i.pending():
		i.activity.end(types.ScalingActivityStatusCodeSuccessful, "")
		g.setState(i, types.LifecycleStateInService)
	case i.ended:
		g.remove(i, types.LifecycleStateTerminated)
	case g.heldByHooks(i, onTermination, types.LifecycleStateTerminatingWait):
	default:
		last := *g.DesiredCapacity == 0
		i.ended, i.advanceAt = true, g.sim.Deadline(fault.AutoScalingTerminate)
		return func() { g.terminate(i, last) }
	}
	return nil
}

// checkHealth knows only EC2's view, and so keeps an instance that never joins. Scale-in protection does not count.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/health-checks-overview.html
func (g *group) checkHealth(i *instance) {
	if i.terminating() {
		return
	}
	if id, _ := g.sim.Faults.Value(fault.SpotInterruption); i.spot && (id == *i.InstanceId || id == "any") {
		g.sim.Faults.TakeOnce(fault.SpotInterruption)
		i.reclaimedAt = g.sim.Deadline(fault.SpotNotice)
	}
	if g.account.Terminated(*i.InstanceId) {
		if g.managed {
			g.remove(i, types.LifecycleStateTerminated)
			return
		}
		if i.noticedAt == 0 {
			i.noticedAt = g.sim.Deadline(fault.AutoScalingHealthCheck)
		} else if g.sim.Clock.Now() >= i.noticedAt && !g.suspended("HealthCheck") {
			i.HealthStatus = new(unhealthy)
		}
	}
	if *i.HealthStatus == unhealthy && !g.suspended("ReplaceUnhealthy", "Terminate") {
		g.beginTermination(i, causeUnhealthy)
	}
}

// decision changes the group, and returns what is then left to do. One that returns nil ends the worker's turn.
type decision func() work

func (g *group) nextDecision() decision {
	if g.managed {
		return nil
	}
	if g.replacing != nil && (!g.replacing.counts() || g.find(*g.replacing.InstanceId) == nil) {
		g.replacing = nil
	}
	staying := g.those(func(i *instance) bool { return i.counts() && i != g.replacing })
	surplus, settled := len(staying)-int(*g.DesiredCapacity), !slices.ContainsFunc(staying, (*instance).pending)
	g.blocked = g.blocked && surplus > 0
	switch {
	case surplus < 0 && !g.suspended("Launch"):
		return g.scaleOut
	case surplus > 0 && !g.suspended("Terminate") && (!g.blocked || g.chooseForScaleIn(staying) != nil):
		return func() work { return g.scaleIn(staying) }
	case surplus == 0 && settled && g.replacing != nil:
		return func() work { g.beginTermination(g.replacing, causeRebalance); return func() {} }
	case surplus == 0 && settled && !g.suspended("Launch", "Terminate"):
		if misplaced := g.chooseForRebalance(staying); misplaced != nil {
			return func() work { g.replacing = misplaced; return g.scaleOut() }
		}
	}
	return g.nextWarmPoolDecision()
}

func (g *group) scaleOut() work {
	if fromPool := g.takeFromWarmPool(); fromPool != nil {
		return fromPool
	}
	l := g.planLaunch(false)
	return func() { g.launch(l) }
}

func (g *group) scaleIn(staying []*instance) work {
	i := g.chooseForScaleIn(staying)
	g.blocked = i == nil
	switch pool := g.WarmPoolConfiguration; {
	case i == nil:
		g.beginActivity("Terminating EC2 instance", causeScaleIn).end(types.ScalingActivityStatusCodeCancelled,
			"Could not scale to desired capacity because all remaining instances are protected from scale-in.")
	case pool != nil && pool.InstanceReusePolicy != nil && aws.ToBool(pool.InstanceReusePolicy.ReuseOnScaleIn) &&
		len(g.those((*instance).inPool)) < g.warmPoolSize():
		g.beginChange(i, types.LifecycleStateWarmedPending, "Returning EC2 instance to warm pool", causeScaleIn)
	default:
		g.beginTermination(i, causeScaleIn)
	}
	return func() {}
}

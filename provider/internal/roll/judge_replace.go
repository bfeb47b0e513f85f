package roll

// atOnce is how many nodes updateConfig lets a roll take. A percentage is rounded down, but never to none.
func (j *judgement) atOnce() int32 {
	return max(j.want.limits.MaxUnavailable, j.own*j.want.limits.MaxUnavailablePercentage/100, 1)
}

func (j *judgement) minimal() bool { return j.want.limits.UpdateStrategy == "MINIMAL" }

// extraFor is how many extra nodes a roll of a proven version wants while so many old ones are left.
func (j *judgement) extraFor(old int) int32 {
	if j.minimal() || j.want.undoing {
		return 0
	}
	return min(j.atOnce(), int32(old))
}

// replace tries the version on one node, whatever updateConfig allows, and then adds as many as that does.
func (j *judgement) replace() step {
	switch missing := j.extraFor(len(j.old)) - j.record.extra; {
	case len(j.old) == 0:
		return nil
	case j.want.undoing:
		return j.replaceNow(j.old)
	case !j.proven():
		return j.tryVersion()
	case missing > 0:
		return j.add(missing)
	}
	return j.replaceWave()
}

func (j *judgement) tryVersion() step {
	inPlace := j.minimal() && j.want.noCapacity
	switch {
	case inPlace && j.unwantedLaunches() > 0:
		return j.add(-j.unwantedLaunches())
	case j.unfilled() > 0 || j.has(func(i instance) bool { return !i.outdated }):
		return j.awaitNodes()
	case inPlace: // One old node makes room for the first new one.
		return j.replaceNow(j.pick(j.old, 1, nil))
	}
	return j.add(1 - j.unfilled())
}

// replaceWave takes old nodes that serve only while enough others are Ready.
func (j *judgement) replaceWave() step {
	wave := min(j.atOnce(), int32(len(j.old)))
	idle := filter(j.old, func(i instance) bool { return i.drained || !i.ready() })
	if len(idle) > 0 {
		return j.replaceNow(j.pick(idle, wave, nil))
	}
	spare := j.count(instance.ready) - j.own
	if j.minimal() {
		spare += j.atOnce()
	}
	movable := filter(j.old, func(i instance) bool { return !i.stranded })
	switch {
	case spare < wave, len(movable) == 0 && j.count(instance.ready) < j.size.Desired:
		return j.awaitNodes()
	case len(movable) > 0:
		return j.replaceNow(j.pickToReplace(movable, wave))
	case j.record.extra < j.atOnce()+j.want.zones:
		return j.add(1) // Auto Scaling launches into the emptiest zone, so a few more reach that of any volume.
	}
	return j.replaceNow(j.pick(j.old, 1, nil)) // The drain says why it cannot be done.
}

func (j *judgement) replaceNow(going []instance) step {
	if first, ok := firstEmpty(going); ok {
		// Its successor may have started in another zone. If so it gets one more, and a node of that zone goes last.
		mayLeaveZone := j.want.undoing || j.staysBalancedWithout(first, j.record.extra, j.want.zones)
		return j.terminate(first, j.record.extra > j.extraFor(len(j.old)-1) && mayLeaveZone)
	}
	return j.recorded(drainNodes{instances: going, replacing: true, replacedLater: j.minimal()})
}

func firstEmpty(instances []instance) (instance, bool) {
	for _, i := range instances {
		if i.drained || i.node == "" {
			return i, true
		}
	}
	return instance{}, false
}

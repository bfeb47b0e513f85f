package harm

import "github.com/eksready/pulumi-eksready/tests/sandbox/identity"

func autoModeOf(cluster string) string { return "Auto Mode of " + cluster }

func nodeName(cluster, node string) string { return childName("node", cluster, node) }

// removes names the compute whose pods the call may end without asking their budgets.
func (c awsChange) removes() (names []string) {
	switch {
	case c.Caller.Standing == identity.Service: // It only carries out what a client has asked for.
	case c.Action == "TerminateInstances":
		for _, id := range c.List("InstanceId") {
			names = append(names, ec2Name(id))
		}
	case c.Action == "DeleteNodegroup", c.Action == "DeleteFargateProfile", c.Action == "UpdateNodegroupVersion",
		c.Action == "UpdateNodegroupConfig" && c.body.child("scalingConfig") != nil:
		return []string{c.subjectName()}
	case c.Action == "UpdateClusterConfig" && c.body.child("computeConfig") != nil:
		return []string{autoModeOf(c.Cluster)}
	}
	return names
}

// noteRemovals makes a call the cause of whatever ends the named compute. withdraw is for a call that is refused.
func (w *Witness) noteRemovals(cause *call, names ...string) (withdraw func()) {
	earlier := map[string]*call{}
	w.locked(func() {
		for _, name := range names {
			earlier[name], w.removals[name] = w.removals[name], cause
		}
	})
	return func() {
		w.locked(func() {
			for name, previous := range earlier {
				if w.removals[name] == cause {
					w.removals[name] = previous
				}
			}
		})
	}
}

// causeOfRemoval is the call behind the first of the names that has one, if a recorded client made it.
func (w *Witness) causeOfRemoval(cluster string, names ...string) *call {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		if cause := w.removals[name]; cause != nil {
			if c := w.clusters[cluster]; !cause.recorded || c == nil || c.deleted {
				return nil
			}
			return cause
		}
	}
	return nil
}

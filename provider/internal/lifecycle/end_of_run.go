package lifecycle

import "context"

// AtEndOfRun runs the task when the engine ends the run or is interrupted, and gives it a few seconds. Its messages
// go nowhere. A kill skips it, so the next run must be able to do without.
func (op *Op) AtEndOfRun(task func(context.Context)) {
	op.run.atEnd.add(&afterSaveTask{run: func(ctx context.Context) error {
		task(ctx)
		return nil
	}})
}

// RefusesDeletes reports whether a create or an update has failed, so that the run deletes nothing that works.
func (op *Op) RefusesDeletes() bool { return op.run.deleteRefusal() != nil }

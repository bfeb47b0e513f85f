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

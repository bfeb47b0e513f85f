package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

const withRefresh = "Preview with a refresh"

var loopRows = []string{"Preview", withRefresh, "An up that changes nothing"}

// timing is the runs of one command, from the fastest to the slowest.
type timing struct {
	seconds []float64
	calls   int
	peak    usage
}

func (t timing) median() float64 { return t.seconds[len(t.seconds)/2] }

func (t timing) String() string {
	return fmt.Sprintf("%.2f s (%.2f to %.2f)", t.median(), t.seconds[0], t.seconds[len(t.seconds)-1])
}

func (t *trial) timeCommand(ctx context.Context, command []string) (all timing, err error) {
	const rounds = 7
	for range rounds {
		o := t.run(ctx, command...)
		if o.err != nil {
			return all, o.err
		}
		all.seconds = append(all.seconds, o.seconds/t.speed)
		all.calls, all.peak = o.calls(toAWS), all.peak.with(o.plugin)
	}
	slices.Sort(all.seconds)
	return all, nil
}

// measureLoop times the everyday commands, one contender after the other, since they take the whole machine.
func measureLoop(ctx context.Context) (all table, err error) {
	refreshed := make([]timing, len(contenders))
	for i, c := range contenders {
		figures := newColumn(c.name)
		all = append(all, figures)
		options := sandbox.Options{Speed: sandbox.DefaultSpeed}
		err = errors.Join(err, try(ctx, c, "loop", options, func(t *trial) (err error) {
			refreshed[i], err = t.timeLoop(ctx, figures)
			return err
		}))
	}
	if err != nil {
		return all, err
	}
	all[0].set(withRefresh+", over the baseline's", "%.3f ×", refreshed[0].median()/refreshed[1].median())
	return all, nil
}

// timeLoop fills a contender's column, and gives the timing of a preview with a refresh.
func (t *trial) timeLoop(ctx context.Context, figures *column) (refreshed timing, err error) {
	if err := t.describe(ctx, reference); err != nil {
		return refreshed, err
	}
	if err := t.run(ctx, t.up...).err; err != nil {
		return refreshed, err
	}
	var last timing
	var peak usage
	for i, command := range t.loop {
		if i == 0 || !slices.Equal(command, t.loop[i-1]) { // The baseline has only one preview.
			if last, err = t.timeCommand(ctx, command); err != nil {
				return refreshed, err
			}
		}
		figures.set(loopRows[i], "%s", last)
		figures.set(loopRows[i]+": AWS calls", "%d", last.calls)
		if peak = peak.with(last.peak); loopRows[i] == withRefresh {
			refreshed = last
		}
	}
	if t.name == ours.name {
		empty, err := t.timeEmptyProgram(ctx)
		if err != nil {
			return refreshed, err
		}
		figures.set(withRefresh+" of an empty program", "%s", empty)
	}
	figures.set("The plugin's peak memory", "%s", peak.memory())
	size, err := pluginSize(t.contender)
	figures.set("The plugin's size", "%.0f MB", float64(size)/1e6)
	return refreshed, err
}

// timeEmptyProgram shows what is Pulumi's own: starting itself and the program, and the key of the passphrase.
func (t *trial) timeEmptyProgram(ctx context.Context) (timing, error) {
	empty := *t
	empty.dir = filepath.Join(t.dir, "empty")
	if err := os.Mkdir(empty.dir, 0o700); err != nil {
		return timing{}, err
	}
	if err := errors.Join(empty.newProject(ctx, "empty", program.New()), empty.run(ctx, t.up...).err); err != nil {
		return timing{}, err
	}
	return empty.timeCommand(ctx, t.loop[slices.Index(loopRows, withRefresh)])
}

func pluginSize(c contender) (int64, error) {
	pattern := filepath.Join(tool("tofu-plugins"), "*", "*", "*", "*", "*", c.plugin+"*")
	installed, _ := filepath.Glob(pattern) // The pattern is sound.
	file, err := os.Stat(append(installed, filepath.Join(*binDir, c.plugin))[0])
	if err != nil {
		return 0, err
	}
	return file.Size(), nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

var alone = flag.Bool("alone", false, "leaves the baseline out of the part life")

// The floors are the sum of the sandbox's latencies along the reference cluster's longest path.
var (
	createFloor = secondsOf(fault.IAM, fault.ClusterCreate, fault.Addon("vpc-cni"), fault.Addon("coredns")) +
		float64(reference.profiles)*secondsOf(fault.FargateCreate)
	destroyFloor = float64(reference.profiles)*secondsOf(fault.FargateDelete) +
		secondsOf(fault.ClusterDelete, fault.ClusterENIs)
)

func secondsOf(latencies ...fault.Latency) (sum float64) {
	for _, latency := range latencies {
		sum += fault.NewSet(0).Duration(latency).Seconds()
	}
	return sum
}

// measureLife creates and destroys the reference cluster.
func measureLife(ctx context.Context) (table, error) {
	var starting sync.Mutex
	measure := func(c contender, figures *column) error {
		return try(ctx, c, "life", sandbox.Options{Speed: *speed}, func(t *trial) error {
			if err := t.describe(ctx, reference); err != nil {
				return err
			}
			// Each starts on an idle machine. After that, both mostly wait.
			starting.Lock()
			time.AfterFunc(time.Duration(float64(45*time.Second) / *speed), starting.Unlock)
			up := t.run(ctx, c.up...)
			if up.err != nil {
				return up.err
			}
			down := t.run(ctx, c.destroy...)
			left, err := t.Leaks(ctx)
			figures.set("Create", "%.0f s, %.3f × the floor of %.0f s",
				up.seconds, up.seconds/createFloor, createFloor)
			figures.set("Destroy", "%.0f s, %.3f × the floor of %.0f s",
				down.seconds, down.seconds/destroyFloor, destroyFloor)
			figures.set("Left when destroy returns", "%s", countByType(left))
			figures.set("EKS calls a second: create, destroy", "%.2f, %.2f",
				float64(up.calls(toEKS))/up.seconds, float64(down.calls(toEKS))/down.seconds)
			figures.set("The plugin's peak memory", "%s", up.plugin.with(down.plugin).memory())
			return errors.Join(down.err, err)
		})
	}
	if *alone {
		figures := newColumn(ours.name)
		return table{figures}, measure(ours, figures)
	}
	return sideBySide(measure)
}

func countByType(leaks []string) string {
	counts := map[string]int{}
	for _, leak := range leaks {
		counts[strings.Fields(leak)[0]]++
	}
	var words []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprint(counts[kind], " ", kind))
	}
	return cmp.Or(strings.Join(words, ", "), "Nothing")
}

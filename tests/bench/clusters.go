package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

var (
	clusterCount  = flag.Int("clusters", 10, "how many clusters the part clusters has in one stack")
	clustersSpeed = flag.Float64("clusters-speed", 2.5, "the sandbox's speed in the part clusters")
)

// parallelPerCluster is what docs/order.md tells users to give --parallel. Each wait holds one of its places.
const parallelPerCluster = 8

// stackLife is how a stack's create and destroy went.
type stackLife struct {
	up, down outcome
	left     []string
}

// measureClusters creates and destroys a stack of one reference cluster and a stack of many, at the same time. Each has
// an account of its own, with the same rate limit.
func measureClusters(ctx context.Context) (table, error) {
	counts := []int{1, *clusterCount}
	lives := make([]stackLife, len(counts))
	var both errgroup.Group
	for i, count := range counts {
		options := sandbox.Options{Speed: *clustersSpeed, Faults: map[string]string{string(fault.RateLimit): ""}}
		both.Go(func() error {
			return try(ctx, ours, fmt.Sprint("clusters-", count), options, func(t *trial) (err error) {
				lives[i], err = t.liveWithClusters(ctx, count)
				return err
			})
		})
	}
	if err := both.Wait(); err != nil {
		return nil, err
	}
	var all table
	for i, life := range lives {
		up, down, one := life.up, life.down, lives[0]
		figures := newColumn(fmt.Sprint("Clusters: ", counts[i]))
		figures.set("Create", "%.0f s, %.3f × one cluster", up.seconds, up.seconds/one.up.seconds)
		figures.set("Destroy", "%.0f s, %.3f × one cluster", down.seconds, down.seconds/one.down.seconds)
		figures.set("Left when destroy returns", "%s", countByType(life.left))
		figures.set("AWS calls: create, destroy", "%d, %d", up.calls(toAWS), down.calls(toAWS))
		figures.set("Throttled calls: create, destroy", "%d, %d", up.throttledCalls(), down.throttledCalls())
		figures.set("The plugin's peak memory", "%s", up.plugin.with(down.plugin).memory())
		all = append(all, figures)
	}
	return all, nil
}

func (t *trial) liveWithClusters(ctx context.Context, count int) (life stackLife, err error) {
	p := reference
	p.nodeSubnets = t.Network().Private
	var clusters []program.Resource
	for _, name := range keys(clusterName, count) {
		clusters = append(clusters, program.Cluster(name, t.clusterInputs(name, p)))
	}
	if err := t.newStack(ctx, program.New(clusters...)); err != nil {
		return life, err
	}
	parallel := []string{"--parallel", strconv.Itoa(parallelPerCluster * count)}
	if life.up = t.run(ctx, slices.Concat(ours.up, parallel)...); life.up.err != nil {
		return life, life.up.err
	}
	life.down = t.run(ctx, slices.Concat(ours.destroy, parallel)...)
	life.left, err = t.Leaks(ctx)
	return life, errors.Join(life.down.err, err)
}

func (o outcome) throttledCalls() (count int) {
	codes := []string{"TooManyRequestsException", "RequestLimitExceeded", "Throttling", "ThrottlingException"}
	for _, event := range o.events {
		if slices.Contains(codes, event.Status) {
			count++
		}
	}
	return count
}

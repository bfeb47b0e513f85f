package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// throughout is the part that runs beside all the stages. It takes as long as they do together, and mostly sleeps.
const throughout = "life"

// stages follow each other, and the parts of one run side by side. A part that needs the CPU has a stage to itself, and
// those whose seconds count most come while the clusters of life are still being created.
var stages = [][]string{{"sweep"}, {"loop"}, {"manifests"}, {"roll", "clusters", "hazards", "route"}, {"scale"}}

// overAFloor are the parts whose figure is a few seconds over a floor. The others give way to them for the CPU.
var overAFloor = []string{"life", "roll", "clusters"}

// routeDelay lets the others of its stage start their control planes first, since route times a message of 2 s.
const routeDelay = 100 * time.Second

// schedule runs each chosen part once, whichever fail.
func schedule(chosen []string, runPart func(name string) error) error {
	var mu sync.Mutex
	var failures []error
	start := func(running *sync.WaitGroup, name string) {
		if !slices.Contains(chosen, name) {
			return
		}
		running.Go(func() {
			err := runPart(name)
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, err)
		})
	}
	var background sync.WaitGroup
	start(&background, throughout)
	for _, stage := range stages {
		var running sync.WaitGroup
		for _, name := range stage {
			start(&running, name)
		}
		running.Wait()
	}
	background.Wait()
	return errors.Join(failures...)
}

// runInProcess gives a part a process of its own, so that it has its own priority and a crash loses no other part.
func runInProcess(ctx context.Context, name string) error {
	if name == "route" {
		pause(ctx, routeDelay)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := slices.Concat([]string{self}, os.Args[1:], []string{"-only", name}) // The last -only counts.
	if !slices.Contains(overAFloor, name) {
		command = append([]string{"nice", "-n", "10"}, command...)
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// It has sandboxes to stop.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, time.Minute
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the part %s: %w", name, err)
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"edgego/bench/lab"
)

// A memoryCheck puts a fresh edgego through something that must not make it grow past a limit.
type memoryCheck struct {
	name      string
	contender contender
	load      func(context.Context, *server) error
	least     int // a lower peak means that the load did not test the limit
	limit     int
}

var memoryChecks = []memoryCheck{
	transferCheck("uring"),
	transferCheck("epoll"),
	churnCheck("large objects", largeObjects),
	churnCheck("tiny objects", tinyObjects),
	churnCheck("tiny, large, then tiny objects", tinyObjects.twice(), largeObjects.twice(), tinyObjects.twice()),
}

func (r *rig) checkMemory(ctx context.Context) (failure error) {
	printHeading("Check", "Peak MiB", "Limit MiB", "Time", "Result")
	for _, check := range memoryChecks {
		start := time.Now()
		peak, err := r.peakMemory(ctx, check)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && peak < check.least {
			err = fmt.Errorf("memory never reached %d MiB, so the cache did not fill", check.least/mib)
		}
		met := err == nil && peak < check.limit
		result := outcome(met)
		if err != nil {
			result += ": " + oneLine(err)
		}
		if !met {
			failure = errNotMet
		}
		printCells(check.name, fmt.Sprintf("%.1f", float64(peak)/mib), fmt.Sprintf("%.1f", float64(check.limit)/mib),
			time.Since(start).Round(time.Second).String(), result)
	}
	return failure
}

func (r *rig) peakMemory(ctx context.Context, check memoryCheck) (int, error) {
	s := r.start(check.contender, churnWorkload, len(r.cpus))
	defer s.stop()
	if s.failure != nil {
		return 0, s.failure
	}
	done := make(chan error)
	go func() { done <- check.load(ctx, s) }()
	for peak := 0; ; {
		peak = max(peak, lab.Family{s.Pid()}.Memory())
		select {
		case s.failure = <-done:
			return peak, s.failure
		case <-time.After(5 * time.Millisecond):
		}
	}
}

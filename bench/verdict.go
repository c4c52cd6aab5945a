//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
)

// How much more edgego may cost than...
const (
	floorMargin   = 1.10 // the floor, where that stands in for the target
	logMargin     = 1.10 // itself without an access log
	twoCoreMargin = 1.15 // itself on one core
)

// A row is one server's figures on one workload. Times are in microseconds.
type row struct {
	workload  workload
	contender contender
	cores     int

	cpu, cpuMin, cpuMax float64 // per request
	rate, p99           float64
	memory              int
	errors, dropped     int
	failure             error // why the figures mean nothing
}

// cost is what rows are compared by.
func (r row) cost() float64 { return pick(r.workload.latency, 1e6/r.rate, r.cpu) }

func (r row) sound() bool { return r.failure == nil && r.errors == 0 && r.dropped == 0 }

// A verdict says whether one of edgego's rows meets one target.
type verdict struct {
	row
	ratio, overFloor, target string
	met                      bool
}

// judge returns every verdict that one workload's rows have the figures for.
func judge(rows []row) []verdict {
	var verdicts []verdict
	for _, r := range rows {
		if !r.contender.isEdgego() {
			continue
		}
		if !r.sound() {
			verdicts = append(verdicts, verdict{row: r, target: "no errors or dropped lines"})
			continue
		}
		switch {
		case r.contender.logs:
			if quiet, ok := cheapest(rows, r.cores, named("edgego")); ok {
				verdicts = append(verdicts, r.within(logMargin, quiet, "no log"))
			}
		case r.contender.engine == "std":
			if nginx, ok := cheapest(rows, r.cores, named("nginx")); ok && r.workload.mode == hit {
				verdicts = append(verdicts, r.beats(1, nginx))
			}
		default:
			if best, ok := cheapest(rows, r.cores, playing(peer)); ok {
				verdicts = append(verdicts, r.beats(r.workload.target, best).withFloor(rows))
			}
		}
		if one, ok := cheapest(rows, 1, named(r.contender.name)); ok && r.cores == 2 && r.contender.role == product && !r.workload.latency {
			verdicts = append(verdicts, r.within(twoCoreMargin, one, "one core"))
		}
	}
	return verdicts
}

func (r row) beats(factor float64, rival row) verdict {
	lead := rival.cost() / r.cost()
	return verdict{
		row:    r,
		ratio:  fmt.Sprintf("%.2f× as fast as %s", lead, rival.contender),
		target: fmt.Sprintf("at least %g×", factor),
		met:    lead >= factor,
	}
}

func (r row) within(margin float64, base row, baseName string) verdict {
	ratio := r.cost() / base.cost()
	return verdict{
		row:    r,
		ratio:  fmt.Sprintf("%s over %s", excess(ratio), baseName),
		target: "at most " + excess(margin),
		met:    ratio <= margin,
	}
}

func (v verdict) withFloor(rows []row) verdict {
	if f, ok := cheapest(rows, v.cores, playing(floor)); ok {
		ratio := v.cost() / f.cost()
		v.overFloor = excess(ratio)
		if v.workload.orFloor {
			v.target += ", or floor " + excess(floorMargin)
			v.met = v.met || ratio <= floorMargin
		}
	}
	return v
}

func excess(ratio float64) string { return fmt.Sprintf("%+.1f%%", (ratio-1)*100) }

// cheapest returns the best measured row among the matching contenders.
func cheapest(rows []row, cores int, match func(contender) bool) (row, bool) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return r.failure != nil || r.cores != cores || !match(r.contender)
	})
	if len(rows) == 0 {
		return row{}, false
	}
	return slices.MinFunc(rows, func(a, b row) int { return cmp.Compare(a.cost(), b.cost()) }), true
}

func named(name string) func(contender) bool {
	return func(c contender) bool { return c.name == name }
}

func playing(r role) func(contender) bool {
	return func(c contender) bool { return c.role == r }
}

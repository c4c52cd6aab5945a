package netio

import (
	"time"

	"edgego/internal/clock"
)

const (
	// period is how long a loop may keep its thread from Go's scheduler.
	period = time.Millisecond
	// busyJobs is the number of jobs in a period from which a loop is busy.
	busyJobs = 6

	// Batches are gathered from gatherJobs in a period, and from a crowd of
	// sockets in a window of windowPeriods.
	gatherJobs    = 16
	crowd         = 48
	windowPeriods = 8
	// gatherTime is the pause that gathers one. The kernel adds up to 50 µs of slack.
	gatherTime = 50 * time.Microsecond
)

// rhythm measures a loop's load, period by period, to choose how it waits.
type rhythm struct {
	periods uint32
	end     clock.Time // of this period
	batch   int        // jobs since the last wait
	jobs    int        // in this period

	sockets, lastSockets int // served in this window and in the last

	busy      bool
	fullBatch int // a smaller one is followed by a pause
}

// count notes a job for a socket, whose last one was in the window *last.
func (r *rhythm) count(last *uint32) {
	r.jobs++
	r.batch++
	if window := r.periods/windowPeriods + 1; *last != window {
		*last = window
		r.sockets++
	}
}

// advance starts a new period if this one is over, and reports whether it did.
//
// It moderates wake-ups as a network card does interrupts. Going to sleep and
// being woken costs about as much as a request, so a loop that is fed quickly
// by a crowd lets several events gather. With few connections, whose clients
// may each be waiting for their last reply, it never pauses.
func (r *rhythm) advance(now clock.Time) bool {
	if now < r.end {
		return false
	}
	if r.periods++; r.periods%windowPeriods == 0 {
		r.sockets, r.lastSockets = 0, r.sockets
	}
	jobs := int(time.Duration(r.jobs) * period / (now.Sub(r.end) + period))
	r.busy, r.fullBatch = jobs >= busyJobs, 0
	if jobs >= gatherJobs && r.lastSockets >= crowd {
		r.fullBatch = min(jobs, r.lastSockets) / 4
	}
	r.end, r.jobs = now.Add(period), 0
	return true
}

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
	// crowd is the number of sockets served in a period from which batches are gathered.
	crowd = 32
	// gatherTime is the pause that gathers one. The kernel adds up to 50 µs of slack.
	gatherTime = 50 * time.Microsecond
)

// rhythm measures a loop's load, period by period, to choose how it waits.
type rhythm struct {
	number        uint32 // of the current period
	end           clock.Time
	jobs, sockets int // in it so far

	busy      bool // in the last period
	fullBatch int  // a batch smaller than this is followed by a pause
	batch     int  // jobs since the last wait
}

// count notes a job for a socket, whose last one was in the period *last.
func (r *rhythm) count(last *uint32) {
	r.jobs++
	r.batch++
	if *last != r.number {
		*last = r.number
		r.sockets++
	}
}

// advance starts a new period if this one is over, and reports whether it did.
func (r *rhythm) advance(now clock.Time) bool {
	if now < r.end {
		return false
	}
	unbroken := now.Sub(r.end) < period
	*r = rhythm{number: r.number + 1, end: now.Add(period), busy: unbroken && r.jobs >= busyJobs, fullBatch: r.nextFullBatch()}
	return true
}

// nextFullBatch moderates wake-ups as a network card does interrupts. Going to
// sleep and being woken costs about as much as a request, so a loop that is fed
// by a crowd lets several events gather. With few connections, whose clients
// may each be waiting for their last reply, it never pauses.
func (r *rhythm) nextFullBatch() int {
	if r.sockets < crowd {
		return 0
	}
	return r.sockets / 4
}

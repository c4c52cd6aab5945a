package netio

import (
	"sync/atomic"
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
	// maxPause is the pause of a loop that is nearly always working.
	maxPause = 400 * time.Microsecond
	// floodBytes of one-way transfers in a period are a flood.
	floodBytes = 384 << 10
	// timerSlack is what the kernel adds to a pause.
	timerSlack = 50 * time.Microsecond

	// A listener accepts as many in a batch as jobs fit in acceptTime, within these bounds.
	minAccepts, maxAccepts = 2, 64
	acceptTime             = 2 * time.Millisecond
	// jobsPerAccept is the most that a full loop runs for each, so that new clients are not starved.
	jobsPerAccept = 16
)

// rhythm measures a loop's load, period by period, to choose how it waits and how much it accepts.
type rhythm struct {
	periods uint32
	end     clock.Time    // of this period
	batch   int           // jobs since the last wait
	jobs    int           // in this period
	spawned int           // those of them that no socket stands for
	waited  time.Duration // in this period

	spliced    atomic.Int64 // bytes of one-way transfers since the last wait; a task may add them after losing the loop
	splicedAll int64        // those before it, in this period
	flooded    bool

	sockets, lastSockets int // served in this window and in the last

	busy      bool
	fullBatch int // a smaller one is followed by a pause
	pause     time.Duration
	accepts   int // by each listener in a batch
}

// count notes a job for a socket. A dialled one joins the crowd only once it has
// outlasted a window: one dial after another for a few clients makes none.
func (r *rhythm) count(c *sock) {
	r.jobs++
	r.batch++
	if window := r.periods/windowPeriods + 1; c.window != window {
		if c.accepted || c.window != 0 {
			r.sockets++
		}
		c.window = window
	}
}

// countSpawned notes jobs for the streams that sockets carry.
func (r *rhythm) countSpawned(n int) {
	r.jobs += n
	r.batch += n
	r.spawned += n
}

// advance starts a new period if this one is over, and reports whether it did.
//
// It moderates wake-ups as a network card does interrupts. Going to sleep and
// being woken costs about as much as a request, so a loop that is fed quickly
// by a crowd lets several events gather. The pause grows with the loop's load,
// and stays a small part of the time between one socket's events, because its
// client may be waiting for the last reply. With few sockets there is none.
func (r *rhythm) advance(now clock.Time) bool {
	if now < r.end {
		return false
	}
	if r.periods++; r.periods%windowPeriods == 0 {
		r.sockets, r.lastSockets = 0, r.sockets
	}
	length := now.Sub(r.end) + period
	jobs := int(time.Duration(r.jobs) * period / length)
	r.fitAccepts(length - r.waited)
	r.busy, r.fullBatch = jobs >= busyJobs, 0
	// A socket counts for as many streams as one of its events brings.
	if members := r.lastSockets * r.jobs / max(r.jobs-r.spawned, 1); jobs >= gatherJobs && members >= crowd {
		r.fullBatch = min(jobs, members/4)
		turnaround := period * time.Duration(members) / time.Duration(jobs)
		r.pause = max(min(maxPause*(length-r.waited)/length, turnaround/8)-timerSlack, 1) //nolint:durationcheck // scaled by a ratio
	}
	r.flooded = r.splicedAll >= floodBytes*int64(length/period)
	r.busy = r.busy || r.flooded
	r.end, r.jobs, r.spawned, r.waited, r.splicedAll = now.Add(period), 0, 0, 0, 0
	return true
}

// fitAccepts takes the time that the period's jobs took. While they are costly, as in a flood
// of handshakes, the flood waits in the backlog, and not ahead of those who are connected.
func (r *rhythm) fitAccepts(worked time.Duration) {
	if r.jobs > 0 {
		fitting := int(acceptTime * time.Duration(r.jobs) / max(worked, 1))
		r.accepts = min(max(fitting, r.jobs/jobsPerAccept), maxAccepts)
	}
}

// endBatch returns how long to let the next batch gather, or 0. Under a flood that makes for
// fewer and larger splices, each of which costs a wake-up and an acknowledgement.
func (r *rhythm) endBatch() time.Duration {
	spliced := r.spliced.Load()
	if spliced > 0 {
		r.splicedAll += r.spliced.Swap(0)
	}
	switch {
	case r.batch < r.fullBatch:
		return r.pause
	case r.flooded && spliced < pipeSize:
		return maxPause - timerSlack
	}
	return 0
}

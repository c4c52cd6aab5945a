package netio

import (
	"sync"
	"sync/atomic"
	"time"

	"edgego/internal/clock"
)

const (
	// hogLimit is how long a task may hold a loop before the watchdog steps in.
	hogLimit = 10 * time.Millisecond
	// maxIdleTasks bounds the coroutines that a loop keeps for their warm stacks.
	maxIdleTasks = 512
)

// poller is the kernel interface under a loop. Only the holder of the loop's
// baton calls it, except where noted.
type poller interface {
	// fd is readable when collect would find something.
	fd() int
	// watch starts reporting on a new socket. Anyone may call it, with c.mu held.
	watch(c *sock) error
	// update brings the kernel in line with the socket's state. c.mu is held.
	update(c *sock)
	// submit hands over what update prepared.
	submit()
	// collect gets events, and if told to waits for one, or for the gate's alarm.
	collect(wait bool)
	// dispatch applies the collected events to their sockets.
	dispatch()
	close()
}

// loop serves one shard of the sockets.
type loop struct {
	baton
	group  *loopGroup
	shard  int
	poller poller
	gate   *gate

	// Owned by the holder of the baton.
	ready      []job // to run, from next on
	next       int
	updating   []*sock
	idleTasks  []*Task
	rhythm     rhythm
	wokeOthers bool // goroutines were made runnable and need the thread

	spareTasks chan *Task // finished after losing their loop
	watchdog   *time.Timer
	watching   atomic.Bool
	watched    atomic.Uint64 // the turn at the watchdog's last look
	stopped    chan struct{}

	mu       sync.Mutex
	posted   []*sock // to be updated
	asleep   bool
	stopping bool

	sockets atomic.Int64 // for balancing
	_       [64]byte
}

// job resumes a task, or with none starts the handler of a parked socket.
type job struct {
	task *Task
	sock *sock
}

func (l *loop) start() {
	l.baton.runner = l
	l.spareTasks = make(chan *Task, maxIdleTasks)
	l.stopped = make(chan struct{})
	l.watchdog = time.AfterFunc(time.Hour, l.checkProgress)
	go l.run()
}

// run is the loop. It moves to a new goroutine whenever a task detaches.
func (l *loop) run() {
	for {
		for l.next < len(l.ready) {
			if !l.execute(l.nextJob()) {
				return
			}
		}
		l.ready, l.next = l.ready[:0], 0
		if stopping := l.applyPosted(); stopping && l.sockets.Load() == 0 && len(l.ready) == 0 {
			l.shutDown()
			return
		}
		l.wait()
	}
}

// execute runs a job and reports whether this goroutine still holds the loop.
func (l *loop) execute(j job) bool {
	t := j.task
	if t == nil {
		t = l.takeTask()
		t.session, t.started = j.sock, l.batchStart
	}
	finished, held := l.lend(t)
	if finished && held && len(l.idleTasks) < maxIdleTasks {
		l.idleTasks = append(l.idleTasks, t)
	} else if finished {
		l.spare(t)
	}
	return held
}

// nextSession takes the next job if it starts a handler. A task that has just
// finished one goes straight on to it, which saves two coroutine switches.
func (l *loop) nextSession() session {
	if l.next == len(l.ready) || l.ready[l.next].task != nil {
		return nil
	}
	return l.nextJob().sock
}

func (l *loop) nextJob() (j job) {
	j, l.ready[l.next] = l.ready[l.next], job{}
	l.next++
	return j
}

func (l *loop) takeTask() *Task {
	if n := len(l.idleTasks) - 1; n >= 0 {
		t := l.idleTasks[n]
		l.idleTasks = l.idleTasks[:n]
		return t
	}
	select {
	case t := <-l.spareTasks:
		return t
	default:
		return newTask()
	}
}

func (l *loop) spare(t *Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopping || len(l.spareTasks) == cap(l.spareTasks) {
		t.stop()
		return
	}
	l.spareTasks <- t
}

// post asks for c to be updated at the end of the batch.
func (l *loop) post(c *sock) {
	l.mu.Lock()
	l.posted = append(l.posted, c)
	l.rouse()
	l.mu.Unlock()
}

// rouse ends the loop's wait, if it is in one. l.mu is held.
func (l *loop) rouse() {
	if l.asleep {
		l.asleep = false
		l.gate.kick()
	}
}

func (l *loop) applyPosted() (stopping bool) {
	l.mu.Lock()
	l.updating, l.posted = l.posted, l.updating[:0]
	stopping = l.stopping
	l.mu.Unlock()
	for i, c := range l.updating {
		l.updating[i] = nil
		c.mu.Lock()
		c.posted = false
		c.settle()
		c.mu.Unlock()
	}
	l.poller.submit()
	return stopping
}

// wait collects the next batch. A busy loop waits in the kernel directly, which
// is far cheaper than a trip through Go's scheduler. It makes that trip when it
// is idle, and once a period, so that other goroutines and net sockets are served.
func (l *loop) wait() {
	l.mu.Lock()
	hasWork := len(l.ready) > 0 || len(l.posted) > 0 || l.stopping && l.sockets.Load() == 0
	l.asleep = !hasWork
	l.mu.Unlock()

	now, r := clock.Now(), &l.rhythm
	switch newPeriod := r.advance(now); {
	case newPeriod, l.wokeOthers, !r.busy && !hasWork:
		// A busy loop comes straight back: an idle moment would set off the
		// runtime's monitor thread, which then polls every 20 µs.
		if l.wokeOthers = false; hasWork || r.busy && newPeriod {
			l.gate.kick()
		}
		l.gate.sleep()
		l.poller.collect(false)
	case hasWork:
		l.poller.collect(false)
	case r.batch < r.fullBatch:
		sysPause(r.pause)
		l.poller.collect(false)
	default:
		l.gate.ringAt(r.end, now)
		l.poller.collect(true)
	}
	l.batchStart = clock.Now()
	r.batch, r.waited = 0, r.waited+l.batchStart.Sub(now)
	l.mu.Lock()
	l.asleep = false
	l.mu.Unlock()
	l.poller.dispatch()
	if !l.watching.Load() {
		l.watching.Store(true)
		l.watchdog.Reset(hogLimit)
	}
}

// checkProgress is the watchdog: it takes the loop from a task that blocks or
// computes without having detached. It rests while the loop does.
func (l *loop) checkProgress() {
	l.watching.Store(false)
	turn := l.turn.Load()
	moved := l.watched.Swap(turn) != turn
	if !moved {
		l.takeOver(turn)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.asleep && !l.stopping {
		l.watching.Store(true)
		l.watchdog.Reset(hogLimit)
	}
}

// stop ends the loop once its sockets are closed, and waits for that.
func (l *loop) stop() {
	l.mu.Lock()
	l.stopping = true
	l.rouse()
	l.mu.Unlock()
	<-l.stopped
}

func (l *loop) shutDown() {
	l.watchdog.Stop()
	for len(l.spareTasks) > 0 {
		l.idleTasks = append(l.idleTasks, <-l.spareTasks)
	}
	for _, t := range l.idleTasks {
		t.stop()
	}
	l.poller.close()
	l.gate.close()
	close(l.stopped)
}

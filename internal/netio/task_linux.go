package netio

import (
	"iter"
	"sync"
	"sync/atomic"

	"edgego/internal/clock"
)

// Task is the worker that runs a Handler. On the loop engines it is a pooled
// coroutine: waiting on a bound Conn hands the thread straight back to the
// loop, without Go's scheduler. On the std engine the Task is nil.
type Task struct {
	host    atomic.Pointer[baton] // nil once detached
	turn    uint64                // of host, while the task runs
	started clock.Time
	streak  int // reads since it last waited

	job    Job // what it is running
	resume func() (*sync.Mutex, bool)
	yield  func(*sync.Mutex) bool
	stop   func()
}

// runner is a loop, as its baton knows it.
type runner interface {
	run()
	nextJob() Job
	resume(*Task)
}

func newTask() *Task {
	t := new(Task)
	t.resume, t.stop = iter.Pull(func(yield func(*sync.Mutex) bool) {
		t.yield = yield
		for {
			for ; t.job != nil; t.job = t.nextJob() {
				t.job.Run(t)
			}
			if !yield(nil) {
				return
			}
		}
	})
	return t
}

// Detach turns the task into an ordinary goroutine until Resume returns, and
// lets its loop go on without it. Call it before waiting on anything but a
// bound Conn, and before sharing a bound Conn with another goroutine.
func (t *Task) Detach() {
	if t == nil {
		return
	}
	if b := t.host.Swap(nil); b != nil {
		b.takeOver(t.turn)
	}
}

// nextJob asks the task's loop for more work, if it is still the task's.
func (t *Task) nextJob() Job {
	b := t.host.Load()
	if b == nil || !b.turn.CompareAndSwap(t.turn, t.turn+1) {
		return nil
	}
	next := b.runner.nextJob()
	t.started = b.batchStart
	t.turn, t.streak = b.turn.Add(1), 0
	return next
}

// Started returns when the input that resumed the handler was noticed. It saves
// reading the clock, and counts the time that the input waited in its batch.
func (t *Task) Started() clock.Time {
	if t == nil {
		return clock.Now()
	}
	return t.started
}

// attached reports whether waiting means yielding to a loop.
func (t *Task) attached() bool { return t != nil && t.host.Load() != nil }

// suspend yields to the loop, which unlocks mu once the task has stopped, so
// nobody can resume it too early. It returns with mu held again.
func (t *Task) suspend(mu *sync.Mutex) {
	t.yield(mu)
	mu.Lock()
}

// wakeUp has a suspended task resumed by the loop that ran it last.
func (t *Task) wakeUp() { t.host.Load().runner.resume(t) }

// baton is the right to run a loop. Its holder lends the thread to one task at
// a time, and while it does, anyone may pass the baton to a new goroutine.
type baton struct {
	turn       atomic.Uint64 // odd while a task runs
	runner     runner
	batchStart clock.Time
}

// lend runs t until it waits or finishes. If the baton was passed on meanwhile,
// the caller must not touch the loop again.
func (b *baton) lend(t *Task) (finished, stillHeld bool) {
	if t.host.Load() != b {
		t.host.Store(b)
	}
	t.turn, t.streak = b.turn.Add(1), 0
	waitsOn, _ := t.resume()
	turn := t.turn // another loop may have the task once it is unlocked
	if waitsOn != nil {
		waitsOn.Unlock()
	}
	return waitsOn == nil, b.turn.CompareAndSwap(turn, turn+1)
}

// takeOver passes the baton on if the task of that turn is still running.
func (b *baton) takeOver(turn uint64) {
	if turn%2 == 1 && b.turn.CompareAndSwap(turn, turn+1) {
		go b.runner.run()
	}
}

package netio

import "sync/atomic"

// job resumes a task, or with none starts some work.
type job struct {
	task  *Task
	start Job
}

// jobList is jobs in the order in which they run. It belongs to the baton's holder.
type jobList struct {
	jobs []job
	next int
}

func (l *jobList) add(j job) { l.jobs = append(l.jobs, j) }

func (l *jobList) isEmpty() bool { return len(l.jobs) == 0 }

func (l *jobList) pop() (j job) {
	j, l.jobs[l.next] = l.jobs[l.next], job{}
	if l.next++; l.next == len(l.jobs) {
		l.jobs, l.next = l.jobs[:0], 0
	}
	return j
}

// mailbox is where anyone leaves jobs for a loop, under its mutex.
type mailbox struct {
	jobs   []job
	filled atomic.Bool
}

func (l *loop) send(box *mailbox, j job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		go j.runWithoutLoop()
		return
	}
	if box.jobs = append(box.jobs, j); len(box.jobs) == 1 {
		box.filled.Store(true)
		l.rouse()
	}
}

func (j job) runWithoutLoop() {
	if j.task == nil {
		j.start.Run(nil)
		return
	}
	j.task.host.Store(nil)
	j.task.resume()
	j.task.stop()
}

// collect moves a mailbox's jobs to an empty list.
func (l *loop) collect(box *mailbox, list *jobList) {
	l.mu.Lock()
	box.jobs, list.jobs = list.jobs, box.jobs
	box.filled.Store(false)
	l.mu.Unlock()
}

// pending returns the list whose first job is to run, or nil at the batch's end.
// Spawned jobs go first, while their input is in the CPU's caches. Deferred ones
// are taken once a batch, so that work which defers itself cannot keep the loop.
func (l *loop) pending() *jobList {
	if l.urgent.isEmpty() && l.spawned.filled.Load() {
		l.collect(&l.spawned, &l.urgent)
		l.rhythm.countSpawned(len(l.urgent.jobs))
	}
	if !l.urgent.isEmpty() {
		return &l.urgent
	}
	if l.ready.isEmpty() && !l.tookDeferred && l.deferred.filled.Load() {
		l.tookDeferred = true
		l.collect(&l.deferred, &l.ready)
	}
	if l.ready.isEmpty() {
		return nil
	}
	return &l.ready
}

// hasJobs reports whether anything is left to run. l.mu is held.
func (l *loop) hasJobs() bool {
	return !l.ready.isEmpty() || len(l.spawned.jobs) > 0 || len(l.deferred.jobs) > 0
}

// nextJob takes the next job if it is a new one. A task that has just finished
// one goes straight on to it, which saves two coroutine switches.
func (l *loop) nextJob() Job {
	if list := l.pending(); list != nil && list.jobs[list.next].task == nil {
		return list.pop().start
	}
	return nil
}

func (l *loop) resume(t *Task) { l.send(&l.spawned, job{task: t}) }

func (c *sock) giveWay() { c.loop.wokeOthers.Store(true) }

func (c *sock) Spawn(j Job) { c.loop.send(&c.loop.spawned, job{start: j}) }

func (c *sock) Defer(j Job) { c.loop.send(&c.loop.deferred, job{start: j}) }

func (g *loopGroup) deferOn(shard int, j Job) {
	l := g.loops[shard]
	l.send(&l.deferred, job{start: j})
}

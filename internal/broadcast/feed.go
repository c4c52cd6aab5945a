package broadcast

import (
	"slices"
	"sync/atomic"

	"edgego/internal/netio"
)

// sweepStep is how many readers are served before their loop sends and looks at
// its other sockets. What is published meanwhile reaches the rest in the same write.
const sweepStep = 128

// feed is a chain of messages and those who read it, under its channel's lock.
type feed struct {
	tail      atomic.Pointer[link]
	audiences []*audience
}

// add appends m, and returns how many will read it.
func (f *feed) add(m *Message) (readers int64) {
	last := f.tail.Load()
	m.rest = &link{passed: last.passed + m.size()}
	f.tail.Store(m.rest)
	last.next.Store(m)
	for _, a := range f.audiences {
		readers += int64(len(a.members))
		if a.stale = true; !a.sweeping {
			a.sweeping = true
			a.schedule()
		}
	}
	return readers
}

// audience is the subscriptions to a feed that one loop serves. It is the job that sweeps over them.
type audience struct {
	channel *channel
	feed    *feed
	loop    int

	members  []*Subscription
	sweeping bool // the job is scheduled or running
	stale    bool // a message came after the snapshot was taken
	lent     bool // the snapshot shares the array of members

	snapshot []*Subscription // the job's own: those that it has yet to visit
}

func (f *feed) join(c *channel, loop int, s *Subscription) {
	i := slices.IndexFunc(f.audiences, func(a *audience) bool { return a.loop == loop })
	if i < 0 {
		i, f.audiences = len(f.audiences), append(f.audiences, &audience{channel: c, feed: f, loop: loop})
	}
	a := f.audiences[i]
	s.audience, s.index, a.members = a, len(a.members), append(a.members, s)
	c.readers++
}

func (a *audience) leave(s *Subscription) {
	if a.lent {
		a.members, a.lent = slices.Clone(a.members), false
	}
	last := len(a.members) - 1
	a.members[s.index], a.members[last].index = a.members[last], s.index
	if a.members[last], a.members = nil, a.members[:last]; last == 0 {
		a.feed.audiences = slices.DeleteFunc(a.feed.audiences, func(other *audience) bool { return other == a })
	}
	a.channel.readers--
}

func (a *audience) schedule() { a.channel.hub.engine.Defer(a.loop, a) }

// Run takes one step of a sweep.
func (a *audience) Run(*netio.Task) {
	mu := &a.channel.shard.mu
	if a.snapshot == nil {
		mu.Lock()
		a.snapshot, a.lent, a.stale = a.members, true, false
		mu.Unlock()
	}
	n := min(len(a.snapshot), sweepStep)
	for _, s := range a.snapshot[:n] {
		s.reader.Notify(s)
	}
	if a.snapshot = a.snapshot[n:]; len(a.snapshot) > 0 {
		a.schedule()
		return
	}
	mu.Lock()
	defer mu.Unlock()
	if a.snapshot, a.lent, a.sweeping = nil, false, a.stale; a.sweeping {
		a.schedule()
	}
}

package hub

import (
	"container/list"
	"time"

	"edgego/internal/clock"
	"edgego/internal/netio"
)

const (
	// Heartbeats are late by up to this part of their period, so that they share wake-ups.
	pulseSlack = 64
	// pulseStep is how many heartbeats are sent in one batch.
	pulseStep = 128
)

type pulseKey struct {
	period time.Duration
	loop   int
}

// pulse is the clients of one loop that have one heartbeat. It beats for them in
// batches, which costs less than a timer each. The hub's mutex guards it.
type pulse struct {
	pulseKey
	hub     *Hub
	tickets list.List // of *ticket, the next that is due first
	alarm   netio.Alarm
}

// ticket is a client's place in a hub.
type ticket struct {
	client client
	pulse  *pulse
	place  *list.Element
	due    clock.Time
}

func (p *pulse) add(c client) *ticket {
	t := &ticket{client: c, pulse: p, due: clock.Now().Add(p.period)}
	t.place = p.tickets.PushBack(t)
	p.setAlarm()
	return t
}

func (p *pulse) setAlarm() {
	if first := p.tickets.Front(); first != nil {
		p.alarm.Set(first.Value.(*ticket).due.Add(p.period/pulseSlack), p)
	}
}

// Expire is the alarm's call.
func (p *pulse) Expire() { p.hub.engine.Defer(p.loop, p) }

// Run takes one step through the clients that are due.
func (p *pulse) Run(*netio.Task) {
	due, now := make([]client, 0, pulseStep), clock.Now()
	p.hub.mu.Lock()
	for e := p.tickets.Front(); e != nil && e.Value.(*ticket).due <= now && len(due) < pulseStep; e = p.tickets.Front() {
		t := e.Value.(*ticket)
		t.due, due = now.Add(p.period), append(due, t.client)
		p.tickets.MoveToBack(e)
	}
	if p.alarm.Clear(); len(due) == pulseStep {
		p.Expire()
	} else {
		p.setAlarm()
	}
	p.hub.mu.Unlock()
	for _, c := range due {
		c.beat()
	}
}

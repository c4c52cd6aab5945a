//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"edgego/bench/lab"
)

const (
	burst        = 20
	smallChannel = 5
	pace         = 100 // messages a second
	usualBeat    = 25 * time.Second
	// extrapolated is the number of connections to which the idle scenario is scaled.
	extrapolated = 100_000
)

var scenarios = map[string]func(*rig){
	"plain": func(r *rig) {
		r.compare(false, 1, trial{row{"One message at a time, µs per delivery", 1.2, 0}, bursts(1)},
			trial{row{"20 messages at once, µs per delivery", 3, 0}, bursts(burst)})
	},
	"tls": func(r *rig) {
		r.compare(true, 1, trial{row{"TLS, one message at a time, µs per delivery", 1, 0}, bursts(1)},
			trial{row{"TLS, 20 messages at once, µs per delivery", 1, 0}, bursts(burst)})
	},
	"channels": func(r *rig) {
		r.compare(false, *subscribers/smallChannel, trial{row{"Channels of 5 subscribers, µs per delivery", 1, 0}, bursts(burst)})
	},
	"paced": func(r *rig) { r.compare(false, 1, trial{row{"100 messages a second, p99 latency in ms", 1, 0}, paced}) },
	"idle": func(r *rig) {
		for _, c := range r.contenders {
			r.report.check(c, r.idle(c))
		}
	},
}

// A trial yields one figure in each turn.
type trial struct {
	row
	turn func(*publisher) (float64, error)
}

// cost returns the server's CPU time for some work, and for what it leaves behind.
func (s *server) cost(work func() error) (time.Duration, error) {
	before := s.family.CPUTimes()
	err := work()
	s.family.AwaitIdle()
	return s.family.CPUTimes().Since(before), err
}

func micros(d time.Duration, per int) float64 { return d.Seconds() * 1e6 / float64(per) }

// bursts publishes n messages at a time, and the next ones when all have arrived.
func bursts(n int) func(*publisher) (float64, error) {
	return func(p *publisher) (float64, error) {
		total := 0
		cpu, err := p.server.cost(func() error {
			for start := time.Now(); ; {
				deliveries, err := p.broadcast(n)
				if total += deliveries; err != nil || time.Since(start) >= *turn {
					return err
				}
			}
		})
		return micros(cpu, total), err
	}
}

// paced publishes at a fixed rate, and times each delivery from when its message was due.
func paced(p *publisher) (p99 float64, err error) {
	messages := max(int(*turn*pace/time.Second), 1)
	p.mu.Lock()
	p.latencies = make([]time.Duration, 0, messages*len(p.conns))
	p.mu.Unlock()
	for due, n := time.Now(), 0; n < messages && err == nil; due, n = due.Add(time.Second/pace), n+1 {
		time.Sleep(time.Until(due))
		_, err = p.publish(1, due)
	}
	if err == nil {
		err = p.await()
	}
	if err != nil {
		return 0, err
	}
	slices.Sort(p.latencies)
	return p.latencies[len(p.latencies)*99/100].Seconds() * 1e3, nil
}

// seat connects subscribers and a publisher, and checks that all of them get a message.
func (s *server) seat(subscribers, channels int) (p *publisher, err error) {
	a, err := s.gather(subscribers, channels)
	if err != nil {
		return nil, err
	}
	s.family = lab.FamilyOf(s.Pid())
	s.family.AwaitIdle()
	if p, err = a.publisher(); err == nil {
		_, err = p.broadcast(channels)
	}
	if err != nil {
		a.leave()
	}
	return p, err
}

// warmUp has the server serve a few clients, and returns its memory then.
func (s *server) warmUp() (memory int, err error) {
	p, err := s.seat(10, 1)
	if err != nil {
		return 0, err
	}
	p.leave()
	return s.family.Memory(), nil
}

// compare keeps all contenders up, and gives them their turns in random order.
func (r *rig) compare(secure bool, channels int, trials ...trial) {
	var publishers []*publisher
	for _, c := range r.contenders {
		s, err := r.start(c, secure, usualBeat)
		if !r.report.check(c, err) {
			continue
		}
		defer s.Stop()
		before, err := s.warmUp()
		if !r.report.check(c, err) {
			continue
		}
		if p, err := s.seat(*subscribers, channels); r.report.check(c, err) {
			defer p.leave()
			if publishers = append(publishers, p); secure {
				r.report.add(row{name: "TLS, bytes per connection"}, c, float64((s.family.Memory()-before) / *subscribers))
			}
		}
	}
	for _, t := range trials {
		for range *rounds {
			for _, i := range rand.Perm(len(publishers)) {
				if figure, err := t.turn(publishers[i]); r.report.check(publishers[i].server.contender, err) {
					r.report.add(t.row, publishers[i].server.contender, figure)
				}
			}
		}
	}
}

// idle holds many connections through two heartbeats, and then has them all reconnect.
func (r *rig) idle(c *contender) error {
	s, err := r.start(c, false, *heartbeat)
	if err != nil {
		return err
	}
	defer s.Stop()
	base, err := s.warmUp()
	if err != nil {
		return err
	}
	p, err := s.seat(*idlers, 1)
	if err != nil {
		return err
	}
	defer p.leave()
	before := p.pings.Load()
	cpu, err := s.cost(func() error {
		time.Sleep(2 * *heartbeat)
		return p.await()
	})
	pings := int(p.pings.Load() - before)
	if err != nil || pings < *idlers {
		return fmt.Errorf("%d pings came (%w)", pings, err)
	}
	each := float64(s.family.Memory()-base) / float64(*idlers)
	r.report.add(row{"Idle, bytes per connection", 0, 2048}, c, each)
	r.report.add(row{"Idle, MB for 100,000 (extrapolated)", 0, 600}, c, (float64(base)+each*extrapolated)/1e6)
	r.report.add(row{"Idle, µs per heartbeat", 1, 0}, c, micros(cpu, pings))

	var took time.Duration
	var again *publisher
	cpu, err = s.cost(func() (err error) {
		start := time.Now()
		p.leave()
		again, err = s.seat(*idlers, 1)
		took = time.Since(start)
		return err
	})
	if err == nil {
		r.report.add(row{name: "All reconnect and get a message, s"}, c, took.Seconds())
		r.report.add(row{"All reconnect, µs per connection", 1, 0}, c, micros(cpu, *idlers))
		again.leave()
	}
	return err
}

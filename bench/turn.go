//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"edgego/bench/lab"
)

// A tally is what a server has done in its turns of one round.
type tally struct {
	requests     int
	elapsed, cpu time.Duration
}

// A reading is the state of a server's counters at one moment.
type reading struct {
	requests int
	cpu      lab.CPUTimes
}

// round takes one sample of each figure from each server. The servers take
// short turns in random order, so that a round spans the same moods of the
// machine for all of them, and the ratio of two samples is free of those.
func (r *rig) round(ctx context.Context, servers []*server, turn time.Duration) error {
	turns := max(1, r.duration/turn)
	for range turns {
		err := eachSound(ctx, servers, func(s *server) error {
			return s.checkingOrigin(func() (int, error) { return s.turn(ctx, r.duration/turns) })
		})
		if err != nil {
			return err
		}
	}
	return eachSound(ctx, servers, func(s *server) error { return s.endRound(ctx) })
}

// eachSound runs step on the servers that have not failed, in random order. A
// server that fails it is out; only the end of ctx is returned.
func eachSound(ctx context.Context, servers []*server, step func(*server) error) error {
	for _, i := range rand.Perm(len(servers)) {
		if s := servers[i]; s.failure == nil && ctx.Err() == nil {
			if s.failure = step(s); s.failure != nil {
				_ = s.stopLoad() // It would disturb the others, and has no more to tell.
			}
		}
	}
	return context.Cause(ctx)
}

// turn loads the server for d, and returns a number of requests that it has surely answered.
func (s *server) turn(ctx context.Context, d time.Duration) (int, error) {
	if err := s.beginLoad(ctx); err != nil {
		return 0, err
	}
	start, before := time.Now(), s.tally.requests
	if err := sleep(ctx, d); err != nil {
		return 0, err
	}
	if s.workload.pausable() {
		if err := s.load.pause(); err != nil {
			return 0, err
		}
		s.tally.elapsed += s.processes.AwaitIdle().Sub(start)
	} else {
		s.tally.elapsed += time.Since(start)
	}
	if err := s.account(); err != nil {
		return 0, err
	}
	answered := s.tally.requests - before - s.workload.inFlight()
	if s.workload.pausable() {
		return answered, nil
	}
	s.memory = max(s.memory, s.processes.Memory())
	return answered, s.stopLoad()
}

// rehearse takes a turn that does not count: buffers grow in the first pause.
func (s *server) rehearse(ctx context.Context) error {
	_, err := s.turn(ctx, s.workload.turn())
	s.tally = tally{}
	return err
}

// beginLoad resumes the load, or starts one. Connecting is not charged to the
// server, but whatever it has put off until a pause is.
func (s *server) beginLoad(ctx context.Context) error {
	if s.load != nil {
		return s.load.resume()
	}
	if s.workload.cold {
		if err := evictFiles(s.dir); err != nil {
			return err
		}
	}
	l, err := s.startLoad()
	if err != nil {
		return err
	}
	s.load = l
	if err := rampUp(ctx, l, s.workload); err != nil {
		return err
	}
	s.processes = lab.FamilyOf(s.Pid())
	s.last, err = s.read()
	return err
}

func (s *server) stopLoad() error {
	if s.load == nil {
		return nil
	}
	failed, err := s.load.stop()
	s.load, s.errors = nil, s.errors+failed
	return err
}

func (s *server) read() (reading, error) {
	requests, err := s.load.count()
	return reading{requests, s.processes.CPUTimes()}, err
}

// account adds all that has happened since the last reading to the tally.
func (s *server) account() error {
	now, err := s.read()
	s.tally.requests += now.requests - s.last.requests
	s.tally.cpu += now.cpu.Since(s.last.cpu)
	s.last = now
	return err
}

func (s *server) endRound(ctx context.Context) (err error) {
	if s.load != nil {
		if err := s.account(); err != nil {
			return err
		}
	}
	t := s.tally
	if t.requests == 0 {
		return errors.New("the server stalled")
	}
	s.tally = tally{}
	s.cpus = append(s.cpus, micros(t.cpu)/float64(t.requests))
	s.intervals = append(s.intervals, micros(t.elapsed)/float64(t.requests))
	s.memory = max(s.memory, s.processes.Memory())

	if s.rig.p99 && s.workload.rate > 0 {
		p99, err := s.traffic().p99(ctx, s.rig.duration/3)
		if err != nil {
			return err
		}
		s.p99s = append(s.p99s, micros(p99))
		s.processes.AwaitIdle()
		s.last.cpu = s.processes.CPUTimes()
	}
	if s.logs() {
		s.dropped, err = s.metric("edgego_log_dropped_lines_total")
	}
	return err
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"edgego/internal/testrig"
)

// A server is a contender set up for one workload, with its figures so far.
type server struct {
	*testrig.Process
	row
	rig         *rig
	dir         string
	addr, admin string

	cpus, rates, p99s []float64 // by round
}

func (r *rig) start(c contender, w workload, cores int) (s *server, err error) {
	s = &server{rig: r, row: row{contender: c, workload: w, cores: cores}}
	if s.dir, err = os.MkdirTemp(r.dir, c.name+"-"); err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.memDir(), 0o700); err != nil {
		return nil, err
	}
	if s.addr, err = testrig.FreeAddr(); err != nil {
		return nil, err
	}
	if s.admin, err = testrig.FreeAddr(); err != nil {
		return nil, err
	}
	cmd, err := c.command(s)
	if err != nil {
		return nil, err
	}
	if s.Process, err = testrig.Serve(pinned(cmd, r.cpus[:cores]...), s.dir, s.addr); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *server) stop() {
	s.Stop()
	if out := s.Output(); out != "" && (s.failure != nil || s.errors > 0) {
		fmt.Fprintf(os.Stderr, "%s on %s wrote:\n%.2000s\n", s.contender, s.workload, out)
	}
	os.RemoveAll(s.dir)
	os.RemoveAll(s.memDir())
}

// memDir is the server's folder in tmpfs.
func (s *server) memDir() string { return filepath.Join(s.rig.memDir, filepath.Base(s.dir)) }

// warm fetches every URL twice, which fills the cache and then checks what it holds.
func (s *server) warm(ctx context.Context) error {
	t := s.traffic()
	if err := t.fetchAll(ctx); err != nil {
		return err
	}
	return s.checkingOrigin(func() (int, error) { return urls, t.fetchAll(ctx) })
}

// round takes one sample of each figure.
func (s *server) round(ctx context.Context) error {
	return s.checkingOrigin(func() (int, error) {
		processes := familyOf(s.Pid())
		load, err := s.rig.wrk.run(ctx, s.addr, s.workload, processes, s.rig.duration)
		if err != nil {
			return 0, err
		}
		s.cpus = append(s.cpus, micros(load.cpu)/float64(load.requests))
		s.rates = append(s.rates, float64(load.requests)/load.elapsed.Seconds())
		s.memory = max(s.memory, load.memory)
		s.errors += load.errors

		if s.rig.p99 {
			p99, err := s.traffic().p99(ctx, s.rig.duration/3)
			if err != nil {
				return 0, err
			}
			s.p99s = append(s.p99s, micros(p99))
		}
		if s.contender.logs {
			s.dropped, err = droppedLines(s.admin)
		}
		return load.requests, err
	})
}

// checkingOrigin runs load, which returns a number of requests that were
// surely answered, and checks that they were what the workload says: no hit
// reaches the origin, and everything else does.
func (s *server) checkingOrigin(load func() (int, error)) error {
	before, err := s.rig.origin.served()
	if err != nil {
		return err
	}
	requests, err := load()
	if err != nil {
		return err
	}
	after, err := s.rig.origin.served()
	switch fetched := after - before; {
	case err != nil:
		return err
	case s.workload.mode == hit && fetched > 0:
		return fmt.Errorf("did not cache: %d requests reached the origin", fetched)
	case s.workload.mode != hit && fetched < requests:
		return fmt.Errorf("only %d of %d requests reached the origin", fetched, requests)
	}
	return nil
}

func (s *server) traffic() *traffic {
	return &traffic{
		workload: s.workload,
		addr:     s.addr,
		rotation: s.workload.requests(),
		oneBody:  s.contender.role == floor && s.workload.mode == hit,
	}
}

func (s *server) summary() row {
	r := s.row
	r.cpu, r.rate, r.p99 = median(s.cpus), median(s.rates), median(s.p99s)
	if len(s.cpus) > 0 {
		r.cpuMin, r.cpuMax = slices.Min(s.cpus), slices.Max(s.cpus)
	}
	return r
}

// median returns zero for no samples.
func median(samples []float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	s := slices.Sorted(slices.Values(samples))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

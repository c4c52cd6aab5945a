//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"edgego/internal/testrig"
)

// A server is a contender set up for one workload, with its figures so far.
type server struct {
	*testrig.Process
	row
	rig         *rig
	dir         string
	addr, admin string

	processes family
	load      load // nil unless one runs or is paused
	last      reading
	tally     tally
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
	s.failure = cmp.Or(s.failure, s.stopLoad())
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

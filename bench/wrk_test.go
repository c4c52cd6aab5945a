//go:build linux

package main

import (
	"crypto/tls"
	"os"
	"testing"
	"time"

	"edgego/bench/lab"
	"edgego/internal/testrig"
)

func TestWrkStopsWhilePaused(t *testing.T) {
	if _, err := testrig.Tool("wrk"); err != nil {
		pick(os.Getenv("CI") == "true", t.Fatal, t.Skip)(err)
	}
	cpus, err := lab.TwoCPUs()
	if err != nil {
		pick(os.Getenv("CI") == "true", t.Fatal, t.Skip)(err)
	}
	s := &server{rig: &rig{memDir: t.TempDir(), cpus: cpus}, addr: serve(t, h1, new(tls.Config), sayBody).addr}
	s.workload, s.dir = workload{conns: 1}, t.TempDir()
	if err := os.Mkdir(s.memDir(), 0o700); err != nil {
		t.Fatal(err)
	}
	for range 10 { // Which thread wakes first is a race.
		k := must(startWrk(s)).(*wrk)
		hung := time.AfterFunc(replyTimeout, func() { _ = k.Process.Kill() })
		if err := rampUp(t.Context(), k, s.workload); err != nil {
			t.Error(err)
		}
		if err := k.pause(); err != nil {
			t.Error(err)
		}
		time.Sleep(5 * time.Millisecond)
		failed, err := k.stop()
		if hung.Stop(); failed != 0 || err != nil {
			t.Fatalf("%d failed requests, error %v", failed, err)
		}
	}
}

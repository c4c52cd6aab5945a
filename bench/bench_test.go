//go:build linux

package main

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"edgego/bench/lab"
)

func TestJudge(t *testing.T) {
	hit1k := workload{mode: hit, target: 1.5, orFloor: true}
	cost := func(name string, cpus ...float64) row {
		i := slices.IndexFunc(contenders, named(name))
		return row{workload: hit1k, contender: contenders[i], cores: 1, cpus: cpus}
	}
	with := func(r row, change func(*row)) row {
		change(&r)
		return r
	}
	for name, tc := range map[string]struct {
		rows []row
		want []bool
	}{
		"far enough ahead":     {[]row{cost("edgego", 6), cost("nginx", 9)}, []bool{true}},
		"the best peer counts": {[]row{cost("edgego", 6), cost("nginx", 9), cost("haproxy", 8)}, []bool{false}},
		"rounds are paired":    {[]row{cost("edgego", 4, 6, 6), cost("nginx", 6, 7, 9)}, []bool{true}},
		"near the floor":       {[]row{cost("edgego", 6), cost("nginx", 8), cost("floor", 5.5)}, []bool{true}},
		"far from the floor":   {[]row{cost("edgego", 6), cost("nginx", 8), cost("floor", 5.4)}, []bool{false}},
		"std against nginx":    {[]row{cost("edgego-std", 8), cost("nginx", 9), cost("haproxy", 7)}, []bool{true}},
		"a dear log":           {[]row{cost("edgego", 6), cost("edgego-log", 6.7)}, []bool{false}},
		"a log that drops":     {[]row{cost("edgego", 6), with(cost("edgego-log", 6), func(r *row) { r.dropped = 1 })}, []bool{false}},
		"errors":               {[]row{with(cost("edgego", 1), func(r *row) { r.errors = 1 }), cost("nginx", 9)}, []bool{false}},
		"a dear second core":   {[]row{cost("edgego", 6), with(cost("edgego", 7), func(r *row) { r.cores = 2 })}, []bool{false}},
		"no peer has figures": {
			[]row{cost("edgego", 6), with(cost("caddy"), func(r *row) { r.failure = io.EOF })}, []bool{false},
		},
		"fast but compressing less": {[]row{
			with(cost("edgego", 1), func(r *row) { r.compression = 2.9 }), with(cost("nginx", 9), func(r *row) { r.compression = 3 }),
		}, []bool{false}},
		"a peer that failed": {
			[]row{cost("edgego", 6), cost("nginx", 9), with(cost("haproxy", 0), func(r *row) { r.failure = io.EOF })}, []bool{true},
		},
	} {
		var got []bool
		for _, v := range judge(tc.rows) {
			got = append(got, v.met)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: met = %v, want %v", name, got, tc.want)
		}
	}
}

func TestWorkloadsNameContenders(t *testing.T) {
	for _, w := range workloads {
		for name := range strings.FieldsSeq(w.against) {
			if !slices.ContainsFunc(contenders, named(name)) {
				t.Errorf("%s runs against %q, which is no contender", w, name)
			}
		}
	}
}

func TestMemoryCountsUnmappedMemfd(t *testing.T) {
	fd, err := unix.MemfdCreate("bodies", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	self := lab.Family{os.Getpid()}
	before := self.Memory()
	if err := unix.Fallocate(fd, 0, 0, 64*mib); err != nil {
		t.Fatal(err)
	}
	if grown := self.Memory() - before; grown < 56*mib || grown > 72*mib {
		t.Errorf("memory grew by %d MiB, want about 64", grown/mib)
	}
}

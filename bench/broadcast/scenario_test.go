//go:build linux

package main

import (
	"os"
	"testing"
	"time"

	"edgego/bench/lab"
	"edgego/internal/testrig"
)

func TestEveryTrialYieldsAFigure(t *testing.T) {
	r := &rig{dir: t.TempDir(), contenders: contenders[:1]}
	var err error
	if r.cpus, err = lab.TwoCPUs(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err == nil {
		*edgegoPath, err = testrig.Build(r.dir, "edgego/cmd/edgego")
	}
	if err != nil {
		t.Fatal(err)
	}
	*subscribers, *rounds, *turn = 20, 1, 20*time.Millisecond
	for _, name := range []string{"plain", "channels", "paced"} {
		scenarios[name](r)
	}
	if len(r.report.rows) != 4 || r.report.failures != nil {
		t.Errorf("got the rows %v and the failures %q", r.report.rows, r.report.failures)
	}
}

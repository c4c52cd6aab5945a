//go:build linux

// Unruly runs edgego in a memory cgroup, and has crowds of clients misbehave on every protocol
// beside ordinary ones. It exits with 1 unless each is refused or ended, the ordinary ones are
// served, and the process survives and returns to its levels. It needs the right to make a cgroup.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"edgego/internal/testrig"
)

// patience bounds every wait. Only a failing run uses it up.
const patience = 30 * time.Second

var (
	program = flag.String("edgego", "", "run this `binary` instead of building one")
	engine  = flag.String("engine", "auto", "edgego's engine")
	capMiB  = flag.Int64("cap", 256, "the cgroup's memory, in `MiB`")
	copies  = flag.Int("copies", 2, "the clients of each kind that must be refused or timed out")
	period  = flag.Duration("period", 5*time.Second, "how long each crowd hoards")
	only    = flag.String("only", "", "take only the kinds of client that match this `regexp`")
	apart   = flag.Bool("apart", false, "have each kind hoard by itself, instead of all together")
	busy    = flag.Bool("busy", false, "judge only what holds on a busy machine too")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	do := run
	if os.Getenv(crowdVariable) != "" {
		do = misbehave
	}
	if err := do(); err != nil {
		log.Fatal("unruly: ", err)
	}
}

// allKinds is the table of clients.
func allKinds() []kind {
	return slices.Concat(overHTTP1, overTLS, overHTTP2, overHTTP3, pastLimits(), atHub, atAdmin, atStreams, atTunnel)
}

func run() error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	var ending, hoarding []string
	for _, k := range allKinds() {
		if chosen.MatchString(k.name) && k.end != "" && *copies > 0 {
			ending = append(ending, k.name)
		}
		if chosen.MatchString(k.name) && k.crowd > 0 && *period > 0 {
			hoarding = append(hoarding, k.name)
		}
	}
	if ending == nil && hoarding == nil {
		return errors.New("-only, -copies and -period leave no client to run")
	}
	dir, err := os.MkdirTemp("", "unruly")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *program == "" {
		*program, err = testrig.Build(dir, "edgego/cmd/edgego")
	} else {
		*program, err = filepath.Abs(*program)
	}
	if err != nil {
		return err
	}

	fmt.Print("| Beside | Clients | Cut for memory | Peak MiB | Ordinary requests | Failed | p50 | p99 | p99 without new connections | Worst p99 |\n|---|---|---|---|---|---|---|---|---|---|\n")
	var failures []error
	if !*busy {
		failures = append(failures, trial(dir, "nobody", crowd{Hoards: true}))
	}
	if ending != nil {
		failures = append(failures, trial(dir, fmt.Sprintf("%d kinds, until each is ended", len(ending)), crowd{Kinds: ending}))
	}
	if *apart {
		for _, name := range hoarding {
			failures = append(failures, trial(dir, name, crowd{Kinds: []string{name}, Hoards: true}))
		}
	} else if hoarding != nil {
		failures = append(failures, trial(dir, fmt.Sprintf("%d kinds that hoard", len(hoarding)), crowd{Kinds: hoarding, Hoards: true}))
	}
	return errors.Join(failures...)
}

// trial has a crowd misbehave at a new server, and prints a row.
func trial(dir, name string, c crowd) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("beside %s: %w", name, err)
		}
	}()
	timeouts := shortLimits
	if c.Hoards {
		timeouts = usualLimits
	}
	r, err := start(dir, timeouts)
	if err != nil {
		return err
	}
	defer r.stop()
	before, err := r.levels()
	if err != nil {
		return err
	}
	served, err := beginOrdinary(r)
	if err != nil {
		return err
	}
	clients, unended := c.run(r)
	unserved := served.end()
	cuts, err := r.metric("edgego_memory_cut_connections_total")
	if err != nil {
		return fmt.Errorf("the server is gone, with %d killed for memory: %w\n%s", r.group.kills(), err, r.edge.Output())
	} else if cuts > 0 && !c.Hoards {
		unended = errors.Join(unended, fmt.Errorf("%d were cut for memory, and so prove no timeout; lower -copies", cuts))
	} else if cuts == 0 && c.Hoards && len(c.Kinds) > 1 && !*busy {
		unended = errors.Join(unended, errors.New("nobody was cut, so the cap was not reached; raise -period"))
	}
	fmt.Printf("| %s | %s | %d | %d | %s |\n", name, clients, cuts, r.group.peak.Load()>>20, served)
	return errors.Join(unended, unserved, served.judge(cuts > 0), r.awaitLevels(before))
}

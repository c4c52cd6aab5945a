//go:build linux

// Broadcast measures what a delivery and a connection cost edgego's hub, Nchan and
// Centrifugo. It prints Markdown, and exits with 1 if a target is missed.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"edgego/bench/lab"
	"edgego/internal/testrig"
)

var (
	scenarioNames  = flag.String("scenarios", "plain,tls,channels,paced,idle", "what to measure")
	contenderNames = flag.String("contenders", "edgego,nchan,centrifugo", "whom to measure")
	rounds         = flag.Int("rounds", 5, "how many turns each contender has")
	turn           = flag.Duration("turn", time.Second, "the least length of a turn")
	subscribers    = flag.Int("subscribers", 5000, "the subscribers of a broadcast")
	idlers         = flag.Int("idle", 18000, "the connections of the idle scenario")
	heartbeat      = flag.Duration("heartbeat", 5*time.Second, "the time between pings in the idle scenario, in whole seconds")
	engine         = flag.String("engine", "auto", "edgego's engine")
	edgegoPath     = flag.String("edgego", "", "edgego's binary (default: build it)")
	centrifugoPath = flag.String("centrifugo", "centrifugo", "Centrifugo's binary")
	nchanModule    = flag.String("nchan", "/usr/lib/nginx/modules/ngx_nchan_module.so", "Nchan's module")
)

// rig is what all scenarios share.
type rig struct {
	dir        string
	cpus       []int // the servers', and the clients'
	cert       lab.Certificate
	contenders []*contender
	report     report
}

func main() {
	flag.Parse()
	r := new(rig)
	if err := r.run(); err != nil {
		fmt.Fprintln(os.Stderr, "broadcast:", err)
		os.Exit(1)
	} else if !r.report.print(r.contenders) {
		os.Exit(1)
	}
}

func (r *rig) run() (err error) {
	for name := range strings.SplitSeq(*contenderNames, ",") {
		i := slices.IndexFunc(contenders, func(c *contender) bool { return c.name == name })
		if i < 0 {
			return fmt.Errorf("there is no contender %q", name)
		}
		r.contenders = append(r.contenders, contenders[i])
	}
	if r.dir, err = os.MkdirTemp("", "edgego-broadcast"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	if err := r.prepare(); err != nil {
		return err
	}
	for name := range strings.SplitSeq(*scenarioNames, ",") {
		if scenarios[name] == nil {
			return fmt.Errorf("there is no scenario %q", name)
		}
		fmt.Fprintln(os.Stderr, "measuring", name)
		scenarios[name](r)
	}
	return nil
}

func (r *rig) prepare() (err error) {
	if *edgegoPath == "" {
		if *edgegoPath, err = testrig.Build(r.dir, "edgego/cmd/edgego"); err != nil {
			return err
		}
	}
	if r.cpus, err = lab.TwoCPUs(); err != nil {
		return err
	} else if r.cert, err = lab.NewCertificate(r.dir, "localhost"); err != nil {
		return err
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400) // our pauses would count as the server's latency
	return lab.PinSelf(r.cpus[1])
}

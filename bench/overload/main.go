// Overload sends a pool three times what its origin can serve, and shows what
// becomes of edgego's memory and of the latency of the requests that it accepts.
// It exits with 1 unless both stay flat. It reads the memory from /proc.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edgego/internal/testrig"
)

// The origin works on so many requests at once, each for so long. The rest wait inside it.
const (
	workers  = 20
	service  = 20 * time.Millisecond
	capacity = workers * int(time.Second/service) // a second
)

const configuration = `{admin: off, access_log: off, data_dir: state,
pools: {app: {servers: '%s', max_requests: %d}}, sites: {listen: '%s', routes: {proxy: app}}}`

func main() {
	log.SetFlags(0)
	binary := flag.String("edgego", "", "run this `binary` instead of building one")
	period := flag.Duration("period", 3*time.Second, "the time that each of the six rows covers")
	flag.Parse()
	if err := run(*binary, *period); err != nil {
		log.Fatal("overload: ", err)
	}
}

func run(binary string, period time.Duration) error {
	dir, err := os.MkdirTemp("", "overload")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		binary, err = testrig.Build(dir, "edgego/cmd/edgego")
	} else {
		binary, err = filepath.Abs(binary)
	}
	busy := make(chan struct{}, workers)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		busy <- struct{}{}
		time.Sleep(service)
		<-busy
		_, _ = w.Write(make([]byte, 1024))
	}))
	defer origin.Close()
	addr, noAddr := testrig.FreeAddr()
	text := fmt.Appendf(nil, configuration, origin.URL, workers, addr)
	if err := errors.Join(err, noAddr, os.WriteFile(filepath.Join(dir, "edgego.yaml"), text, 0o600)); err != nil {
		return err
	}
	edge, err := testrig.Serve(exec.Command(binary, "run", "-c", "edgego.yaml"), dir, addr)
	if err != nil {
		return err
	}
	defer edge.Stop()
	return report(measure("http://"+addr, edge.Pid(), period), period)
}

// A row is the requests that were due in one period.
type row struct {
	rate   int
	memory float64 // in MiB, at its end

	mu           sync.Mutex
	accepted     []time.Duration
	shed, failed int
}

// measure sends requests on schedule, whether or not earlier ones have been answered.
func measure(url string, pid int, period time.Duration) (rows []*row) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}, Timeout: 10 * time.Second}
	var requests sync.WaitGroup
	defer requests.Wait()
	due := time.Now()
	for _, rate := range append([]int{capacity / 2}, slices.Repeat([]int{3 * capacity}, 5)...) {
		r := &row{rate: rate}
		for end := due.Add(period); due.Before(end); due = due.Add(time.Second / time.Duration(rate)) {
			time.Sleep(time.Until(due))
			due := due
			requests.Go(func() { r.ask(client, url, due) })
		}
		var size, resident int
		statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		_, _ = fmt.Sscan(string(statm), &size, &resident) // report refuses a zero
		r.memory, rows = float64(resident*os.Getpagesize())/(1<<20), append(rows, r)
	}
	return rows
}

func (r *row) ask(client *http.Client, url string, due time.Time) {
	resp, err := client.Get(url)
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil && resp.StatusCode == http.StatusOK:
		r.accepted = append(r.accepted, time.Since(due))
	case err == nil && resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get("Retry-After") != "":
		r.shed++
	default:
		r.failed++
	}
}

func (r *row) percentile(p int) time.Duration {
	slices.Sort(r.accepted)
	return r.accepted[len(r.accepted)*p/100].Round(100 * time.Microsecond)
}

func report(rows []*row, period time.Duration) error {
	fmt.Print("| Until | Offered/s | Served/s | Shed/s | p50 | p99 | Memory |\n|---|---|---|---|---|---|---|\n")
	for i, r := range rows {
		if r.failed > 0 || len(r.accepted) == 0 || r.memory == 0 {
			return fmt.Errorf("%d requests failed and %d were served, in %.1f MiB", r.failed, len(r.accepted), r.memory)
		}
		fmt.Printf("| %v | %d | %.0f | %.0f | %v | %v | %.1f MiB |\n", time.Duration(i+1)*period, r.rate,
			float64(len(r.accepted))/period.Seconds(), float64(r.shed)/period.Seconds(), r.percentile(50), r.percentile(99), r.memory)
	}
	// The first overloaded period is for the heap to reach its working size.
	first, last := rows[2], rows[len(rows)-1]
	if last.memory > 1.1*first.memory || last.percentile(99) > first.percentile(99)*5/4 {
		return errors.New("memory or latency grew")
	}
	return nil
}

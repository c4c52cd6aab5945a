//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// traffic sends a workload's requests through clients, which check the
// bodies and can keep to a schedule; wrk does neither.
type traffic struct {
	workload workload
	endpoint endpoint
	rotation []string
	oneBody  bool // the server has the same reply for every URL
}

// fetches numbers the unique URLs, with a prefix that keeps them apart from wrk's.
var fetches atomic.Int64

func (t *traffic) fetch(c *client, i int) error {
	i %= urls
	if t.workload.reconnect {
		defer c.close()
	}
	request := t.rotation[i]
	if t.workload.mode == miss {
		request = strings.Replace(request, uniqueMark, "c"+strconv.FormatInt(fetches.Add(1), 10), 1)
	}
	return c.exchange(request, t.workload.object(pick(t.oneBody, 0, i)).body())
}

// fetchAll requests every URL once, and returns the size of the bodies that came compressed.
func (t *traffic) fetchAll(ctx context.Context) (int, error) {
	var taken, encoded atomic.Int64
	err := withClients(ctx, t.endpoint, 8, t.workload.streams(), func(ctx context.Context, c *client) error {
		for i := taken.Add(1); i <= urls && ctx.Err() == nil; i = taken.Add(1) {
			if err := t.fetch(c, int(i)); err != nil {
				return err
			}
			encoded.Add(c.encoded.Swap(0))
		}
		return nil
	})
	return int(encoded.Load()), err
}

// p99 sends requests at the workload's rate for d. The loop is open: latency
// runs from when a request was due, so a stall counts against every request
// that it delays.
func (t *traffic) p99(ctx context.Context, d time.Duration) (time.Duration, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // Our pauses would count as the server's.
	type job struct {
		i   int
		due time.Time
	}
	latencies := make([]time.Duration, int(d.Seconds()*float64(t.workload.rate)))
	jobs := make(chan job, len(latencies))

	var connected sync.WaitGroup
	connected.Add(t.workload.connections())
	paced := make(chan error, 1)
	go func() {
		defer close(jobs)
		connected.Wait()
		paced <- pace(ctx, len(latencies), time.Second/time.Duration(t.workload.rate), func(i int, due time.Time) {
			jobs <- job{i, due}
		})
	}()
	err := withClients(ctx, t.endpoint, t.workload.connections(), 1, func(_ context.Context, c *client) error {
		err := t.fetch(c, 0)
		connected.Done()
		if err != nil {
			return err
		}
		for j := range jobs {
			if err := t.fetch(c, j.i); err != nil {
				return err
			}
			latencies[j.i] = time.Since(j.due)
		}
		return nil
	})
	if err := errors.Join(err, <-paced); err != nil {
		return 0, err
	}
	slices.Sort(latencies)
	return latencies[(len(latencies)-1)*99/100], nil
}

// pace calls tick n times, an interval apart. It sleeps on a timerfd, because
// Go's own timers wake up to a millisecond late.
func pace(ctx context.Context, n int, interval time.Duration, tick func(i int, due time.Time)) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	period := unix.NsecToTimespec(interval.Nanoseconds())
	due := time.Now()
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil); err != nil {
		return err
	}
	for i := 0; i < n && ctx.Err() == nil; {
		var expired uint64
		if err := binary.Read(timer, binary.NativeEndian, &expired); err != nil {
			return err
		}
		for end := min(n, i+int(expired)); i < end; i++ {
			due = due.Add(interval)
			tick(i, due)
		}
	}
	return nil
}

//go:build linux

package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// A goLoad is made by this process's own clients, for what wrk and h2load can
// not do or check: HTTP/3, and handshakes that are surely full or resumed.
type goLoad struct {
	gate    sync.RWMutex // held by each request, and by a pause
	paused  bool
	replies atomic.Int64
	cancel  context.CancelFunc
	done    chan struct{}
	err     error // set before done is closed
}

func startGoLoad(s *server) (load, error) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &goLoad{cancel: cancel, done: make(chan struct{})}
	t, w := s.traffic(), s.workload
	var taken atomic.Int64
	fetch := func(c *client) error {
		l.gate.RLock()
		defer l.gate.RUnlock()
		defer l.replies.Add(1)
		return t.fetch(c, int(taken.Add(1)))
	}
	go func() {
		defer close(l.done)
		l.err = withClients(ctx, t.endpoint, w.connections(), w.streams(), func(ctx context.Context, c *client) (err error) {
			for err == nil && ctx.Err() == nil {
				err = fetch(c)
			}
			return err
		})
	}()
	return l, nil
}

// pause waits for the requests in flight.
func (l *goLoad) pause() error {
	l.gate.Lock()
	l.paused = true
	return nil
}

func (l *goLoad) resume() error {
	if l.paused {
		l.paused = false
		l.gate.Unlock()
	}
	return nil
}

// count fails once any request has.
func (l *goLoad) count() (int, error) {
	select {
	case <-l.done:
		return 0, l.err
	default:
		return int(l.replies.Load()), nil
	}
}

func (l *goLoad) stop() (int, error) {
	l.cancel()
	err := l.resume()
	<-l.done
	return 0, pick(errors.Is(l.err, context.Canceled), err, l.err)
}

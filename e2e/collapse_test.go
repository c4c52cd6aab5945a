package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"testing"
	"time"
)

// waiter is a request under way.
type waiter struct {
	*session
	done chan struct{}
	resp *http.Response
	err  error
}

func (w *waiter) response(t *testing.T) *http.Response {
	next(t, w.done, "a response")
	check(t, w.err)
	return w.resp
}

// crowd sends the same request n times, and returns once all are on their way.
// Where the protocol allows it, several share a connection.
func (e *edge) crowd(t *testing.T, n int, target string) (clients []*waiter) {
	const streamsEach = 16
	var shared *session
	sent := make(chan struct{}, n)
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent <- struct{}{} }}
	for i := range n {
		if i%streamsEach == 0 || !e.setup.multiplexesClients() {
			shared = e.connect(t)
		}
		w := &waiter{session: shared, done: make(chan struct{})}
		clients = append(clients, w)
		go func() {
			defer close(w.done)
			w.resp, w.err = w.do(httptrace.WithClientTrace(w.ctx, trace), "GET", target, nil) //nolint:bodyclose // the caller's
		}()
		next(t, sent, "a request to be sent")
	}
	time.Sleep(100 * time.Millisecond) // nothing announces that a request has begun to wait
	return clients
}

// pass waits for a gate to be closed, or for the test to end.
func pass(t *testing.T, gate <-chan struct{}) {
	select {
	case <-gate:
	case <-t.Context().Done():
	}
}

func TestColdObjectIsFetchedOnce(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		var fetches atomic.Int32
		o, head, tail := object{1, 40 << 10}, make(chan struct{}), make(chan struct{})
		e := s.configure(t, cached, func(w http.ResponseWriter, _ *http.Request) {
			fetches.Add(1)
			pass(t, head)
			w.Header().Set("Cache-Control", "max-age=600")
			_, _ = w.Write(o.bytes()[:1000])
			_ = http.NewResponseController(w).Flush()
			pass(t, tail)
			_, _ = w.Write(o.bytes()[1000:])
		}).run(t)
		n := 1000
		if s.client == h1s { // each costs a handshake
			n = 100
		}
		clients := e.crowd(t, n, "/")
		close(head)
		var bodies []io.ReadCloser
		for _, c := range clients { // all are answered while the fill is incomplete
			bodies = append(bodies, c.response(t).Body) //nolint:bodyclose // verify closes it
		}
		close(tail)
		for _, body := range bodies {
			check(t, o.verify(body))
		}
		if n := fetches.Load(); n != 1 {
			t.Errorf("%d fetches, want 1", n)
		}
	})
}

func TestPrivateReplyReleasesWaitersTogether(t *testing.T) {
	const clients = 20
	eachSetup(t, func(t *testing.T, s setup) {
		var fetches atomic.Int32
		first, rest := make(chan struct{}), make(chan struct{})
		e := s.configure(t, cached, func(w http.ResponseWriter, _ *http.Request) {
			n := fetches.Add(1)
			switch n {
			case 1:
				pass(t, first)
			case clients:
				close(rest)
			default: // fetches made one after another would never get past this
				pass(t, rest)
			}
			w.Header().Set("Cache-Control", "private, max-age=600")
			fmt.Fprint(w, n)
		}).run(t)
		crowd := e.crowd(t, clients, "/")
		close(first)
		replies := map[string]bool{}
		for _, c := range crowd {
			resp := c.response(t)
			body, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			check(t, err)
			replies[string(body)] = true
		}
		if len(replies) != clients {
			t.Errorf("%d clients got only these replies: %v", clients, replies)
		}
	})
}

func TestFailingOriginIsRetriedWithBackOff(t *testing.T) {
	const requests = 100
	for _, directive := range []string{"stale-if-error", "stale-while-revalidate"} {
		t.Run(directive, func(t *testing.T) {
			eachSetup(t, func(t *testing.T, s setup) {
				var fetches atomic.Int32
				e := s.configure(t, cached, func(w http.ResponseWriter, r *http.Request) {
					if fetches.Add(1) > 1 {
						w.WriteHeader(http.StatusServiceUnavailable)
						return
					}
					w.Header().Set("Cache-Control", "max-age=60, "+directive+"=600")
					w.Header().Set("Age", "100")
					_, _ = w.Write(object{1, 10}.bytes())
				}).run(t)
				for range requests {
					e.fetch(t, object{1, 10}, "")
				}
				if !eventually(func() bool { return fetches.Load() > 1 }) || fetches.Load() > requests/5 {
					t.Errorf("%d fetches for %d requests", fetches.Load(), requests)
				}
			})
		})
	}
}

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tinylib/msgp/msgp"

	"edgego/internal/broadcast"
)

const hubKey = "key-for-the-tests"

// hubSite has a hub under /live/ with these settings beside its key.
func hubSite(settings string) string {
	return "sites: {listen: '127.0.0.1:0', routes: {path: /live/, hub: {publish_key: " + hubKey + ", " + settings + "}}}\n"
}

func (s setup) startHub(t *testing.T, config string) *edge {
	return s.configureFor(t, config, "").run(t)
}

// eachWebSocketSetup runs test on every engine, and under TLS on a loop and without one.
func eachWebSocketSetup(t *testing.T, test func(*testing.T, setup)) {
	eachOf(t, []setup{{"uring", h1, h1}, {"epoll", h1s, h1}, {"std", h1, h1}, {"std", h1s, h1}}, test)
}

// onOneSetup is for what lies above the connections.
func onOneSetup(t *testing.T, test func(*testing.T, setup)) {
	eachOf(t, []setup{{"epoll", h1, h1}}, test)
}

func (e *edge) tryPublish(channel, contentType, body string) (p broadcast.Position, err error) {
	req := surely(http.NewRequest("POST", e.url("/live/"+channel), strings.NewReader(body)))
	req.Header = http.Header{"Authorization": {"Bearer " + hubKey}, "Content-Type": {contentType}}
	resp, err := e.client.Do(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return p, fmt.Errorf("publishing: %s %s (%w)", resp.Status, answer, err)
	}
	return p, json.Unmarshal(answer, &p)
}

func (e *edge) publish(t *testing.T, channel, text string) broadcast.Position {
	t.Helper()
	p, err := e.tryPublish(channel, "text/plain", text)
	check(t, err)
	return p
}

func (e *edge) hubMetric(t *testing.T, name string) string {
	return e.metricText(t, "edgego_hub_"+name)
}

// metricText returns the first value of a metric, whatever its labels.
func (e *edge) metricText(t *testing.T, name string) string {
	resp, err := e.client.Get(e.adminURL + "/metrics")
	check(t, err)
	defer resp.Body.Close()
	return string(regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (.*)`).FindSubmatch(surely(io.ReadAll(resp.Body)))[1])
}

func (e *edge) awaitHubMetric(t *testing.T, name, want string) {
	t.Helper()
	if !eventually(func() bool { return e.hubMetric(t, name) == want }) {
		t.Fatalf("%s is %s, not %s", name, e.hubMetric(t, name), want)
	}
}

// hubSocket is a WebSocket to a hub.
type hubSocket struct {
	*websocket.Conn
	t        *testing.T
	ctx      context.Context
	response *http.Response
}

func (e *edge) tryWebSocket(t *testing.T, target string, options websocket.DialOptions) (*hubSocket, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(cancel)
	options.HTTPClient = &http.Client{CheckRedirect: stay, Transport: e.client.Transport}
	conn, resp, err := websocket.Dial(ctx, e.url(target), &options) //nolint:bodyclose // Dial sees to it
	if err == nil {
		conn.SetReadLimit(-1)
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return &hubSocket{conn, t, ctx, resp}, err
}

func (e *edge) webSocket(t *testing.T, target string, subprotocol ...string) *hubSocket {
	t.Helper()
	s, err := e.tryWebSocket(t, target, websocket.DialOptions{Subprotocols: subprotocol})
	check(t, err)
	return s
}

func (s *hubSocket) gets(kind websocket.MessageType, want string) {
	s.t.Helper()
	if gotKind, got, err := s.Read(s.ctx); err != nil || gotKind != kind || string(got) != want {
		s.t.Fatalf("got %v %.80q of %d bytes (%v), want %v %.80q of %d", gotKind, got, len(got), err, kind, want, len(want))
	}
}

// closesWith reads to the end, and returns how many messages came before.
func (s *hubSocket) closesWith(want websocket.StatusCode) (messages int) {
	s.t.Helper()
	for ; ; messages++ {
		if _, _, err := s.Read(s.ctx); websocket.CloseStatus(err) == want {
			return messages
		} else if err != nil {
			s.t.Fatalf("got %v, want close code %d", err, want)
		}
	}
}

// say sends a command, written as JSON, in the socket's subprotocol.
func (s *hubSocket) say(format string, args ...any) {
	kind, command := websocket.MessageText, fmt.Appendf(nil, format, args...)
	if s.Subprotocol() == "edgego.v1.msgpack" {
		var fields struct {
			Binary []byte
			JSON   json.RawMessage
		}
		var all map[string]any
		d := json.NewDecoder(bytes.NewReader(command))
		d.UseNumber()
		check(s.t, d.Decode(&all))
		if check(s.t, json.Unmarshal(command, &fields)); fields.Binary != nil {
			all["binary"] = fields.Binary
		} else if fields.JSON != nil {
			all["json"] = string(fields.JSON)
		}
		kind, command = websocket.MessageBinary, surely(msgp.AppendMapStrIntf(nil, all))
	}
	check(s.t, s.Write(s.ctx, kind, command))
}

// packet returns the next one as JSON, whatever the subprotocol.
func (s *hubSocket) packet() ([]byte, error) {
	kind, data, err := s.Read(s.ctx)
	if err != nil || kind == websocket.MessageText {
		return data, err
	}
	fields, _, err := msgp.ReadMapStrIntfBytes(data, nil)
	if text, ok := fields["json"].(string); ok {
		fields["json"] = json.RawMessage(text)
	}
	return surely(json.Marshal(fields)), err
}

// hears checks that the next packets match the patterns, in any order.
func (s *hubSocket) hears(patterns ...string) {
	s.t.Helper()
	var got []byte
	for range patterns {
		packet, err := s.packet()
		check(s.t, err)
		got = append(append(got, packet...), '\n')
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(got) {
			s.t.Fatalf("no match for %#q in:\n%s", pattern, got)
		}
	}
}

// eventStream is a subscription by server-sent events.
type eventStream struct {
	io.Closer
	lines *bufio.Reader
}

func (e *edge) eventStream(t *testing.T, target, lastID string) *eventStream {
	req := surely(http.NewRequestWithContext(t.Context(), "GET", e.url(target), nil))
	req.Header.Set("Last-Event-ID", lastID)
	resp, err := e.client.Do(req) //nolint:bodyclose // with the test
	check(t, err)
	return newEventStream(t, resp)
}

func newEventStream(t *testing.T, resp *http.Response) *eventStream {
	t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s", resp.Request.URL, resp.Status)
	}
	return &eventStream{resp.Body, bufio.NewReader(resp.Body)}
}

// next returns the lines of an event.
func (s *eventStream) next() (event string, err error) {
	for err == nil && !strings.HasSuffix(event, "\n\n") {
		var line string
		line, err = s.lines.ReadString('\n')
		event += line
	}
	return strings.TrimSuffix(event, "\n\n"), err
}

func (s *eventStream) gets(t *testing.T, format string, args ...any) {
	t.Helper()
	if got, err := s.next(); err != nil || got != fmt.Sprintf(format, args...) {
		t.Fatalf("got %.200q (%v), want %.200q", got, err, fmt.Sprintf(format, args...))
	}
}

// skipsTo reads up to an event.
func (s *eventStream) skipsTo(t *testing.T, want string) {
	t.Helper()
	for got, err := s.next(); got != want; got, err = s.next() {
		if err != nil {
			t.Fatalf("no event %q: %v", want, err)
		}
	}
}

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestHubWebSocket(t *testing.T) {
	eachWebSocketSetup(t, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite("subscribe: anyone, client_publish: ['chat/*']"))
		plain := e.webSocket(t, "/live/news")
		deflated, err := e.tryWebSocket(t, "/live/news", websocket.DialOptions{CompressionMode: websocket.CompressionContextTakeover})
		check(t, err)
		wantContains(t, deflated.response.Header.Get("Sec-WebSocket-Extensions"), "permessage-deflate")
		for _, m := range []struct {
			contentType, body string
			kind              websocket.MessageType
		}{
			{"text/plain; charset=utf-8", "héllo", websocket.MessageText},
			{"Application/JSON", `{"a": 1}`, websocket.MessageText},
			{"application/x-www-form-urlencoded", "", websocket.MessageText},
			{"text/csv", strings.Repeat("a,b\r\n", 20000), websocket.MessageText},
			{"", "\x00\xff", websocket.MessageBinary},
			{"image/png", string(noise()[:1<<20]), websocket.MessageBinary},
		} {
			_, err := e.tryPublish("news", m.contentType, m.body)
			check(t, err)
			plain.gets(m.kind, m.body)
			deflated.gets(m.kind, m.body)
		}

		// A reload keeps connections, positions and history.
		before := e.publish(t, "news", "before")
		e.write(t, "edgego.yaml", hubSite("subscribe: anyone, client_publish: ['chat/*'], heartbeat: 1m, history: {messages: 1}"))
		e.reload(t)
		e.publish(t, "news", "after")
		plain.gets(websocket.MessageText, "before")
		plain.gets(websocket.MessageText, "after")
		e.webSocket(t, "/live/news?since="+before.String()).gets(websocket.MessageText, "after")
		before.Offset--
		e.webSocket(t, "/live/news?since="+before.String()).closesWith(4410)

		chat := e.webSocket(t, "/live/chat/1")
		for _, w := range []*hubSocket{chat, plain} {
			check(t, w.Write(w.ctx, websocket.MessageText, []byte("hi")))
		}
		chat.gets(websocket.MessageText, "hi")
		plain.closesWith(4403)
		check(t, chat.Write(chat.ctx, websocket.MessageBinary, make([]byte, 1<<20+1)))
		chat.closesWith(websocket.StatusMessageTooBig)

		e.write(t, "edgego.yaml", "sites: {listen: '127.0.0.1:0', routes: {static: .}}")
		e.reload(t)
		deflated.closesWith(websocket.StatusGoingAway)
	})
}

func TestHubRawFrames(t *testing.T) {
	eachWebSocketSetup(t, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite("subscribe: anyone, client_publish: '*'"))
		const handshake = "GET /live/a HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n" +
			"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
		const noMask = "\x00\x00\x00\x00"
		w := e.dial(t)
		// An unsolicited pong, and a message in two frames around a ping, right behind the handshake.
		w.send(t, handshake+"\x8a\x80"+noMask+"\x01\x81"+noMask+"a"+"\x89\x81"+noMask+"p"+"\x80\x81"+noMask)
		w.expect(t, `^HTTP/1.1 101 .*Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK\+xOo=\r\n.*\r\n\r\n`)
		w.send(t, "b"+"\x88\x82"+noMask+"\x03\xe8")
		if got, err := io.ReadAll(w.in); err != nil || string(got) != "\x8a\x01p"+"\x81\x02ab"+"\x88\x02\x03\xe8" {
			t.Errorf("got %q, %v", got, err)
		}
		for wrong, status := range map[string]string{"Version: 13": "426 .*Sec-WebSocket-Version: 13", "Key: dGhl": "400 "} {
			w := e.dial(t)
			w.send(t, strings.Replace(handshake, wrong, wrong+"0", 1))
			w.expect(t, "^HTTP/1.1 "+status)
		}

		e.write(t, "edgego.yaml", hubSite("subscribe: anyone, heartbeat: 20ms"))
		e.reload(t)
		w = e.dial(t)
		w.send(t, handshake)
		w.expect(t, "\r\n\r\n")
		if got, err := io.ReadAll(w.in); err != nil || string(got) != "\x89\x00"+"\x88\x08\x11\x38silent" {
			t.Errorf("a silent client got %q, %v", got, err)
		}
	})
}

func TestHubEventStream(t *testing.T) {
	rows := []setup{{"uring", h1, h1}, {"uring", h2, h1}, {"epoll", h1s, h1}, {"epoll", h3, h1}, {"std", h1, h1}, {"std", h2c, h1}}
	eachOf(t, rows, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite("subscribe: anyone, history: {messages: 3}, limits: {message_size: 100KiB}"))
		first := e.publish(t, "news", "missed")
		live := e.eventStream(t, "/live/news", "")
		live.gets(t, "retry: 1000\nid: %s", first)
		lines := e.publish(t, "news", "a\r\n b\rid: 7\n\n")
		binary, err := e.tryPublish("news", "", string(noise()[:100<<10]))
		check(t, err)
		empty := e.publish(t, "news", "")
		resumed := e.eventStream(t, "/live/news?since=ignored", first.String())
		resumed.gets(t, "retry: 1000")
		for _, stream := range []*eventStream{live, resumed} {
			stream.gets(t, "id: %s\ndata: a\ndata:  b\ndata: id: 7\ndata: \ndata: ", lines)
			stream.gets(t, "id: %s\nevent: binary\ndata: %s", binary, base64.StdEncoding.EncodeToString(noise()[:100<<10]))
			stream.gets(t, "id: %s\ndata: ", empty)
		}
		for _, id := range []string{first.Epoch + "-0", first.Epoch + "-99", "other-4", "17"} {
			late := e.eventStream(t, "/live/news", id)
			late.gets(t, "retry: 1000")
			late.gets(t, "id: %s\nevent: gap\ndata: %[1]s", empty)
			late.Close()
		}
		resumed.Close()
		e.awaitHubMetric(t, "clients", "1")

		// A quiet channel whose history has expired: nothing was missed, and heartbeats follow.
		e.write(t, "edgego.yaml", hubSite("subscribe: anyone, heartbeat: 20ms, history: {ttl: 1ms}"))
		e.reload(t)
		last := e.publish(t, "news", "last")
		e.awaitHubMetric(t, "history_bytes", "0")
		quiet := e.eventStream(t, "/live/news", last.String())
		quiet.gets(t, "retry: 1000")
		quiet.gets(t, ":")
		quiet.gets(t, ":")

		needSignals(t)
		check(t, e.cmd.Process.Signal(signals["TERM"]))
		e.await(t, "stderr.log", "msg=draining")
		live.gets(t, "id: %s\ndata: last", last)
		live.gets(t, "event: close\ndata: going away")
		if _, err := live.next(); !errors.Is(err, io.EOF) {
			t.Errorf("the stream ended with %v", err)
		}
	})
}

// Those that read get all in one order, while one that does not is closed.
func TestHubSlowReaders(t *testing.T) {
	eachOf(t, []setup{{"uring", h1, h1}, {"epoll", h1s, h1}, {"std", h1, h1}, {"epoll", h2, h1}}, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite("subscribe: anyone, limits: {message_size: 256KiB, backlog: 512KiB}"))
		var next, end func()
		body := strings.Repeat("x", 256<<10)
		if s.client == h2 {
			stalled := e.eventStream(t, "/live/a", "")
			next, end = func() {}, func() { stalled.skipsTo(t, "event: close\ndata: slow") }
		} else {
			stalled, brisk := e.webSocket(t, "/live/a"), e.webSocket(t, "/live/a")
			next, end = func() { brisk.gets(websocket.MessageText, body) }, func() { stalled.closesWith(4499) }
		}
		for n := 0; e.hubMetric(t, "slow_clients_total") != "1"; n++ {
			if n == 100 {
				t.Fatal("the reader was not closed")
			}
			for range 4 {
				e.publish(t, "a", body)
				next()
			}
		}
		end()
	})
}

func TestHubOneOrder(t *testing.T) {
	eachWebSocketSetup(t, func(t *testing.T, s setup) {
		const publishers, each = 4, 40
		e := s.startHub(t, hubSite("subscribe: anyone"))
		sockets := make([]*hubSocket, 12)
		for i := range sockets {
			sockets[i] = e.webSocket(t, "/live/a")
		}
		var bodies [publishers*each + 1]string // by offset
		together(t, publishers, func(i int) error {
			for n := range each {
				body := fmt.Sprint(i, n, strings.Repeat(".", n*n*n/3))
				p, err := e.tryPublish("a", "text/plain", body)
				if err != nil {
					return err
				}
				bodies[p.Offset] = body
			}
			return nil
		})
		for _, w := range sockets {
			for _, body := range bodies[1:] {
				w.gets(websocket.MessageText, body)
			}
		}
	})
}

func TestHubIdleClientsHoldNoGoroutine(t *testing.T) {
	needLinux(t)
	onOneSetup(t, func(t *testing.T, s setup) {
		const clients = 100
		e := s.startHub(t, hubSite("subscribe: anyone"))
		for range clients {
			e.webSocket(t, "/live/a")
			e.eventStream(t, "/live/a", "")
		}
		e.publish(t, "a", "hello")
		if n := surely(strconv.Atoi(e.metricText(t, "go_goroutines"))); n >= clients {
			t.Errorf("the server has %d goroutines", n)
		}
	})
}

func TestHubUDP(t *testing.T) {
	onOneSetup(t, func(t *testing.T, s setup) {
		var receivers [2]net.PacketConn
		for i := range receivers {
			receivers[i] = surely(net.ListenPacket("udp", "127.0.0.1:0"))
			defer receivers[i].Close()
			check(t, receivers[i].SetDeadline(time.Now().Add(2*patience)))
		}
		e := s.startHub(t, hubSite(fmt.Sprintf("subscribe: anyone, udp: {channel: ticks, to: ['%s', '%s']}", receivers[0].LocalAddr(), receivers[1].LocalAddr())))
		for i, size := range []int{1, 8195, 65508, 65507} {
			body := strings.Repeat(strconv.Itoa(i), size)
			e.publish(t, "other", "no")
			if e.publish(t, "ticks", body); size > 65507 {
				e.awaitHubMetric(t, "unsent_datagrams_total", "2")
				e.reload(t)
				continue
			}
			for _, r := range receivers {
				got := make([]byte, 1<<16)
				if n, _, err := r.ReadFrom(got); err != nil || string(got[:n]) != body {
					t.Fatalf("got %d bytes (%v), want %d", n, err, size)
				}
			}
		}
	})
}

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"edgego/internal/broadcast"
	"edgego/internal/testrig"
)

func (s setup) startNode(t *testing.T, redis *testrig.Redis, settings string) *edge {
	return s.startHub(t, "redis: "+redis.URL()+"\n"+hubSite("subscribe: anyone, "+settings))
}

// ledger is what publishers were told and subscribers saw. No position may stand for two bodies.
type ledger struct {
	t      *testing.T
	mu     sync.Mutex
	bodies map[broadcast.Position]string
	at     map[int]broadcast.Position // of each subscriber
	acked  int
	gaps   int
}

func (l *ledger) record(p broadcast.Position, body string) {
	if other, ok := l.bodies[p]; ok && other != body {
		l.t.Errorf("%s is both %q and %q", p, other, body)
	}
	l.bodies[p] = body
}

func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) await(what string, done func() bool) {
	if !eventually(func() (ok bool) {
		l.locked(func() { ok = done() })
		return ok
	}) {
		l.t.Fatalf("waited in vain for %s", what)
	}
}

// publish sends each body once, whatever becomes of it.
func (l *ledger) publish(ctx context.Context, e *edge, name string) {
	for n := 0; ctx.Err() == nil; n++ {
		body := name + strconv.Itoa(n)
		if p, err := e.tryPublish("a", "text/plain", body); err == nil {
			l.locked(func() { l.record(p, body); l.acked++ })
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// subscribe checks that each message follows the last, or a gap. After so many
// it resumes on the next node.
func (l *ledger) subscribe(ctx context.Context, id int, nodes []*edge, stay int, at broadcast.Position) {
	seen := map[string]bool{}
	for turn := id; ctx.Err() == nil; turn++ {
		w, err := nodes[turn%len(nodes)].tryWebSocket(l.t, "/live/", websocket.DialOptions{Subprotocols: []string{"edgego.v1.json"}})
		if err == nil {
			err = w.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"type": "subscribe", "channel": "a", "epoch": %q, "offset": %d}`, at.Epoch, at.Offset))
			w.ctx = ctx
		}
		for n := 0; err == nil && n < stay; n++ {
			var p struct {
				Type, Text string
				broadcast.Position
			}
			var packet []byte
			if packet, err = w.packet(); err != nil || json.Unmarshal(packet, &p) != nil || p.Type == "error" {
				break
			}
			l.locked(func() {
				switch p.Type {
				case "gap":
					l.gaps++
				case "message":
					if p.Position != (broadcast.Position{Epoch: at.Epoch, Offset: at.Offset + 1}) || seen[p.Text] {
						l.t.Errorf("subscriber %d got %s after %s", id, packet, at)
					}
					seen[p.Text] = true
					l.record(p.Position, p.Text)
				}
				at, l.at[id] = p.Position, p.Position
			})
		}
		if err != nil && ctx.Err() == nil {
			l.t.Errorf("subscriber %d: %v", id, err)
			return
		} else if w.Conn != nil {
			_ = w.CloseNow()
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestHubThroughRedisFailures(t *testing.T) {
	onOneSetup(t, func(t *testing.T, s setup) {
		redis := startRedis(t)
		const settings = "history: {messages: 100000}"
		nodes := []*edge{s.startNode(t, redis, settings), setup{"std", h1, h1}.startNode(t, redis, settings)}
		l := &ledger{t: t, bodies: map[broadcast.Position]string{}, at: map[int]broadcast.Position{}}
		var publishers, subscribers sync.WaitGroup
		reading, stopReading := context.WithCancel(t.Context())
		writing, stopWriting := context.WithCancel(reading)
		defer func() { stopWriting(); stopReading(); publishers.Wait(); subscribers.Wait() }()
		start, stays := nodes[0].publish(t, "a", "start"), []int{1 << 30, 1 << 30, 7, 20}
		for id, stay := range stays {
			subscribers.Go(func() { l.subscribe(reading, id, nodes, stay, start) })
		}
		for i, node := range nodes {
			publishers.Go(func() { l.publish(writing, node, fmt.Sprint(i, "/")) })
		}
		// flows waits until more is published, and everybody has had some of it.
		flows := func(what string) (gaps int) {
			var before int
			l.locked(func() { before = l.acked })
			l.await("publishing "+what, func() bool { return l.acked > before+60 })
			var mark broadcast.Position
			if !eventually(func() bool {
				p, err := nodes[0].tryPublish("a", "text/plain", "mark "+broadcast.NewID())
				mark = p
				return err == nil
			}) {
				t.Fatal("the first node does not publish", what)
			}
			l.await("subscribers "+what, func() bool {
				gaps = l.gaps
				for id := range stays {
					if l.at[id].Epoch != mark.Epoch || l.at[id].Offset < mark.Offset {
						return false
					}
				}
				return true
			})
			return gaps
		}
		flows("at first")
		surely(redis.Do("CLIENT", "KILL", "TYPE", "normal"))
		surely(redis.Do("CLIENT", "KILL", "TYPE", "pubsub"))
		if gaps := flows("after lost connections"); gaps != 0 {
			t.Errorf("%d gaps, though nothing was lost", gaps)
		}
		redis.Stop()
		check(t, redis.Start())
		flows("after a restart")
		surely(redis.Do("SAVE"))
		flows("after a snapshot")
		redis.Kill()
		check(t, redis.Start())
		if gaps := flows("after a return to the snapshot"); gaps != 2*len(stays) {
			t.Errorf("%d gaps, want two for each subscriber", gaps)
		}
	})
}

func TestHubOnSeveralNodes(t *testing.T) {
	onOneSetup(t, func(t *testing.T, s setup) {
		redis := startRedis(t)
		const settings = "presence: true, client_publish: chat, history: {messages: 2}, limits: {channels: 3}"
		first := s.startNode(t, redis, settings)
		var news [4]broadcast.Position
		for i := range news {
			news[i] = first.publish(t, "news", strconv.Itoa(i))
		}
		quiet := first.publish(t, "quiet", "long ago")
		surely(redis.Do("XTRIM", "edgego:hub:v1:{/live/}:log", "MAXLEN", "0"))
		news[2], news[3] = first.publish(t, "news", "2"), first.publish(t, "news", "3")
		watcher := first.webSocket(t, "/live/", "edgego.v1.json")
		watcher.say(`{"type": "subscribe", "channel": "chat", "presence": true}`)
		watcher.hears(`"type":"reply"`)

		// A node that starts later has the history, and knows the heads of channels without one.
		second := s.startNode(t, redis, settings)
		second.webSocket(t, "/live/news?since="+news[2].String()).gets(websocket.MessageText, "3")
		second.webSocket(t, "/live/news?since="+news[1].String()).closesWith(4410)
		resumed := second.webSocket(t, "/live/quiet?since="+quiet.String())
		first.publish(t, "quiet", "again")
		resumed.gets(websocket.MessageText, "again")

		chat := second.webSocket(t, "/live/chat")
		watcher.hears(`"type":"join"`)
		check(t, chat.Write(chat.ctx, websocket.MessageBinary, []byte{0, 255}))
		watcher.hears(`"binary":"AP8=".*"user":"~`)
		asker := second.webSocket(t, "/live/", "edgego.v1.json")
		if !eventually(func() bool {
			asker.say(`{"type": "presence", "channel": "chat"}`)
			var answer struct{ Count int }
			return json.Unmarshal(surely(asker.packet()), &answer) == nil && answer.Count == 2
		}) {
			t.Error("the second node does not know of the first one's member")
		}
		_ = chat.CloseNow()
		watcher.hears(`"type":"leave"`)

		// The limit on channels holds for all nodes. A forgotten one never repeats a position.
		_, err := second.tryPublish("fourth", "", "")
		wantContains(t, fmt.Sprint(err), "507 Insufficient Storage: the hub is limited to 3 channels")
		second.write(t, "edgego.yaml", "redis: "+redis.URL()+"\n"+hubSite("subscribe: anyone, history: {ttl: 1ms}, limits: {channels: 3}"))
		second.reload(t)
		reader := first.webSocket(t, "/live/news")
		second.publish(t, "fourth", "")
		if again := second.publish(t, "news", "anew"); again.Epoch == news[0].Epoch || again.Offset != 1 {
			t.Errorf("%s follows %s", again, news[3])
		}
		reader.gets(websocket.MessageText, "anew")

		redis.Kill()
		second.await(t, "stderr.log", "Redis is away")
		_, err = second.tryPublish("news", "", "")
		wantContains(t, fmt.Sprint(err), "503 Service Unavailable: the hub cannot reach Redis")
		second.eventStream(t, "/live/news", "unknown-1").gets(t, "event: close\ndata: the hub cannot reach Redis")
	})
}

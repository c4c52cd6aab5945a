package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

// relay passes connections on to an address, until it is cut.
type relay struct {
	net.Listener
	mu   sync.Mutex
	line context.Context // has ended while it is cut
	cut  context.CancelFunc
}

func startRelay(t *testing.T, to string) *relay {
	r := &relay{Listener: surely(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { r.Close() })
	r.mend(t)
	go func() {
		for client, err := r.Accept(); err == nil; client, err = r.Accept() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				client.Close()
				continue
			}
			drop := func() { client.Close(); server.Close() }
			r.mu.Lock()
			if context.AfterFunc(r.line, drop); r.line.Err() == nil {
				go func() { _, _ = io.Copy(client, server); drop() }()
				go func() { _, _ = io.Copy(server, client); drop() }()
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *relay) mend(t *testing.T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.line, r.cut = context.WithCancel(t.Context())
}

// hubPage subscribes through a relay in three ways, and has the test drop their
// connections. Its picture keeps it loading until it is done.
const hubPage = `<!doctype html><body><img src="/do/wait"><script type="module">
import { Hub } from "/edgego.js";
const seen = { socket: [], events: [], client: [], lossy: [] };
const until = async done => { while (!done()) await new Promise(resolve => setTimeout(resolve, 10)); };
const has = (text, ...names) => until(() => names.every(name => seen[name].includes(text)));
try {
  const socket = new WebSocket("ws://RELAY/live/news");
  socket.onopen = () => seen.socket.push("open");
  socket.onmessage = event => seen.socket.push(event.data.trim());
  socket.onclose = event => seen.socket.push(event.code);
  const events = new EventSource("http://RELAY/live/news");
  events.onopen = () => seen.events.push("open");
  events.onmessage = event => seen.events.push(event.data.trim());
  const hub = new Hub("http://RELAY/live/");
  for (const [name, channel] of [["client", "news"], ["lossy", "busy"]]) {
    hub.subscribe(channel, {
      onSubscribed: () => seen[name].push("open"),
      onMessage: ({ data }) => seen[name].push(typeof data === "string" ? data.trim() : JSON.stringify(data)),
      onGap: ({ offset }) => seen[name].push("gap to " + offset),
    });
  }
  await has("open", "socket", "events", "client", "lossy");
  socket.send("one" + " ".repeat(1000));
  await has("one", "socket", "events", "client");
  await fetch("/do/drop");
  await has("three", "events", "client");
  await has(1006, "socket");
  await hub.publish("busy", { a: 1 });
  await hub.publish("busy", new Uint8Array([255]));
  await hub.publish("closed", "x").catch(error => seen.client.push(error.status));
  await has('{"0":255}', "lossy");
  seen.client.push((await hub.presence("busy")).count, socket.extensions.split(";")[0]);
  events.close();
  hub.close();
  for (const name in seen) document.body.append(name + ": " + seen[name].join(", ") + ".\n");
} catch (error) {
  document.body.append(error);
}
fetch("/do/finish");
</script>`

func TestHubInChromium(t *testing.T) {
	needLinux(t)
	onOneSetup(t, func(t *testing.T, s setup) {
		tool(t, "chromium")
		const site = `sites: {listen: '127.0.0.1:0', routes: [{static: .}, {path: /do/, proxy: '$ORIGIN'}, {path: /live/, cors: {origins: '*'},
  hub: {publish_key: ` + hubKey + `, subscribe: anyone, client_publish: [news, busy], presence: true, history: {messages: 2}}}]}`
		steps, finished := make(chan chan struct{}), make(chan struct{})
		e := s.configure(t, site, func(_ http.ResponseWriter, r *http.Request) {
			done := finished
			switch r.URL.Path {
			case "/do/finish":
				close(finished)
			case "/do/drop":
				done = make(chan struct{})
				steps <- done
			}
			select {
			case <-done:
			case <-r.Context().Done():
			}
		}).run(t)
		r := startRelay(t, e.addr)
		go func() {
			select {
			case done := <-steps:
				defer close(done)
			case <-t.Context().Done():
				return
			}
			r.cut()
			defer r.mend(t)
			eventually(func() bool { return e.hubMetric(t, "clients") == "0" })
			for _, m := range [][2]string{{"news", "two"}, {"news", "three"}, {"busy", "1"}, {"busy", "2"}, {"busy", "3"}} {
				if _, err := e.tryPublish(m[0], "text/plain", m[1]); err != nil {
					t.Error(err)
				}
			}
		}()
		e.write(t, "index.html", strings.ReplaceAll(hubPage, "RELAY", r.Addr().String()))
		e.write(t, "edgego.js", string(surely(os.ReadFile("../sdk/js/edgego.js"))))
		dom := browse(t, e.url("/"))
		wantContains(t, dom, "socket: open, one, 1006.")
		wantContains(t, dom, "events: open, one, open, two, three.")
		wantContains(t, dom, "client: open, one, open, two, three, 403, 1, permessage-deflate.")
		wantContains(t, dom, `lossy: open, open, gap to 3, {"a":1}, {"0":255}.`)
	})
}

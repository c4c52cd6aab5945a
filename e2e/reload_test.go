package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)
	for {
		kind, data, err := socket.Read(r.Context())
		if err != nil || socket.Write(r.Context(), kind, data) != nil {
			return
		}
	}
}

func TestWebSocketSurvivesReload(t *testing.T) {
	eachSetupWhere(t, setup.allHTTP1, func(t *testing.T, s setup) {
		e := s.configure(t, cached, echoSocket).run(t)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		socket, _, err := websocket.Dial(ctx, e.url("/"), &websocket.DialOptions{HTTPClient: e.client}) //nolint:bodyclose // the socket is the body
		check(t, err)
		socket.SetReadLimit(-1)
		echo := func(size int) {
			check(t, socket.Write(ctx, websocket.MessageBinary, noise()[:size]))
			if _, got, err := socket.Read(ctx); !bytes.Equal(got, noise()[:size]) {
				t.Fatalf("sent %d bytes, and %d others came back: %v", size, len(got), err)
			}
		}
		echo(5)
		// Neither the socket's route nor its pool is left.
		e.write(t, "edgego.yaml", strings.Replace(e.read("edgego.yaml"), "', cache: true", "/v2', path: /other", 1))
		e.reload(t)
		if _, _, err := e.get("/"); err == nil || !strings.Contains(err.Error(), "404") {
			t.Errorf("the old route answers: %v", err)
		}
		echo(5)
		echo(1 << 20)
		check(t, socket.Close(websocket.StatusNormalClosure, ""))
		e.await(t, "stdout.log", `"status":101`)
	})
}

func TestReloadUnderLoad(t *testing.T) {
	const config = "pools: {p: {servers: '$ORIGIN', max_idle: 100}}\n" +
		"sites: {listen: '127.0.0.1:0', routes: [{proxy: p}, {path: /0/, proxy: p, cache: true}]}"
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, config, serveObjects).run(t)
		first := e.read("edgego.yaml")
		e.keepBusy(t, (*session).download, func(round int) {
			e.write(t, "edgego.yaml", strings.Replace(first, "max_idle: 100", fmt.Sprint("max_idle: ", 101+round), 1))
			e.reload(t)
		})
		if status := e.status(t); status.Generation != 11 || status.Cache.Objects != 2 {
			t.Errorf("want generation 11 and 2 objects, got %+v", status)
		}
	})
}

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"
)

func TestHubSubprotocols(t *testing.T) {
	t.Parallel()
	for subprotocol, s := range map[string]setup{"edgego.v1.json": {"uring", h1, h1}, "edgego.v1.msgpack": {"std", h1s, h1}} {
		t.Run(subprotocol, func(t *testing.T) {
			eachOf(t, []setup{s}, func(t *testing.T, s setup) { testSubprotocol(t, s, subprotocol) })
		})
	}
}

func testSubprotocol(t *testing.T, s setup, subprotocol string) {
	e := s.startHub(t, hubSite("subscribe: anyone, presence: true, client_publish: chat, limits: {client_subscriptions: 3, message_size: 1KiB}"))
	old := e.publish(t, "news", "old")
	e.publish(t, "news", "<missed>")
	w := e.webSocket(t, "/live/", "unknown", subprotocol)
	w.say(`{"id": 1, "type": "subscribe", "channel": "news", "epoch": %q, "offset": 1}`, old.Epoch)
	w.hears(`^{"epoch":"` + old.Epoch + `","id":1,"offset":1,"type":"reply"}`)
	w.hears(`^{"channel":"news","epoch":"` + old.Epoch + `","offset":2,"text":".+missed.+","type":"message"}`)
	w.say(`{"id": 2, "type": "subscribe", "channel": "sport", "epoch": "other", "offset": 9, "unknown": [1]}`)
	w.hears(`"id":2,`)
	w.hears(`"channel":"sport",.*"offset":0,"type":"gap"`)
	w.say(`{"id": 3, "type": "subscribe", "channel": "chat", "presence": true}`)
	w.hears(`"id":3,"offset":0,"type":"reply"`)

	for i, content := range []string{`"text":""`, `"json":{"a":null}`, `"json":null`, `"binary":"AP8="`} {
		w.say(`{"id": 4, "type": "publish", "channel": "chat", %s}`, content)
		w.hears(fmt.Sprintf(`"id":4,"offset":%d,"type":"reply"`, i+1), content+`.*"type":"message","user":"~\w+"`)
	}
	for command, status := range map[string]int{
		`"type": "subscribe", "channel": "news"`:                                            409,
		`"type": "subscribe", "channel": "fourth"`:                                          429,
		`"type": "subscribe", "channel": "a b"`:                                             400,
		`"type": "publish", "channel": "news", "text": "x"`:                                 403,
		`"type": "publish", "channel": "chat"`:                                              400,
		`"type": "publish", "channel": "chat", "text": "x", "json": 1`:                      400,
		`"type": "publish", "channel": "chat", "text": "` + strings.Repeat("x", 1025) + `"`: 413,
		`"type": "dance"`: 400,
	} {
		w.say(`{"id": 5, %s}`, command)
		w.hears(fmt.Sprintf(`"id":5,"reason":".+","status":%d,"type":"error"`, status))
	}

	other := e.webSocket(t, "/live/chat")
	w.hears(`^{"channel":"chat","type":"join","user":"~\w+"}`)
	w.say(`{"id": 6, "type": "presence", "channel": "chat"}`)
	w.hears(`"count":2,.*"users":\["~\w+","~\w+"\]`)
	check(t, other.Close(websocket.StatusNormalClosure, ""))
	w.hears(`"type":"leave"`)

	w.say(`{"id": 7, "type": "unsubscribe", "channel": "news"}`)
	w.hears(`^{"id":7,"type":"reply"}`)
	e.publish(t, "news", "unheard")
	e.publish(t, "sport", "heard")
	w.hears(`"text":"heard"`)
	check(t, w.Write(w.ctx, websocket.MessageText, []byte("nonsense")))
	w.closesWith(4400)
	e.awaitHubMetric(t, "subscriptions", "0")

	e.write(t, "edgego.yaml", hubSite("subscribe: anyone, client_publish: chat, limits: {client_messages: 1}"))
	e.reload(t)
	w = e.webSocket(t, "/live", subprotocol)
	w.say(`{"type": "presence", "channel": "chat"}`)
	w.hears(`hub.presence.*"status":403`)
	if !eventually(func() bool {
		w.say(`{"type": "publish", "channel": "chat", "text": "x"}`)
		return strings.Contains(string(surely(w.packet())), `client_messages)","status":429`)
	}) {
		t.Error("publishing was not limited")
	}
}

const hubSecret = "a-secret-for-the-tests-of-the-hub"

func hubToken(claims jwt.MapClaims, life time.Duration) string {
	claims["exp"] = time.Now().Add(life).Unix()
	return surely(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(hubSecret)))
}

func (e *edge) answersWebSocket(t *testing.T, status int, target string, header http.Header) {
	t.Helper()
	if w, err := e.tryWebSocket(t, target, websocket.DialOptions{HTTPHeader: header}); w.response == nil || w.response.StatusCode != status {
		t.Errorf("%s with %v: got %v, want %d", target, header, err, status)
	}
}

func TestHubTokens(t *testing.T) {
	eachOf(t, []setup{{"epoll", h1, h1}, {"uring", h2, h1}}, func(t *testing.T, s setup) {
		e := s.startHub(t, strings.Replace(hubSite("subscribe: {jwt: {secret: "+hubSecret+", from: ['query:token', 'cookie:token', 'header:Authorization']}}"),
			"path:", "cors: {origins: 'https://app.example', credentials: true}, path:", 1))
		var brief *eventStream
		for life := 2 * time.Second; brief == nil; life *= 2 { // until one lasts long enough to be admitted
			resp, err := e.client.Get(e.url("/live/a?token=" + hubToken(jwt.MapClaims{"channels": "a"}, life)))
			if check(t, err); resp.StatusCode == http.StatusOK {
				brief = newEventStream(t, resp)
			} else if resp.Body.Close(); life > patience {
				t.Fatal(resp.Status)
			}
		}
		defer brief.skipsTo(t, "event: close\ndata: expired")
		if s.client == h2 {
			return
		}

		token := hubToken(jwt.MapClaims{"sub": "ann", "channels": []string{"news", "user/ann/*"}, "publish": "user/ann/out"}, time.Hour)
		lapsing := &hubSocket{}
		for life := 2 * time.Second; lapsing.Conn == nil; life *= 2 {
			var err error
			if lapsing, err = e.tryWebSocket(t, "/live/a?token="+hubToken(jwt.MapClaims{"channels": "a"}, life), websocket.DialOptions{}); life > patience {
				t.Fatal(err)
			}
		}
		defer lapsing.closesWith(4401)
		e.answersWebSocket(t, 401, "/live/news", nil)
		e.answersWebSocket(t, 403, "/live/user/bob/in?token="+token, nil)
		e.answersWebSocket(t, 400, "/live/user/ann/..%2Fbob?token="+token, nil)
		e.answersWebSocket(t, 403, "/live/news?token="+hubToken(jwt.MapClaims{}, time.Hour), nil)
		e.answersWebSocket(t, 101, "/live/news", http.Header{"Authorization": {"Bearer " + token}})
		e.answersWebSocket(t, 101, "/live/news?token="+token, http.Header{"Origin": {"https://other.example"}})
		for origin, status := range map[string]int{e.url(""): 101, "https://app.example": 101, "https://other.example": 403, "null": 403} {
			e.answersWebSocket(t, status, "/live/news", http.Header{"Cookie": {"token=" + token}, "Origin": {origin}})
		}
		w := e.webSocket(t, "/live/?token="+token, "edgego.v1.json")
		w.say(`{"type": "subscribe", "channel": "newsroom"}`)
		w.hears(`"status":403`)
		w.say(`{"type": "subscribe", "channel": "user/ann/out"}`)
		w.hears(`"type":"reply"`)
		w.say(`{"type": "publish", "channel": "news", "text": "x"}`)
		w.hears(`"status":403`)
		w.say(`{"type": "publish", "channel": "user/ann/out", "text": "x"}`)
		w.hears(`"type":"reply"`, `"user":"ann"`)
	})
}

func TestHubEndsWithTheFirstCredentials(t *testing.T) {
	t.Parallel()
	for guards, sign := range map[string]func(e *edge, life time.Duration) string{
		"signed_url: {secret: " + hubSecret + "}": func(e *edge, life time.Duration) string {
			target, mac := fmt.Sprint("/live/a?expires=", time.Now().Add(life).Unix()), hmac.New(sha256.New, []byte(hubSecret))
			mac.Write([]byte(e.addr + target))
			return fmt.Sprintf("%s&signature=%x", target, mac.Sum(nil))
		},
		"jwt: {secret: " + hubSecret + ", from: 'query:token'}, forward_auth: '$ORIGIN'": func(_ *edge, life time.Duration) string {
			return "/live/a?token=" + hubToken(jwt.MapClaims{}, life)
		},
	} {
		t.Run(guards[:3], func(t *testing.T) {
			onOneSetup(t, func(t *testing.T, s setup) {
				e := s.configure(t, hubSite("subscribe: {"+guards+"}"), func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Remote-Channels", "a")
				}).run(t)
				for life := 2 * time.Second; ; life *= 2 { // until one lasts long enough to be admitted
					if w, err := e.tryWebSocket(t, sign(e, life), websocket.DialOptions{}); err == nil {
						w.closesWith(4401)
						return
					} else if life > patience {
						t.Fatal(err)
					}
				}
			})
		})
	}
}

func TestHubLimitsJoiningAndLeaving(t *testing.T) {
	onOneSetup(t, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite("subscribe: anyone, presence: true, limits: {client_messages: 1, client_subscriptions: 2}"))
		w := e.webSocket(t, "/live/", "edgego.v1.json")
		for i := range 400 {
			command := fmt.Appendf(nil, `{"type": %q, "channel": "a"}`, [...]string{"subscribe", "unsubscribe"}[i%2])
			if check(t, w.Write(w.ctx, websocket.MessageText, command)); i < 6 {
				w.hears(`"type":"reply"`)
			} else if _, err := w.packet(); websocket.CloseStatus(err) == 4429 {
				return
			}
		}
		t.Error("the client was not closed")
	})
}

func TestHubForwardAuth(t *testing.T) {
	onOneSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, hubSite("subscribe: {forward_auth: '$ORIGIN/check'}"), func(w http.ResponseWriter, r *http.Request) {
			switch uri := r.Header.Get("X-Forwarded-Uri"); {
			case uri == "/live/?listed":
				w.Header().Set("Remote-Channels", "a, b")
			case uri != "/live/a" && uri != "/live/":
				w.WriteHeader(http.StatusForbidden)
			}
		}).run(t)
		e.answersWebSocket(t, 101, "/live/a", nil)
		e.answersWebSocket(t, 403, "/live/b", nil)
		e.answersWebSocket(t, 403, "/live/a", http.Header{"Cookie": {"session=1"}, "Origin": {"https://other.example"}})
		for target, want := range map[string]string{"/live/a": "error", "/live/": "error", "/live/?listed": "reply"} {
			w := e.webSocket(t, target, "edgego.v1.json")
			w.say(`{"type": "subscribe", "channel": "b"}`)
			w.hears(`"type":"` + want)
		}
	})
}

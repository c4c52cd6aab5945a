package compress

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"edgego/internal/encoding"
	"edgego/internal/encoding/codingtest"
	"edgego/internal/msg"
)

var errBroken = errors.New("broken")

// Whenever the origin falls silent, the client can decode all that it has sent.
func TestStreamsArriveWholeAndPromptly(t *testing.T) {
	text := codingtest.Text(2, 200_000)
	rapid.Check(t, func(rt *rapid.T) {
		origin := &script{end: rapid.SampledFrom([]error{nil, nil, errBroken}).Draw(rt, "end")}
		var whole []byte
		sizes := rapid.OneOf(rapid.Just(-1), rapid.IntRange(0, 200), rapid.IntRange(0, len(text)))
		for _, size := range rapid.SliceOfN(sizes, 0, 8).Draw(rt, "pieces") {
			if origin.pieces = append(origin.pieces, nil); size >= 0 {
				origin.pieces[len(origin.pieces)-1], whole = text[:size], append(whole, text[:size]...)
			}
		}
		length := rapid.SampledFrom([]int64{msg.UnknownLength, int64(len(whole))}).Draw(rt, "length")
		accepted := rapid.SampledFrom([]string{"zstd", "br", "gzip", "identity"}).Draw(rt, "coding")
		kind := rapid.SampledFrom([]string{html, "Content-Type: text/event-stream; charset=utf-8"}).Draw(rt, "type")

		origin.onWait = func() { rt.Fatal("the head waits for the body") }
		x := serve(t, "GET", "Accept-Encoding: "+accepted, 200, kind, origin.body(length))
		origin.onWait = func() {
			if got, _ := x.decoded(); !bytes.Equal(got, origin.given) {
				rt.Fatalf("the client has %d of %d bytes", len(got), len(origin.given))
			}
		}
		broken := x.read()
		got, err := x.decoded()
		if !errors.Is(broken, origin.end) || !bytes.Equal(got, whole) || broken == nil && err != nil {
			rt.Fatalf("got %d of %d bytes: %v, %v", len(got), len(whole), broken, err)
		}
		if x.finish(); origin.released != 1 {
			rt.Fatalf("the origin's body was released %d times", origin.released)
		}
	})
}

func TestSmallBodyOfUnknownLengthIsLeftAloneIfItIsAtHand(t *testing.T) {
	const plain, encoded = html + ` | ETag: "1"`, html + vary + ` | ETag: W/"1~zstd" | Content-Encoding: zstd`
	get := func(pieces ...[]byte) *exchange {
		return serve(t, "GET", browser, 200, plain, (&script{pieces: pieces}).body(msg.UnknownLength))
	}
	get().has(plain).yields(nil)
	get(page[:100], page[100:255]).has(plain).yields(page[:255])
	get(page[:100], page[100:256]).has(encoded).yields(page[:256])
	get(page[:100], nil).has(encoded).yields(page[:100])
}

func TestTrailersFollowWithoutDigests(t *testing.T) {
	origin := &script{pieces: [][]byte{page}, trailer: fields("Content-Digest: sha-256=:a: | Server-Timing: db")}
	x := serve(t, "GET", browser, 200, html, origin.body(msg.UnknownLength)).yields(page)
	if got := x.resp.Body.Stream.Trailer().All(); len(got) != 1 || string(got[0].Value) != "db" {
		t.Errorf("got the trailer %q", got)
	}
}

func TestBodyOfAnotherLengthBreaks(t *testing.T) {
	for _, length := range []int64{2999, 3001} {
		if err := serve(t, "GET", browser, 200, html, (&script{pieces: [][]byte{page}}).body(length)).read(); !errors.Is(err, msg.ErrLength) {
			t.Errorf("3000 bytes announced as %d: %v", length, err)
		}
	}
}

func TestOnlyLongWorkLeavesTheLoop(t *testing.T) {
	for size, want := range map[int]bool{50_000: false, 1 << 20: true} {
		text := codingtest.Text(4, size)
		if x := serve(t, "GET", browser, 200, html, bytesBody(text)).yields(text); x.detaches > 0 != want {
			t.Errorf("%d bytes: detached %d times", size, x.detaches)
		}
	}
}

func TestWaitingStreamsHoldLittleMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	open := func(t *testing.T, kind, coding string) {
		origin := &script{pieces: [][]byte{page[:300], nil}}
		x := serve(t, "GET", "Accept-Encoding: "+coding, 200, kind, origin.body(msg.UnknownLength))
		if first, err := x.resp.Body.Stream.Next(); len(first) == 0 || x.resp.Body.Stream.Ready() {
			t.Fatalf("got %d bytes: %v", len(first), err)
		}
	}
	const streams, each = 300, 8 << 10
	for coding := range encoding.All.Each() {
		t.Run(coding.String(), func(t *testing.T) {
			check := func(kind string) {
				before := heap()
				for range streams {
					open(t, kind, coding.String())
				}
				if used := heap() - before; used > streams*each {
					t.Errorf("%s: each stream holds %d bytes", kind, used/streams)
				}
			}
			check("Content-Type: text/event-stream")
			for range 16 * runtime.GOMAXPROCS(0) { // these may keep their encoders
				open(t, html, coding.String())
			}
			check(html)
		})
	}
}

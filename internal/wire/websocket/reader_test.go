package websocket

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"pgregory.net/rapid"
)

func clientFrame(op Op, fin bool, rsv byte, payload string) []byte {
	f := ws.NewFrame(op, fin, []byte(payload))
	f.Header.Rsv = rsv
	return ws.MustCompileFrame(ws.MaskFrame(f))
}

func split(frame []byte) ws.Frame {
	rest := bytes.NewBuffer(frame)
	header, _ := ws.ReadHeader(rest)
	return ws.Frame{Header: header, Payload: rest.Bytes()}
}

// readAll feeds the input in pieces of one size.
func readAll(input []byte, piece, limit int) (messages []Message, _ *Closure) {
	r := Reader{Limit: limit, Deflate: true}
	for ; len(input) > 0; input = input[min(piece, len(input)):] {
		for p := input[:min(piece, len(input))]; len(p) > 0; {
			m, rest, closure := r.Read(p)
			if p = rest; closure != nil {
				return messages, closure
			} else if m.Op != 0 {
				messages = append(messages, m)
			}
		}
	}
	return messages, nil
}

func TestAnyFragmentsGiveTheMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.String().Draw(t, "text"), rapid.SampledFrom([]int{1, 50, 5000}).Draw(t, "times"))
		sent := split(rapid.SampledFrom([]func(Op, []byte) []byte{Frame, CompressedFrame}).Draw(t, "framer")(Text, []byte(text)))
		if sent.Header.Length != int64(len(sent.Payload)) {
			t.Fatalf("%+v precedes %d bytes", sent.Header, len(sent.Payload))
		}
		cut := rapid.IntRange(0, len(sent.Payload)).Draw(t, "cut")
		input := bytes.Join([][]byte{
			clientFrame(Text, false, sent.Header.Rsv, string(sent.Payload[:cut])),
			clientFrame(Ping, true, 0, "\xff"),
			clientFrame(ws.OpContinuation, true, 0, string(sent.Payload[cut:])),
		}, nil)
		got, closure := readAll(input, rapid.IntRange(1, 300).Draw(t, "piece"), len(text))
		if closure != nil || len(got) != 2 || string(got[0].Data) != "\xff" || string(got[1].Data) != text {
			t.Fatalf("got %d messages and %v", len(got), closure)
		}
	})
}

func TestClosures(t *testing.T) {
	bomb := split(CompressedFrame(Binary, make([]byte, 1001)))
	for name, c := range map[string]struct {
		input []byte
		code  int
	}{
		"no mask":              {Frame(Text, nil), ProtocolError},
		"reserved bit":         {clientFrame(Text, true, 2, ""), ProtocolError},
		"compressed ping":      {clientFrame(Ping, true, 4, ""), ProtocolError},
		"stray continuation":   {clientFrame(ws.OpContinuation, true, 0, ""), ProtocolError},
		"negative length":      {[]byte("\x82\xff\x80\x00\x00\x00\x00\x00\x00\x00mask"), ProtocolError},
		"huge length":          {[]byte("\x82\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"), TooBig},
		"inflates too far":     {clientFrame(Binary, true, 4, string(bomb.Payload)), TooBig},
		"not deflate":          {clientFrame(Binary, true, 4, "\xff\xff"), InvalidData},
		"surrogate, unended":   {clientFrame(Text, false, 0, "\xed\xa0"), InvalidData},
		"half a rune":          {clientFrame(Text, true, 0, "\xe2\x82"), InvalidData},
		"close":                {clientFrame(Close, true, 0, "\x0f\xa0bye"), 4000},
		"close without code":   {clientFrame(Close, true, 0, ""), 0},
		"close, reserved code": {clientFrame(Close, true, 0, "\x03\xed"), ProtocolError},
	} {
		if _, closure := readAll(c.input, 3, 1000); closure == nil || closure.Code != c.code {
			t.Errorf("%s: got %v, want code %d", name, closure, c.code)
		}
	}
}

// FuzzReader holds that the messages do not depend on how the input is cut.
func FuzzReader(f *testing.F) {
	f.Add(append(clientFrame(Text, false, 0, "é"), clientFrame(ws.OpContinuation, true, 0, "b")...))
	f.Add(clientFrame(Binary, true, 4, "\x4a\x04\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, wholeEnd := readAll(input, len(input), 300)
		cut, cutEnd := readAll(input, 1, 300)
		if !reflect.DeepEqual(whole, cut) || !reflect.DeepEqual(wholeEnd, cutEnd) {
			t.Errorf("whole: %v, %v; by bytes: %v, %v", whole, wholeEnd, cut, cutEnd)
		}
	})
}

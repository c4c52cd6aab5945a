package hub

import (
	"bytes"
	"encoding/base64"
	"encoding/json"

	"github.com/tinylib/msgp/msgp"

	"edgego/internal/broadcast"
	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/websocket"
)

// format is how messages are put for a client, and the index of their form.
type format uint8

const (
	plain format = iota
	jsonPackets
	msgpackPackets
	compressed        // is added to one of those
	events     format = broadcast.Forms - 1
)

var subprotocols = [compressed]msg.Field{
	jsonPackets:    msg.NewField("Sec-WebSocket-Protocol", "edgego.v1.json"),
	msgpackPackets: msg.NewField("Sec-WebSocket-Protocol", "edgego.v1.msgpack"),
}

func (f format) is(base format) bool { return f != events && f%compressed == base }

func (f format) hasCommands() bool { return f.is(jsonPackets) || f.is(msgpackPackets) }

// form returns m as it goes on the wire, or nil if the format cannot tell of it.
func (f format) form(m *broadcast.Message) []byte {
	if m == nil {
		return nil
	}
	return m.Form(int(f), encode)
}

// take returns what is next for a subscriber: the shared form of one message,
// or several in a buffer, which is then the caller's.
func (f format) take(s *broadcast.Subscription) (p []byte, b *buf.Buf) {
	if p = f.form(s.Peek()); p == nil {
		return nil, nil
	}
	s.Advance()
	for next := f.form(s.Peek()); next != nil && len(p)+len(next) <= netio.Record; next = f.form(s.Peek()) {
		if s.Advance(); b == nil {
			b = buf.Get(netio.Record)
			p = append(b.B, p...)
		}
		p = append(p, next...)
	}
	return p, b
}

func encode(m *broadcast.Message, form int) []byte {
	switch f := format(form); {
	case f == events:
		return event(m)
	case f.hasCommands():
		return f.packet(packetOf(m))
	case m.Kind == broadcast.Gap:
		return nil
	case m.Kind == broadcast.Binary:
		return f.frame(websocket.Binary, m.Data)
	default:
		return f.frame(websocket.Text, m.Data)
	}
}

func (f format) frame(op websocket.Op, payload []byte) []byte {
	if f >= compressed {
		return websocket.CompressedFrame(op, payload)
	}
	return websocket.Frame(op, payload)
}

// packet is what the server sends under the subprotocols.
type packet = map[string]any

func packetOf(m *broadcast.Message) packet {
	p := packet{"type": "message", "channel": m.Channel, "epoch": m.Epoch, "offset": m.Offset}
	switch m.Kind {
	case broadcast.Joined:
		return packet{"type": "join", "channel": m.Channel, "user": m.From}
	case broadcast.Left:
		return packet{"type": "leave", "channel": m.Channel, "user": m.From}
	case broadcast.Gap:
		p["type"] = "gap"
	case broadcast.Text:
		p["text"] = string(m.Data)
	case broadcast.JSON:
		p["json"] = json.RawMessage(m.Data)
	case broadcast.Binary:
		p["binary"] = append([]byte{}, m.Data...) // never nil, which would be null
	}
	if m.From != "" {
		p["user"] = m.From
	}
	return p
}

func (f format) packet(p packet) []byte {
	if f.is(jsonPackets) {
		return f.frame(websocket.Text, bytes.TrimSpace(encodeJSON(p)))
	} else if text, ok := p["json"].(json.RawMessage); ok {
		p["json"] = string(text)
	}
	payload, _ := msgp.AppendMapStrIntf(nil, p) // which knows all its types
	return f.frame(websocket.Binary, payload)
}

// encodeJSON returns a line.
func encodeJSON(v any) []byte {
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // whatever is raw in it has been checked
	return text.Bytes()
}

// The beats of the two kinds of connection.
var pingFrame, commentEvent = websocket.Frame(websocket.Ping, nil), []byte(":\n\n")

// event returns a server-sent event. Its data can have no line end but LF.
func event(m *broadcast.Message) []byte {
	p, data := []byte("id: "+m.String()+"\n"), m.Data
	switch m.Kind {
	case broadcast.Gap:
		p, data = append(p, "event: gap\n"...), []byte(m.String())
	case broadcast.Binary:
		p, data = append(p, "event: binary\n"...), base64.StdEncoding.AppendEncode(nil, data)
	}
	for {
		end := bytes.IndexAny(data, "\r\n")
		if p = append(p, "data: "...); end < 0 {
			return append(append(p, data...), "\n\n"...)
		}
		p = append(append(p, data[:end]...), '\n')
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			end++
		}
		data = data[end+1:]
	}
}

// firstEvent has a client come back soon, and gives one that has no position yet its own.
func firstEvent(in broadcast.Interest, start broadcast.Position) []byte {
	if in.Since != nil {
		return []byte("retry: 1000\n\n")
	}
	return []byte("retry: 1000\nid: " + start.String() + "\n\n")
}

func closeEvent(reason string) []byte { return []byte("event: close\ndata: " + reason + "\n\n") }

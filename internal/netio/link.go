package netio

import (
	"crypto/tls"
	"time"

	"edgego/internal/buf"
)

// Record is the content of a full TLS record.
const Record = 16 << 10

// Heir is the Owner of a response's body that takes over an HTTP/1.1 connection
// once the head is queued. The request then ends, and the Owner is not released.
type Heir interface {
	// Inherit is called from the Conn's Handler, which it must replace. Input is
	// what has been read beyond the request, and is valid during the call.
	Inherit(t *Task, l Link, input []byte)
}

// Link is a connection, with or without TLS on top.
type Link struct {
	Raw   Conn
	Layer *tls.Conn // nil if plain
}

// IsPlain reports whether the kernel can move the connection's bytes by itself.
func (l *Link) IsPlain() bool { return l.Layer == nil }

func (l *Link) Read(p []byte) (int, error) {
	if l.IsPlain() {
		return l.Raw.Read(p)
	}
	return l.Layer.Read(p)
}

// ReadBuffer is Conn.ReadBuffer through the layer.
func (l *Link) ReadBuffer(size int) (*buf.Buf, error) {
	if l.IsPlain() {
		return l.Raw.ReadBuffer(size)
	}
	return readBuffer(l.Layer, size)
}

// Write queues p, under TLS in records of its own.
func (l *Link) Write(p []byte) (int, error) {
	if l.IsPlain() {
		return l.Raw.Write(p)
	}
	return l.Layer.Write(p)
}

// Offer queues as much of p as there is room for, without waiting, and returns
// the rest. p must never change. It is for a Conn that is used as HasRoom describes.
func (l *Link) Offer(p []byte) (rest []byte) {
	for ; len(p) > 0; p = p[min(len(p), Record):] {
		if !l.Raw.HasRoom() {
			return p
		} else if l.IsPlain() {
			l.Raw.share(p)
			break
		}
		_, _ = l.Layer.Write(p[:min(len(p), Record)]) // reading reports a failure too
	}
	return nil
}

// EndLayer queues TLS's notice that nothing more is sent.
func (l *Link) EndLayer() {
	if !l.IsPlain() {
		_ = l.Layer.CloseWrite()                // Raw reports a failure again
		_ = l.Raw.SetWriteDeadline(time.Time{}) // crypto/tls leaves an expired one, and the queue must still drain
	}
}

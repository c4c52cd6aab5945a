package netio

import (
	"crypto/tls"
	"time"
)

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

// Write queues p, under TLS in records of its own.
func (l *Link) Write(p []byte) (int, error) {
	if l.IsPlain() {
		return l.Raw.Write(p)
	}
	return l.Layer.Write(p)
}

// EndLayer queues TLS's notice that nothing more is sent.
func (l *Link) EndLayer() {
	if !l.IsPlain() {
		_ = l.Layer.CloseWrite()                // Raw reports a failure again
		_ = l.Raw.SetWriteDeadline(time.Time{}) // crypto/tls leaves an expired one, and the queue must still drain
	}
}

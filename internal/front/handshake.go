package front

import (
	"crypto/tls"
	"errors"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// turnAway ends a connection that never came to carry HTTP, with the cause for a person to read.
func turnAway(raw netio.Conn, task *netio.Task, cause string) {
	const head = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"
	_, _ = raw.Write([]byte(head + "400 Bad Request: " + cause + "\n"))
	netio.Linger(raw, task)
}

// Adopter takes over a connection. The handshake is nil if it is a plain one.
type Adopter func(netio.Link, *msg.Handshake) netio.Handler

// TLS accepts connections, and passes each to the front for the protocol that
// its handshake has chosen.
type TLS struct {
	Settings     func() *Settings
	HTTP1, HTTP2 Adopter
}

// Accept is a netio.AcceptFunc.
func (t *TLS) Accept(raw netio.Conn) netio.Handler {
	h := &handshake{front: t, raw: raw, settings: t.Settings()}
	raw.SetReadDue(clock.Now().Add(h.settings.HeadTimeout))
	raw.SetWritePatience(h.settings.Patience)
	return h
}

type handshake struct {
	front        *TLS
	raw          netio.Conn
	settings     *Settings
	clientPolicy string
}

// Resume runs the handshake on the loop: leaving it would cost more than a
// resumed handshake's own work, and would free no CPU for the others.
func (h *handshake) Resume(task *netio.Task) {
	layer := tls.Server(h.raw, &tls.Config{GetConfigForClient: h.selectConfig})
	err := layer.Handshake()
	if h.settings = nil; err != nil { // the layer keeps h, which must not keep a generation
		if garbled, ok := errors.AsType[tls.RecordHeaderError](err); ok && garbled.Conn != nil && msg.TokenBytes[garbled.RecordHeader[0]] {
			turnAway(h.raw, task, "this port speaks HTTPS, not plain HTTP")
		} else {
			netio.Linger(h.raw, task)
		}
		return
	}
	state, adopt := layer.ConnectionState(), h.front.HTTP1
	link := netio.Link{Raw: h.raw, Layer: layer}
	switch state.NegotiatedProtocol {
	case "h2":
		adopt = h.front.HTTP2
	case "http/1.1", "http/1.0", "":
	default: // an ACME challenge, which the handshake has answered
		link.EndLayer()
		netio.Linger(h.raw, task)
		return
	}
	next := adopt(link, Established(&state, h.clientPolicy))
	h.raw.Serve(next)
	next.Resume(task)
}

func (h *handshake) selectConfig(hello *tls.ClientHelloInfo) (config *tls.Config, err error) {
	defer msg.Recover(&err)
	config, h.clientPolicy, err = h.settings.Credentials.Select(hello, false)
	return config, err
}

func (*handshake) Hangup() {}

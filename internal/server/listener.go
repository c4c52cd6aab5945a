package server

import (
	"net"
	"sync/atomic"

	"edgego/internal/front/h1"
	"edgego/internal/netio"
)

// listener is a bound address. It lasts as long as some configuration names it.
type listener struct {
	address string // as configured
	bound   string // with the port that the system chose
	front   *h1.Server

	settings atomic.Pointer[h1.Settings]
	socket   net.Listener // until it is served
	serving  netio.Listener
}

func bind(address string) (*listener, error) {
	socket, err := netio.Listen(address)
	if err != nil {
		return nil, err
	}
	l := &listener{address: address, bound: socket.Addr().String(), socket: socket}
	l.front = h1.NewServer(l.settings.Load)
	return l, nil
}

// serve applies settings to new requests, and starts accepting if it has not.
func (l *listener) serve(engine *netio.Engine, settings *h1.Settings) (err error) {
	if l.settings.Store(settings); l.socket != nil {
		l.serving, err = engine.Serve(l.socket, l.front.Accept)
		l.socket = nil
	}
	return err
}

func (l *listener) unbindIfUnused() {
	if l.socket != nil {
		_ = l.socket.Close()
	}
}

// retire stops accepting, and has connections closed as their requests end.
func (l *listener) retire() {
	if l.serving != nil {
		_ = l.serving.Close()
	}
	l.front.Drain()
}

package server

import (
	"sync/atomic"

	"edgego/internal/config"
	"edgego/internal/front"
	"edgego/internal/front/h1"
	"edgego/internal/netio"
)

// listener is a bound address. It lasts as long as some configuration names it.
type listener struct {
	address  config.Listener // as configured
	socket   netio.Listener
	front    *h1.Server
	settings atomic.Pointer[front.Settings] // nil until it is served
}

func bind(engine *netio.Engine, address config.Listener) (*listener, error) {
	socket, err := engine.Listen(address.Address)
	if err != nil {
		return nil, err
	}
	l := &listener{address: address, socket: socket}
	l.front = h1.NewServer(l.settings.Load)
	return l, nil
}

// serve applies settings to new requests, and starts accepting if it has not.
func (l *listener) serve(settings *front.Settings) {
	if l.settings.Swap(settings) == nil {
		l.socket.Serve(l.front.Accept)
	}
}

func (l *listener) unbindIfUnused() {
	if l.settings.Load() == nil {
		_ = l.socket.Close()
	}
}

// retire stops accepting, and has connections closed as their requests end.
func (l *listener) retire() {
	_ = l.socket.Close()
	l.front.Drain()
}

package front

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/pires/go-proxyproto"

	"edgego/internal/clock"
	"edgego/internal/netio"
)

// The longest PROXY headers, without the 16 fixed bytes of version 2.
const longestV1, longestV2 = 107, 4096

var errNoProxyHeader = errors.New("a trusted proxy must open its connections to this port with a PROXY header (proxy_protocol)")

// Proxied returns an AcceptFunc that reads a PROXY protocol header from the peers that
// must send one. Then next gets the connection, with the client as its Peer.
func Proxied(settings func() *Settings, next netio.AcceptFunc) netio.AcceptFunc {
	return func(raw netio.Conn) netio.Handler {
		s := settings()
		if s.SendsProxyHeader == nil || !s.SendsProxyHeader(raw.Peer().Addr()) {
			return next(raw)
		}
		raw.SetReadDue(clock.Now().Add(s.HeadTimeout))
		raw.SetWritePatience(s.Patience)
		return &preamble{raw, next}
	}
}

// preamble is the handler of a connection until its PROXY header is read.
type preamble struct {
	raw  netio.Conn
	next netio.AcceptFunc
}

func (p *preamble) Resume(task *netio.Task) {
	conn := p.raw
	client, err := readProxyHeader(conn)
	if errors.Is(err, io.EOF) { // as after a health check
		_ = conn.Close()
		return
	} else if err != nil {
		turnAway(conn, task, err.Error())
		return
	} else if client.IsValid() {
		conn = &proxied{conn, client}
	}
	next := p.next(conn)
	conn.Serve(next)
	next.Resume(task)
}

func (*preamble) Hangup() {}

// proxied is a connection that a proxy has made for a client.
type proxied struct {
	netio.Conn
	client netip.AddrPort
}

func (p *proxied) Peer() netip.AddrPort { return p.client }

func (p *proxied) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(p.client) }

// readProxyHeader returns the client, which is invalid if the proxy names none.
func readProxyHeader(r io.Reader) (client netip.AddrPort, err error) {
	text, err := cutProxyHeader(r)
	if err != nil {
		return client, err
	}
	header, err := proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(text), len(text)))
	if err != nil {
		return client, fmt.Errorf("the PROXY header is malformed: %w", err)
	}
	if source, ok := header.SourceAddr.(*net.TCPAddr); ok && header.Command.IsProxy() {
		client = netip.AddrPortFrom(source.AddrPort().Addr().Unmap().WithZone(""), source.AddrPort().Port())
	}
	return client, nil
}

// cutProxyHeader reads a header however it is split, and not a byte of what follows it.
func cutProxyHeader(r io.Reader) (text []byte, err error) {
	more := func(n int) bool {
		text = slices.Grow(text, max(n, longestV1-len(text)))[:len(text)+n]
		_, err = io.ReadFull(r, text[len(text)-n:])
		return err == nil
	}
	switch {
	case !more(len(proxyproto.SIGV2)):
	case bytes.Equal(text, proxyproto.SIGV2):
		if !more(4) {
			break
		} else if size := int(binary.BigEndian.Uint16(text[14:])); size > longestV2 {
			return nil, fmt.Errorf("the PROXY header exceeds %d bytes", longestV2)
		} else {
			more(size)
		}
	case bytes.HasPrefix(text, proxyproto.SIGV1):
		for err == nil && !bytes.Contains(text, []byte("\n")) && len(text) < longestV1 {
			more(1)
		}
	default:
		return nil, errNoProxyHeader
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errors.New("the PROXY header took too long (limits.head_timeout)")
	}
	return text, err
}

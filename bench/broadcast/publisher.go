//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// A message is JSON of this size, with its number in its channel and the time at which it was due.
const messageSize, stampSize = 128, 12

var (
	began        = time.Now()
	messageStart = []byte(`{"stamp":"`)
	messageEnd   = strings.Repeat(".", messageSize-len(messageStart)-2*stampSize-2) + `"}`
)

func parseMessage(p []byte) (number int, due time.Duration, ok bool) {
	if len(p) < messageSize || string(p[messageSize-len(messageEnd):messageSize]) != messageEnd {
		return 0, 0, false
	}
	var stamp [stampSize]byte
	_, err := hex.Decode(stamp[:], p[len(messageStart):][:2*stampSize])
	return int(binary.BigEndian.Uint32(stamp[:])), time.Duration(binary.BigEndian.Uint64(stamp[4:])), err == nil
}

// A publisher sends an audience its messages, one request each, on one connection.
type publisher struct {
	*audience
	conn net.Conn
	next int // the channel
}

func (a *audience) publisher() (*publisher, error) {
	conn, err := a.server.dial(0)
	if err != nil {
		return nil, err
	}
	a.conns = append(a.conns, conn)
	a.readers.Go(func() { a.fail(checkResponses(bufio.NewReader(conn))) })
	return &publisher{audience: a, conn: conn}, nil
}

func checkResponses(in *bufio.Reader) error {
	for {
		resp, err := http.ReadResponse(in, nil)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, resp.Body)
		if resp.Body.Close(); err != nil || resp.StatusCode >= http.StatusMultipleChoices {
			return errors.Join(err, errors.New(resp.Status))
		}
	}
}

// publish sends n requests in one write, to the channels in turn, and returns how many deliveries they make.
func (p *publisher) publish(n int, due time.Time) (deliveries int, err error) {
	var requests []byte
	for range n {
		c := &p.channels[p.next%len(p.channels)]
		p.next, c.sent, deliveries = p.next+1, c.sent+1, deliveries+c.size
		target, body := p.server.publish(c.name, fmt.Sprintf("%s%08x%016x%s", messageStart, c.sent, int64(due.Sub(began)), messageEnd))
		requests = fmt.Appendf(requests, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer key\r\n"+
			"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", target, len(body), body)
	}
	p.owed.Add(int64(deliveries))
	_, err = p.conn.Write(requests)
	return deliveries, err
}

// broadcast publishes n messages at once, and waits for their deliveries.
func (p *publisher) broadcast(n int) (deliveries int, err error) {
	if deliveries, err = p.publish(n, time.Now()); err == nil {
		err = p.await()
	}
	return deliveries, err
}

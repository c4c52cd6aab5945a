package proxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/upstream"
)

// copyTimeout is the life of a copy.
const copyTimeout = 30 * time.Second

// Mirror sends copies of requests to a pool, and drops the responses.
type Mirror struct {
	settings *config.Mirror
	pool     *upstream.Pool
	confined bool
	underWay atomic.Int64
}

// NewMirror returns a route's mirror.
func NewMirror(settings *config.Mirror, pool *upstream.Pool) *Mirror {
	return &Mirror{settings: settings, pool: pool, confined: pool.HasBasePath()}
}

// copy has a copy of req sent, once all of its body has passed. It never waits.
func (m *Mirror) copy(req *msg.Request, authority, target []byte) {
	switch {
	case req.Upgrade != nil, req.Body.Length > int64(m.settings.MaxBody), m.confined && req.DotSegments:
		return
	case req.Trace != nil:
		req.Trace.Note("mirror", "%s of such requests are copied to %s; this one is not", m.settings.Share, m.settings.Pool.Name)
		return
	case rand.N(config.Whole) >= m.settings.Share:
		return
	case m.underWay.Add(1) > int64(m.settings.MaxRequests):
		m.underWay.Add(-1)
		return
	}
	d := &duplicate{mirror: m, req: req.Clone(), authority: bytes.Clone(authority), target: bytes.Clone(target)}
	if req.Body.Stream == nil {
		d.body = bytes.Clone(req.Body.Bytes)
		go d.send()
		return
	}
	d.Stream, req.Body.Stream = req.Body.Stream, d
	req.OnFinish(d)
}

// duplicate is one copy. While an upload passes through, it is that one's stream.
type duplicate struct {
	msg.Stream
	mirror            *Mirror
	req               *msg.Request
	authority, target []byte
	body              []byte
	decided           atomic.Bool // it was sent, or given up
}

// Next implements msg.Stream.
func (d *duplicate) Next() ([]byte, error) {
	piece, err := d.Stream.Next()
	switch {
	case d.decided.Load():
	case err == io.EOF && d.decided.CompareAndSwap(false, true): //nolint:errorlint // a wrapped EOF is a failure
		go d.send()
	case len(d.body)+len(piece) > int(d.mirror.settings.MaxBody):
		d.body = nil
		d.giveUp()
	default:
		d.body = append(d.body, piece...)
	}
	return piece, err
}

// AllowSilence passes on that the upload is a gRPC call's.
func (d *duplicate) AllowSilence() { msg.AllowSilence(d.Stream) }

// Finish implements msg.Finisher.
func (d *duplicate) Finish(*msg.Request, msg.Outcome) { d.giveUp() }

func (d *duplicate) giveUp() {
	if d.decided.CompareAndSwap(false, true) {
		d.mirror.underWay.Add(-1)
	}
}

func (d *duplicate) send() {
	defer d.mirror.underWay.Add(-1)
	d.req.Body, d.req.Cancel = msg.Body{Length: int64(len(d.body)), Bytes: d.body}, new(msg.Cancel)
	defer time.AfterFunc(copyTimeout, d.req.Cancel.Fire).Stop()
	d.mirror.pool.Send(d.req, d.authority, d.target)
}

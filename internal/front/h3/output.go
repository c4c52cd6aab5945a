package h3

import (
	"errors"
	"os"
	"time"

	"github.com/quic-go/quic-go"

	"edgego/internal/buf"
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http3"
)

// queueSize is how much is put together before it is handed to QUIC.
const queueSize = 16 << 10

// output is our direction of a request stream, and the msg.Sink of its body. It
// hands over only bytes that have flow-control credit, so whatever a finished
// request leaves behind is on its way.
type output struct {
	conn     *conn
	stream   *quic.Stream
	patience netio.Patience
	queued   *buf.Buf // nil while there is nothing, so that a quiet stream holds no buffer
}

// queue returns the bytes that wait, for appending.
func (o *output) queue() *[]byte {
	if o.queued == nil {
		o.queued = buf.Get(queueSize)
	}
	return &o.queued.B
}

func (o *output) release() {
	if o.queued != nil {
		o.queued.Release()
		o.queued = nil
	}
}

// Data implements msg.Sink.
func (o *output) Data(p []byte, more bool) error {
	if len(p) > 0 {
		queue := o.queue()
		*queue = http3.AppendFrameHeader(*queue, http3.Data, len(p))
		fits := min(len(p), max(queueSize-http3.MaxFrameHeader-len(*queue), 0))
		*queue, p = append(*queue, p[:fits]...), p[fits:]
	}
	if more && len(p) == 0 {
		return nil
	} else if err := o.flush(); err != nil {
		return err
	}
	return o.write(p)
}

func (o *output) flush() error {
	if o.queued == nil {
		return nil
	}
	defer o.release()
	return o.write(o.queued.B)
}

// finish is the last flush. It waits only if the client gives no credit, so the
// end of the stream can share a packet with a small response.
func (o *output) finish() error {
	if o.queued != nil && o.stream.TryWriteAll(o.queued.B) == nil {
		return nil
	}
	return o.flush()
}

// write returns when all of p is in packets.
func (o *output) write(p []byte) error {
	for len(p) > 0 {
		since, before := clock.Now(), o.conn.ConnectionStats().BytesSent
		_ = o.stream.SetWriteDeadline(deadline(o.patience.Due(since)))
		n, err := o.stream.WriteWithLimit(p, unbuffered)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return msg.ErrClientGone
		}
		now := clock.Now()
		waited := now.Sub(since)
		if err != nil && o.isBrisk(o.conn.ConnectionStats().BytesSent-before, waited) {
			waited = 0
		}
		if o.patience.Moved(n, waited); err != nil && o.patience.Due(now) <= now {
			return msg.ErrSlowReader
		}
		p = p[n:]
	}
	return nil
}

// isBrisk reports whether the connection as a whole kept up while it sent so
// many bytes. A response that waits for more urgent ones is then not to blame.
func (o *output) isBrisk(sent uint64, waited time.Duration) bool {
	const chatter = 16 << 10 // more than pings and acknowledgements come to
	return float64(sent) > chatter+float64(o.patience.MinRate)*waited.Seconds()
}

// unbuffered limits nothing, but under a limit quic-go holds no bytes back.
func unbuffered(size int) int { return size }

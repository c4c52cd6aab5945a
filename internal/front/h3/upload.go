package h3

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http3"
	"edgego/internal/wire/section"
)

// upload is the msg.Stream of a request's body.
type upload struct {
	blamer   interface{ blame(error) *msg.Error }
	in       *input
	patience netio.Patience

	announced int64 // by content-length
	framed    int64 // by the DATA frames so far
	remaining int64 // of the current one
	trailer   *msg.Header
	err       error // io.EOF at the end
	stopped   atomic.Bool
}

// Ready implements msg.Stream.
func (u *upload) Ready() bool { return u.err != nil || u.remaining > 0 && len(u.in.rest) > 0 }

// Trailer implements msg.Stream.
func (u *upload) Trailer() *msg.Header { return u.trailer }

// AllowSilence lets the content pause for ever.
func (u *upload) AllowSilence() { u.patience.Stall = 0 }

// Next implements msg.Stream.
func (u *upload) Next() ([]byte, error) {
	for !u.Ready() {
		since := clock.Now()
		if n, err := u.in.fill(u.in.grown(), u.patience.Due(since)); err != nil {
			u.err = msg.ErrSlowUpload
		} else {
			u.patience.Moved(n, clock.Now().Sub(since))
			u.advance()
		}
	}
	if u.err != io.EOF && u.stopped.Load() { //nolint:errorlint // never wrapped
		u.err = msg.ErrStopped
	}
	if u.err != nil {
		return nil, u.err
	}
	data := u.in.rest[:min(u.remaining, int64(len(u.in.rest)))]
	u.in.rest, u.remaining = u.in.rest[len(data):], u.remaining-int64(len(data))
	u.advance()
	return data, nil
}

// advance passes the buffered framing up to the next content or the end.
func (u *upload) advance() {
	var err error
	for u.remaining == 0 && err == nil {
		err = u.nextFrame()
	}
	if err == nil && len(u.in.rest) == 0 {
		err = u.in.lack()
	}
	if err == io.EOF { //nolint:errorlint // never wrapped
		u.err = err
	} else if err != nil && !errors.Is(err, errIncomplete) {
		u.err = u.blamer.blame(err)
	}
}

func (u *upload) nextFrame() error {
	t, length, size, err := u.in.peekFrame()
	sized := u.announced != msg.UnknownLength
	switch {
	case err == io.EOF && sized && u.framed != u.announced: //nolint:errorlint // never wrapped
		return section.ErrLength
	case err != nil:
		return err
	case u.trailer != nil:
		return http3.ErrUnexpected
	case t == http3.Headers:
		return u.readTrailer(length, size)
	case sized && length > u.announced-u.framed:
		return section.ErrLength
	}
	u.in.rest, u.remaining, u.framed = u.in.rest[size:], length, u.framed+length
	return nil
}

func (u *upload) readTrailer(length int64, size int) error {
	if length > int64(msg.TrailerLimits.HeadSize) {
		return msg.HeadTooLarge(msg.TrailerLimits.HeadSize)
	}
	payload, err := u.in.takeFrame(length, size)
	if err != nil {
		return err
	}
	var fields section.Reader
	u.trailer = new(msg.Header)
	fields.Start(u.trailer, &msg.TrailerLimits)
	if err := new(http3.Decoder).Decode(payload, &fields); err != nil {
		return err
	} else if err := fields.Trailer(); err != nil {
		return err
	}
	return nil
}

// watchReset cancels the request if the client abandons its body, also while
// nobody reads that.
func watchReset(stream *quic.Stream) {
	stream.SetReceiveFinalSizeCallback(func(int64) {
		go func() {
			_, err := stream.Read(nil)
			if e, ok := errors.AsType[*quic.StreamError](err); ok && e.Remote && stream.Context().Err() == nil {
				stream.CancelWrite(quic.StreamErrorCode(http3.RequestCancelled))
			}
		}()
	})
}

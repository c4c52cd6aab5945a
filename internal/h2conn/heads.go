package h2conn

import (
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/wire/http2"
	"edgego/internal/wire/section"
)

// smallestFragment bounds the CONTINUATION frames of a block by its size.
const smallestFragment = 1 << 10

var (
	errSequence  = breach("a field block is interrupted, or a CONTINUATION continues none")
	errStreamID  = breach("a stream's id is not the peer's to choose")
	errHugeBlock = &http2.Error{Code: http2.EnhanceYourCalm, Cause: "a field block is far past limits.head_size, or in too many frames"}
	errOpenEnd   = section.Malformed("a trailer does not end its stream")
)

// takeFragment gathers a field block.
func (c *Conn) takeFragment(f *http2.Frame, now clock.Time) *http2.Error {
	continued := c.opening.Stream != 0
	switch {
	case continued != (f.Type == http2.Continuation), continued && f.Stream != c.opening.Stream:
		return errSequence
	case f.SelfDependent:
		return errDependency
	case !continued && f.Has(http2.EndHeaders):
		return c.takeBlock(f, now)
	case !continued:
		c.opening, c.continuations = *f, 0
	}
	// A block somewhat past the limit is still decoded, so that only its request is refused.
	limit := 2*c.options.HeadSize + 4*http2.MaxPayload
	c.block = append(c.block, f.Payload...)
	if c.continuations++; len(c.block) > limit || c.continuations > limit/smallestFragment {
		return errHugeBlock
	} else if !f.Has(http2.EndHeaders) {
		return nil
	}
	whole := c.opening
	whole.Payload, c.block, c.opening = c.block, nil, http2.Frame{}
	return c.takeBlock(&whole, now)
}

func (c *Conn) takeBlock(f *http2.Frame, now clock.Time) *http2.Error {
	c.stepDue = 0
	id := f.Stream
	if opener := c.sideOf(id); id > opener.last {
		if opener == &c.ours || !c.isServer() {
			return errStreamID
		}
		return c.takeRequest(f, now)
	}
	s := c.streams[id]
	switch {
	case s == nil && id > c.lastReset:
		return errClosed
	case s == nil, !s.open, s.peerEnded:
		c.streamError(id, s, http2.StreamClosed, errClosed)
		return c.skipBlock(f)
	case !s.hasHead:
		return c.takeResponse(f, s)
	}
	if err := c.decode(f, &s.trailer, &msg.TrailerLimits, &s.text); err != nil {
		return err
	}
	if err := c.reader.Trailer(); err != nil {
		c.streamError(id, s, http2.ProtocolError, err)
	} else if !f.Has(http2.EndStream) {
		c.streamError(id, s, http2.ProtocolError, errOpenEnd)
	} else {
		s.takeEnd()
	}
	return nil
}

func (c *Conn) decode(f *http2.Frame, h *msg.Header, limits *msg.Limits, text *section.Text) *http2.Error {
	c.reader.Start(h, limits)
	return c.decoder.Decode(f.Payload, &c.reader, text)
}

// skipBlock decodes a block only for its effect on the table.
func (c *Conn) skipBlock(f *http2.Frame) *http2.Error {
	return c.decode(f, new(msg.Header), new(msg.Limits), new(section.Text))
}

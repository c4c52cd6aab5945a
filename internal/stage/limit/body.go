package limit

import (
	"net/http"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// Body bounds the size of request bodies.
type Body struct {
	most    int64
	refusal *msg.Error
	next    msg.Handler
}

// NewBody returns the stage for a limit.
func NewBody(most config.Size, next msg.Handler) *Body {
	return &Body{int64(most), msg.Refuse(http.StatusRequestEntityTooLarge, "the body exceeds %d bytes (max_body)", most), next}
}

// Serve implements msg.Handler. The fronts hold a body to the length that it declares.
func (s *Body) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Body.Length > s.most {
		return nil, s.refusal
	} else if req.Body.Length == msg.UnknownLength {
		req.Body.Stream = &bounded{req.Body.Stream, s.most, s.refusal}
	}
	return s.next.Serve(req)
}

// bounded fails once its stream has yielded too much, so the origin never sees a whole body.
type bounded struct {
	msg.Stream
	room    int64
	refusal error
}

func (b *bounded) Next() ([]byte, error) {
	if b.room >= 0 {
		p, err := b.Stream.Next()
		if b.room -= int64(len(p)); b.room >= 0 {
			return p, err
		}
	}
	return nil, b.refusal
}

// AllowSilence passes on that the stream is a call's, which may rest.
func (b *bounded) AllowSilence() { msg.AllowSilence(b.Stream) }

package pipeline

import (
	"errors"

	"edgego/internal/msg"
)

func (p *Pipeline) buildHub(place) (msg.Handler, error) { return nil, errors.ErrUnsupported }

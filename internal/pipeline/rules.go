package pipeline

import (
	"errors"

	"edgego/internal/msg"
)

func (p *Pipeline) withRules(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) buildRespond(place) (msg.Handler, error) { return nil, errors.ErrUnsupported }

package pipeline

import (
	"errors"

	"edgego/internal/msg"
)

func (p *Pipeline) withScript(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) buildPHP(place) (msg.Handler, error) { return nil, errors.ErrUnsupported }

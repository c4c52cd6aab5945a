package pipeline

import (
	"edgego/internal/msg"
)

func (p *Pipeline) withPurge(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withKnownKeys(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

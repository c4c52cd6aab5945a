package pipeline

import (
	"edgego/internal/msg"
)

func (p *Pipeline) withCORS(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withAuth(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

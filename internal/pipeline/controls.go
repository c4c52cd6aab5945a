package pipeline

import (
	"edgego/internal/msg"
)

func (p *Pipeline) withClient(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withSiteHeaders(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withHeaders(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withAccess(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withLimits(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withIdentityLimits(_ place, next msg.Handler) (msg.Handler, error) {
	return next, nil
}

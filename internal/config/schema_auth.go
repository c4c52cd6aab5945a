package config

// Guards are the checks on a client's credentials. A site's apply to all its routes.
type Guards struct{}

// Any reports whether there is a check.
func (g *Guards) Any() bool { return false }

func (d *decoder) resolveGuards(*Config) {}

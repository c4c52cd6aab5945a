package config

// Hub is a set of broadcast channels.
type Hub struct{}

func (d *decoder) resolveHubs(*Config) {}

package config

// Purging is how a site's own application may purge it.
type Purging struct{}

// Screening is what keeps requests for keys that do not exist from a route's origin.
type Screening struct{}

func (d *decoder) resolvePurging(*Config) {}

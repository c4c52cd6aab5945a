package config

// Surroundings is what lies around the server.
type Surroundings struct {
	// The Redis or Valkey server through which nodes share rate limits, revoked
	// tokens and broadcasts.
	Redis *Redis `yaml:"redis"`
}

// Controls are the address lists, limits and header changes. A site's apply to all its routes.
type Controls struct{}

// Restricts reports whether some addresses are refused.
func (c *Controls) Restricts() bool { return false }

func (d *decoder) resolveControls(*Config) {}

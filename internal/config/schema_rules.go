package config

// Ruling is what a site does to a request before it picks a route.
type Ruling struct {
	// RulePools are the pools that the rules may choose.
	RulePools []*Pool
}

// Respond is a fixed response.
type Respond struct{}

func (d *decoder) resolveRules(*Config) {}

package config

// PHP is an application on a FastCGI server.
type PHP struct{}

func (d *decoder) resolvePHP(*Config) {}

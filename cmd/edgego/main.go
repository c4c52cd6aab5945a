// Edgego is a CDN cache and reverse proxy in one binary. Run "edgego demo" to
// see it work, or "edgego help" for its commands.
package main

import (
	"os"

	"edgego/internal/cli"
)

func main() { os.Exit(cli.Main()) }

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"edgego/internal/server"
)

func proxyCommand() *cobra.Command {
	var o oneLine
	cmd := &cobra.Command{
		Use:   "proxy URL",
		Short: "Run a caching proxy for one origin",
		Long: `Run a caching proxy for one origin, with no configuration file.

The origin is addressed by the URL's own host. Responses are cached as far as
their headers allow, and each says what happened in Cache-Status.`,
		Example: `  edgego proxy http://127.0.0.1:3000
  edgego proxy https://example.com --listen :8000
  edgego proxy unix:/run/app.sock --access-log off`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one origin's URL, as in: edgego proxy http://127.0.0.1:3000")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := o.configure(args[0])
			if err != nil {
				return err
			}
			return serve(func() (*server.Server, error) { return o.start(cfg) })
		},
	}
	o.register(cmd)
	return cmd
}

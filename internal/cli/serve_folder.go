package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"edgego/internal/config"
	"edgego/internal/server"
)

func serveCommand() *cobra.Command {
	var o oneLine
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve the files in a folder",
		Long: `Serve the files in a folder, with no configuration file.

A folder is answered by its index.html, and never listed. Dotfiles (except
.well-known), PHP source and whatever a link leads to outside DIR stay hidden.`,
		Example: `  edgego serve .
  edgego serve ./public --listen :8000`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one folder, as in: edgego serve ./public")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := o.withFlags(config.ForFolder(args[0], o.listen))
			if err != nil {
				return err
			}
			return serve(func() (*server.Server, error) { return o.start(cfg) })
		},
	}
	o.register(cmd)
	return cmd
}

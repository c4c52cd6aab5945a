package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"edgego/internal/admin"
	"edgego/internal/config"
)

// A partialError fails a command whose reply is still to be shown.
type partialError struct{ error }

// remote makes cmd a command that calls a running server and prints the reply,
// with show or as JSON.
func remote[T any](cmd *cobra.Command, call func(*admin.Client, context.Context) (T, error), show func(T) string) *cobra.Command {
	var file configFlag
	file.register(cmd)
	addr := cmd.Flags().String("admin", "", "the admin API's `ADDR`, in place of the configuration's")
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var reply T
		client, err := connect(file.path, *addr)
		if err == nil {
			reply, err = call(client, cmd.Context())
		}
		if p, ok := errors.AsType[*admin.Problem](err); ok && p.Status == http.StatusBadRequest {
			err = usageError{err}
		}
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		_, partial := errors.AsType[partialError](err)
		switch replied := err == nil || partial; {
		case *asJSON && !replied:
			return errors.Join(err, out.Encode(map[string]string{"error": err.Error()}))
		case *asJSON:
			return errors.Join(err, out.Encode(reply))
		case replied:
			cmd.Print(show(reply))
		}
		return err
	}
	return cmd
}

// connect returns a client for the configured server. Without a configuration
// it takes the defaults, which are those of the one-line servers.
func connect(configFlag, adminFlag string) (*admin.Client, error) {
	path, err := config.Find(configFlag)
	if err != nil && !errors.Is(err, config.ErrNotFound) {
		return nil, err
	}
	cfg, err := config.LoadAdmin(path)
	if err != nil {
		return nil, err
	}
	if adminFlag != "" {
		configured := cfg.Admin
		if err := cfg.Set("admin", adminFlag); err != nil {
			return nil, usageError{fmt.Errorf("--admin: %w", err)}
		}
		cfg.Admin.Token, cfg.Admin.TLS = configured.Token, configured.TLS
	}
	return admin.NewClient(cfg.Admin, cfg.DataDir)
}

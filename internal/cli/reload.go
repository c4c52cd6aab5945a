package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"edgego/internal/admin"
)

func reloadCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "reload",
		Short: "Have the running server read its configuration again",
		Long: `Have the running server read its configuration again, and report the result.

The server reads the file that it was started with; -c only says how to reach it.
If the new configuration is refused, nothing changes.`,
	}, reload, func(r admin.Reloaded) string {
		return fmt.Sprintf("reloaded %s: generation %d\n", r.ConfigFile, r.Generation)
	})
}

func reload(c *admin.Client, ctx context.Context) (admin.Reloaded, error) {
	reply, err := c.Reload(ctx)
	if p, ok := errors.AsType[*admin.Problem](err); ok && p.Status == http.StatusUnprocessableEntity {
		err = fmt.Errorf("the reload was refused, and nothing has changed:\n%w", err)
	}
	return reply, err
}

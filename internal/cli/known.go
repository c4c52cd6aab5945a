package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"edgego/internal/admin"
)

func knownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "known [LIST...]",
		Short: "Tell the routes with cache.known of more URLs that exist",
		Long:  `Add URLs to the known ones of their routes. They outlast reloads and restarts.`,
		Example: `  edgego known https://example.com/sitemap.xml
  echo https://example.com/new-page | edgego known`,
	}
	var from lists
	from.register(cmd)
	return remote(cmd, func(c *admin.Client, ctx context.Context) (total admin.Learned, err error) {
		urls, err := from.read(ctx, c)
		for len(urls) > 0 && err == nil {
			var some admin.Learned
			n := batchOf(urls)
			some, err = c.Learn(ctx, admin.Known{URLs: urls[:n]})
			total.Added, total.Skipped, urls = total.Added+some.Added, total.Skipped+some.Skipped, urls[n:]
		}
		if err == nil && total.Added == 0 {
			err = errors.New("none of the URLs is on a route with cache.known")
		}
		return total, err
	}, func(l admin.Learned) string {
		if l.Skipped == 0 {
			return fmt.Sprintf("added %s\n", count(l.Added, "URL"))
		}
		return fmt.Sprintf("added %s, and skipped %d on routes without cache.known\n", count(l.Added, "URL"), l.Skipped)
	})
}

// batchOf returns how many of the URLs fit into one request, however JSON escapes them.
func batchOf(urls []string) (n int) {
	for size := 0; n < min(len(urls), admin.MaxItems) && size < 1<<20; n++ {
		size += len(urls[n])
	}
	return n
}

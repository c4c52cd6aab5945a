package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"edgego/internal/admin"
)

// A warming is how edgego warm went.
type warming struct {
	Stored        int            `json:"stored"`
	AlreadyCached int            `json:"already_cached"`
	NotCacheable  int            `json:"not_cacheable"`
	Failed        int            `json:"failed"`
	Problems      []admin.Warmed `json:"problems"` // those of the last two kinds, by URL
}

func warmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "warm [LIST...]",
		Short: "Fill the cache from a list of URLs or a sitemap",
		Long: `Have the running server fetch and store URLs, with the encodings that browsers ask for.
It does so itself, so DNS need not lead to it yet. The status is 1 if any URL fails.`,
		Example: `  edgego warm https://example.com/sitemap.xml
  edgego warm --base https://example.com paths.txt`,
	}
	var from lists
	from.register(cmd)
	addVisitFlags(cmd, &from.visit)
	concurrency := cmd.Flags().IntP("concurrency", "j", 8, "fetch `N` URLs at once")
	return remote(cmd, func(c *admin.Client, ctx context.Context) (warming, error) {
		if *concurrency < 1 || *concurrency > admin.MaxConcurrency {
			return warming{}, usageError{fmt.Errorf("--concurrency must be from 1 to %d", admin.MaxConcurrency)}
		}
		urls, err := from.read(ctx, c)
		if err != nil {
			return warming{}, err
		}
		return warm(ctx, c, from.visit, urls, *concurrency)
	}, formatWarming)
}

func warm(ctx context.Context, c *admin.Client, visit admin.Visit, urls []string, concurrency int) (warming, error) {
	bar := progressbar.NewOptions(len(urls), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionSetDescription("warming"), progressbar.OptionShowCount(), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	defer bar.Clear() //nolint:errcheck // it is only for show

	var mu sync.Mutex
	w := warming{Problems: []admin.Warmed{}}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := 0; i < len(urls) && ctx.Err() == nil; i++ {
		visit := visit
		visit.URL = urls[i]
		group.Go(func() error {
			warmed, err := c.Warm(ctx, visit)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				w.add(warmed)
				_ = bar.Add(1)
			}
			return err
		})
	}
	err := group.Wait()
	slices.SortFunc(w.Problems, func(a, b admin.Warmed) int { return cmp.Compare(a.URL, b.URL) })
	if err == nil && w.Failed > 0 {
		err = partialError{fmt.Errorf("%d of %s failed", w.Failed, count(len(urls), "URL"))}
	}
	return w, err
}

func (w *warming) add(warmed admin.Warmed) {
	switch warmed.Result {
	case admin.Stored:
		w.Stored++
	case admin.AlreadyCached:
		w.AlreadyCached++
	case admin.NotCacheable:
		w.NotCacheable, w.Problems = w.NotCacheable+1, append(w.Problems, warmed)
	default:
		w.Failed, w.Problems = w.Failed+1, append(w.Problems, warmed)
	}
}

func formatWarming(w warming) string {
	var b strings.Builder
	fmt.Fprintf(&b, "stored          %d\nalready cached  %d\nnot cacheable   %d\n", w.Stored, w.AlreadyCached, w.NotCacheable)
	w.listReasons(&b, admin.NotCacheable)
	fmt.Fprintf(&b, "failed          %d\n", w.Failed)
	w.listReasons(&b, admin.Failed)
	return b.String()
}

// listReasons writes the commonest reasons for a result, each with a few of its URLs.
func (w *warming) listReasons(b *strings.Builder, result string) {
	const mostReasons, mostURLs = 10, 3
	urls := map[string][]string{}
	for _, p := range w.Problems {
		if p.Result == result {
			urls[p.Reason] = append(urls[p.Reason], p.URL)
		}
	}
	reasons := slices.SortedFunc(maps.Keys(urls), func(a, b string) int { return cmp.Or(len(urls[b])-len(urls[a]), cmp.Compare(a, b)) })
	for _, reason := range reasons[:min(len(reasons), mostReasons)] {
		fmt.Fprintf(b, "  %s: %s\n", count(len(urls[reason]), "URL"), printable(reason))
		for _, url := range urls[reason][:min(len(urls[reason]), mostURLs)] {
			fmt.Fprintf(b, "    %s\n", url)
		}
	}
	if more := len(reasons) - mostReasons; more > 0 {
		fmt.Fprintf(b, "  and %s, which --json lists\n", count(more, "other reason"))
	}
}

package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"edgego/internal/admin"
	"edgego/internal/keylist"
)

const (
	stdinName       = "-"
	downloadTimeout = 2 * time.Minute
)

// lists is the arguments of a command that reads lists of URLs.
type lists struct {
	cmd     *cobra.Command
	sources []string
	base    keylist.URL
	visit   admin.Visit // how to ask the server for a list
}

func (l *lists) register(cmd *cobra.Command) {
	l.cmd = cmd
	cmd.Long += `

A LIST is a file, a URL, or - for standard input, which is also the default. It has
one URL a line, or is a sitemap or an index of sitemaps, plain or in gzip.`
	base := cmd.Flags().String("base", "", "the `URL` of the site, for a list of paths")
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if l.sources = args; len(args) == 0 && isTerminal(os.Stdin) {
			return errors.New("name a list of URLs or a sitemap, or pipe one in")
		} else if len(args) == 0 {
			l.sources = []string{stdinName}
		}
		if *base != "" {
			if l.base, err = keylist.Parse(*base); err != nil {
				return fmt.Errorf("--base: %w", err)
			} else if l.base.Target != "/" {
				return errors.New("--base takes a scheme and a host, without a path")
			}
		}
		return nil
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// read returns the URLs of all the lists, each once.
func (l *lists) read(ctx context.Context, c *admin.Client) (urls []string, err error) {
	var base keylist.URL
	seen := map[string]bool{}
	reader := keylist.Reader{
		Open: func(u keylist.URL) (io.ReadCloser, error) { return l.download(ctx, c, u.On(base)) },
		Found: func(u keylist.URL) error {
			if u = u.On(base); u.Host == "" {
				return fmt.Errorf("%.200q has no host; name the site with --base URL", u.Target)
			} else if text := u.String(); !seen[text] {
				seen[text], urls = true, append(urls, text)
			}
			return nil
		},
	}
	for _, name := range l.sources {
		var source io.ReadCloser
		switch base = l.base; {
		case name == stdinName:
			name, source = "standard input", io.NopCloser(l.cmd.InOrStdin())
		case strings.Contains(name, "://"):
			u, err := keylist.Parse(name)
			if err != nil {
				return nil, usageError{err}
			} else if source, err = l.download(ctx, c, u); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			base = base.On(u)
		default:
			source, err = os.Open(name)
			if _, notURL := keylist.Parse(name); errors.Is(err, fs.ErrNotExist) && notURL == nil {
				return nil, fmt.Errorf("%w; if it is a URL, start it with https://", err)
			} else if err != nil {
				return nil, err
			}
		}
		err = reader.Read(name, source)
		if source.Close(); errors.Is(err, keylist.ErrWebPage) && strings.Contains(name, "://") {
			return nil, fmt.Errorf("%w\nFor that page alone: echo %s | %s", err, name, l.cmd.CommandPath())
		} else if err != nil {
			return nil, err
		}
	}
	return urls, nil
}

// download gets a list from the server if the URL is one of its own, and else from where DNS leads.
func (l *lists) download(ctx context.Context, c *admin.Client, u keylist.URL) (io.ReadCloser, error) {
	visit := l.visit
	visit.URL = u.String()
	got, err := c.Download(ctx, visit)
	if p, ok := errors.AsType[*admin.Problem](err); !ok || p.Status != http.StatusMisdirectedRequest {
		return io.NopCloser(bytes.NewReader(got.Content)), err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, visit.URL, nil)
	if err != nil {
		return nil, err
	}
	resp, err := (&http.Client{Timeout: downloadTimeout}).Do(req)
	if err != nil {
		return nil, errors.Unwrap(err)
	} else if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, errors.New(printable(resp.Status))
	}
	return resp.Body, nil
}

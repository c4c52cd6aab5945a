package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"edgego/internal/admin"
)

func explainCommand() *cobra.Command {
	var visit admin.Visit
	cmd := &cobra.Command{
		Use:   "explain URL",
		Short: "Say why a URL is or is not cached, and what to change",
		Long: `Take a GET through the running server, and say why it is or is not cached.

The origin may be asked. Nothing is stored, logged or counted.`,
		Example: `  edgego explain https://example.com/news
  edgego explain example.com/cart -H 'Cookie: session=1' --client-ip 192.0.2.7`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one URL, such as https://example.com/page")
			}
			visit.URL = args[0]
			return nil
		},
	}
	addVisitFlags(cmd, &visit)
	return remote(cmd, func(c *admin.Client, ctx context.Context) (admin.Explanation, error) {
		return c.Explain(ctx, visit)
	}, formatExplanation)
}

func addVisitFlags(cmd *cobra.Command, v *admin.Visit) {
	cmd.Flags().StringArrayVarP(&v.Headers, "header", "H", nil, "a `FIELD` to send, as 'Name: value'; can be repeated")
	cmd.Flags().StringVar(&v.ClientIP, "client-ip", "", "the `IP` address to ask from (default 127.0.0.1)")
}

func formatExplanation(e admin.Explanation) string {
	var b strings.Builder
	row := func(name, text string) { fmt.Fprintf(&b, "%-9s %s\n", name, printable(text)) }
	row("request", "GET "+e.URL)
	for _, step := range e.Steps {
		row(step.Stage, step.Text)
	}
	row("response", fmt.Sprint(e.Status, " ", http.StatusText(e.Status)))
	for _, line := range e.Headers {
		row("", line)
	}
	if e.Reason != "" {
		e.Outcome += " (" + e.Reason + ")"
	}
	row("outcome", e.Outcome)
	fmt.Fprintf(&b, "\n%s\n", printable(e.Verdict))
	if e.Advice != "" {
		fmt.Fprintf(&b, "What to change: %s\n", printable(e.Advice))
	}
	return b.String()
}

// printable keeps an origin's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}

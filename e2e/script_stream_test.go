package e2e

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// stream is one end of an exchange, the client's or the origin's, in any version of HTTP.
type stream interface {
	// incoming returns the body that the other end sends, and the place of its trailers.
	incoming() (io.ReadCloser, *http.Header)
	write(text string) error
	end(trailers http.Header) error
	abort() error
}

func streamNamed[S stream](s *script, name string) S {
	found, ok := s.streams[name].(S)
	if !ok {
		s.Fatalf("no stream that this command applies to is named %q", name)
	}
	return found
}

// unescape joins arguments, and reads Go's escapes in them.
func (s *script) unescape(args []string) string {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(strings.Join(args, ""), `"`, `\"`) + `"`)
	s.Check(err)
	return text
}

func (s *script) write(args []string) {
	s.Check(streamNamed[stream](s, args[0]).write(s.unescape(args[1:])))
}

func (s *script) end(args []string) {
	trailers, _ := message(args[1:])
	s.Check(streamNamed[stream](s, args[0]).end(trailers))
}

func (s *script) abort(args []string) { s.Check(streamNamed[stream](s, args[0]).abort()) }

func (s *script) read(args []string) {
	body, _ := streamNamed[stream](s, args[0]).incoming()
	want := s.unescape(args[1:])
	got := make([]byte, len(want))
	err := within(s, strconv.Quote(want), func() error {
		n, err := io.ReadFull(body, got)
		got = got[:n]
		return err
	})
	if string(got) != want {
		s.Fatalf("read %q, and then the error %v", got, err)
	}
}

func (s *script) rest(args []string) {
	s.match(s.describeRest(args[0]), args[1:])
	if c, ofClient := s.streams[args[0]].(*clientStream); ofClient {
		s.noteAnswered(c)
	}
}

func (s *script) describeRest(name string) string {
	body, trailer := streamNamed[stream](s, name).incoming()
	return within(s, "the end of a body", func() string { return describe(nil, body, trailer) })
}

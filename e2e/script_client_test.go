package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"time"
)

func (s *script) newRequest(ctx context.Context, method, url string, header http.Header, body io.Reader) *http.Request {
	s.awaitAnswered()
	if strings.HasPrefix(url, "/") {
		url = s.edge.url(url)
	}
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	s.Check(err)
	req.Header, req.Host = header, header.Get("Host")
	return req
}

// awaitAnswered lets the requests whose responses were read end in the server too.
// Only then are their connections to origins free for the next.
func (s *script) awaitAnswered() {
	for end := time.Now().Add(time.Second); s.answered > 0 && !s.ending; time.Sleep(time.Millisecond) {
		if counted := s.edge.status(s).Requests; counted >= s.counted+s.answered || time.Now().After(end) {
			s.counted, s.answered = counted, 0
		}
	}
}

func (s *script) request(args []string) {
	header, body := message(args[2:])
	req := s.newRequest(s.ctx, args[0], args[1], header, strings.NewReader(body))
	result, client := make(chan string, 1), s.edge.client
	s.responses = append(s.responses, result)
	go func() {
		resp, err := client.Do(req) //nolint:bodyclose // describe closes it
		if err != nil {
			result <- noResponse(err)
			return
		}
		result <- fmt.Sprintf("%d\n%s", resp.StatusCode, describe(resp.Header, resp.Body, &resp.Trailer))
	}()
}

func noResponse(err error) string { return fmt.Sprintf("none\nbroken: %v\n", err) }

func (s *script) response(patterns []string) {
	oldest := s.responses[0]
	s.responses = s.responses[1:]
	s.match(next(s, oldest, "a response"), patterns)
	s.answered++
}

// clientStream is the client's end of an exchange that a script takes step by step.
type clientStream struct {
	cancel context.CancelFunc
	heads  chan string    // describes each response, interim or final
	resp   *http.Response // set before the final head is passed on

	answered bool

	upload   chan string // closed at the end of the request
	trailers http.Header // set before that
}

func (s *script) open(args []string) {
	c := &clientStream{heads: make(chan string, 8), upload: make(chan string, 64)}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			c.heads <- fmt.Sprintf("%d\n%s", status, listFields("", http.Header(header)))
			return nil
		}}))
	header, _ := message(args[3:])
	req := s.newRequest(ctx, args[1], args[2], header, nil)
	if req.Method == "POST" || req.Method == "PUT" {
		req.ContentLength, _ = strconv.ParseInt(header.Get("Content-Length"), 10, 64) // 0 stands for unknown
		req.Trailer = http.Header{}
		reader, writer := io.Pipe()
		req.Body = reader
		go c.feed(ctx, writer, req.Trailer)
	}
	s.streams[args[0]] = c
	client := s.edge.client
	go func() {
		resp, err := client.Transport.RoundTrip(req) //nolint:bodyclose // it ends with ctx
		if err != nil {
			c.heads <- noResponse(err)
			return
		}
		c.resp = resp
		c.heads <- fmt.Sprintf("%d\n%s", resp.StatusCode, listFields("", resp.Header))
	}()
}

// feed passes on what the script writes, which so never waits for the transport.
func (c *clientStream) feed(ctx context.Context, body *io.PipeWriter, trailer http.Header) {
	context.AfterFunc(ctx, func() { body.CloseWithError(ctx.Err()) })
	for {
		select {
		case text, open := <-c.upload:
			if !open {
				_, _ = body.Write(nil) // returns once the transport is past the head, and so done with trailer
				for name, values := range c.trailers {
					trailer[name] = values
				}
				body.Close()
				return
			}
			_, _ = io.WriteString(body, text) // the script checks what arrives
		case <-ctx.Done():
			return
		}
	}
}

func (s *script) gets(args []string) {
	c := streamNamed[*clientStream](s, args[0])
	head := next(s, c.heads, "a response's head")
	if s.match(head, args[1:]); strings.HasPrefix(head, "204\n") || strings.HasPrefix(head, "304\n") {
		s.noteAnswered(c)
	}
}

// noteAnswered counts a stream's response, once, as read to its end.
func (s *script) noteAnswered(c *clientStream) {
	if !c.answered {
		c.answered = true
		s.answered++
	}
}

func (c *clientStream) incoming() (io.ReadCloser, *http.Header) { return c.resp.Body, &c.resp.Trailer }

func (c *clientStream) write(text string) error {
	c.upload <- text
	return nil
}

func (c *clientStream) end(trailers http.Header) error {
	c.trailers = trailers
	close(c.upload)
	return nil
}

func (c *clientStream) abort() error {
	c.cancel()
	return nil
}

package e2e

import (
	"fmt"
	"net/http"
	"strings"
)

func (s *script) request(args []string) {
	url := args[1]
	if strings.HasPrefix(url, "/") {
		url = s.edge.url(url)
	}
	header, body := message(args[2:])
	req, err := http.NewRequest(args[0], url, strings.NewReader(body))
	s.Check(err)
	req.Header, req.Host = header, header.Get("Host")
	result := make(chan string, 1)
	s.responses = append(s.responses, result)
	go func() {
		resp, err := s.edge.client.Do(req) //nolint:bodyclose // describe closes it
		if err != nil {
			result <- fmt.Sprintf("none\nbroken: %v\n", err)
			return
		}
		result <- fmt.Sprintf("%d\n%s", resp.StatusCode, describe(resp.Header, resp.Body, &resp.Trailer))
	}()
}

func (s *script) response(patterns []string) {
	oldest := s.responses[0]
	s.responses = s.responses[1:]
	s.match(next(s, oldest, "a response"), patterns)
}

package e2e

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
)

var _ = addCommands(map[string]func(*script, []string){
	"cms":    (*script).cms,
	"hits":   func(s *script, args []string) { s.visit(args, "200", `Cache-Status: edgego; hit.*`) },
	"misses": func(s *script, args []string) { s.visit(args, "200", `Cache-Status: edgego; fwd=uri-miss; stored`) },
	"learns": (*script).learns,
})

// cms starts an origin that answers by itself, as $CMS, and lists its requests in cms.log. It serves the
// script's files under /files/. Otherwise the query says what to send: status, size, and fields by their names.
func (s *script) cms([]string) {
	log, err := os.OpenFile(s.MkAbs("cms.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	s.Check(err)
	files := http.StripPrefix("/files/", http.FileServer(http.Dir(s.MkAbs("."))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = log.WriteString(r.Method + " " + r.Host + r.RequestURI + "\n")
		if strings.HasPrefix(r.URL.Path, "/files/") {
			files.ServeHTTP(w, r)
			return
		}
		query := r.URL.Query()
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("Content-Type", "text/plain")
		for name, values := range query {
			if name[0] <= 'Z' {
				w.Header()[name] = values
			}
		}
		status, _ := strconv.Atoi(query.Get("status"))
		size, _ := strconv.Atoi(query.Get("size"))
		w.WriteHeader(cmp.Or(status, http.StatusOK))
		_, _ = w.Write([]byte(strings.Repeat("text ", size/5)))
	}))
	s.Defer(func() { server.Close(); log.Close() })
	s.Setenv("CMS", server.URL)
	s.env = append(s.env, "CMS="+server.URL)
}

// visit takes a host and targets, and checks the response to each.
func (s *script) visit(args []string, patterns ...string) {
	for _, target := range args[1:] {
		s.Logf("GET %s", target)
		s.request([]string{"GET", target, "Host: " + args[0]})
		s.response(patterns)
	}
}

// learns asks for a target of a host until it is no longer refused as unknown.
func (s *script) learns(args []string) {
	if !eventually(func() bool {
		resp, err := s.edge.client.Do(s.newRequest(s.ctx, "GET", args[1], http.Header{"Host": args[:1]}, nil))
		s.Check(err)
		resp.Body.Close()
		return !strings.Contains(resp.Header.Get("Cache-Status"), "unknown-key")
	}) {
		s.Fatalf("%s stays unknown", args[1])
	}
}

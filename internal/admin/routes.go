package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Problem is an error as the API reports it (RFC 9457).
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

const problemType = "application/problem+json"

// routes returns the whole API.
func (s *Server) routes(metrics prometheus.Gatherer) http.Handler {
	const get, post = http.MethodGet, http.MethodPost
	anyone := func(*access, *http.Request) bool { return true }
	token, scraper := (*access).hasToken, (*access).mayScrape

	mux := http.NewServeMux()
	for _, e := range []struct {
		path    string
		method  string
		admits  func(*access, *http.Request) bool
		handler http.HandlerFunc
	}{
		{"/healthz", get, anyone, healthz},
		{"/readyz", get, anyone, s.readyz},
		{"/metrics", get, scraper, promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}).ServeHTTP},
		{"/v1/status", get, token, s.status},
		{"/v1/reload", post, token, s.reload},
		{"/v1/purge", post, token, operation(s.backend.Purge)},
		{"/v1/known", post, token, operation(s.backend.Learn)},
		{"/v1/explain", post, token, operation(s.backend.Explain)},
		{"/v1/warm", post, token, operation(s.backend.Warm)},
		{"/v1/download", post, token, operation(s.backend.Download)},
		{"/debug/pprof/", get, token, pprof.Index},
		{"/debug/pprof/cmdline", get, token, pprof.Cmdline},
		{"/debug/pprof/profile", get, token, pprof.Profile},
		{"/debug/pprof/trace", get, token, pprof.Trace},
	} {
		mux.HandleFunc(e.path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !e.admits(s.access.Load(), r):
				w.Header().Set("WWW-Authenticate", `Bearer realm="edgego"`)
				writeProblem(w, http.StatusUnauthorized, "the admin token is missing or wrong")
			case r.Method == e.method, r.Method == http.MethodHead && e.method == get:
				e.handler(w, r)
			default:
				w.Header().Set("Allow", e.method)
				writeProblem(w, http.StatusMethodNotAllowed, fmt.Sprintf("%s takes %s", e.path, e.method))
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, http.StatusNotFound, "the admin API has nothing at "+r.URL.Path)
	})
	return mux
}

func healthz(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n")
}

func (s *Server) readyz(w http.ResponseWriter, r *http.Request) {
	if !s.backend.Ready() {
		writeProblem(w, http.StatusServiceUnavailable, "the server is not taking new traffic")
		return
	}
	healthz(w, r)
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, "application/json", s.backend.Status())
}

func (s *Server) reload(w http.ResponseWriter, _ *http.Request) {
	if err := s.backend.Reload(); err != nil {
		writeProblem(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	now := s.backend.Status()
	writeJSON(w, http.StatusOK, "application/json", Reloaded{ConfigFile: now.ConfigFile, Generation: now.Generation})
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	writeJSON(w, status, problemType, Refuse(status, "%s", detail))
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

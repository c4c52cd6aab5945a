package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

func TestGatewayExample(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		var answers atomic.Int32
		api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/healthz" {
				fmt.Fprintf(w, "answer %d: %s for %s", answers.Add(1), r.URL.Path, r.Header.Get("X-User"))
			}
		})
		e := s.newEdge(t, t.TempDir())
		for name, handler := range map[string]http.Handler{"API_1": api, "API_2": api, "JWKS": keySetOf(func() []string { return []string{"RS256"} })} {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			e.cmd.Env = append(e.cmd.Env, name+"="+server.URL, "LISTEN=127.0.0.1:0")
		}
		example := string(surely(os.ReadFile("../examples/gateway.yaml")))
		e.write(t, "edgego.yaml", strings.Replace(example, "data_dir:", "# the harness sets data_dir:", 1))
		e.run(t)

		for _, step := range []struct{ user, scope, target, want string }{
			{"", "", "/v1/me", "401"},
			{"ann", "", "/v1/me", "200 answer 1: /v1/me for ann"},
			{"ann", "", "/v1/products?page=1", "200 answer 2: /v1/catalog/"},
			{"bob", "", "/v1/catalog/?page=1", "200 answer 2: /v1/catalog/"},
			{"ann", "", "/v1/exports/", "200 answer 3"},
			{"ann", "", "/v1/exports/", "429"},
			{"bob", "", "/v1/exports/", "200 answer 4"},
			{"bob", "read", "/v1/admin/", "403"},
			{"ann", "read admin", "/v1/admin/", "200 answer 5: /v1/admin/ for ann"},
			{"", "", "/v0/me", "410"},
		} {
			req := surely(http.NewRequest("GET", e.url(step.target), nil))
			req.Header = http.Header{"Origin": {"https://app.example.com"}, "X-User": {"root"}}
			if step.user != "" {
				claims := jwt.MapClaims{"iss": "https://id.example.com", "aud": "api", "sub": step.user, "scope": step.scope}
				req.Header.Set("Authorization", "Bearer "+mintToken("RS256", claims))
			}
			resp, err := e.client.Do(req)
			check(t, err)
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			got := fmt.Sprintf("%d %s", resp.StatusCode, body)
			if !strings.HasPrefix(got, step.want) || resp.Header.Get("Access-Control-Allow-Origin") == "" {
				t.Fatalf("%+v: got %s with %v", step, got, resp.Header)
			}
		}
	})
}

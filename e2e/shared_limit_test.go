package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestLimitSharedByTwoNodes(t *testing.T) {
	t.Parallel()
	const burst, secret = 5, "a secret that is long enough for HS256"
	redis := startRedis(t)
	config := "redis: " + redis.URL() + `
sites:
  listen: '127.0.0.1:0'
  jwt: {secret: ` + secret + `, headers: {X-User: sub}}
  routes:
    respond: 200
    rate_limit:
      - {rate: 5/d, by: 'claim:sub', shared: true}
      - {rate: 6/d, by: 'header:X-User'} # never reached, unless it counts the users together`
	a, b := configure(t, "auto", config, nil).run(t), configure(t, "auto", config, nil).run(t)

	// ask returns how long the user is told to wait.
	ask := func(e *edge, user string) time.Duration {
		req := surely(http.NewRequest("GET", e.url("/"), nil))
		claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
		req.Header.Set("Authorization", "Bearer "+surely(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))))
		resp, err := e.client.Do(req)
		check(t, err)
		if resp.Body.Close(); resp.StatusCode == http.StatusOK {
			return 0
		}
		return time.Duration(surely(strconv.Atoi(resp.Header.Get("Retry-After")))) * time.Second
	}
	spend := func(e *edge, user string) (admitted int) {
		for admitted <= burst && ask(e, user) == 0 {
			admitted++
		}
		return admitted
	}
	shares := func(user string, session int) {
		for _, e := range []*edge{a, b} {
			if !eventually(func() bool { return strings.Count(e.read("stderr.log"), "connected to Redis") == session }) {
				t.Fatalf("%s is not connected", e.addr)
			}
		}
		// Each node admits what it can before it hears of the other. The one that reports
		// last learns the sum, and makes the user wait until the excess is paid back.
		const interval = 24 * time.Hour / burst
		total := spend(a, user) + spend(b, user)
		want := time.Duration(total-burst+1) * interval
		if total <= burst || total > 2*burst || !eventually(func() bool { return max(ask(a, user), ask(b, user)).Round(interval) == want }) {
			t.Fatalf("%d were admitted, and the waits are %v and %v", total, ask(a, user), ask(b, user))
		}
	}

	shares("first", 1)
	redis.Kill()
	for _, e := range []*edge{a, b} {
		e.await(t, "stderr.log", "Redis is away")
		if e.reload(t); ask(e, "first") == 0 || spend(e, "alone") != burst {
			t.Errorf("without Redis, %s does not keep the limit by itself", e.addr)
		}
	}
	check(t, redis.Start())
	shares("second", 2)
	if log := a.read("stderr.log"); strings.Count(log, "Redis is away") != 1 {
		t.Errorf("want one line for the outage:\n%s", log)
	}
}

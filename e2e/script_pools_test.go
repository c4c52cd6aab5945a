package e2e

import (
	"regexp"
	"slices"
	"strings"

	"edgego/internal/balance"
)

var _ = addCommands(map[string]func(*script, []string){
	"pools": (*script).pools, "breaker": (*script).breaker, "cookie": (*script).cookie,
})

// pools waits until the metrics have all these lines, after "edgego_pool_".
func (s *script) pools(lines []string) {
	var text string
	if !eventually(func() bool {
		resp, err := s.edge.client.Get(s.edge.adminURL + "/metrics") //nolint:bodyclose // describe closes it
		s.Check(err)
		text = describe(resp.Header, resp.Body, &resp.Trailer)
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(text, "\nedgego_pool_"+line+"\n") })
	}) {
		s.Fatalf("the metrics lack some of %q:\n%s", lines, regexp.MustCompile(`(?m)^edgego_pool_.*\n`).FindAllString(text, -1))
	}
}

// breaker waits until a pool's breaker is in a state.
func (s *script) breaker(args []string) {
	s.edge.awaitPool(s, args[0], func(p balance.Status) bool { return p.Breaker == args[1] })
}

// cookie is response, and puts the NAME=VALUE of the cookie that it sets in $COOKIE.
func (s *script) cookie(args []string) {
	text := next(s, s.responses[0], "a response")
	s.responses[0] <- text
	s.response(args[1:])
	s.Setenv("COOKIE", regexp.MustCompile(args[0]+`=[^;]*`).FindString(text))
}

// awaitPool waits until the status of a pool meets a condition.
func (e *edge) awaitPool(t failer, name string, holds func(balance.Status) bool) (pool balance.Status) {
	if !eventually(func() bool {
		pools := e.status(t).Pools
		pool = pools[slices.IndexFunc(pools, func(p balance.Status) bool { return p.Name == name })]
		return holds(pool)
	}) {
		t.Fatalf("the pool stays at %+v", pool)
	}
	return pool
}

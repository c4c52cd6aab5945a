package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edgego/internal/balance"
)

var _ = addCommands(map[string]func(*script, []string){
	"pools": (*script).pools, "breaker": (*script).breaker, "cookie": (*script).cookie,
	"traffic": (*script).traffic, "exhaust": (*script).exhaust,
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

// traffic COUNT TARGET ORIGIN=STATUS… sends requests one after another, has each
// origin answer with its status, and prints "ORIGIN REQUESTS" for each.
func (s *script) traffic(args []string) {
	tally := map[string]int{}
	for range surely(strconv.Atoi(args[0])) {
		s.request([]string{"GET", args[1]})
		origin := regexp.MustCompile(`(?m)^at (.*)`).FindStringSubmatch(s.takeHead("origin"))[1]
		i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, origin+"=") })
		status := strings.TrimPrefix(args[i], origin+"=")
		s.reply([]string{status})
		s.response([]string{status})
		tally[origin]++
	}
	for origin, n := range tally {
		_, _ = fmt.Fprintln(s.Stdout(), origin, n)
	}
}

// exhaust TARGET STATUS answers every try with a status, until a request is not
// retried. It prints how many were.
func (s *script) exhaust(args []string) {
	for retried := 0; retried < 1000; retried++ {
		s.request([]string{"GET", args[0]})
		s.receive(nil)
		s.reply(args[1:])
		select {
		case retry := <-s.arrivals:
			s.arrivals <- retry
			s.receive(nil)
			s.reply(args[1:])
			s.response(args[1:])
		case text := <-s.responses[0]:
			s.responses[0] <- text
			s.response(args[1:])
			_, _ = fmt.Fprintln(s.Stdout(), retried)
			return
		}
	}
	s.Fatalf("every request was retried")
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

package nginx

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"edgego/internal/nginx/conf"
	"edgego/internal/nginx/pcre"
	"edgego/internal/rulelang"
)

// hangUp is the status for which nginx closes the connection.
const hangUp = "444"

func parseStatus(code string) (int, error) {
	if code == hangUp {
		return http.StatusForbidden, nil
	}
	return strconv.Atoi(code)
}

// answerOf returns the status of a return, and its URL or body.
func answerOf(d *conf.Directive) (status int, text string) {
	status, err := parseStatus(d.Args[0])
	switch {
	case err != nil:
		return http.StatusFound, d.Args[0]
	case len(d.Args) > 1 && d.Args[0] != hangUp && (isRedirect(status) || rulelang.AllowsBody(status)):
		text = d.Args[1]
	}
	return status, text
}

func isRedirect(status int) bool { return rulelang.CheckRedirectStatus(status) == nil }

// fixedAnswer returns the return that ends a location's script, if a route can give it.
func (s *server) fixedAnswer(l *location) *conf.Directive {
	if l.Directive == s.Directive {
		return nil
	}
	for _, d := range scriptOf(l.Directive) {
		if d.Name == "return" {
			if _, text := answerOf(d); !strings.Contains(text, "$") {
				return d
			}
		}
		if d.Name == "return" || d.Name != "set" && changesState(d) {
			break
		}
	}
	return nil
}

// fixedResponse returns the value of respond.
func fixedResponse(d *conf.Directive) any {
	switch status, text := answerOf(d); {
	case text == "":
		return status
	case isRedirect(status):
		return object{"status": status, "location": text}
	default:
		return object{"status": status, "body": text}.with("type", bodyType(d))
	}
}

// bodyType returns "" for plain text.
func bodyType(d *conf.Directive) string {
	kind := d.Parent.Value("default_type", "")
	for _, field := range d.Parent.Inherited("add_header") {
		if strings.EqualFold(field.Args[0], "Content-Type") {
			kind = field.Args[1]
		}
	}
	if kind == "text/plain" {
		return ""
	}
	return kind
}

func (s *server) answer(d *conf.Directive, st state) code {
	status, text := answerOf(d)
	s.listErrorPages(d.Parent, status)
	if isRedirect(status) && text != "" {
		return s.redirect(d, text, status, literal(""), st)
	}
	body, unknown := s.evaluate(text, st)
	switch {
	case body == nil:
		s.refusef(d, "%s has no equivalent", unknown)
		return refuse
	case status >= http.StatusBadRequest && text == "":
		return s.ownFields(d, status, st).then(statement("return Abort(%d)", status))
	case bodyType(d) != "" && text != "":
		return s.ownFields(d, status, st).then(statement("return Respond(%d, %s, %q)", status, body, bodyType(d)))
	}
	return s.ownFields(d, status, st).then(statement("return Respond(%d, %s)", status, body))
}

// ownFields sets the fields of an answer that no route sees.
func (s *server) ownFields(d *conf.Directive, status int, st state) code {
	return s.setFields(slices.DeleteFunc(s.responseFields(d.Parent), func(f field) bool {
		return d.IsImplied() || f.name == "Content-Type" || status >= http.StatusBadRequest && !f.always
	}), st)
}

func (s *server) redirect(d *conf.Directive, target string, status int, kept value, st state) code {
	path, query, unknown := s.target(target, kept, st)
	switch {
	case path == nil:
		s.refusef(d, "%s has no equivalent here", unknown)
	case path.isConstant() && !isURL(path[0]):
		s.refusef(d, "%q is neither a URL nor a path", path[0])
	default:
		return s.ownFields(d, status, st).then(statement("return Redirect(%s, %d)", withQuery(path, query), status))
	}
	return refuse
}

func isURL(text string) bool {
	_, err := rulelang.FixedURL(text)
	return err == nil
}

// target splits a URL or path from its query, which ends with the one that is kept.
func (s *server) target(arg string, kept value, st state) (path, query value, unknown string) {
	if rest, drops := strings.CutSuffix(arg, "?"); drops {
		arg, kept = rest, literal("")
	}
	tail, own := literal(""), literal("")
	if rest, ok := cutQuery(arg); ok {
		arg, own = rest, st.query
	} else if rest, ok := strings.CutSuffix(strings.ReplaceAll(arg, "${request_uri}", "$request_uri"), "$request_uri"); ok && !strings.Contains(rest, "?") {
		arg, tail, own = rest, requestPath, requestQuery
	}
	if path, unknown = s.evaluate(arg, st); path == nil {
		return nil, nil, unknown
	}
	path, query, _ = path.plus(tail).cut("?")
	if slices.Contains(path, requestTarget[1]) {
		return nil, nil, "$request_uri"
	}
	for _, more := range []value{own, kept} {
		if query.is(literal("")) {
			query = more
		} else if !more.is(literal("")) && !more.is(query) {
			query = query.plus(literal("&")).plus(more)
		}
	}
	return path, query, ""
}

// cutQuery removes the end of an argument that passes the request's query on.
func cutQuery(arg string) (string, bool) {
	for _, suffix := range []string{"$is_args$args", "$is_args$query_string", "${is_args}${args}", "?$args", "?$query_string"} {
		if rest, ok := strings.CutSuffix(arg, suffix); ok {
			return rest, true
		}
	}
	return arg, false
}

// withQuery returns the argument of Redirect or Rewrite.
func withQuery(path, query value) value {
	if query.is(requestQuery) {
		return path
	}
	path, fragment, found := path.cut("#")
	if path = path.plus(literal("?")).plus(query); found {
		path = path.plus(literal("#")).plus(fragment)
	}
	return path
}

// encoded escapes what is written out in a decoded path.
func encoded(path value) value {
	path = slices.Clone(path)
	for i := 0; i < len(path); i += 2 {
		path[i] = routePath.Replace(path[i])
	}
	return path
}

func decoded(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}

// flagOf returns what a rewrite does once it has matched.
func flagOf(d *conf.Directive) (flag string) {
	if len(d.Args) > 2 {
		flag = d.Args[2]
	}
	if to := d.Args[1]; flag != "permanent" && (strings.HasPrefix(to, "http://") || strings.HasPrefix(to, "https://") || strings.HasPrefix(to, "$scheme")) {
		return "redirect"
	}
	return flag
}

func (s *server) rewrite(d *conf.Directive, st state, next func(state) code) code {
	pattern := pcre.Translate(d.Args[0], false)
	a := arm{when: matches(pattern, st.path)}
	switch {
	case a.when == never:
		return next(st)
	case pattern.Loose && pattern.Unless == nil:
		s.refusef(d, "RE2 cannot express this pattern, so it is widened to %s", pattern)
		a.code = refuse
	default:
		a.declaration, a.code = capturing(pattern, st.path, st, func(st state) code {
			return s.withMaps(d, d.Args[1:2], st, func(st state) code { return s.rewritten(d, st, next) })
		})
	}
	if a.when == always {
		return a.body()
	}
	return firstOf(a, arm{when: always, code: next(st)})
}

// rewritten returns what follows a rewrite that has matched.
func (s *server) rewritten(d *conf.Directive, st state, next func(state) code) code {
	const maxHops, maxOpenHops = 10, 2 // nginx's own limit, and one for paths that are not known yet
	flag := flagOf(d)
	switch {
	case flag == "permanent":
		return s.redirect(d, d.Args[1], http.StatusMovedPermanently, st.query, st)
	case flag == "redirect":
		return s.redirect(d, d.Args[1], http.StatusFound, st.query, st)
	case flag == "break" && d.Parent.Name == "location" && !st.pending: // its route changes the path
		return st.end(st)
	case flag == "break" && inLocation(d):
		s.refusef(d, "break has no equivalent within if, or after another rewrite")
		return refuse
	case st.hops >= maxHops, st.hops >= maxOpenHops && !st.path.isConstant():
		return statement("return Abort(500)")
	}
	path, query, unknown := s.target(d.Args[1], st.query, st)
	if path == nil {
		s.refusef(d, "%s has no equivalent here", unknown)
		return refuse
	} else if path.isConstant() && strings.HasSuffix(path[0], ".php") && query.is(st.query) {
		s.listf(d, "the script gets the new path in REQUEST_URI, not the client's; a php route's fallback keeps that")
	}
	if st.path, st.query, st.moved, st.pending = path, query, true, true; flag == "" {
		return next(st)
	}
	return st.end(st)
}

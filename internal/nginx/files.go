package nginx

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

func (s *server) servesOnlyFiles(l *location) bool {
	a := s.attemptOf(l)
	return passOf(l.Directive) == nil && a.fallback == "" && len(a.first)+len(a.last)+len(a.suffixes) == 0 && !s.isClosed(l.Directive) &&
		(l.Directive == s.Directive || len(scriptOf(l.Directive)) == 0) && l.Own("limit_except") == nil && !isInternal(l)
}

// files returns the routes of a location that serves files.
func (s *server) files(v visit) []object {
	l, a, f := v.to, s.attemptOf(v.to), s.folderOf(v)
	if f.root == "" || s.settingsOf(v) == nil {
		return s.admitted(v, nil)
	} else if l.Nearest("root", "alias") == nil && a.at == nil && l.Setting("index") == nil { // nginx's own welcome page
		return s.admitted(v, refusal(http.StatusNotFound))
	}
	index, app, routes := s.indexOf(v, a, f)
	routes = append(s.tried(v, f, a.first), routes...)
	static := s.staticOf(l, a, f, index)
	own := func(static object) []object { return s.admitted(v, f.mapping.with("static", short(static))) }
	next, ok := v, true
	if a.fallback != "" && a.fallback[0] != '=' {
		next, ok = s.handOver(v, a.at, a.fallback)
	}
	switch {
	case ok && a.fallback != "" && isScripts(next.to) && app != nil && !same(s.folderOf(v.onTo(app)), s.folderOf(v.onTo(next.to))):
		s.listf(a.at, "%s is no fallback for the location at %s, which has another application", a.fallback, l.Place())
		return slices.Concat(routes, s.application(v, v.onTo(app), f, static, index, ""))
	case ok && a.fallback != "" && isScripts(next.to):
		return slices.Concat(routes, s.application(v, next, f, static, index, a.fallback))
	case app != nil && a.fallback == "":
		return slices.Concat(routes, s.application(v, v.onTo(app), f, static, index, ""))
	case app != nil:
		s.listf(l.Setting("index"), "a script is no index where the fallback is not one too")
	}
	switch isPlain := !a.onlyThem && !strings.Contains(strings.Join(a.last, ""), "$"); {
	case isPlain && a.fallback == "":
		return append(routes, own(static.with("fallback", a.last))...)
	case isPlain && ok && s.isOwnFallback(v, next, f):
		return append(routes, own(static.with("fallback", append(a.last, s.fileOf(next))))...)
	case !a.onlyThem:
		routes = append(routes, ifFile(own(static))...)
	}
	routes = append(routes, s.tried(v, f, a.last)...)
	if code, isStatus := strings.CutPrefix(cmp.Or(a.fallback, "=404"), "="); isStatus {
		if status, err := parseStatus(code); err == nil {
			return append(routes, s.admitted(v, refusal(status))...)
		}
		s.refusef(a.at, "%s is no status", a.fallback)
	} else if ok {
		return append(routes, s.serveLast(next)...)
	}
	return append(routes, refusal(http.StatusForbidden))
}

// tried returns a route for each of some files, which takes the request if that file exists.
func (s *server) tried(v visit, f folder, files []string) (routes []object) {
	for _, file := range files {
		route := withRewrite(object{"static": object{"root": f.root, "index": none{}}}, "", file)
		if strings.Contains(file, "$") && len(f.mapping) == 0 {
			route = withRewrite(route, "(.*)", file)
		} else if strings.Contains(file, "$") || route == nil {
			s.listf(s.attemptOf(v.to).at, "%s is not tried", strings.ReplaceAll(file, "$1", "$uri"))
			continue
		}
		routes = append(routes, ifFile(s.admitted(v, route))...)
	}
	return routes
}

// serveLast ends a chain of fallbacks that nginx would go round.
func (s *server) serveLast(v visit) []object {
	if f := s.folderOf(v); v.changed != nil && v.changed["regex"] == nil && passOf(v.to.Directive) == nil && s.fixedAnswer(v.to) == nil && f.root != "" {
		return s.admitted(v, f.mapping.with("static", f.root))
	}
	return s.serve(v)
}

func ifFile(routes []object) []object {
	change(routes, func(r object) object { return r.with("match", object{"file": true}) })
	return slices.DeleteFunc(routes, func(r object) bool { return r["static"] == nil })
}

func short(static object) any {
	if len(static) == 1 {
		return static["root"]
	}
	return static
}

// fileOf returns the path under its root of a visit to one file.
func (s *server) fileOf(v visit) string {
	to, _ := s.folderOf(v).mapping.at("rewrite")["to"].(string)
	return to
}

// isOwnFallback reports whether the next location would send its file just as this one does.
func (s *server) isOwnFallback(v, next visit, f folder) bool {
	return next.changed != nil && next.changed["regex"] == nil && passOf(next.to.Directive) == nil && s.fixedAnswer(next.to) == nil &&
		s.folderOf(next).root == f.root && same(s.settingsOf(v), s.settingsOf(next)) && !strings.HasSuffix(s.fileOf(next), "/")
}

func (s *server) staticOf(l *location, a attempt, f folder, index []string) object {
	s.listDefaultType(l.Directive)
	static := object{"root": f.root}.with("suffixes", a.suffixes)
	if pages := slices.DeleteFunc(slices.Clone(index), isScript); len(pages) == 0 {
		static["index"] = none{}
	} else if !slices.Equal(pages, []string{"index.html"}) {
		static["index"] = pages
	}
	for _, d := range l.Inherited("error_page") {
		target := d.Args[len(d.Args)-1]
		page := visit{branch: branch{to: s.resolve(target)}, changed: object{"to": target}}
		usable := strings.HasPrefix(target, "/") && !strings.ContainsAny(target, "$?") && !strings.HasPrefix(d.Args[len(d.Args)-2], "=") && !isScript(target) &&
			passOf(page.to.Directive) == nil && s.folderOf(page).root == f.root && !s.isTighter(page.to, l)
		for _, status := range d.Args[:len(d.Args)-1] {
			if usable && slices.Contains([]string{"403", "404", "405", "412", "500", "503"}, status) {
				static["errors"] = static.at("errors").with(status, s.fileOf(page))
			} else if !usable && status == "404" && a.fallback == "" {
				s.listErrorPages(l.Directive, http.StatusNotFound)
			}
		}
	}
	return static
}
